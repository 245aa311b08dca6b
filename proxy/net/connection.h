/* One socket, perhaps under TLS, carrying one nghttp2 session: what both directions share.
 *
 * Frames are only submitted during a pass. They are gathered and written once at its end, and a
 * connection closes there too, so nothing is sent or freed from inside an nghttp2 callback. */
#ifndef PROXY_NET_CONNECTION_H
#define PROXY_NET_CONNECTION_H

#include "proxy/base/budget.h"
#include "proxy/base/buffer.h"
#include "proxy/base/loop.h"
#include "proxy/net/tls.h"

#include <nghttp2/nghttp2.h>

/* What all of a process's connections share. */
struct transport {
    struct tls tls;
    size_t max_buffered;
};

static inline bool transport_has_room(const struct transport *transport)
{
    return budget_used() <= transport->max_buffered;
}

struct connection;

struct connection_events {
    /* Optional: the moment to submit frames, just before a write with nothing backed up. */
    void (*before_write)(struct connection *connection);
    /* Optional, as a pair. Input that may not be read now is offered again in the next pass. */
    bool (*may_read)(struct connection *connection);
    void (*has_read)(struct connection *connection);
    /* The last event. The owner lets go of its streams, calls `connection_destroy`, and frees. */
    void (*closed)(struct connection *connection);
};

enum connection_state {
    CONNECTION_DIALLING,
    CONNECTION_HANDSHAKING,
    CONNECTION_OPEN,
    CONNECTION_LINGERING, /* done writing; waiting for the peer to read it and close */
    CONNECTION_CLOSED,
};

enum connection_end {
    CONNECTION_FINISHED,  /* by us, with nothing wrong */
    CONNECTION_PEER_LEFT, /* the peer's own close or reset */
    CONNECTION_REFUSED,   /* nothing listens there */
    CONNECTION_FAILED,    /* anything else: it says nothing about the peer's work */
};

struct connection {
    const struct connection_events *events;
    const struct transport *transport;
    nghttp2_session *session;
    int fd;
    SSL *ssl;
    bool is_server;
    enum connection_state state;
    struct event *readable, *writable, *timeout;
    bool reading_paused, timed_out;
    bool needs_no_linger; /* the peer is done, and a close cannot destroy what it has yet to read */
    struct deferred flush;

    struct buffer backlog; /* what the socket would not take: one gathered write at most */
    size_t charged;
    size_t session_heap, tls_heap; /* the second is an estimate, of what is beyond the usual */
    size_t excess;                 /* what a client's connection holds beyond an idle one's share */
    uint64_t bytes_read;
    uint64_t bytes_framed;  /* taken from nghttp2 */
    uint64_t bytes_offered; /* of those, how many the peer may have received */

    enum connection_end end;
    struct buffer reason; /* for the end; the first one given stands */
};

/* Takes `fd` and `ssl`. The session's user data is the connection. An `fd` of -1 is for a dial
 * that failed at once, and must be followed by `connection_close`. */
void connection_init(struct connection *connection, const struct transport *transport,
                     const struct connection_events *events, int fd, SSL *ssl, bool is_server,
                     const nghttp2_session_callbacks *callbacks);
void connection_destroy(struct connection *connection);

/* The sum of every connection's `excess`. The budget does not count it. */
size_t connections_excess(void);

void connection_flush_later(struct connection *connection);
void connection_close(struct connection *connection, enum connection_end end, const char *reason);
void connection_close_for_errno(struct connection *connection, int error); /* 0: end of input */
/* Records why the connection is about to end, without ending it. */
void connection_blame(struct connection *connection, const char *reason);
/* Closes the connection after `delay`; ROUTER_NEVER calls that off. */
void connection_close_after(struct connection *connection, router_time delay);

#endif

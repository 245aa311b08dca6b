/* One connection that csimux dialled, and the gRPC calls that it makes there. */
#ifndef PROXY_CHANNEL_H
#define PROXY_CHANNEL_H

#include "proxy/connection.h"
#include "proxy/endpoint.h"
#include "proxy/grpc.h"
#include "proxy/message.h"
#include "proxy/relay.h"

enum {
    STREAM_WINDOW = 256 * 1024, /* the most that is held of a reply for a client that stalls */
    MAX_WHOLE_REPLY = 16 << 20, /* of one that must be held until it is complete */
};

struct channel;

enum upstream_end {
    UPSTREAM_ANSWERED,
    UPSTREAM_REFUSED, /* it provably never ran */
    UPSTREAM_LOST,    /* the replica's own connection closed */
    UPSTREAM_BROKEN,  /* its fate is unknown; UPSTREAM_LOST may still follow */
};

/* The owner may release and free the upstream in any of these. */
struct upstream_events {
    void (*ended)(struct upstream *upstream, enum upstream_end end);
    /* Optional. With it, the reply flows as `upstream_consumed` allows; without, it is held. */
    void (*progressed)(struct upstream *upstream);
    /* Optional: it has just been taken from a link's queue and written. */
    void (*written)(struct upstream *upstream);
    /* Optional: its connection, which heartbeats no longer cover, looks dead. */
    void (*stranded)(struct upstream *upstream);
};

TAILQ_HEAD(upstream_list, upstream);

/* One call on a channel. Its owner holds the memory. */
struct upstream {
    TAILQ_ENTRY(upstream) in_list;
    struct upstream_list *list; /* a link's queue, or its channel's streams */
    const struct upstream_events *events;
    struct request *request; /* NULL while the upstream is not in use */
    struct reply *reply;
    router_time deadline;
    bool announces_front; /* even to a peer not known to be an exporter */
    bool was_stranded;
    bool let_run;               /* its reset must not ask an exporter to cancel the call */
    enum relay_outcome outcome; /* once it has ended */

    struct channel *channel;
    int32_t stream_id; /* 0 unless the stream is open */
    uint64_t first_byte;
    size_t body_sent;
    bool request_sent, has_headers, http_ok, has_status, malformed;
    size_t header_size;
    struct buffer relay_headers;
    struct grpc_framing framing;
};

/* All are optional but `closed`. */
struct channel_events {
    void (*before_write)(struct channel *channel);
    void (*heard)(struct channel *channel);
    void (*pinged_back)(struct channel *channel);
    void (*reported)(struct channel *channel, const struct relay_report *report, bool on_heartbeat);
    void (*going_away)(struct channel *channel);
    /* Comes before the ends of its upstreams. The channel is freed afterwards. */
    void (*closed)(struct channel *channel, const char *reason);
};

struct channel {
    struct connection connection;
    const struct channel_events *events;
    void *owner;
    LIST_ENTRY(channel) in_owner;
    struct upstream_list upstreams; /* broken ones stay, to learn whether the replica closes */
    size_t open_streams;
    struct upstream *reading_headers;
    router_time dialled;
    bool is_tls, is_exporter, retired;
    router_time mute_since; /* when a retired channel was pinged, if it has not been heard since */
    unsigned unacknowledged_settings;
    char authority[ENDPOINT_NAME_SIZE];
};

/* Never fails at once: a refusal comes as `closed`. */
struct channel *channel_dial(const struct endpoint *endpoint, const struct channel_events *events,
                             void *owner);
/* It gets no new calls, and closes after the last one. */
void channel_retire(struct channel *channel);
/* Closes it with no further event to the owner, whose upstreams must have been released. */
void channel_abandon(struct channel *channel);
uint32_t channel_max_streams(const struct channel *channel);
/* Asks for a frame back without a stream, and without a PING, which gRPC servers punish. */
void channel_ping(struct channel *channel);

void upstream_init(struct upstream *upstream, const struct upstream_events *events,
                   struct request *request, router_time deadline);
void upstream_enqueue(struct upstream *upstream, struct upstream_list *queue);
void upstream_start(struct upstream *upstream, struct channel *channel);
/* Resets its stream if that is open. Harmless on an upstream that is not in use. */
void upstream_release(struct upstream *upstream);
/* More of the request has arrived. */
void upstream_resume(struct upstream *upstream);
void upstream_consumed(struct upstream *upstream, size_t size);

/* Between channel.c and upstream.c. */
void upstream_on_header(struct upstream *upstream, bytes name, bytes value, bool sensitive);
void upstream_on_data(struct upstream *upstream, bytes data);
void upstream_on_frame(struct upstream *upstream, const nghttp2_frame *frame);
void upstream_on_reset(struct upstream *upstream, uint32_t error_code);
void upstream_on_channel_closed(struct upstream *upstream);

#endif

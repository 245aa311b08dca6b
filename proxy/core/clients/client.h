/* The connections that clients dialled, and the calls that they make there. */
#ifndef PROXY_CORE_CLIENTS_CLIENT_H
#define PROXY_CORE_CLIENTS_CLIENT_H

#include "proxy/config/options.h"
#include "proxy/core/call_counts.h"
#include "proxy/net/connection.h"

#define CLIENTS_DRAINING "this csimux is draining, and takes no new calls"

enum {
    CLIENT_FAIR_SHARE = 16 * 1024 /* bytes that any client may tie up */
};

struct client_stream;
TAILQ_HEAD(client_list, client);

/* What the clients' side needs from above. */
struct client_hooks {
    /* For the methods that csimux may answer itself. Returns false if a replica has to. */
    bool (*answer_locally)(void *context, struct client_stream *stream);
    /* Why no replica is live, for an exporter to tell its front. */
    void (*describe_replicas)(void *context, struct buffer *out);
    /* Where its replica is, likewise. */
    struct router_location (*locate_replica)(void *context);
    void (*drain_began)(void *context);
};

struct clients {
    /* Set these before `clients_start`. */
    const struct options *options;
    const struct transport *transport;
    struct router *router;
    const struct client_hooks *hooks;
    void *context;
    size_t max_admitted, max_overflow;
    struct deferred shed; /* runs after a pass that went over the memory ceiling */

    nghttp2_session_callbacks *callbacks;
    struct client_list admitted, overflow;
    size_t admitted_count, overflow_count, late_count;
    struct event *goodbye_timer;
    struct event *hang_up_timer; /* only during an outage */
    bool had_usable_replica;
    size_t sidecar_count;
    /* A sidecar that has lost its connection dials again only when it has a call to make. So
     * from then until one comes, this is ROUTER_NEVER. */
    router_time sidecar_left_at;
    TAILQ_HEAD(, client_stream) unfinished; /* under --request-timeout; oldest first */
    LIST_HEAD(, client_stream) watchers;    /* of health */
    struct event *sweep;
    bool sweep_pending;
    struct call_counts counts[CSI_METHODS];
};

struct client {
    struct connection connection;
    struct clients *clients;
    TAILQ_ENTRY(client) in_clients;
    LIST_HEAD(, client_stream) streams;
    size_t local_calls; /* open streams of the methods that are served under any load */
    struct client_stream *reading_headers;
    bool greeted, is_on_unix_socket;
    bool is_sidecar; /* it has made a call that only an orchestrator or a front makes */
    bool overflow;   /* past --max-connections: only local answers, and not for long */
    bool is_late;    /* it came during the drain: only local answers, and nothing waits for it */
    bool is_due_goodbye, said_goodbye, heard_goodbye;
    char peer[INET6_ADDRSTRLEN];
};

void clients_start(struct clients *clients);
void clients_stop(struct clients *clients);
/* A `listener_accepted`, whose context is the `struct clients`. */
void client_accept(void *context, int fd, bool is_tls, const struct sockaddr *peer);
void client_note_call(struct client *client, const struct csi_method *method);
size_t clients_count(const struct clients *clients);
size_t clients_memory_held(void);
size_t clients_memory_ceiling(const struct clients *clients);
/* To follow whatever may have taken memory. */
void clients_review_memory(struct clients *clients);
/* Two-stage GOAWAY: each connection closes once its calls are answered. */
void clients_drain(struct clients *clients);
void client_say_goodbye(struct client *client);
bool clients_are_draining(const struct clients *clients);
/* Lets an overflow connection stay if there is room now. Returns whether it may make calls. */
bool client_is_admitted(struct client *client);

#endif

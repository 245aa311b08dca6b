/* Everything that connects csimux to one replica: its channels, its queue and its heartbeat. */
#ifndef CORE_REPLICAS_REPLICA_H
#define CORE_REPLICAS_REPLICA_H

#include "proxy/core/replicas/exporter_call.h"
#include "proxy/core/replicas/heartbeat.h"
#include "proxy/wire/identity.h"

/* What the replicas' side needs from above. */
struct replica_hooks {
    /* The replica has said something of itself that may be worth serving. */
    void (*learned)(void *context, const struct replica *replica);
};

struct options;

struct replicas {
    const struct options *options;
    const struct transport *transport;
    struct router *router;
    const struct replica_hooks *hooks;
    void *context;
    struct router_location here; /* the host and place of this process */
    LIST_HEAD(, replica) all;
};

struct replica {
    LIST_ENTRY(replica) in_replicas;
    struct replicas *replicas;
    struct endpoint endpoint;
    struct router_replica *handle; /* NULL once released, when it only awaits freeing */
    struct deferred free_later;
    enum {
        REPLICA_UNLISTED,
        REPLICA_BLANK,
        REPLICA_LISTED
    } listing; /* discovery's working state */

    struct channel *current; /* takes new calls; the others are finishing theirs */
    LIST_HEAD(, channel) channels;
    struct replica_stream_list queue; /* not yet written */
    struct heartbeat heartbeat;
    struct exporter_calls exporter_calls;
    bool is_being_asked; /* to vouch */
    uint64_t dialled_key;

    struct identity identity;
    bool is_exporter;
    int64_t certificate_expiry;
};

void replica_add(struct replicas *replicas, const struct endpoint *endpoint, unsigned order);
struct router_replica_view replica_view(const struct replica *replica);
/* For one that has just said who it is. An exporter says where it is for itself. */
void replica_locate(struct replica *replica);

/* These carry out the router's actions. */
void replica_dial(struct replica *replica);
struct channel *replica_retire(struct replica *replica, struct router_channel *handle);
void replica_probe(struct replica *replica, enum router_heartbeat what);
bool replica_has_successor(const struct replica *replica);
void replica_send(struct replica *replica, struct replica_stream *stream);
void replica_ask_to_vouch(struct replica *replica, uint64_t life,
                          const struct router_question *questions, size_t count);
void replica_release(struct replica *replica);

#endif

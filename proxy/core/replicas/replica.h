/* Everything that connects csimux to one replica: its channels, its queue and its heartbeat. */
#ifndef PROXY_CORE_REPLICAS_REPLICA_H
#define PROXY_CORE_REPLICAS_REPLICA_H

#include "proxy/net/channel.h"
#include "proxy/wire/identity.h"

/* A call that the link makes for itself. */
struct errand {
    struct replica_stream stream;
    struct link *link;
    bool due;
};

struct link {
    LIST_ENTRY(link) in_links;
    struct endpoint endpoint;
    struct router_replica *replica; /* NULL once released, when the link only awaits freeing */
    struct deferred free_later, strand_later;
    enum {
        LINK_UNLISTED,
        LINK_BLANK,
        LINK_LISTED
    } listing; /* discovery's working state */

    struct channel *current; /* takes new calls; the others are finishing theirs */
    LIST_HEAD(, channel) channels;
    struct replica_stream_list queue; /* not yet written */
    unsigned unused_dials;            /* in a row, that carried neither a call nor a Probe */

    /* Calls wait for this, since another plugin may have taken over the address. */
    bool identified;
    unsigned info_waited, info_patience; /* heartbeats for which GetPluginInfo has run, and may */
    struct errand identity_errands[IDENTITY_METHODS], probe;
    bool probe_outlived_channel; /* it was sent on a channel that has since been told to go */
    bool probe_was_blocked;      /* every stream was taken, so a ping stands in */
    bool has_late_result, late_ready;

    struct identity identity;
    bool is_exporter;
    int64_t certificate_expiry;
};

LIST_HEAD(link_list, link);
const struct link_list *links_all(void);

struct link *link_new(const struct endpoint *endpoint, unsigned order);
/* The router is done with it. */
void link_release(struct link *link);
void link_send(struct link *link, struct replica_stream *stream);
void link_probe(struct link *link);

/* Between link.c and heartbeat.c. */
void link_flush(struct link *link); /* dials if there is no channel */
void heartbeat_init(struct link *link);
void heartbeat_request(struct link *link);
/* Starts what is due. Returns how many streams the heartbeat now has on the channel. */
size_t heartbeat_write(struct link *link, struct channel *channel);
void heartbeat_pinged_back(struct link *link);
/* The plugin must say who it is again before it gets a call. */
void heartbeat_forget_identity(struct link *link);
void heartbeat_stop(struct link *link);

#endif

/* The calls that csimux makes to a replica for itself: who the plugin is, what it can do,
 * Probe, and the cheap call that stands in for one. The router says when. */
#ifndef CORE_REPLICAS_HEARTBEAT_H
#define CORE_REPLICAS_HEARTBEAT_H

#include "proxy/net/channel.h"

struct replica;

struct errand {
    struct replica_stream stream;
    struct replica *replica;
    bool due;
};

struct heartbeat {
    /* Calls wait for this, since another plugin may have taken over the address. */
    bool identified;
    struct errand identity[IDENTITY_METHODS], probe, cheap;
    unsigned beats_since_asked;           /* for its identity */
    bool probe_outlived_channel;          /* it was sent on a channel that has since been retired */
    bool probe_was_blocked;               /* every stream was taken, so a ping stands in */
    char last_resort[ROUTER_REASON_SIZE]; /* its exporter's reason for saying so, or empty */
};

void heartbeat_init(struct replica *replica);
void heartbeat_request(struct replica *replica, enum router_heartbeat what);
/* Starts what is due. Returns how many streams the heartbeat now has on the channel. */
size_t heartbeat_write(struct replica *replica, struct channel *channel);
void heartbeat_pinged_back(struct replica *replica);
/* The plugin must say who it is again before it gets a call. */
void heartbeat_forget_identity(struct replica *replica);
void heartbeat_stop(struct replica *replica);

#endif

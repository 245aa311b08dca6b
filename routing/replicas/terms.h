/* Replicas, as the router's user sees them. A channel is one connection to a replica: the current
 * one takes new calls and heartbeats, and retired ones finish theirs. */
#ifndef ROUTING_REPLICAS_TERMS_H
#define ROUTING_REPLICAS_TERMS_H

#include "routing/base/terms.h"

/* After this, a call for a replica's capabilities is made again with the next heartbeat. */
#define ROUTER_CAPABILITIES_TIMEOUT (10 * ROUTER_SECOND)

enum {
    ROUTER_NAME_SIZE = 272,
    ROUTER_PLACE_SIZE = 384,
    ROUTER_PROCESS_SIZE = 96,
    ROUTER_BEATS = 60,
    ROUTER_MAX_REACH = 32,
};

struct router_replica;
struct router_channel; /* a retired one */

enum router_state {
    ROUTER_DOWN,
    ROUTER_SILENT,
    ROUTER_UNREADY,
    ROUTER_LIVE
};

/* What is known of the process that a replica's calls reach. Unknown parts are 0 or empty. */
struct router_location {
    uint64_t key;      /* the same for every front that reaches this process */
    uint64_t exporter; /* the life of the exporter in between, if that can vouch */
    uint64_t seat;     /* that exporter's, if it can vouch for its earlier lives too */
    char host[ROUTER_HOST_SIZE];
    char place[ROUTER_PLACE_SIZE];     /* its pod or allocation */
    char process[ROUTER_PROCESS_SIZE]; /* for `look_for_process` */
};

enum router_beat {
    ROUTER_BEAT_NONE,
    ROUTER_BEAT_GOOD,
    ROUTER_BEAT_BAD,
    ROUTER_BEAT_MISSED
};

/* Why a replica ranks last. */
struct router_demotion {
    router_time until; /* 0: it does not */
    unsigned failures; /* in a row; 0 if one call ran into the call timeout */
    int code;          /* of the last of them; ROUTER_NO_STATUS if it had none */
};

/* Changes that the driver keeps failing, whichever replica gets them. */
struct router_outage {
    unsigned calls; /* in a row; 0 if there is none */
    int code;       /* of the last */
    router_time since;
    struct router_bytes node; /* if they are those for one node */
};

/* A csimux that some replica leads to, and how many others are in between. */
struct router_hop {
    uint64_t life;
    unsigned distance;
};

struct router_replica_view {
    void *user;
    enum router_state state;
    const char *reason;
    router_time since;
    router_time last_heartbeat; /* last answered one, or ROUTER_NEVER */
    router_time round_trip;
    bool active;
    bool removed;
    bool last_resort; /* not live, but it takes calls, since no replica is */
    struct router_demotion demotion;
    bool foreign; /* kept out, because it is another plugin */
    struct router_bytes plugin;
    const struct router_location *location;
    size_t attempts;
    uint8_t beats[ROUTER_BEATS]; /* enum router_beat, oldest first */
};

enum router_switch {
    ROUTER_CHOSEN,
    ROUTER_FAILOVER,
    ROUTER_FAILBACK
};

enum router_heartbeat {
    /* A Probe, in place of any earlier one. First comes a GetPluginInfo, on a channel where the
     * plugin has not said who it is. */
    ROUTER_ASK_READY,
    ROUTER_ASK_READY_AFRESH, /* the same, but a GetPluginInfo that is still out starts over */
    ROUTER_ASK_ALIVE, /* a call that costs the driver nothing; a Probe that is out stays out */
};

enum router_probe_result {
    ROUTER_PROBE_READY,
    ROUTER_PROBE_NOT_READY, /* it says so, or cannot say who it is */
    ROUTER_PROBE_FAILED,
    ROUTER_PROBE_LAST_RESORT, /* an exporter's word that its replica is not live, but takes calls */
    ROUTER_PROBE_ALIVE,       /* the answer to ROUTER_ASK_ALIVE */
    ROUTER_PROBE_BUSY,        /* it responds, but had no stream free for the Probe */
    ROUTER_PROBE_CUT_OFF,     /* it got no answer on a channel that has been retired since */
};

/* These only take note, so an action may call them. The first two are for the current
 * channel. A `local` connection cannot be left half open by a network. */
void router_replica_connected(struct router_replica *replica, bool local);
void router_replica_heard(struct router_replica *replica); /* any frame arrived */
void router_channel_heard(struct router_channel *channel);
void router_channel_pinged_back(struct router_channel *channel);

/* `replica` and `channel` are the user's own pointers. */
struct router_replica_actions {
    /* Open the replica's current channel. The plugin must say who it is before a call goes out. */
    void (*dial)(void *context, void *replica);
    /* Return the current channel, which takes no more calls, and closes after its last one. */
    void *(*retire)(void *context, void *replica, struct router_channel *handle);
    /* Ping a retired channel, unless a ping is out. */
    void (*ping)(void *context, void *channel);
    void (*probe)(void *context, void *replica, enum router_heartbeat what);
    /* Whether the path of a local replica now leads to another socket than it did when dialled. */
    bool (*has_successor)(void *context, void *replica);
    /* A removed replica has no attempts or fences left; its handle and its channels' are gone. */
    void (*replica_released)(void *context, void *replica);

    /* Notices. `replica_changed` also reports a new reason for the same state. */
    void (*replica_changed)(void *context, const struct router_replica_view *replica,
                            enum router_state before);
    void (*demotion_changed)(void *context, const struct router_replica_view *replica);
    void (*active_changed)(void *context, void *replica, enum router_switch why);
};

#endif

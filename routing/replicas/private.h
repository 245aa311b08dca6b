/* All that the pool holds, and what its files call in one another. */
#ifndef ROUTING_REPLICAS_PRIVATE_H
#define ROUTING_REPLICAS_PRIVATE_H

#include "routing/replicas/pool.h"

/* When the last two questions were put, of those that a channel has had answered in turn. */
struct signs {
    router_time last_but_one, last, answered_at;
};

struct current_channel {
    uint64_t id; /* 0: there is none */
    router_time dialled;
    bool connected, local;
    bool identified;  /* the plugin has said who it is, and is the right one */
    bool awaits_name; /* it has been asked, and has given no answer of any kind */
    struct signs signs;
};

/* What the replica's Probes have shown, on its present channel. */
struct readiness {
    enum {
        NOT_ASKED,
        READY,
        NOT_READY, /* it said so, which stands until it says otherwise */
        UNCLEAR,   /* its Probe fails or is slow, though it responds */
    } verdict;
    bool is_out, is_slow; /* a Probe */
    router_time asked_at, slow_at, patience;
};

enum {
    REMEMBERED_FAILURES = 64
};

/* What the replica's answers to real calls have shown. */
struct record_of_service {
    unsigned failures; /* in a row */
    struct subjects {
        uint64_t volume, node; /* hashes */
    } first;
    bool on_two_volumes, on_two_nodes;
    uint64_t successes;                   /* of calls that have a volume */
    uint64_t lost_channel;                /* the last whose end was counted */
    uint64_t failed[REMEMBERED_FAILURES]; /* volumes and nodes, in a ring; 0 for none */
    unsigned next_failed;
    unsigned demotions; /* that were not long ago */
    router_time restored_at;
    bool with_all_others; /* it was demoted, and so was every other */
    struct router_demotion demotion;
    struct timer restore;
};

struct router_channel {
    LIST_ENTRY(router_channel) in_replica;
    uint64_t id;
    void *user;
    router_time mute_since; /* when it was pinged, if it has not been heard since */
    bool stranded;          /* for so long that its calls are in doubt */
    router_time pinged_at;  /* or ROUTER_NEVER, if none is out */
    struct signs signs;
};

struct router_replica {
    TAILQ_ENTRY(router_replica) by_rank;
    struct standing is;
    unsigned order;
    bool removed;
    uint64_t hash;   /* of the name, so that independent fronts agree */
    size_t attempts; /* fences included */
    size_t unwritten;

    struct router_bytes plugin; /* owned */
    bool foreign;
    bool may_name_plugin; /* listed before any name was known, and has not failed yet */

    enum router_state state;
    char reason[ROUTER_REASON_SIZE];
    router_time since;
    router_time healthy_since; /* ROUTER_NEVER unless live with its last heartbeat good */
    bool tried;                /* its first dial and heartbeat have had a result */
    bool ever_live;
    bool responds; /* it is unready only for its Probe, so it may be a last resort */
    bool loops;    /* it leads back to this csimux */
    bool is_set_aside;
    struct router_hop reach[ROUTER_MAX_REACH];
    size_t reach_count;
    struct record_of_service service;

    struct current_channel channel;
    LIST_HEAD(, router_channel) retired;
    unsigned unused_dials; /* in a row, that carried neither a call nor a heartbeat */

    struct timer heartbeat; /* the timeout while probing, otherwise the next probe */
    bool probing, heard;
    unsigned name_waited, name_patience; /* heartbeats for which GetPluginInfo has run, and may */
    bool nudged;                         /* this heartbeat has sent its cheap call */
    struct readiness readiness;
    unsigned good_in_row, bad_in_row, silent_in_row;
    router_time probe_sent, last_asked, last_heartbeat, round_trip, backoff;
    uint8_t beats[ROUTER_BEATS];
};

/* Failures in a row. */
struct streak {
    struct router_outage is; /* which owns its node */
    router_time last;
    struct subjects first;
    bool on_two_volumes, on_two_nodes;
};

struct pool {
    struct base *base;
    struct router_replica_actions actions;
    TAILQ_HEAD(, router_replica) replicas;
    bool has_changed, has_removed_replicas;

    struct router_replica *active;
    uint64_t last_active_id;
    uint64_t fleets_key;
    router_time followed_at; /* when another front last changed that */
    size_t mutations_in_flight;
    struct node_pin *pins;
    bool has_sent, has_mutated;
    bool any_call_failed; /* until then, a success has no failure to make up for */
    bool has_streaks;
    struct streak of_all, of_nodes[8]; /* the nodes that failed last */

    struct router_bytes plugin; /* owned */
    bool plugin_pinned;
};

static inline bool is_demoted(const struct router_replica *replica)
{
    return replica->service.demotion.until != 0;
}

/* Two questions that were out together may be answered in one instant, and so count as one. */
static inline void signs_add(struct signs *signs, router_time asked_at, router_time now)
{
    if (asked_at > signs->last && asked_at >= signs->answered_at)
        *signs = (struct signs){signs->last, asked_at, now};
}

/* usable.c */
void pool_count(struct pool *pool);  /* and works out which are usable */
void pool_review(struct pool *pool); /* after any change that bears on where calls go */

/* choice.c */
void choice_review_active(struct pool *pool);

/* demotion.c */
void demotion_note_restart(struct pool *pool, struct router_replica *replica);

/* channels.c */
/* Returns whether it has moved on to a successor. */
bool channel_follow_successor(struct pool *pool, struct router_replica *replica);
void channels_strand_mute(struct pool *pool, const struct router_replica *replica);
void channels_review(struct pool *pool, struct router_replica *replica); /* at each heartbeat */

/* health.c */
bool health_keep_out(struct pool *pool, struct router_replica *replica); /* if it has to be */
bool health_is_urgent(const struct pool *pool);
void health_count_good(struct pool *pool, struct router_replica *replica);
void health_count_bad(struct pool *pool, struct router_replica *replica, const char *reason);
void health_count_missed(struct pool *pool, struct router_replica *replica);
/* An exporter's, which has done the counting already. */
void health_take_word(struct pool *pool, struct router_replica *replica, enum router_state state,
                      const char *reason, bool responds);

/* heartbeats.c */
void heartbeats_start(struct pool *pool, struct router_replica *replica);

/* outages.c. `has_failed`: in a way that says nothing of the request itself. */
void outages_note(struct pool *pool, const struct router_request *request, struct subjects subjects,
                  int code, bool has_failed);
void outages_clear(struct pool *pool);

#endif

/* The pool of replicas: how each is, and which gets a call. It knows of calls only as uses. */
#ifndef ROUTING_REPLICAS_POOL_H
#define ROUTING_REPLICAS_POOL_H

#include "routing/base/base.h"
#include "routing/replicas/terms.h"

struct pool;

struct pool *pool_new(struct base *base, const struct router_replica_actions *actions);
void pool_free(struct pool *pool);
/* Whether, since this was last asked, anything has changed that bears on a call. */
bool pool_take_change(struct pool *pool);
void pool_release_idle(struct pool *pool); /* the removed replicas that have no use left */

/* routing/router.h describes these events. */
struct router_replica *pool_add(struct pool *pool, const char *name, unsigned order, void *user);
void pool_keep(struct pool *pool, struct router_replica *replica, unsigned order);
void pool_remove(struct pool *pool, struct router_replica *replica, bool blank);
void pool_identified(struct pool *pool, struct router_replica *replica, struct router_bytes plugin);
void pool_located(struct pool *pool, struct router_replica *replica,
                  const struct router_location *location);
void pool_leads_to(struct pool *pool, struct router_replica *replica, const struct router_hop *hops,
                   size_t count);
void pool_pin_plugin(struct pool *pool, struct router_bytes plugin);
void pool_probed(struct pool *pool, struct router_replica *replica, enum router_probe_result result,
                 const char *reason);
void pool_reported(struct pool *pool, struct router_replica *replica, enum router_state state,
                   const char *reason);
bool pool_turned_back(struct pool *pool, struct router_replica *replica, enum router_state state,
                      const char *reason);
void pool_going_away(struct pool *pool, struct router_replica *replica);
void pool_down(struct pool *pool, struct router_replica *replica, const char *reason);
void pool_refused(struct pool *pool, struct router_replica *replica);
void pool_channel_closed(struct pool *pool, struct router_channel *channel);

struct standing {
    void *user;
    const char *name;
    uint64_t id; /* never reused, so it may be kept after the replica is gone */
    struct router_location at;
    uint64_t serial;        /* changes with `at`, and is never reused */
    bool usable;            /* it may be given calls */
    bool silenced;          /* it went silent, and has not been heard since */
    router_time refused_at; /* when its address last turned a connection away, or 0 */
};
const struct standing *pool_standing(const struct router_replica *replica);
bool pool_responds(const struct router_replica *replica); /* a call on it is slow, not in doubt */
bool pool_is_demoted(const struct router_replica *replica);
bool pool_is_connected(const struct router_replica *replica);
bool pool_is_local(const struct router_replica *replica); /* as its current channel shows */
bool pool_has_channel(const struct router_replica *replica, uint64_t channel);
bool pool_is_silent(const struct router_replica *replica);
/* Whether the process has answered two questions, one after the other, that were put after `time`
 * on that channel. 0 is for the current one, once `at` is known to be where that leads. */
bool pool_was_awake_after(const struct router_replica *replica, uint64_t channel, router_time time);
/* While it is set aside, it is unready. */
void pool_set_aside(struct pool *pool, struct router_replica *replica, bool is_set_aside);
void pool_view(const struct pool *pool, const struct router_replica *replica,
               struct router_replica_view *view);
bool locations_equal(const struct router_location *a, const struct router_location *b);

/* Each of these may give NULL. The first goes by rank, and begins from NULL. */
struct router_replica *pool_next(const struct pool *pool, const struct router_replica *replica);
struct router_replica *pool_active(const struct pool *pool);
enum router_state pool_best_state(const struct pool *pool);
size_t pool_reach(const struct pool *pool, struct router_hop hops[ROUTER_MAX_REACH]);
struct router_bytes pool_plugin(const struct pool *pool);
bool pool_plugin_in_question(const struct pool *pool, router_time now);

/* The fleet's replica has this key. `is_news`: by another front's write. */
void pool_follow(struct pool *pool, uint64_t key, bool is_news);
uint64_t pool_key_to_fail_back_to(const struct pool *pool); /* 0 unless this front would now */
void pool_hurry(struct pool *pool, struct router_replica *replica); /* its next heartbeat */
void pool_dial(struct pool *pool, struct router_replica *replica);  /* unless it has a channel */

struct wish {
    uint64_t avoids;   /* a replica's id, or 0 */
    bool at_any_price; /* even for one that is known to fail */
};
router_time pool_ready_at(const struct pool *pool); /* for the first choice after a start */
/* Some replica must be usable. */
struct router_replica *pool_choose(const struct pool *pool, const struct router_request *request,
                                   struct wish wish);
/* Whether the request's node takes one change at a time, and has a call's attempt at one. */
bool pool_node_is_busy(const struct pool *pool, const struct router_request *request);

/* What one attempt has of its replica. Only the pool changes it. */
struct use {
    struct router_replica *replica;
    uint64_t channel;   /* 0 until it is written */
    bool is_local;      /* that channel */
    uint64_t successes; /* the replica's, by then */
    struct node_pin *pin;
    bool holds_failback;
    struct timer stops_holding;
};
void use_begin(struct pool *pool, struct use *use, struct router_replica *replica,
               const struct router_request *request);
void use_take_node(struct pool *pool, struct use *use, const struct router_request *request);
void use_note_written(struct use *use);
void use_lose_call(struct pool *pool, struct use *use); /* it no longer bears on the choice */
void use_end(struct use *use);                          /* after that */
bool pool_is_stranded(const struct use *use); /* its channel is retired, and has stayed mute */
/* These count for or against the replica. */
void pool_note_answer(struct pool *pool, const struct use *use,
                      const struct router_request *request, int code);
void pool_note_timeout(struct pool *pool, const struct use *use,
                       const struct router_request *request);
struct router_outage pool_outage(const struct pool *pool, router_time now);

#endif

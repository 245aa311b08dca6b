/* Which replica gets a call. */
#include "routing/internal.h"

enum {
    REFUSALS_BEFORE_MOVING_ON = 3
};

/* Under `spread`, a node stays with the replica that is running its attaches and detaches, even
 * if the hash now says otherwise: two replicas would hand out the same device name. */
struct node_pin {
    UT_hash_handle hh;
    uint64_t replica_id;
    size_t attempts;
    uint8_t node[];
};

static struct router_replica *best_usable(const struct router *router, uint64_t except_id)
{
    struct router_replica *replica, *demoted = NULL;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        if (!replica_usable(replica) || replica->id == except_id)
            continue;
        if (!replica_demoted(replica))
            return replica;
        demoted = demoted ? demoted : replica;
    }
    return demoted;
}

/* Whether a call should go to it, as opposed to could. */
static bool is_fit(const struct router *router, const struct router_replica *replica)
{
    return replica && replica_usable(replica) &&
           (!replica_demoted(replica) || replica_demoted(best_usable(router, 0)));
}

static void make_active(struct router *router, struct router_replica *replica,
                        enum router_switch why)
{
    if (replica == router->active)
        return;
    router->active = replica;
    if (replica) {
        if (!router->last_active_id || router->last_active_id == replica->id)
            why = ROUTER_CHOSEN;
        router->last_active_id = replica->id;
        router->stats.failovers += why == ROUTER_FAILOVER;
        router->stats.failbacks += why == ROUTER_FAILBACK;
    }
    router->actions.active_changed(router->actions.context, replica ? replica->user : NULL, why);
}

static bool may_take_back(const struct router *router, const struct router_replica *replica)
{
    return replica_usable(replica) && !replica_demoted(replica) &&
           replica->healthy_since != ROUTER_NEVER &&
           router->now - later(replica->healthy_since, router->store.followed_at) >=
               router->config.failback_after;
}

/* Returns the active replica itself if none may take back from it. */
static struct router_replica *best_to_take_back(const struct router *router)
{
    struct router_replica *replica = TAILQ_FIRST(&router->replicas);
    while (replica != router->active && !may_take_back(router, replica))
        replica = TAILQ_NEXT(replica, by_rank);
    return replica;
}

struct router_replica *choice_fleet_failback(const struct router *router)
{
    if (!router->active || router->active != route_usable_replica(router, router->store.active) ||
        router->mutations_in_flight || router->others_running)
        return NULL;
    struct router_replica *replica = best_to_take_back(router);
    uint64_t key = replica->route->is.at.key;
    return key && key != router->store.active ? replica : NULL;
}

static bool ranks_above_active(const struct router *router, const struct router_replica *replica)
{
    while (replica && replica != router->active)
        replica = TAILQ_NEXT(replica, by_rank);
    return replica && is_fit(router, router->active);
}

void choice_review_active(struct router *router)
{
    /* The fleet's replica is this front's too, if it is live here. Going back takes a write. */
    struct router_replica *shared = route_usable_replica(router, router->store.active);
    if (is_fit(router, shared)) {
        enum router_switch why =
            ranks_above_active(router, shared) ? ROUTER_FAILBACK : ROUTER_FAILOVER;
        make_active(router, shared, router->has_mutated ? why : ROUTER_CHOSEN);
        router->has_mutated = true;
        router->store.dirty |=
            choice_fleet_failback(router) && router->store.doing != STORE_WRITING;
    } else if (!is_fit(router, router->active)) {
        make_active(router, best_usable(router, 0), ROUTER_FAILOVER);
    } else if (!router->has_mutated) {
        make_active(router, best_usable(router, 0), ROUTER_CHOSEN);
    } else if (router->mutations_in_flight == 0) {
        make_active(router, best_to_take_back(router), ROUTER_FAILBACK);
    }
}

/* At start the replicas race to answer. A call that went to the winner would make it active, on
 * one front and not another, and could even make the wrong plugin the one served. */
static router_time grace_ends(const struct router *router, bool for_name)
{
    router_time end = INT64_MIN;
    const struct router_replica *replica;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        if (for_name ? replica->plugin.data != NULL
                     : replica_usable(replica) && replica->state == ROUTER_LIVE)
            break;
        if (!replica->tried)
            end = later(end, replica->since + router->config.start_grace);
    }
    return end;
}

router_time choice_ready_at(const struct router *router)
{
    return router->has_sent ? INT64_MIN : grace_ends(router, false);
}

bool router_plugin_in_question(const struct router *router, router_time now)
{
    return !router->plugin_pinned && now < grace_ends(router, true);
}

static bool is_spread(const struct router *router, const struct call *call)
{
    return router->config.policy == ROUTER_SPREAD && is_attachment(call->request.kind) &&
           call->request.node.size;
}

static struct node_pin *find_pin(const struct router *router, struct router_bytes node)
{
    struct node_pin *pin;
    HASH_FIND(hh, router->pins, node.data, node.size, pin);
    return pin;
}

static struct router_replica *replica_for_node(const struct router *router,
                                               struct router_bytes node)
{
    const struct node_pin *pin = find_pin(router, node);
    uint64_t node_hash = hash_bytes(node), best_score = 0;
    struct router_replica *replica, *best = NULL;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        if (!is_fit(router, replica))
            continue;
        if (pin && pin->replica_id == replica->id)
            return replica;
        uint64_t score = hash_mix(node_hash ^ replica->hash);
        if (!best || score > best_score) {
            best = replica;
            best_score = score;
        }
    }
    return best;
}

struct router_replica *choice_for_call(struct router *router, const struct call *call)
{
    struct router_replica *chosen = repeat_replica_for(router, call);
    if (!chosen)
        chosen =
            is_spread(router, call) ? replica_for_node(router, call->request.node) : router->active;
    bool keeps_refusing = call->refusals >= REFUSALS_BEFORE_MOVING_ON;
    if (chosen->id == (keeps_refusing ? call->refused_by : call->failed_on)) {
        struct router_replica *other = best_usable(router, chosen->id);
        /* A call has just the one replay, which is not to be spent on a replica known to fail. */
        if (other && (keeps_refusing || is_fit(router, other)))
            return other;
    }
    return chosen;
}

static void stop_holding_failback(struct router *router, struct timer *timer)
{
    struct router_attempt *attempt = CONTAINER_OF(timer, struct router_attempt, stops_holding);
    if (!attempt->holds_failback)
        return;
    attempt->holds_failback = false;
    timer_set(router, timer, ROUTER_NEVER);
    if (--router->mutations_in_flight == 0)
        choice_review_active(router);
}

void choice_attempt_started(struct router *router, struct router_attempt *attempt)
{
    const struct call *call = attempt->call;
    router->plugin_pinned = router->has_sent = true;
    if (call->request.kind != ROUTER_READ) {
        router->has_mutated = attempt->holds_failback = true;
        router->mutations_in_flight++;
    }
    if (call->request.kind == ROUTER_OPAQUE) {
        attempt->stops_holding.fire = stop_holding_failback;
        timer_set(router, &attempt->stops_holding,
                  router->now +
                      earlier(router->config.failback_after, router->config.call_timeout));
    }
    if (!is_spread(router, call))
        return;

    struct router_bytes node = call->request.node;
    struct node_pin *pin = find_pin(router, node);
    if (!pin) {
        pin = router_allocate(router, sizeof *pin + node.size);
        *pin = (struct node_pin){0};
        memcpy(pin->node, node.data, node.size);
        HASH_ADD(hh, router->pins, node, node.size, pin);
    }
    pin->replica_id = attempt->replica->id;
    pin->attempts++;
    attempt->pin = pin;
}

void choice_attempt_stopped(struct router *router, struct router_attempt *attempt)
{
    struct node_pin *pin = attempt->pin;
    attempt->pin = NULL;
    if (pin && --pin->attempts == 0) {
        HASH_DEL(router->pins, pin);
        router_release(router, pin);
    }
    stop_holding_failback(router, &attempt->stops_holding);
}

/* Which replica gets a call. */
#include "routing/replicas/private.h"

/* A node that has attaches or detaches running. Under `spread` it stays with their replica, even if
 * the hash now says otherwise: two replicas would hand out the same device name. */
struct node_pin {
    UT_hash_handle hh;
    uint64_t replica_id;
    size_t attempts;
    uint8_t node[];
};

static struct router_replica *best_usable(const struct pool *pool, uint64_t except_id)
{
    struct router_replica *replica, *demoted = NULL;
    TAILQ_FOREACH (replica, &pool->replicas, by_rank) {
        if (!replica->is.usable || replica->is.id == except_id)
            continue;
        if (!is_demoted(replica))
            return replica;
        demoted = demoted ? demoted : replica;
    }
    return demoted;
}

/* Whether a call should go to it, as opposed to could. */
static bool is_fit(const struct pool *pool, const struct router_replica *replica)
{
    return replica && replica->is.usable &&
           (!is_demoted(replica) || is_demoted(best_usable(pool, 0)));
}

static void make_active(struct pool *pool, struct router_replica *replica, enum router_switch why)
{
    if (replica == pool->active)
        return;
    if (!pool->active)
        pool->base->usable_since = pool->base->now;
    pool->active = replica;
    if (replica) {
        if (!pool->last_active_id || pool->last_active_id == replica->is.id)
            why = ROUTER_CHOSEN;
        pool->last_active_id = replica->is.id;
        pool->base->stats.failovers += why == ROUTER_FAILOVER;
        pool->base->stats.failbacks += why == ROUTER_FAILBACK;
    }
    pool->actions.active_changed(pool->base->context, replica ? replica->is.user : NULL, why);
}

static bool may_take_back(const struct pool *pool, const struct router_replica *replica)
{
    return replica->is.usable && !is_demoted(replica) && replica->healthy_since != ROUTER_NEVER &&
           !pool->base->traits.sticky &&
           pool->base->now - later(replica->healthy_since, pool->followed_at) >=
               pool->base->config.failback_after;
}

/* Returns the active replica itself if none may take back from it. */
static struct router_replica *best_to_take_back(const struct pool *pool)
{
    struct router_replica *replica = TAILQ_FIRST(&pool->replicas);
    while (replica != pool->active && !may_take_back(pool, replica))
        replica = TAILQ_NEXT(replica, by_rank);
    return replica;
}

static struct router_replica *usable_with_key(const struct pool *pool, uint64_t key)
{
    struct router_replica *replica = key ? TAILQ_FIRST(&pool->replicas) : NULL;
    while (replica && !(replica->is.at.key == key && replica->is.usable))
        replica = TAILQ_NEXT(replica, by_rank);
    return replica;
}

uint64_t pool_key_to_fail_back_to(const struct pool *pool)
{
    if (!pool->active || pool->active != usable_with_key(pool, pool->fleets_key) ||
        pool->mutations_in_flight || !is_fit(pool, pool->active))
        return 0;
    uint64_t key = best_to_take_back(pool)->is.at.key;
    return key != pool->fleets_key ? key : 0;
}

static bool ranks_above_active(const struct pool *pool, const struct router_replica *replica)
{
    while (replica && replica != pool->active)
        replica = TAILQ_NEXT(replica, by_rank);
    return replica && is_fit(pool, pool->active);
}

void choice_review_active(struct pool *pool)
{
    /* The fleet's replica is this front's too, if it is live here. Going back takes a write. */
    struct router_replica *shared = usable_with_key(pool, pool->fleets_key);
    if (is_fit(pool, shared) && SAFEGUARD(following_the_fleet)) {
        enum router_switch why =
            ranks_above_active(pool, shared) ? ROUTER_FAILBACK : ROUTER_FAILOVER;
        make_active(pool, shared, pool->has_mutated ? why : ROUTER_CHOSEN);
        pool->has_mutated = true;
    } else if (!is_fit(pool, pool->active)) {
        make_active(pool, best_usable(pool, 0), ROUTER_FAILOVER);
    } else if (!pool->has_mutated) {
        make_active(pool, best_usable(pool, 0), ROUTER_CHOSEN);
    } else if (pool->mutations_in_flight == 0) {
        make_active(pool, best_to_take_back(pool), ROUTER_FAILBACK);
    }
}

void pool_follow(struct pool *pool, uint64_t key, bool is_news)
{
    if (is_news && key != pool->fleets_key)
        pool->followed_at = pool->base->now;
    pool->fleets_key = key;
    choice_review_active(pool);
}

/* At start the replicas race to answer. A call that went to the winner would make it active, on
 * one front and not another, and could even make the wrong plugin the one served. */
static router_time grace_ends(const struct pool *pool, bool for_name)
{
    router_time end = INT64_MIN;
    const struct router_replica *replica;
    TAILQ_FOREACH (replica, &pool->replicas, by_rank) {
        if (for_name ? replica->plugin.data != NULL
                     : replica->is.usable && replica->state == ROUTER_LIVE)
            break;
        if (!replica->tried)
            end = later(end, replica->since + pool->base->config.start_grace);
    }
    return end;
}

router_time pool_ready_at(const struct pool *pool)
{
    return pool->has_sent ? INT64_MIN : grace_ends(pool, false);
}

bool pool_plugin_in_question(const struct pool *pool, router_time now)
{
    return !pool->plugin_pinned && now < grace_ends(pool, true);
}

static bool changes_a_node(const struct router_request *request)
{
    return is_attachment(request->kind) && request->node.size;
}

static bool is_spread(const struct pool *pool, const struct router_request *request)
{
    return pool->base->config.policy == ROUTER_SPREAD && !pool->base->traits.sticky &&
           changes_a_node(request);
}

static bool goes_one_at_a_time(const struct pool *pool, const struct router_request *request)
{
    return pool->base->traits.one_per_node && changes_a_node(request);
}

static struct node_pin *find_pin(const struct pool *pool, struct router_bytes node)
{
    struct node_pin *pin;
    HASH_FIND(hh, pool->pins, node.data, node.size, pin);
    return pin;
}

bool pool_node_is_busy(const struct pool *pool, const struct router_request *request)
{
    return goes_one_at_a_time(pool, request) && find_pin(pool, request->node);
}

static struct router_replica *replica_for_node(const struct pool *pool, struct router_bytes node)
{
    const struct node_pin *pin = find_pin(pool, node);
    uint64_t node_hash = hash_bytes(node), best_score = 0;
    struct router_replica *replica, *best = NULL;
    TAILQ_FOREACH (replica, &pool->replicas, by_rank) {
        if (!is_fit(pool, replica))
            continue;
        if (pin && pin->replica_id == replica->is.id)
            return replica;
        uint64_t score = hash_mix(node_hash ^ replica->hash);
        if (!best || score > best_score) {
            best = replica;
            best_score = score;
        }
    }
    return best;
}

struct router_replica *pool_choose(const struct pool *pool, const struct router_request *request,
                                   struct wish wish)
{
    assert(pool->active);
    struct router_replica *chosen =
        is_spread(pool, request) ? replica_for_node(pool, request->node) : pool->active;
    if (chosen->is.id == wish.avoids && !pool->base->traits.sticky) {
        struct router_replica *other = best_usable(pool, chosen->is.id);
        if (other && (wish.at_any_price || is_fit(pool, other)))
            return other;
    }
    return chosen;
}

static void stop_holding_failback(void *room, struct timer *timer)
{
    struct pool *pool = room;
    struct use *use = CONTAINER_OF(timer, struct use, stops_holding);
    if (!use->holds_failback)
        return;
    use->holds_failback = false;
    timer_set(pool->base, timer, ROUTER_NEVER);
    if (--pool->mutations_in_flight == 0)
        choice_review_active(pool);
}

void use_begin(struct pool *pool, struct use *use, struct router_replica *replica,
               const struct router_request *request)
{
    struct base *base = pool->base;
    assert(replica->is.usable);
    *use = (struct use){.replica = replica,
                        .holds_failback = request->kind != ROUTER_READ,
                        .stops_holding = {.fire = stop_holding_failback, .room = pool}};
    replica->attempts++;
    replica->unwritten++;
    pool->plugin_pinned = pool->has_sent = true;
    pool->has_mutated |= use->holds_failback;
    pool->mutations_in_flight += use->holds_failback;
    if (request->kind == ROUTER_OPAQUE) /* which may be a stream with no end */
        timer_set(base, &use->stops_holding,
                  base->now + earlier(base->config.failback_after, base->traits.call_timeout));
}

void use_take_node(struct pool *pool, struct use *use, const struct router_request *request)
{
    struct base *base = pool->base;
    if (!is_spread(pool, request) && !goes_one_at_a_time(pool, request))
        return;

    struct node_pin *pin = find_pin(pool, request->node);
    if (!pin) {
        pin = base_allocate(base, sizeof *pin + request->node.size);
        *pin = (struct node_pin){0};
        memcpy(pin->node, request->node.data, request->node.size);
        HASH_ADD(hh, pool->pins, node, request->node.size, pin);
    }
    pin->replica_id = use->replica->is.id;
    pin->attempts++;
    use->pin = pin;
}

void use_note_written(struct use *use)
{
    assert(!use->channel && use->replica->channel.id);
    use->channel = use->replica->channel.id;
    use->is_local = use->replica->channel.local;
    use->successes = use->replica->service.successes;
    use->replica->unwritten--;
    use->replica->unused_dials = 0;
}

void use_lose_call(struct pool *pool, struct use *use)
{
    struct base *base = pool->base;
    if (use->pin && --use->pin->attempts == 0) {
        HASH_DEL(pool->pins, use->pin);
        base_release(base, use->pin);
    }
    use->pin = NULL;
    stop_holding_failback(pool, &use->stops_holding);
}

void use_end(struct use *use)
{
    assert(!use->pin && !use->holds_failback);
    use->replica->attempts--;
    use->replica->unwritten -= !use->channel;
}

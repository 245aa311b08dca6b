/* Which replicas there are, in what order, and whether they are the same plugin. */
#include "routing/replicas/private.h"

static bool outranks(const struct router_replica *a, const struct router_replica *b)
{
    return a->order != b->order ? a->order < b->order : strcmp(a->is.name, b->is.name) < 0;
}

static void insert_by_rank(struct pool *pool, struct router_replica *replica)
{
    struct router_replica *other;
    TAILQ_FOREACH (other, &pool->replicas, by_rank) {
        if (outranks(replica, other)) {
            TAILQ_INSERT_BEFORE(other, replica, by_rank);
            return;
        }
    }
    TAILQ_INSERT_TAIL(&pool->replicas, replica, by_rank);
}

struct pool *pool_new(struct base *base, const struct router_replica_actions *actions)
{
    struct pool *pool = base_allocate(base, sizeof *pool);
    *pool = (struct pool){.base = base, .actions = *actions};
    base->traits = traits_of(&base->config, pool->plugin);
    TAILQ_INIT(&pool->replicas);
    return pool;
}

void pool_free(struct pool *pool)
{
    struct router_replica *replica;
    TAILQ_FOREACH (replica, &pool->replicas, by_rank)
        replica->removed = pool->has_removed_replicas = true;
    pool_release_idle(pool);
    assert(TAILQ_EMPTY(&pool->replicas));
    bytes_clear(pool->base, &pool->plugin);
    outages_clear(pool);
    base_release(pool->base, pool);
}

struct router_replica *pool_add(struct pool *pool, const char *name, unsigned order, void *user)
{
    struct router_replica *replica = base_allocate(pool->base, sizeof *replica);
    *replica = (struct router_replica){
        .is = {.user = user, .name = name, .id = ++pool->base->next_id},
        .order = order,
        .hash = hash_bytes(bytes_in(name)),
        .may_name_plugin = !pool->plugin.data,
    };
    replica->is.serial = replica->is.id;
    insert_by_rank(pool, replica);
    pool->base->stats.replicas++;
    heartbeats_start(pool, replica);
    return replica;
}

void pool_keep(struct pool *pool, struct router_replica *replica, unsigned order)
{
    if (!replica->removed && replica->order == order)
        return;
    replica->removed = false;
    replica->order = order;
    TAILQ_REMOVE(&pool->replicas, replica, by_rank);
    insert_by_rank(pool, replica);
    pool_review(pool);
}

void pool_remove(struct pool *pool, struct router_replica *replica, bool blank)
{
    if (replica->removed || (blank && replica->state != ROUTER_DOWN))
        return;
    replica->removed = true;
    pool->has_removed_replicas = true;
    pool_review(pool);
}

void pool_release_idle(struct pool *pool)
{
    if (!pool->has_removed_replicas)
        return;
    pool->has_removed_replicas = false;
    FOREACH_SAFE (router_replica, replica, TAILQ_FIRST(&pool->replicas), TAILQ_NEXT, by_rank) {
        if (!replica->removed)
            continue;
        if (replica->attempts) {
            pool->has_removed_replicas = true;
            continue;
        }
        TAILQ_REMOVE(&pool->replicas, replica, by_rank);
        timer_set(pool->base, &replica->heartbeat, ROUTER_NEVER);
        timer_set(pool->base, &replica->service.restore, ROUTER_NEVER);
        pool->actions.replica_released(pool->base->context, replica->is.user);
        while (!LIST_EMPTY(&replica->retired))
            pool_channel_closed(pool, LIST_FIRST(&replica->retired));
        bytes_clear(pool->base, &replica->plugin);
        base_release(pool->base, replica);
    }
}

static void name_plugin(struct pool *pool, struct router_bytes plugin)
{
    bytes_assign(pool->base, &pool->plugin, plugin);
    pool->base->traits = traits_of(&pool->base->config, plugin);
}

/* At start the replicas race to answer. Rank decides the name instead, until it has been used. */
static bool names_the_plugin(const struct pool *pool, const struct router_replica *replica)
{
    if (!pool->plugin.data)
        return true;
    if (pool->plugin_pinned || !replica->may_name_plugin)
        return false;
    const struct router_replica *best = TAILQ_FIRST(&pool->replicas);
    while (best != replica && !best->plugin.data)
        best = TAILQ_NEXT(best, by_rank);
    return best == replica;
}

void pool_identified(struct pool *pool, struct router_replica *replica, struct router_bytes plugin)
{
    bytes_assign(pool->base, &replica->plugin, plugin);
    if (names_the_plugin(pool, replica))
        name_plugin(pool, plugin);
    replica->may_name_plugin = false;

    struct router_replica *each;
    TAILQ_FOREACH (each, &pool->replicas, by_rank) {
        bool was_foreign = each->foreign;
        each->foreign = each->plugin.data && !bytes_equal(each->plugin, pool->plugin);
        if (each->foreign && (!was_foreign || each == replica))
            health_keep_out(pool, each);
    }
    replica->channel.identified = !replica->foreign;
    replica->channel.awaits_name = false;
}

void pool_pin_plugin(struct pool *pool, struct router_bytes plugin)
{
    if (!pool->plugin.data)
        name_plugin(pool, plugin);
    pool->plugin_pinned = true;
}

struct router_bytes pool_plugin(const struct pool *pool)
{
    return pool->plugin;
}

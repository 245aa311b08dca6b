/* Which replicas there are, in what order, and whether they are the same plugin. */
#include "routing/internal.h"

static bool outranks(const struct router_replica *a, const struct router_replica *b)
{
    return a->order != b->order ? a->order < b->order : strcmp(a->name, b->name) < 0;
}

static void insert_by_rank(struct router *router, struct router_replica *replica)
{
    struct router_replica *other;
    TAILQ_FOREACH (other, &router->replicas, by_rank) {
        if (outranks(replica, other)) {
            TAILQ_INSERT_BEFORE(other, replica, by_rank);
            return;
        }
    }
    TAILQ_INSERT_TAIL(&router->replicas, replica, by_rank);
}

void replicas_count(struct router *router)
{
    struct router_stats *stats = &router->stats;
    stats->replicas = stats->live = stats->usable = 0;
    struct router_replica *replica;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        stats->replicas += !replica->removed;
        stats->live += !replica->removed && replica->state == ROUTER_LIVE;
    }
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        replica->usable = !replica->removed &&
                          (replica->state == ROUTER_LIVE || (!stats->live && replica->responds));
        stats->usable += replica->usable;
    }
}

void replicas_changed(struct router *router)
{
    replicas_count(router);
    choice_review_active(router);

    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router)
        call_wake(router, call);
}

struct router_replica *router_replica_add(struct router *router, router_time now, const char *name,
                                          unsigned order, void *user)
{
    router_set_clock(router, now);
    struct router_replica *replica = router_allocate(router, sizeof *replica);
    *replica = (struct router_replica){
        .user = user,
        .name = name,
        .order = order,
        .id = ++router->next_id,
        .hash = hash_bytes((struct router_bytes){(const uint8_t *)name, strlen(name)}),
        .route = route_of_this_front(router, name, &(struct router_location){0}),
        .may_name_plugin = !router->plugin.data,
    };
    insert_by_rank(router, replica);
    router->stats.replicas++;
    heartbeats_start(router, replica);
    return replica;
}

void router_replica_keep(struct router *router, router_time now, struct router_replica *replica,
                         unsigned order)
{
    router_set_clock(router, now);
    if (!replica->removed && replica->order == order)
        return;
    replica->removed = false;
    replica->order = order;
    TAILQ_REMOVE(&router->replicas, replica, by_rank);
    insert_by_rank(router, replica);
    replicas_changed(router);
    router_settle(router);
}

void router_replica_remove(struct router *router, router_time now, struct router_replica *replica,
                           bool blank)
{
    router_set_clock(router, now);
    if (replica->removed || (blank && replica->state != ROUTER_DOWN))
        return;
    replica->removed = true;
    router->has_removed_replicas = true;
    replicas_changed(router);
    router_settle(router);
}

void replicas_release_idle(struct router *router)
{
    router->has_removed_replicas = false;
    struct router_replica *next;
    for (struct router_replica *replica = TAILQ_FIRST(&router->replicas); replica; replica = next) {
        next = TAILQ_NEXT(replica, by_rank);
        if (!replica->removed)
            continue;
        if (replica->attempts) {
            router->has_removed_replicas = true;
            continue;
        }
        TAILQ_REMOVE(&router->replicas, replica, by_rank);
        timer_set(router, &replica->heartbeat, ROUTER_NEVER);
        timer_set(router, &replica->service.restore, ROUTER_NEVER);
        router->actions.replica_released(router->actions.context, replica->user);
        while (!LIST_EMPTY(&replica->retired))
            router_channel_closed(router, LIST_FIRST(&replica->retired));
        route_drop(router, replica->route);
        bytes_clear(router, &replica->plugin);
        router_release(router, replica);
    }
}

/* At start the replicas race to answer. Rank decides the name instead, until it has been used. */
static bool names_the_plugin(const struct router *router, const struct router_replica *replica)
{
    if (!router->plugin.data)
        return true;
    if (router->plugin_pinned || !replica->may_name_plugin)
        return false;
    const struct router_replica *best = TAILQ_FIRST(&router->replicas);
    while (best != replica && !best->plugin.data)
        best = TAILQ_NEXT(best, by_rank);
    return best == replica;
}

void router_replica_identified(struct router *router, router_time now,
                               struct router_replica *replica, struct router_bytes plugin)
{
    router_set_clock(router, now);
    bytes_assign(router, &replica->plugin, plugin);
    if (names_the_plugin(router, replica))
        bytes_assign(router, &router->plugin, plugin);
    replica->may_name_plugin = false;

    struct router_replica *each;
    TAILQ_FOREACH (each, &router->replicas, by_rank) {
        bool was_foreign = each->foreign;
        each->foreign = each->plugin.data && !bytes_equal(each->plugin, router->plugin);
        if (each->foreign && (!was_foreign || each == replica))
            health_keep_out(router, each);
    }
    replica->channel.identified = !replica->foreign;
    replica->channel.awaits_name = false;
    router_settle(router);
}

void router_pin_plugin(struct router *router, struct router_bytes plugin)
{
    if (!router->plugin.data)
        bytes_assign(router, &router->plugin, plugin);
    router->plugin_pinned = true;
}

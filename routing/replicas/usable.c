/* Which replicas may be given calls, and what others may know of them. */
#include "routing/replicas/private.h"

void pool_count(struct pool *pool)
{
    struct router_stats *stats = &pool->base->stats;
    stats->replicas = stats->live = stats->usable = 0;
    struct router_replica *replica;
    TAILQ_FOREACH (replica, &pool->replicas, by_rank) {
        stats->replicas += !replica->removed;
        stats->live += !replica->removed && replica->state == ROUTER_LIVE;
    }
    TAILQ_FOREACH (replica, &pool->replicas, by_rank) {
        replica->is.usable = !replica->removed &&
                             (SAFEGUARD(demoted_still_serves) || !is_demoted(replica)) &&
                             (replica->state == ROUTER_LIVE ||
                              (!stats->live && replica->responds && SAFEGUARD(last_resort)));
        stats->usable += replica->is.usable;
    }
}

void pool_review(struct pool *pool)
{
    pool_count(pool);
    choice_review_active(pool);
    pool->has_changed = true;
}

bool pool_take_change(struct pool *pool)
{
    bool has_changed = pool->has_changed;
    pool->has_changed = false;
    return has_changed;
}

const struct standing *pool_standing(const struct router_replica *replica)
{
    return &replica->is;
}

bool pool_responds(const struct router_replica *replica)
{
    return replica->state == ROUTER_LIVE || replica->is.usable;
}

bool pool_is_demoted(const struct router_replica *replica)
{
    return is_demoted(replica);
}

struct router_replica *pool_active(const struct pool *pool)
{
    return pool->active;
}

struct router_replica *pool_next(const struct pool *pool, const struct router_replica *replica)
{
    return replica ? TAILQ_NEXT(replica, by_rank) : TAILQ_FIRST(&pool->replicas);
}

bool pool_is_connected(const struct router_replica *replica)
{
    return replica->channel.connected;
}

bool pool_is_local(const struct router_replica *replica)
{
    return replica->channel.local;
}

bool pool_is_silent(const struct router_replica *replica)
{
    return replica->state == ROUTER_SILENT;
}

void pool_view(const struct pool *pool, const struct router_replica *replica,
               struct router_replica_view *view)
{
    *view = (struct router_replica_view){
        .user = replica->is.user,
        .state = replica->state,
        .reason = replica->reason,
        .since = replica->since,
        .last_heartbeat = replica->last_heartbeat,
        .round_trip = replica->round_trip,
        .active = replica == pool->active,
        .removed = replica->removed,
        .last_resort = replica->is.usable && replica->state != ROUTER_LIVE,
        .demotion = replica->service.demotion,
        .foreign = replica->foreign,
        .plugin = replica->plugin,
        .location = &replica->is.at,
        .attempts = replica->attempts,
    };
    memcpy(view->beats, replica->beats, sizeof view->beats);
}

enum router_state pool_best_state(const struct pool *pool)
{
    /* Silence outranks down here: it is the state that puts a front's calls in doubt. */
    enum router_state best = ROUTER_DOWN;
    const struct router_replica *replica;
    TAILQ_FOREACH (replica, &pool->replicas, by_rank) {
        if (!replica->removed && replica->state > best)
            best = replica->state;
    }
    return best;
}

/* When a replica is dialled, and what becomes of its connections and the calls on them. */
#include "routing/replicas/private.h"

/* How long a network connection gets to show life before another is tried. */
#define REDIAL_AFTER (3 * ROUTER_SECOND)
#define SHORT_LIVED (50 * ROUTER_MILLISECOND)
enum {
    MAX_UNUSED_DIALS = 3
};

void pool_dial(struct pool *pool, struct router_replica *replica)
{
    if (replica->channel.id || (replica->ever_live && !SAFEGUARD(redial)))
        return;
    replica->channel = (struct current_channel){
        .id = ++pool->base->next_id, .dialled = pool->base->now, .awaits_name = true};
    replica->readiness = (struct readiness){.patience = replica->readiness.patience};
    replica->unused_dials++;
    pool->actions.dial(pool->base->context, replica->is.user);
}

static struct router_channel *retire(struct pool *pool, struct router_replica *replica)
{
    struct router_channel *channel = base_allocate(pool->base, sizeof *channel);
    *channel = (struct router_channel){
        .id = replica->channel.id, .mute_since = ROUTER_NEVER, .pinged_at = ROUTER_NEVER};
    LIST_INSERT_HEAD(&replica->retired, channel, in_replica);
    replica->channel = (struct current_channel){0};
    channel->user = pool->actions.retire(pool->base->context, replica->is.user, channel);
    return channel;
}

bool channel_follow_successor(struct pool *pool, struct router_replica *replica)
{
    if (!replica->channel.local ||
        !pool->actions.has_successor(pool->base->context, replica->is.user))
        return false;
    struct router_channel *channel = retire(pool, replica);
    if (replica->state == ROUTER_SILENT)
        channel->mute_since = INT64_MIN / 2; /* for long enough already */
    replica->ever_live = false; /* it is another process, with nothing to make up for */
    pool_dial(pool, replica);
    demotion_note_restart(pool, replica);
    return true;
}

static router_time time_to_strand(const struct router_config *config)
{
    if (config->probe_timeout >= ROUTER_NEVER / config->probe_fall)
        return ROUTER_NEVER;
    return later(config->probe_timeout * config->probe_fall, REDIAL_AFTER);
}

void channels_strand_mute(struct pool *pool, const struct router_replica *replica)
{
    /* On a replica that responds, such a call would time out as if it had been heard from. */
    bool is_worth_leaving = pool->base->stats.usable || pool_responds(replica);
    struct router_channel *channel;
    LIST_FOREACH (channel, &replica->retired, in_replica) {
        if (!channel->stranded && is_worth_leaving && channel->mute_since != ROUTER_NEVER &&
            pool->base->now - channel->mute_since >= time_to_strand(&pool->base->config))
            channel->stranded = pool->has_changed = true;
    }
}

static const struct router_channel *find_retired(const struct router_replica *replica, uint64_t id)
{
    const struct router_channel *channel = LIST_FIRST(&replica->retired);
    while (channel && channel->id != id)
        channel = LIST_NEXT(channel, in_replica);
    return channel;
}

bool pool_has_channel(const struct router_replica *replica, uint64_t channel)
{
    return channel == replica->channel.id || find_retired(replica, channel);
}

bool pool_is_stranded(const struct use *use)
{
    const struct router_channel *channel = find_retired(use->replica, use->channel);
    return channel && channel->stranded && SAFEGUARD(stranding);
}

void channels_review(struct pool *pool, struct router_replica *replica)
{
    /* A half-open connection stays mute for minutes after the network heals. So heartbeats move to
     * a new one, and the old stays open for the answers that would lift its fences. */
    const struct current_channel *current = &replica->channel;
    if (current->id && !current->local && pool->base->now - current->dialled >= REDIAL_AFTER &&
        (!current->connected || replica->state == ROUTER_SILENT))
        retire(pool, replica);

    /* Heartbeats do not cover these, whose process may freeze while a successor answers. */
    struct router_channel *channel;
    LIST_FOREACH (channel, &replica->retired, in_replica) {
        if (channel->mute_since == ROUTER_NEVER) {
            channel->mute_since = pool->base->now;
            channel->pinged_at = earlier(channel->pinged_at, pool->base->now);
            pool->actions.ping(pool->base->context, channel->user);
        }
    }
    channels_strand_mute(pool, replica);
}

void router_replica_connected(struct router_replica *replica, bool local)
{
    replica->channel.connected = true;
    replica->channel.local = local;
}

void pool_going_away(struct pool *pool, struct router_replica *replica)
{
    bool short_lived = pool->base->now - replica->channel.dialled < SHORT_LIVED;
    if (!short_lived)
        replica->unused_dials = 0;
    retire(pool, replica);
    if (replica->unused_dials >= MAX_UNUSED_DIALS)
        pool_down(pool, replica, "it sends GOAWAY on each new connection");
    else if (!short_lived || replica->probing || replica->unwritten)
        pool_dial(pool, replica); /* or the next call or heartbeat does: this cannot spin */
}

bool pool_was_awake_after(const struct router_replica *replica, uint64_t channel, router_time time)
{
    const struct current_channel *current = &replica->channel;
    if (channel ? channel == current->id : current->identified)
        return current->signs.last_but_one > time;
    const struct router_channel *retired = find_retired(replica, channel);
    return retired && retired->signs.last_but_one > time;
}

void router_channel_pinged_back(struct router_channel *channel)
{
    if (channel->pinged_at != ROUTER_NEVER)
        signs_add(&channel->signs, channel->pinged_at, 0); /* only one is ever out */
    channel->pinged_at = ROUTER_NEVER;
}

void router_channel_heard(struct router_channel *channel)
{
    channel->mute_since = ROUTER_NEVER;
    channel->stranded = false;
}

void pool_channel_closed(struct pool *pool, struct router_channel *channel)
{
    LIST_REMOVE(channel, in_replica);
    base_release(pool->base, channel);
}

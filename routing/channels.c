/* When a replica is dialled, and what becomes of its connections and the calls on them. */
#include "routing/internal.h"

/* How long a network connection gets to show life before another is tried. */
#define REDIAL_AFTER (3 * ROUTER_SECOND)
#define SHORT_LIVED (50 * ROUTER_MILLISECOND)
enum {
    MAX_UNUSED_DIALS = 3
};

void channel_ensure(struct router *router, struct router_replica *replica)
{
    if (replica->channel.id)
        return;
    replica->channel = (struct current_channel){
        .id = ++router->next_id, .dialled = router->now, .awaits_name = true};
    replica->readiness = (struct readiness){.patience = replica->readiness.patience};
    replica->unused_dials++;
    router->actions.dial(router->actions.context, replica->user);
}

static struct router_channel *retire(struct router *router, struct router_replica *replica)
{
    struct router_channel *channel = router_allocate(router, sizeof *channel);
    *channel = (struct router_channel){.id = replica->channel.id, .mute_since = ROUTER_NEVER};
    LIST_INSERT_HEAD(&replica->retired, channel, in_replica);
    replica->channel = (struct current_channel){0};
    channel->user = router->actions.retire(router->actions.context, replica->user, channel);
    return channel;
}

bool channel_follow_successor(struct router *router, struct router_replica *replica)
{
    if (!replica->channel.local ||
        !router->actions.has_successor(router->actions.context, replica->user))
        return false;
    struct router_channel *channel = retire(router, replica);
    if (replica->state == ROUTER_SILENT)
        channel->mute_since = INT64_MIN / 2; /* for long enough already */
    replica->ever_live = false; /* it is another process, with nothing to make up for */
    channel_ensure(router, replica);
    demotion_note_restart(router, replica);
    return true;
}

static router_time time_to_strand(const struct router_config *config)
{
    if (config->probe_timeout >= ROUTER_NEVER / config->probe_fall)
        return ROUTER_NEVER;
    return later(config->probe_timeout * config->probe_fall, REDIAL_AFTER);
}

static void strand_calls(struct router *router, const struct router_channel *channel)
{
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        if (call->attempt && call->attempt->channel_id == channel->id) {
            call->attempt->stranded = true;
            call_wake(router, call);
        }
    }
}

void channels_strand_mute(struct router *router, const struct router_replica *replica)
{
    const struct router_channel *channel;
    LIST_FOREACH (channel, &replica->retired, in_replica) {
        if (router->stats.usable && channel->mute_since != ROUTER_NEVER &&
            router->now - channel->mute_since >= time_to_strand(&router->config))
            strand_calls(router, channel);
    }
}

void channels_review(struct router *router, struct router_replica *replica)
{
    /* A half-open connection stays mute for minutes after the network heals. So heartbeats move to
     * a new one, and the old stays open for the answers that would lift its fences. */
    const struct current_channel *current = &replica->channel;
    if (current->id && !current->local && router->now - current->dialled >= REDIAL_AFTER &&
        (!current->connected || replica->state == ROUTER_SILENT))
        retire(router, replica);

    /* Heartbeats do not cover these, whose process may freeze while a successor answers. */
    struct router_channel *channel;
    LIST_FOREACH (channel, &replica->retired, in_replica) {
        if (channel->mute_since == ROUTER_NEVER) {
            channel->mute_since = router->now;
            router->actions.ping(router->actions.context, channel->user);
        }
    }
    channels_strand_mute(router, replica);
}

static bool has_unwritten_attempt(const struct router *router, const struct router_replica *replica)
{
    const struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        if (call->attempt && call->attempt->replica == replica && !call->attempt->written)
            return true;
    }
    return false;
}

void router_replica_connected(struct router_replica *replica, bool local)
{
    replica->channel.connected = true;
    replica->channel.local = local;
}

void router_replica_going_away(struct router *router, router_time now,
                               struct router_replica *replica)
{
    router_set_clock(router, now);
    bool short_lived = now - replica->channel.dialled < SHORT_LIVED;
    if (!short_lived)
        replica->unused_dials = 0;
    retire(router, replica);
    if (replica->unused_dials >= MAX_UNUSED_DIALS)
        router_replica_down(router, now, replica, "it sends GOAWAY on each new connection");
    else if (!short_lived || replica->probing || has_unwritten_attempt(router, replica))
        channel_ensure(router, replica); /* or the next call or heartbeat does: this cannot spin */
}

void router_channel_heard(struct router_channel *channel)
{
    channel->mute_since = ROUTER_NEVER;
}

void router_channel_closed(struct router *router, struct router_channel *channel)
{
    LIST_REMOVE(channel, in_replica);
    router_release(router, channel);
}

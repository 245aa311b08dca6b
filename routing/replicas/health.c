/* The four states, and how heartbeats lead from one to another. heartbeats.c sends them. */
#include "routing/replicas/private.h"

#define FIRST_BACKOFF (50 * ROUTER_MILLISECOND)
#define LONGEST_BACKOFF ROUTER_SECOND
#define URGENT_INTERVAL (100 * ROUTER_MILLISECOND)

static const char FOREIGN[] = "kept out: it is a different plugin";
static const char LOOP[] = "kept out: it is a loop, which leads back to this csimux";
static const char SET_ASIDE[] = "kept out: another has served since, so its lists of disks may be "
                                "stale; restart it, or wait 10 minutes";

/* `responds`: it may be a last resort. */
static void set_state(struct pool *pool, struct router_replica *replica, enum router_state state,
                      const char *reason, bool responds)
{
    enum router_state before = replica->state;
    responds = responds && replica->channel.identified && !replica->loops;
    bool changed = state != before || !replica->tried || responds != replica->responds;
    if (!changed && strncmp(reason, replica->reason, sizeof replica->reason - 1) == 0)
        return;

    text_copy(replica->reason, sizeof replica->reason, reason);
    replica->state = state;
    replica->responds = responds;
    replica->may_name_plugin = false;
    replica->tried = true;
    if (state != before)
        replica->since = pool->base->now;
    pool_count(pool); /* so that the notice says whether it is a last resort now */

    struct router_replica_view view;
    pool_view(pool, replica, &view);
    pool->actions.replica_changed(pool->base->context, &view, before);
    /* Down says nothing about calls on an older connection, so it leaves their doubt as it is. */
    if (state != ROUTER_DOWN)
        replica->is.silenced = state == ROUTER_SILENT;
    if (changed) {
        pool_review(pool);
        channels_strand_mute(pool, replica);
    }
    if (state == ROUTER_DOWN)
        demotion_note_restart(pool, replica);
}

static void record_beat(struct router_replica *replica, enum router_beat beat)
{
    memmove(replica->beats, replica->beats + 1, ROUTER_BEATS - 1);
    replica->beats[ROUTER_BEATS - 1] = beat;
    if (beat != ROUTER_BEAT_GOOD) {
        replica->good_in_row = 0;
        replica->healthy_since = ROUTER_NEVER;
    }
}

/* With calls held and nothing live, every moment that a returning replica goes unseen is outage. */
bool health_is_urgent(const struct pool *pool)
{
    return pool->base->stats.usable == 0 && pool->base->stats.held > 0;
}

static router_time hurried(const struct pool *pool, router_time delay)
{
    return health_is_urgent(pool) ? earlier(delay, URGENT_INTERVAL) : delay;
}

bool health_keep_out(struct pool *pool, struct router_replica *replica)
{
    const char *reason = replica->foreign        ? FOREIGN
                         : replica->loops        ? LOOP
                         : replica->is_set_aside ? SET_ASIDE
                                                 : NULL;
    if (!reason)
        return false;
    record_beat(replica, ROUTER_BEAT_BAD);
    set_state(pool, replica, ROUTER_UNREADY, reason, false);
    return true;
}

void pool_set_aside(struct pool *pool, struct router_replica *replica, bool is_set_aside)
{
    replica->is_set_aside = is_set_aside;
    if (is_set_aside && pool_responds(replica))
        health_keep_out(pool, replica);
}

void health_count_good(struct pool *pool, struct router_replica *replica)
{
    record_beat(replica, ROUTER_BEAT_GOOD);
    replica->bad_in_row = 0;
    if (replica->state != ROUTER_LIVE && replica->ever_live &&
        ++replica->good_in_row < pool->base->config.probe_rise) {
        /* Fences may be waiting for the proof that only this replica can give. */
        router_time gap = pool->base->stats.fences_in_doubt
                              ? earlier(pool->base->config.probe_interval, URGENT_INTERVAL)
                              : hurried(pool, pool->base->config.probe_interval);
        timer_set(pool->base, &replica->heartbeat,
                  later(pool->base->now, replica->probe_sent + gap));
        set_state(pool, replica, ROUTER_UNREADY, "recovering: needs more good probes in a row",
                  replica->responds);
        return;
    }
    replica->ever_live = true;
    replica->healthy_since = earlier(replica->healthy_since, pool->base->now);
    set_state(pool, replica, ROUTER_LIVE, "answers probes", false);
    choice_review_active(pool);
}

void health_count_bad(struct pool *pool, struct router_replica *replica, const char *reason)
{
    record_beat(replica, ROUTER_BEAT_BAD);
    replica->silent_in_row = 0;
    if (++replica->bad_in_row >= pool->base->config.probe_fall || replica->state != ROUTER_LIVE)
        set_state(pool, replica, ROUTER_UNREADY, reason,
                  replica->readiness.verdict == UNCLEAR || !SAFEGUARD(not_ready_is_no_resort));
}

void health_count_missed(struct pool *pool, struct router_replica *replica)
{
    record_beat(replica, ROUTER_BEAT_MISSED);
    /* A driver that thaws for an instant at a time may answer, and not yet see a closed stream. */
    replica->channel.signs.last = replica->channel.signs.last_but_one;
    replica->bad_in_row++;
    if (++replica->silent_in_row >= pool->base->config.probe_fall)
        set_state(pool, replica, ROUTER_SILENT, "no answer to probes: frozen or cut off", false);
    else if (replica->state == ROUTER_LIVE && replica->bad_in_row >= pool->base->config.probe_fall)
        set_state(pool, replica, ROUTER_UNREADY, "probes are late",
                  replica->readiness.verdict == UNCLEAR);
}

void pool_refused(struct pool *pool, struct router_replica *replica)
{
    replica->is.refused_at = pool->base->now;
}

void health_take_word(struct pool *pool, struct router_replica *replica, enum router_state state,
                      const char *reason, bool responds)
{
    bool has_calls_at_stake = replica->is_set_aside && state < ROUTER_UNREADY;
    if (!has_calls_at_stake && health_keep_out(pool, replica))
        return;
    record_beat(replica, state == ROUTER_UNREADY ? ROUTER_BEAT_BAD : ROUTER_BEAT_MISSED);
    set_state(pool, replica, state, reason, responds);
}

void pool_down(struct pool *pool, struct router_replica *replica, const char *reason)
{
    replica->probing = replica->loops = false;
    replica->channel = (struct current_channel){0};
    replica->silent_in_row = 0;
    replica->reach_count = 0;
    record_beat(replica, ROUTER_BEAT_MISSED);

    /* Between half and all of the back-off, so that fronts do not redial in step. */
    replica->backoff =
        earlier(later(replica->backoff * 2, FIRST_BACKOFF), hurried(pool, LONGEST_BACKOFF));
    timer_set(pool->base, &replica->heartbeat,
              pool->base->now + replica->backoff - base_jitter(pool->base, replica->backoff / 2));

    set_state(pool, replica, ROUTER_DOWN, reason, false);
}

/* The four states, and how heartbeats lead from one to another. heartbeats.c sends them. */
#include "routing/internal.h"

#define FIRST_BACKOFF (50 * ROUTER_MILLISECOND)
#define LONGEST_BACKOFF ROUTER_SECOND
#define URGENT_INTERVAL (100 * ROUTER_MILLISECOND)

static const char FOREIGN[] = "kept out: it is a different plugin";
static const char LOOP[] = "kept out: it is a loop, which leads back to this csimux";

static void update_doubt(struct router *router, const struct router_replica *replica)
{
    /* Down says nothing about calls on an older connection, so it leaves their doubt as it is. */
    if (replica->state == ROUTER_DOWN)
        return;
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        if (call->attempt && call->attempt->replica == replica)
            call->attempt->silenced = replica->state == ROUTER_SILENT;
    }
}

/* `responds`: it may be a last resort. */
static void set_state(struct router *router, struct router_replica *replica,
                      enum router_state state, const char *reason, bool responds)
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
        replica->since = router->now;
    replicas_count(router); /* so that the notice says whether it is a last resort now */

    struct router_replica_view view;
    router_replica_view(router, replica, &view);
    router->actions.replica_changed(router->actions.context, &view, before);
    if (state != before)
        update_doubt(router, replica);
    if (changed) {
        replicas_changed(router);
        channels_strand_mute(router, replica);
    }
    if (state == ROUTER_DOWN)
        demotion_note_restart(router, replica);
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
bool health_is_urgent(const struct router *router)
{
    return router->stats.usable == 0 && router->stats.held > 0;
}

static router_time hurried(const struct router *router, router_time delay)
{
    return health_is_urgent(router) ? earlier(delay, URGENT_INTERVAL) : delay;
}

bool health_keep_out(struct router *router, struct router_replica *replica)
{
    if (!replica->foreign && !replica->loops)
        return false;
    record_beat(replica, ROUTER_BEAT_BAD);
    set_state(router, replica, ROUTER_UNREADY, replica->foreign ? FOREIGN : LOOP, false);
    return true;
}

void health_count_good(struct router *router, struct router_replica *replica)
{
    record_beat(replica, ROUTER_BEAT_GOOD);
    replica->bad_in_row = 0;
    if (replica->state != ROUTER_LIVE && replica->ever_live &&
        ++replica->good_in_row < router->config.probe_rise) {
        /* Fences may be waiting for the proof that only this replica can give. */
        router_time gap = router->stats.fences_in_doubt
                              ? earlier(router->config.probe_interval, URGENT_INTERVAL)
                              : hurried(router, router->config.probe_interval);
        timer_set(router, &replica->heartbeat, later(router->now, replica->probe_sent + gap));
        set_state(router, replica, ROUTER_UNREADY, "recovering: needs more good probes in a row",
                  replica->responds);
        return;
    }
    replica->ever_live = true;
    replica->healthy_since = earlier(replica->healthy_since, router->now);
    set_state(router, replica, ROUTER_LIVE, "answers probes", false);
    choice_review_active(router);
}

void health_count_bad(struct router *router, struct router_replica *replica, const char *reason)
{
    record_beat(replica, ROUTER_BEAT_BAD);
    replica->silent_in_row = 0;
    if (++replica->bad_in_row >= router->config.probe_fall || replica->state != ROUTER_LIVE)
        set_state(router, replica, ROUTER_UNREADY, reason, replica->readiness.verdict == UNCLEAR);
}

void health_count_missed(struct router *router, struct router_replica *replica)
{
    record_beat(replica, ROUTER_BEAT_MISSED);
    replica->bad_in_row++;
    if (++replica->silent_in_row >= router->config.probe_fall)
        set_state(router, replica, ROUTER_SILENT, "no answer to probes: frozen or cut off", false);
    else if (replica->state == ROUTER_LIVE && replica->bad_in_row >= router->config.probe_fall)
        set_state(router, replica, ROUTER_UNREADY, "probes are late",
                  replica->readiness.verdict == UNCLEAR);
}

void health_take_word(struct router *router, struct router_replica *replica,
                      enum router_state state, const char *reason, bool responds)
{
    if (health_keep_out(router, replica))
        return;
    record_beat(replica, state == ROUTER_UNREADY ? ROUTER_BEAT_BAD : ROUTER_BEAT_MISSED);
    set_state(router, replica, state, reason, responds);
}

void router_replica_down(struct router *router, router_time now, struct router_replica *replica,
                         const char *reason)
{
    router_set_clock(router, now);
    replica->probing = replica->loops = false;
    replica->channel = (struct current_channel){0};
    replica->silent_in_row = 0;
    replica->reach_count = 0;
    record_beat(replica, ROUTER_BEAT_MISSED);

    /* Between half and all of the back-off, so that fronts do not redial in step. */
    replica->backoff =
        earlier(later(replica->backoff * 2, FIRST_BACKOFF), hurried(router, LONGEST_BACKOFF));
    uint64_t jitter = hash_mix(++router->random) % (uint64_t)(replica->backoff / 2);
    timer_set(router, &replica->heartbeat, now + replica->backoff - (router_time)jitter);

    set_state(router, replica, ROUTER_DOWN, reason, false);
    router_settle(router);
}

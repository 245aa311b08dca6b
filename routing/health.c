/* Heartbeats, and the four states that follow from them. */
#include "routing/internal.h"

#define FIRST_BACKOFF (50 * ROUTER_MILLISECOND)
#define LONGEST_BACKOFF ROUTER_SECOND
#define URGENT_INTERVAL (100 * ROUTER_MILLISECOND)

enum {
    MAX_NAME_PATIENCE = 8
};

static const char FOREIGN[] = "kept out: it is a different plugin";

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

static void set_state(struct router *router, struct router_replica *replica,
                      enum router_state state, const char *reason)
{
    enum router_state before = replica->state;
    if (state == before && strncmp(reason, replica->reason, sizeof replica->reason - 1) == 0)
        return;

    text_copy(replica->reason, sizeof replica->reason, reason);
    replica->state = state;
    replica->may_name_plugin = false;
    bool first_result = !replica->tried;
    replica->tried = true;
    if (state != before)
        replica->since = router->now;

    struct router_replica_view view;
    router_replica_view(router, replica, &view);
    router->actions.replica_changed(router->actions.context, &view, before);
    if (state != before)
        update_doubt(router, replica);
    if (state != before || first_result)
        replicas_changed(router);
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
static router_time hurried(const struct router *router, router_time delay)
{
    bool urgent = router->stats.live == 0 && router->stats.held > 0;
    return urgent ? earlier(delay, URGENT_INTERVAL) : delay;
}

static void end_probe(struct router *router, struct router_replica *replica)
{
    replica->probing = false;
    timer_set(router, &replica->heartbeat,
              later(router->now, replica->probe_sent + router->config.probe_interval));
}

static void end_answered_probe(struct router *router, struct router_replica *replica)
{
    replica->last_heartbeat = router->now;
    replica->round_trip = router->now - replica->probe_sent;
    replica->silent_in_row = 0;
    replica->backoff = 0;
    replica->unused_dials = 0;
    end_probe(router, replica);
}

static void count_good(struct router *router, struct router_replica *replica)
{
    record_beat(replica, ROUTER_BEAT_GOOD);
    replica->bad_in_row = 0;
    if (replica->state != ROUTER_LIVE && replica->ever_live &&
        ++replica->good_in_row < router->config.probe_rise) {
        timer_set(router, &replica->heartbeat,
                  later(router->now,
                        replica->probe_sent + hurried(router, router->config.probe_interval)));
        set_state(router, replica, ROUTER_UNREADY, "recovering: needs more good probes in a row");
        return;
    }
    replica->ever_live = true;
    replica->healthy_since = earlier(replica->healthy_since, router->now);
    set_state(router, replica, ROUTER_LIVE, "answers probes");
    choice_review_active(router);
}

static void count_bad(struct router *router, struct router_replica *replica, const char *reason)
{
    record_beat(replica, ROUTER_BEAT_BAD);
    replica->silent_in_row = 0;
    if (++replica->bad_in_row >= router->config.probe_fall || replica->state != ROUTER_LIVE)
        set_state(router, replica, ROUTER_UNREADY, reason);
}

static void count_missed(struct router *router, struct router_replica *replica)
{
    record_beat(replica, ROUTER_BEAT_MISSED);
    replica->bad_in_row++;
    if (++replica->silent_in_row >= router->config.probe_fall)
        set_state(router, replica, ROUTER_SILENT, "no answer to probes: frozen or cut off");
    else if (replica->state == ROUTER_LIVE && replica->bad_in_row >= router->config.probe_fall)
        set_state(router, replica, ROUTER_UNREADY, "probes are late");
}

/* A hung GetPluginInfo is asked again, with more patience each time, so that a slow one can end. */
static bool must_start_over(struct router_replica *replica)
{
    if (replica->channel.awaits_name) {
        if (replica->name_waited++ < replica->name_patience)
            return false;
        replica->name_patience += replica->name_patience < MAX_NAME_PATIENCE;
    }
    replica->name_waited = 0;
    return true;
}

static void send_probe(struct router *router, struct router_replica *replica, bool start_over)
{
    channel_ensure(router, replica);
    replica->channel.awaits_name = !replica->channel.identified;
    router->actions.probe(router->actions.context, replica->user, start_over);
}

static void on_heartbeat(struct router *router, struct timer *timer)
{
    struct router_replica *replica = CONTAINER_OF(timer, struct router_replica, heartbeat);
    if (replica->probing) {
        end_probe(router, replica);
        if (replica->heard)
            count_bad(router, replica, "probes are late, though other frames arrive");
        else
            count_missed(router, replica);
        return;
    }
    replica->probing = true;
    replica->heard = replica->was_busy = false;
    replica->probe_sent = router->now;
    timer_set(router, timer, router->now + router->config.probe_timeout);
    channels_review(router, replica);
    send_probe(router, replica, must_start_over(replica));
}

void health_start(struct router *router, struct router_replica *replica)
{
    static const char reason[] = "connecting";
    memcpy(replica->reason, reason, sizeof reason);
    replica->state = ROUTER_DOWN;
    replica->since = router->now;
    replica->healthy_since = replica->last_heartbeat = ROUTER_NEVER;
    replica->late_result = ROUTER_PROBE_BUSY;
    replica->heartbeat.fire = on_heartbeat;
    timer_set(router, &replica->heartbeat, router->now);
}

void health_keep_out(struct router *router, struct router_replica *replica)
{
    replica->good_in_row = 0;
    replica->healthy_since = ROUTER_NEVER;
    set_state(router, replica, ROUTER_UNREADY, FOREIGN);
}

void router_replica_heard(struct router_replica *replica)
{
    replica->heard = true;
}

void router_replica_probed(struct router *router, router_time now, struct router_replica *replica,
                           enum router_probe_result result, const char *reason)
{
    router_set_clock(router, now);
    if (result == ROUTER_PROBE_CUT_OFF) { /* which is no fault of the replica's */
        if (replica->probing)
            send_probe(router, replica, false);
        return;
    }
    replica->channel.awaits_name = false;
    if (!replica->probing) { /* already counted, as late or as busy */
        if (replica->was_busy && result != ROUTER_PROBE_BUSY)
            replica->late_result = result;
        return;
    }
    end_answered_probe(router, replica);

    /* A Probe that got its turn between two calls came too late to count, so it counts now. */
    replica->was_busy = result == ROUTER_PROBE_BUSY;
    if (replica->was_busy) {
        result = replica->late_result;
        reason = "it says ready=false, or its Probe fails";
    }
    replica->late_result = ROUTER_PROBE_BUSY;

    if (replica->foreign)
        count_bad(router, replica, FOREIGN);
    else if (result == ROUTER_PROBE_READY)
        count_good(router, replica);
    else if (result == ROUTER_PROBE_NOT_READY)
        count_bad(router, replica, reason);
    else if (replica->state < ROUTER_UNREADY)
        count_bad(router, replica, "responds, but has no stream free for a probe");
    router_settle(router);
}

void router_replica_reported(struct router *router, router_time now, struct router_replica *replica,
                             enum router_state state, const char *reason)
{
    router_set_clock(router, now);
    if (replica->probing)
        end_answered_probe(router, replica);
    replica->channel.identified = replica->channel.awaits_name = false;
    replica->late_result = ROUTER_PROBE_BUSY;
    record_beat(replica, state == ROUTER_UNREADY ? ROUTER_BEAT_BAD : ROUTER_BEAT_MISSED);
    set_state(router, replica, state, reason);
    router_settle(router);
}

void router_replica_down(struct router *router, router_time now, struct router_replica *replica,
                         const char *reason)
{
    router_set_clock(router, now);
    replica->probing = false;
    replica->channel = (struct current_channel){0};
    replica->late_result = ROUTER_PROBE_BUSY;
    replica->silent_in_row = 0;
    record_beat(replica, ROUTER_BEAT_MISSED);

    /* Between half and all of the back-off, so that fronts do not redial in step. */
    replica->backoff =
        earlier(later(replica->backoff * 2, FIRST_BACKOFF), hurried(router, LONGEST_BACKOFF));
    uint64_t jitter = hash_mix(++router->random) % (uint64_t)(replica->backoff / 2);
    timer_set(router, &replica->heartbeat, now + replica->backoff - (router_time)jitter);

    set_state(router, replica, ROUTER_DOWN, reason);
    router_settle(router);
}

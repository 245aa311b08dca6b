/* What each heartbeat asks, and what its answer counts as.
 *
 * A Probe asks whether the driver is ready, and may be slow or dear. A cheap call asks only whether
 * the process responds. It stands in between two Probes, and while one is still out. */
#include "routing/replicas/private.h"

/* A Probe that hangs is asked again, with more patience each time, so that a slow one can end. */
#define FIRST_PATIENCE (10 * ROUTER_SECOND)
#define LONGEST_PATIENCE (80 * ROUTER_SECOND)
enum {
    QUESTIONS_PER_INTERVAL = 5,
    MAX_NAME_PATIENCE = 8 /* the same for GetPluginInfo, in heartbeats */
};

static const char SLOW[] = "probes are late, though it answers other calls";

static void end_heartbeat(struct pool *pool, struct router_replica *replica, router_time gap)
{
    replica->probing = false;
    timer_set(pool->base, &replica->heartbeat, later(pool->base->now, replica->probe_sent + gap));
}

/* An exporter speaks only when asked, and calls in flight wait on its news of their replica. */
static router_time gap_after_response(const struct pool *pool, const struct router_replica *replica)
{
    bool awaits_news =
        replica->is.at.exporter && replica->attempts && replica->state == ROUTER_LIVE;
    return pool->base->config.probe_interval / (awaits_news ? QUESTIONS_PER_INTERVAL : 1);
}

static void note_response(struct pool *pool, struct router_replica *replica)
{
    replica->last_heartbeat = pool->base->now;
    replica->silent_in_row = replica->unused_dials = 0;
    replica->backoff = 0;
    if (replica->probing) {
        replica->round_trip = pool->base->now - replica->probe_sent;
        end_heartbeat(pool, replica, gap_after_response(pool, replica));
    }
}

static void ask(struct pool *pool, struct router_replica *replica, enum router_heartbeat what)
{
    pool_dial(pool, replica);
    replica->channel.awaits_name = !replica->channel.identified;
    replica->last_asked = pool->base->now;
    if (what != ROUTER_ASK_ALIVE) {
        struct readiness *readiness = &replica->readiness;
        readiness->is_out = true;
        readiness->is_slow = false;
        readiness->asked_at = pool->base->now;
        readiness->slow_at = pool->base->now + pool->base->config.probe_timeout;
    }
    pool->actions.probe(pool->base->context, replica->is.user, what);
}

static enum router_heartbeat question_for_name(struct router_replica *replica)
{
    if (replica->channel.awaits_name) {
        if (replica->name_waited++ < replica->name_patience)
            return ROUTER_ASK_READY;
        replica->name_patience += replica->name_patience < MAX_NAME_PATIENCE;
    }
    replica->name_waited = 0;
    return ROUTER_ASK_READY_AFRESH;
}

static enum router_heartbeat next_question(struct pool *pool, struct router_replica *replica)
{
    struct readiness *readiness = &replica->readiness;
    if (!replica->channel.identified)
        return question_for_name(replica);
    router_time age = pool->base->now - readiness->asked_at;
    bool is_free = replica->is.at.exporter; /* which answers it from what it knows */
    if (!readiness->is_out) {
        /* `is_slow` here means that the cheap call was late, which only a Probe can make good. */
        bool cannot_wait = readiness->verdict == NOT_ASKED || readiness->is_slow ||
                           (readiness->verdict == NOT_READY && health_is_urgent(pool));
        return is_free || cannot_wait || age >= pool->base->config.ready_interval
                   ? ROUTER_ASK_READY
                   : ROUTER_ASK_ALIVE;
    }

    readiness->patience = later(readiness->patience, FIRST_PATIENCE);
    if (age < later(later(readiness->patience, 2 * pool->base->config.probe_timeout),
                    pool->base->config.ready_interval) ||
        replica->state == ROUTER_SILENT)
        return ROUTER_ASK_ALIVE;
    readiness->patience = earlier(2 * readiness->patience, LONGEST_PATIENCE);
    return ROUTER_ASK_READY;
}

static void begin_heartbeat(struct pool *pool, struct router_replica *replica)
{
    replica->probing = true;
    replica->heard = replica->nudged = false;
    replica->probe_sent = pool->base->now;
    timer_set(pool->base, &replica->heartbeat,
              pool->base->now + pool->base->config.silence_timeout / 2);
    channels_review(pool, replica);
    ask(pool, replica, next_question(pool, replica));
}

static void count_slow(struct pool *pool, struct router_replica *replica)
{
    struct readiness *readiness = &replica->readiness;
    readiness->is_slow = true;
    readiness->slow_at = pool->base->now + pool->base->config.probe_timeout;
    if (readiness->verdict != NOT_READY)
        readiness->verdict = UNCLEAR;
    health_count_bad(pool, replica,
                     readiness->verdict == UNCLEAR ? SLOW
                                                   : "it said ready=false, and probes are late");
}

static void on_heartbeat(void *room, struct timer *timer)
{
    struct pool *pool = room;
    struct router_replica *replica = CONTAINER_OF(timer, struct router_replica, heartbeat);
    router_time late_at = replica->probe_sent + pool->base->config.probe_timeout;
    if (channel_follow_successor(pool, replica) || !replica->probing) {
        begin_heartbeat(pool, replica);
    } else if (!replica->nudged) { /* halfway, in time to tell a slow Probe from a frozen process */
        replica->nudged = true;
        timer_set(pool->base, timer, replica->probe_sent + pool->base->config.silence_timeout);
        if (replica->channel.identified && replica->readiness.is_out &&
            replica->readiness.asked_at >= replica->probe_sent)
            ask(pool, replica, ROUTER_ASK_ALIVE);
    } else if (replica->heard && pool->base->now < late_at) { /* busy, but not yet late */
        replica->heard = pool->base->now + pool->base->config.silence_timeout > late_at;
        timer_set(pool->base, timer,
                  earlier(pool->base->now + pool->base->config.silence_timeout, late_at));
    } else if (replica->heard) {
        end_heartbeat(pool, replica, pool->base->config.probe_interval);
        if (!health_keep_out(pool, replica))
            count_slow(pool, replica);
    } else {
        end_heartbeat(pool, replica, pool->base->config.probe_interval);
        replica->readiness.slow_at =
            pool->base->now + pool->base->config.probe_timeout; /* that was not the Probe's doing */
        health_count_missed(pool, replica);
    }
}

void heartbeats_start(struct pool *pool, struct router_replica *replica)
{
    text_copy(replica->reason, sizeof replica->reason, "connecting");
    replica->state = ROUTER_DOWN;
    replica->since = pool->base->now;
    replica->healthy_since = replica->last_heartbeat = ROUTER_NEVER;
    replica->heartbeat = (struct timer){.fire = on_heartbeat, .room = pool};
    timer_set(pool->base, &replica->heartbeat, pool->base->now);
}

void pool_hurry(struct pool *pool, struct router_replica *replica)
{
    if (replica->state == ROUTER_LIVE && !replica->probing)
        timer_set(pool->base, &replica->heartbeat, pool->base->now);
}

void router_replica_heard(struct router_replica *replica)
{
    replica->heard = true;
}

/* The last Probe's verdict stands. A bad one is not counted again, but it does end a silence. */
static void take_sign_of_life(struct pool *pool, struct router_replica *replica,
                              bool ends_heartbeat)
{
    const struct readiness *readiness = &replica->readiness;
    if (readiness->is_out && pool->base->now >= readiness->slow_at)
        count_slow(pool, replica);
    else if (ends_heartbeat && !readiness->is_out && readiness->verdict == READY)
        health_count_good(pool, replica);
    else if (replica->state < ROUTER_UNREADY)
        health_count_bad(pool, replica, "responds, and has yet to pass a probe");
}

static void take_verdict(struct pool *pool, struct router_replica *replica,
                         enum router_probe_result result, const char *reason)
{
    struct readiness *readiness = &replica->readiness;
    bool counted_as_slow = readiness->is_slow,
         is_slow = readiness->is_out && pool->base->now >= readiness->slow_at;
    readiness->is_out = readiness->is_slow = false;
    if (result != ROUTER_PROBE_READY) {
        readiness->verdict = result == ROUTER_PROBE_FAILED ? UNCLEAR : NOT_READY;
        health_count_bad(pool, replica, reason);
    } else if (is_slow || counted_as_slow) {
        readiness->verdict = UNCLEAR;
        if (is_slow || replica->state != ROUTER_LIVE)
            health_count_bad(pool, replica, SLOW);
    } else {
        readiness->verdict = READY;
        readiness->patience = 0;
        health_count_good(pool, replica);
    }
}

void pool_probed(struct pool *pool, struct router_replica *replica, enum router_probe_result result,
                 const char *reason)
{
    if (!replica->channel.id) /* it is down, and this came on a retired channel */
        return;
    if (result == ROUTER_PROBE_CUT_OFF) { /* which is no fault of the replica's */
        replica->readiness.is_out = false;
        if (replica->probing)
            ask(pool, replica, ROUTER_ASK_READY);
        return;
    }
    replica->channel.awaits_name = false;
    bool ends_heartbeat = replica->probing;
    bool is_of_probe = result != ROUTER_PROBE_ALIVE && result != ROUTER_PROBE_BUSY;
    if (replica->channel.identified)
        signs_add(&replica->channel.signs,
                  is_of_probe ? replica->readiness.asked_at : replica->last_asked, pool->base->now);
    note_response(pool, replica);

    if (health_keep_out(pool, replica)) {
        replica->readiness.is_out = false;
    } else if (result == ROUTER_PROBE_LAST_RESORT) {
        replica->readiness = (struct readiness){.verdict = UNCLEAR};
        health_take_word(pool, replica, ROUTER_UNREADY, reason, true);
    } else if (result == ROUTER_PROBE_BUSY) {
        replica->readiness.slow_at = pool->base->now + pool->base->config.probe_timeout;
        if (replica->state < ROUTER_UNREADY)
            health_count_bad(pool, replica, "responds, but has no stream free for a probe");
    } else if (result == ROUTER_PROBE_ALIVE) {
        take_sign_of_life(pool, replica, ends_heartbeat);
    } else {
        take_verdict(pool, replica, result, reason);
    }
}

void pool_reported(struct pool *pool, struct router_replica *replica, enum router_state state,
                   const char *reason)
{
    if (replica->probing)
        note_response(pool, replica);
    replica->channel.identified = replica->channel.awaits_name = false;
    replica->readiness = (struct readiness){0};
    health_take_word(pool, replica, state, reason, false);
}

bool pool_turned_back(struct pool *pool, struct router_replica *replica, enum router_state state,
                      const char *reason)
{
    /* Silence puts every written call in doubt, and more refusals may be right behind this one.
     * So it only stops new calls, until the next heartbeat's answer has followed them. */
    if (state == ROUTER_SILENT && !pool_responds(replica))
        return false;
    pool_reported(pool, replica, state == ROUTER_SILENT ? ROUTER_UNREADY : state, reason);
    return true;
}

/* One try of a call on one replica, and the replay table for each way it can end. */
#include "routing/internal.h"

#define RETRY_STEP (5 * ROUTER_MILLISECOND)
#define CLOCK_SLACK (20 * ROUTER_MILLISECOND)
enum {
    LONGEST_RETRY_DOUBLING = 7
};

struct router_attempt *attempt_new(struct router *router, struct call *call,
                                   struct router_replica *replica)
{
    struct router_attempt *attempt = router_allocate(router, sizeof *attempt);
    *attempt = (struct router_attempt){
        .call = call,
        .replica = replica,
        .entry.number = has_entry(call->request.kind) ? ++router->next_number : 0,
        .send_by = ROUTER_NEVER,
        .expires = ROUTER_NEVER,
        .deadline = ROUTER_NEVER,
    };
    call->attempt = attempt;
    replica->attempts++;
    choice_attempt_started(router, attempt);
    queue_note_started(attempt);
    return attempt;
}

void attempt_hand_over(struct router *router, struct router_attempt *attempt)
{
    struct call *call = attempt->call;
    if (call->repair && !repair_lets_go(router, attempt)) {
        call_wait(router, call, ROUTER_WAIT_REPAIR, ROUTER_NEVER);
        return;
    }
    channel_ensure(router, attempt->replica);
    attempt->stream = router->actions.send(router->actions.context, attempt, attempt->replica->user,
                                           call->request.user);
    call_wait(router, call, ROUTER_WAIT_STREAM, ROUTER_NEVER);
}

static void leave_call(struct router *router, struct router_attempt *attempt)
{
    if (!attempt->call)
        return;
    choice_attempt_stopped(router, attempt);
    struct volume *volume = attempt->call->volume;
    if (volume && !attempt->call->is_repeat && --volume->running == 0 &&
        TAILQ_FIRST(&volume->queue) != attempt->call)
        call_wake(router, TAILQ_FIRST(&volume->queue)); /* it may have been waiting to go alone */
    attempt->call->attempt = NULL;
    attempt->call = NULL;
}

static void attempt_free(struct router *router, struct router_attempt *attempt)
{
    if (attempt->call)
        entry_strike(router, &attempt->entry, attempt->call->request.relayed);
    leave_call(router, attempt);
    attempt->replica->attempts--;
    router_release(router, attempt);
}

void attempt_cancel(struct router *router, struct router_attempt *attempt)
{
    if (attempt->stream)
        router->actions.cancel(router->actions.context, attempt->stream);
    attempt_free(router, attempt);
}

/* Only once, so that a call which crashes replicas cannot crash them all. */
static bool may_be_replayed(const struct call *call)
{
    enum router_kind kind = call->request.kind;
    return (kind == ROUTER_READ || is_attachment(kind)) && !call->replayed &&
           !call->request.relayed && !call->is_repeat && !call->request.is_repair &&
           !call->attempt->answering;
}

static void prepare_replay(struct router *router, struct call *call)
{
    call->replayed = true;
    call->failed_on = call->attempt->replica->id;
    call->refusals = 0;
    call->held_since = is_held(call->wait) ? call->held_since : ROUTER_NEVER;
    router->stats.replays++;
    call_wake(router, call);
}

/* Fails the callers while the attempt can still name its replica. Returns whether to replay. */
static bool replay_or_fail_callers(struct router *router, struct call *call, bool may_replay,
                                   enum router_cause cause)
{
    call->may_have_run = true;
    if (call->repeat_of) /* it may be what brought the replica down */
        repeat_give_up(router, call->repeat_of);
    if (may_replay && may_be_replayed(call)) {
        prepare_replay(router, call);
        return true;
    }
    callers_fail(router, call, cause);
    return false;
}

void attempt_leave_fence(struct router *router, struct router_attempt *attempt)
{
    const struct call *call = attempt->call;
    leave_call(router, attempt);
    fence_set(router, attempt, call);
}

void attempt_interrupt_and_fence(struct router *router, struct router_attempt *attempt)
{
    bool is_create = attempt->call->request.kind == ROUTER_CREATE;
    if (attempt->call->repeat_of)
        repeat_give_up(router, attempt->call->repeat_of);
    if (!attempt->broken)
        router->actions.interrupt(router->actions.context, attempt->stream);
    attempt->broken = true;
    attempt_leave_fence(router, attempt);
    if (is_create)
        fences_drop_superseded(router, attempt->fence);
}

void attempt_time_out(struct router *router, struct router_attempt *attempt)
{
    struct call *call = attempt->call;
    call->unfinished = true;
    demotion_note_timeout(router, attempt);
    callers_fail(router, call, ROUTER_CALL_TIMEOUT);
    call_withdraw(router, call);
}

void attempt_abandon(struct router *router, struct router_attempt *attempt, bool may_replay,
                     enum router_cause cause)
{
    struct call *call = attempt->call;
    bool replay = replay_or_fail_callers(router, call, may_replay, cause);
    if (has_entry(call->request.kind))
        attempt_leave_fence(router, attempt);
    else
        attempt_cancel(router, attempt);
    if (!replay)
        call_drop(router, call);
}

static void lift_fence(struct router *router, struct router_attempt *attempt,
                       enum router_proof proof)
{
    fence_remove(router, attempt->fence, proof);
    attempt_free(router, attempt);
}

bool router_attempt_may_go(struct router *router, router_time now, struct router_attempt *attempt)
{
    router_set_clock(router, now);
    const struct route *entered = attempt->entry.route;
    if (now < attempt->send_by && (!entered || entered == attempt->replica->route))
        return true;
    call_wake(router, attempt->call);
    attempt_cancel(router, attempt);
    router_settle(router);
    return false;
}

struct router_id router_attempt_id(const struct router *router,
                                   const struct router_attempt *attempt)
{
    return (struct router_id){router->config.life, attempt->entry.number};
}

struct router_ticket router_attempt_ticket(const struct router *router,
                                           const struct router_attempt *attempt)
{
    uint64_t exporter = attempt->replica->route->is.at.exporter;
    return (struct router_ticket){{router->config.life, exporter ? attempt->entry.number : 0},
                                  exporter};
}

static router_time time_to_give_up(const struct router *router, router_time now,
                                   const struct call *call)
{
    router_time timeout = now + router->config.call_timeout;
    return call->request.deadline == ROUTER_NEVER ? timeout
                                                  : later(timeout, call->request.deadline);
}

/* An attach or detach outlives its callers, so the driver is told of csimux's patience, not theirs.
 */
router_time router_attempt_deadline(const struct router *router, router_time now,
                                    const struct router_attempt *attempt)
{
    const struct call *call = attempt->call;
    if (!is_attachment(call->request.kind) || call->request.relayed)
        return call->request.deadline;
    return time_to_give_up(router, now, call);
}

void router_attempt_written(struct router *router, router_time now, struct router_attempt *attempt)
{
    router_set_clock(router, now);
    struct call *call = attempt->call;
    attempt->written = true;
    attempt->channel_id = attempt->replica->channel.id;
    attempt->written_at = now;
    attempt->replica->unused_dials = 0;
    if (attempt->entry.number && !attempt->entry.route) {
        attempt->entry.route = route_hold(attempt->replica->route);
        if (router->config.home == ROUTER_IN_FILE)
            entry_changed(router, entry_of_attempt(router, attempt), call->request.relayed);
    }
    if (is_attachment(call->request.kind) || call->is_repeat)
        attempt->expires = time_to_give_up(router, now, call);
    if (is_attachment(call->request.kind))
        attempt->deadline = router_attempt_deadline(router, now, attempt);
    call_wake(router, call);
    router_settle(router);
}

void *router_attempt_answering(struct router_attempt *attempt)
{
    attempt->answering = true;
    return TAILQ_FIRST(&attempt->call->callers)->user;
}

void router_attempt_created(struct router_attempt *attempt, struct router_bytes volume)
{
    attempt->created = volume;
}

/* This holds for a fence too: a replica that thaws past the deadline fails the call at once. */
bool router_attempt_is_given_up(struct router *router, router_time now,
                                struct router_attempt *attempt, int code)
{
    router_set_clock(router, now);
    /* The driver's timer can run out a little before this one, as gRPC counts in milliseconds. */
    if ((code == ROUTER_DEADLINE_EXCEEDED || code == ROUTER_CANCELLED) &&
        now >= attempt->deadline - CLOCK_SLACK)
        attempt->deadline = earlier(attempt->deadline, now);
    return code != ROUTER_OK && now >= attempt->deadline;
}

/* A driver that locks a whole volume turns away the second of two calls that run side by side. */
static void try_again_alone(struct router *router, struct router_attempt *attempt)
{
    struct call *call = attempt->call;
    call->goes_alone = true;
    router->stats.retries++;
    attempt_free(router, attempt);
    queue_wake_all(router, call->volume);
}

void router_attempt_answered(struct router *router, router_time now, struct router_attempt *attempt,
                             int code)
{
    router_set_clock(router, now);
    struct call *call = attempt->call;
    if (call && code == ROUTER_ABORTED && attempt->had_company && call->caller_count) {
        try_again_alone(router, attempt);
    } else if (call) {
        call->unfinished = code == ROUTER_CANCELLED || code == ROUTER_DEADLINE_EXCEEDED;
        demotion_note_answer(router, attempt, code);
        creates_note_id(router, call, attempt->created);
        bool awaits_repair = repair_takes_refusal(router, attempt, code);
        if (!awaits_repair)
            callers_answer(router, call, attempt->stream);
        if (attempt->entry.route && !LIST_EMPTY(&call->volume->fences)) {
            repeats_note_answer(router, call, code);
            if (code == ROUTER_OK)
                proofs_note_success(router, call->volume, attempt, call->request.kind,
                                    call->request.node);
        }
        call->answered_by = awaits_repair ? NULL : attempt->replica->user;
        attempt_free(router, attempt);
        if (awaits_repair)
            call_wake(router, call);
        else
            call_end(router, call, code);
    } else {
        struct fence *fence = attempt->fence;
        if (code == ROUTER_OK && !fence->relayed)
            suspects_note_result(router, fence->volume, fence->kind, fence->node, fence->call_id,
                                 code);
        if (code == ROUTER_OK && fence->kind == ROUTER_PUBLISH)
            volume_note_mode(router, fence->volume, fence->multi_node);
        if (code == ROUTER_OK)
            proofs_note_success(router, fence->volume, attempt, fence->kind, fence->node);
        lift_fence(router, attempt, ROUTER_PROOF_ANSWER);
    }
    router_settle(router);
}

void router_attempt_refused(struct router *router, router_time now, struct router_attempt *attempt)
{
    router_set_clock(router, now);
    struct call *call = attempt->call;
    if (call) {
        /* One refusal is ordinary, as when a connection ages out. More could be a busy loop. */
        unsigned doubling = (unsigned)earlier(call->refusals, LONGEST_RETRY_DOUBLING);
        call->retry_at = call->refusals ? now + (RETRY_STEP << doubling) : now;
        if (call->refusals++ == 0 && !is_held(call->wait))
            call->held_since = ROUTER_NEVER;
        call->refused_by = attempt->replica->id;
        router->stats.retries++;
        attempt_free(router, attempt);
        call_wake(router, call);
    } else {
        lift_fence(router, attempt, ROUTER_PROOF_ANSWER);
    }
    router_settle(router);
}

void router_attempt_lost(struct router *router, router_time now, struct router_attempt *attempt)
{
    router_set_clock(router, now);
    struct call *call = attempt->call;
    if (call) {
        demotion_note_answer(router, attempt, ROUTER_NO_STATUS);
        bool replay = replay_or_fail_callers(router, call, true, ROUTER_CALL_LOST);
        call->retry_at = now + router->config.replay_pause;
        attempt_free(router, attempt);
        if (!replay)
            call_drop(router, call);
    } else {
        lift_fence(router, attempt, ROUTER_PROOF_ENDED);
    }
    router_settle(router);
}

void router_attempt_broken(struct router *router, router_time now, struct router_attempt *attempt)
{
    router_set_clock(router, now);
    attempt->broken = true;
    if (attempt->call && !attempt->call->request.relayed && now >= attempt->deadline &&
        replica_responds(attempt->replica)) {
        attempt_time_out(router, attempt);
        router_settle(router);
        return;
    }
    if (attempt->call)
        demotion_note_answer(router, attempt, ROUTER_NO_STATUS);
    bool is_create = attempt->call && attempt->call->request.kind == ROUTER_CREATE;
    if (attempt->call)
        attempt_abandon(router, attempt, true, ROUTER_CALL_IN_DOUBT);
    else
        attempt->fence->provable_at = now;
    if (is_create)
        fences_drop_superseded(router, attempt->fence);
    router_settle(router);
}

/* A call's life: its place in the volume's queue, and what it does next. */
#include "routing/internal.h"

void call_wake(struct router *router, struct call *call)
{
    if (!call->woken)
        TAILQ_INSERT_TAIL(&router->woken, call, in_woken);
    call->woken = true;
}

bool call_never_ran(const struct call *call)
{
    return !call->may_have_run && !(call->attempt && call->attempt->written);
}

void call_end(struct router *router, struct call *call, int code)
{
    struct router_call_view view = call_view(call);
    if (call->attempt)
        attempt_cancel(router, call->attempt);
    timer_set(router, &call->timer, ROUTER_NEVER);
    if (call->woken)
        TAILQ_REMOVE(&router->woken, call, in_woken);
    TAILQ_REMOVE(&router->calls, call, in_router);
    router->stats.calls--;
    router->stats.held -= is_held(call->wait);

    struct volume *volume = call->volume;
    if (volume) {
        /* Only the front sees how a call ends after failover, so only it keeps the list. */
        if (!call->request.relayed)
            suspects_note_result(router, volume, call->request.kind, call->request.node, call->id,
                                 code);
        TAILQ_REMOVE(&volume->queue, call, in_volume);
        if (!TAILQ_EMPTY(&volume->queue))
            call_wake(router, TAILQ_FIRST(&volume->queue));
        volume_release_if_unused(router, volume);
    }
    router->actions.call_ended(router->actions.context, &view, code);
    router_release(router, call);
}

void call_drop(struct router *router, struct call *call)
{
    call_end(router, call, call->last_code);
}

void call_fail(struct router *router, struct call *call, enum router_cause cause)
{
    callers_fail(router, call, cause);
    call_drop(router, call);
}

/* Parks the call until it is woken, at `review_at` if not before. */
static void wait_for(struct router *router, struct call *call, enum router_wait wait,
                     router_time review_at)
{
    bool was_held = is_held(call->wait), held = is_held(wait);
    call->wait = wait;
    router->stats.held = router->stats.held + held - was_held;

    if (held && call->request.relayed && call->caller_count) {
        call_fail(router, call, cause_of_hold(call));
        return;
    }
    /* A run of refusals is one hold, or it could go on for ever. */
    if (held && !was_held && (call->refusals == 0 || call->held_since == ROUTER_NEVER))
        call->held_since = router->now;
    if (held && !call->was_held) {
        call->was_held = true;
        router->stats.held_total++;
    }
    if (held != was_held)
        callers_rearm(router, call);

    /* With nobody waiting, a replay is worth no longer a wait than a caller would have had. */
    if (held && !call->attempt && call->caller_count == 0) {
        router_time give_up_at = call->held_since + router->config.hold_timeout;
        if (router->now >= give_up_at) {
            call_drop(router, call);
            return;
        }
        review_at = earlier(review_at, give_up_at);
    }
    timer_set(router, &call->timer, review_at);
}

static void review_running(struct router *router, struct call *call)
{
    struct router_attempt *attempt = call->attempt;
    if (attempt->stranded) {
        attempt_abandon(router, attempt, true, ROUTER_CALL_IN_DOUBT);
        return;
    }
    if (call->request.relayed && call->caller_count) {
        wait_for(router, call, ROUTER_RUNNING, ROUTER_NEVER);
        return;
    }

    bool live = attempt->replica->state == ROUTER_LIVE;
    if (router->now >= attempt->expires && !attempt->overdue) {
        if (live) {
            call_fail(router, call, ROUTER_CALL_TIMEOUT);
            return;
        }
        attempt->overdue = true;
    }

    bool other_is_live = router->stats.live > (size_t)replica_usable(attempt->replica);
    if (!attempt->silenced && !attempt->overdue) {
        wait_for(router, call, ROUTER_RUNNING, attempt->expires);
    } else if (attempt->overdue && (live || (!other_is_live && call->caller_count == 0))) {
        attempt_abandon(router, attempt, false, ROUTER_CALL_TIMEOUT);
    } else if (other_is_live) {
        attempt_abandon(router, attempt, true, ROUTER_CALL_IN_DOUBT);
    } else {
        call->refusals = 0;
        wait_for(router, call, ROUTER_WAIT_DOUBT,
                 attempt->overdue ? ROUTER_NEVER : attempt->expires);
    }
}

static void try_to_start(struct router *router, struct call *call)
{
    if (router->stats.live == 0) {
        wait_for(router, call, ROUTER_WAIT_REPLICA, ROUTER_NEVER);
    } else if (call->volume && TAILQ_FIRST(&call->volume->queue) != call) {
        wait_for(router, call, ROUTER_WAIT_QUEUE, ROUTER_NEVER);
    } else if (fence_blocking(call)) {
        /* Waiting here would hold up the calls for other nodes behind it. */
        if (TAILQ_NEXT(call, in_volume))
            call_fail(router, call, ROUTER_FENCED);
        else
            wait_for(router, call, ROUTER_WAIT_FENCE, ROUTER_NEVER);
    } else if (router->now < call->retry_at) {
        wait_for(router, call, call->refusals ? ROUTER_WAIT_RETRY : ROUTER_WAIT_PAUSE,
                 call->retry_at);
    } else if (router->now < choice_ready_at(router)) {
        wait_for(router, call, ROUTER_WAIT_PAUSE, choice_ready_at(router));
    } else {
        attempt_start(router, call, choice_for_call(router, call));
        wait_for(router, call, ROUTER_WAIT_STREAM, ROUTER_NEVER);
    }
}

void call_advance(struct router *router, struct call *call)
{
    bool outlives_callers = is_attachment(call->request.kind) && !call_never_ran(call);
    if (call->caller_count == 0 && !outlives_callers) {
        call_drop(router, call);
        return;
    }
    if (call->attempt && !call->attempt->written && !replica_usable(call->attempt->replica))
        attempt_cancel(router, call->attempt);

    if (!call->attempt)
        try_to_start(router, call);
    else if (call->attempt->written)
        review_running(router, call);
}

static void on_review_due(struct router *router, struct timer *timer)
{
    call_wake(router, CONTAINER_OF(timer, struct call, timer));
}

/* Only the last entry may be joined: joining an earlier one would jump over a Publish. */
static struct call *call_to_join(const struct volume *volume, const struct router_request *request)
{
    if (!volume || request->kind != ROUTER_UNPUBLISH)
        return NULL;
    struct call *call = TAILQ_LAST(&volume->queue, call_queue);
    bool identical = call && call->request.kind == ROUTER_UNPUBLISH &&
                     call->request.relayed == request->relayed &&
                     bytes_equal(call->request.node, request->node) &&
                     bytes_equal(call->request.fingerprint, request->fingerprint);
    return identical ? call : NULL;
}

static struct call *call_new(struct router *router, const struct router_request *request,
                             struct volume *volume)
{
    struct call *call = router_allocate(router, sizeof *call);
    *call = (struct call){
        .id = ++router->next_id,
        .request = *request,
        .volume = volume,
        .wait = ROUTER_WAIT_QUEUE,
        .arrived = router->now,
        .held_since = ROUTER_NEVER,
        .retry_at = router->now,
        .timer.fire = on_review_due,
    };
    TAILQ_INIT(&call->callers);
    TAILQ_INSERT_TAIL(&router->calls, call, in_router);
    router->stats.calls++;
    if (volume)
        TAILQ_INSERT_TAIL(&volume->queue, call, in_volume);
    return call;
}

bool router_submit(struct router *router, router_time now, const struct router_request *request,
                   void *caller, struct router_caller **handle)
{
    router->now = now;
    bool queued = request->kind != ROUTER_READ && request->kind != ROUTER_OPAQUE;
    struct volume *volume = queued ? volume_get(router, request->key_space, request->volume) : NULL;
    bool room_for_caller = router->stats.callers < router->config.max_calls;
    bool room_for_call = router->stats.calls + router->stats.fences < router->config.max_calls;

    struct call *shared = room_for_caller ? call_to_join(volume, request) : NULL;
    if (shared) {
        router->stats.coalesced++;
        caller_add(router, shared, request->deadline, caller, handle);
        call_wake(router, shared);
        router_settle(router);
        return false;
    }

    struct call *call = call_new(router, request, volume);
    caller_add(router, call, request->deadline, caller, handle);
    if (room_for_caller && room_for_call) {
        if (volume)
            call_wake(router, TAILQ_FIRST(&volume->queue)); /* a fenced one must now give way */
        call_wake(router, call);
    } else {
        call_fail(router, call, ROUTER_OVERLOADED);
    }
    router_settle(router);
    return true;
}

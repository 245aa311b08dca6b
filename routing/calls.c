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

bool call_was_sent(const struct call *call)
{
    return call->answered_by || call->unfinished || !call_never_ran(call);
}

void call_end(struct router *router, struct call *call, int code)
{
    struct router_call_view view = call_view(call);
    call->may_have_run = call_was_sent(call);
    if (call->attempt)
        attempt_cancel(router, call->attempt);
    timer_set(router, &call->timer, ROUTER_NEVER);
    TAILQ_REMOVE(&router->calls, call, in_router);
    router->stats.calls--;
    router->stats.held -= is_held(call->wait);

    struct volume *volume = call->volume;
    /* Only the front sees how a call ends after failover, so only it keeps the list. A stale
     * detach is not to be suggested to anyone. */
    bool may_be_listed = !call->is_repeat && !call->merged && !call->stale &&
                         (!call->request.is_repair || call->may_have_run);
    if (volume && !call->request.relayed && (code == ROUTER_OK ? !call->merged : may_be_listed))
        suspects_note_result(router, volume, call->request.kind, call->request.node, call->id,
                             code);
    if (volume && code == ROUTER_OK && call->request.kind == ROUTER_PUBLISH && !call->merged)
        volume_note_mode(router, volume, call->request.multi_node);
    if (call->unfinished && call->request.kind == ROUTER_PUBLISH && !call->request.relayed &&
        may_be_listed)
        suspect_add(router, volume, ROUTER_PUBLISH_UNFINISHED, call->request.node, call->id, code);
    if (call->is_repeat) {
        if (call->repeat_of)
            call->repeat_of->repeat = NULL;
        volume_unpin(router, volume);
    } else if (volume) {
        TAILQ_REMOVE(&volume->queue, call, in_volume);
        queue_wake(router, volume);
        volume_release_if_unused(router, volume);
    }
    if (call->woken) /* last, since its own result can wake its queue */
        TAILQ_REMOVE(&router->woken, call, in_woken);
    router->actions.call_ended(router->actions.context, &view, code);
    if (call->repair)
        repair_note_call_ending(router, call, code);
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

/* A late Publish only leaves a disk attached, and a fence would keep it from being detached. But
 * where fences cover a volume, it takes the disk from the node that has it by then. */
static bool fences_if_withdrawn(const struct router *router, const struct call *call)
{
    enum router_kind kind = call->request.kind;
    return kind == ROUTER_CREATE || kind == ROUTER_UNPUBLISH || call->is_repeat ||
           (kind == ROUTER_PUBLISH && fences_cover_volume(router));
}

void call_withdraw(struct router *router, struct call *call)
{
    struct router_attempt *attempt = call->attempt;
    if (attempt && attempt->written && fences_if_withdrawn(router, call))
        attempt_interrupt_and_fence(router, attempt);
    /* The front that gave it up knows, but not one that shared it, or lost its stream. */
    else if (call->request.relayed && !call_never_ran(call) &&
             (call->callers_ever > 1 || call->unfinished))
        exporter_begin_new_life(router);
    call_drop(router, call);
}

void call_wait(struct router *router, struct call *call, enum router_wait wait,
               router_time review_at)
{
    bool was_held = is_held(call->wait), held = is_held(wait);
    bool hold_changed = held != was_held || (held && wait != call->wait);
    call->wait = wait;
    if (wait != ROUTER_WAIT_LEDGER && wait != ROUTER_WAIT_STORE && wait != ROUTER_WAIT_ROOM) {
        call->waits_since = ROUTER_NEVER;
        call->no_room = false;
    }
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
    if (hold_changed)
        callers_rearm(router, call);

    /* With nobody waiting, a replay is worth no longer a wait than a caller would have had. */
    if (held && !call->attempt && call->caller_count == 0) {
        router_time give_up_at =
            call->held_since + (call->is_repeat ? 0 : router->config.hold_timeout);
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
        call_wait(router, call, ROUTER_RUNNING, ROUTER_NEVER);
        return;
    }

    bool live = replica_responds(attempt->replica);
    if (router->now >= attempt->expires && !attempt->overdue) {
        if (live) {
            attempt_time_out(router, attempt);
            return;
        }
        attempt->overdue = true;
    }

    bool other_is_live = router->stats.usable > (size_t)replica_usable(attempt->replica);
    if (!attempt->silenced && !attempt->overdue) {
        call_wait(router, call, ROUTER_RUNNING, attempt->expires);
    } else if (attempt->overdue && (live || (!other_is_live && call->caller_count == 0))) {
        attempt_abandon(router, attempt, false, ROUTER_CALL_TIMEOUT);
    } else if (other_is_live) {
        attempt_abandon(router, attempt, true, ROUTER_CALL_IN_DOUBT);
    } else {
        call->refusals = 0;
        call_wait(router, call, ROUTER_WAIT_DOUBT,
                  attempt->overdue ? ROUTER_NEVER : attempt->expires);
    }
}

static void wait_at_fence(struct router *router, struct call *call, struct fence *fence)
{
    if (fence->origin == OTHER_FRONT) {
        if (router->store.synced <= call->arrived_in) { /* it may be long gone */
            admission_wait(router, call);
            return;
        }
        admission_watch(router, call);
    }
    if (fence->in_doubt || router->now - fence->since >= SEND_WINDOW)
        fence_announce(router, fence);
    if (call->wait != ROUTER_WAIT_FENCE)
        proofs_seek(router);
    /* Waiting here would hold up the calls for other nodes behind it. */
    if (queue_waits_behind(router, call))
        call_fail(router, call, ROUTER_FENCED);
    else
        call_wait(router, call, ROUTER_WAIT_FENCE, ROUTER_NEVER);
}

static void try_to_start(struct router *router, struct call *call)
{
    struct fence *fence;
    if (call->is_repeat &&
        (call->refusals || !repeat_replica_for(router, call) || fence_blocking(router, call))) {
        call_drop(router, call); /* its fence will make another */
    } else if (call->stale) {
        router->store.view.stale_calls += !call->repair;
        call_fail(router, call, ROUTER_STALE);
    } else if (router->stats.usable == 0) {
        call_wait(router, call, ROUTER_WAIT_REPLICA, ROUTER_NEVER);
    } else if (router->awaits_file && needs_ledger(call->request.kind)) {
        call_wait(router, call, ROUTER_WAIT_STORE, ROUTER_NEVER);
    } else if (*router->store.problem && admission_is_needed(router, call) &&
               !queue_lets_start(call)) {
        admission_wait(router, call); /* or each in the queue would be held in turn */
    } else if (!queue_lets_start(call)) {
        call_wait(router, call, ROUTER_WAIT_QUEUE, ROUTER_NEVER);
    } else if ((fence = fence_blocking(router, call))) {
        wait_at_fence(router, call, fence);
    } else if (router->now < call->retry_at) {
        call_wait(router, call, call->refusals ? ROUTER_WAIT_RETRY : ROUTER_WAIT_PAUSE,
                  call->retry_at);
    } else if (router->now < choice_ready_at(router)) {
        call_wait(router, call, ROUTER_WAIT_PAUSE, choice_ready_at(router));
    } else if (admission_is_needed(router, call)) {
        admission_request(router, call);
    } else {
        attempt_hand_over(router, attempt_new(router, call, choice_for_call(router, call)));
    }
}

void call_advance(struct router *router, struct call *call)
{
    call->awaits_entry = false;
    if (call->repair && call->request.kind == ROUTER_PUBLISH) {
        call_wait(router, call, ROUTER_WAIT_REPAIR, ROUTER_NEVER);
        return;
    }
    bool outlives_callers = call->is_repeat || call->repair ||
                            (is_attachment(call->request.kind) && !call_never_ran(call));
    if (call->caller_count == 0 && !outlives_callers) {
        call_withdraw(router, call);
        return;
    }
    if (call->attempt && !call->attempt->written && !replica_usable(call->attempt->replica))
        attempt_cancel(router, call->attempt);

    if (!call->attempt)
        try_to_start(router, call);
    else if (call->attempt->written)
        review_running(router, call);
    else if (!call->attempt->stream && !call->attempt->awaits_claims)
        admission_wait(router, call);
}

static void on_review_due(struct router *router, struct timer *timer)
{
    call_wake(router, CONTAINER_OF(timer, struct call, timer));
}

static struct call *call_to_join(const struct router *router, const struct volume *volume,
                                 const struct router_request *request)
{
    /* With a shared ledger they merge a moment later, once each is known not to be stale. */
    if (!volume || is_shared(router, request->relayed))
        return NULL;
    return queue_call_to_join(TAILQ_LAST(&volume->queue, call_queue), request);
}

struct call *call_new(struct router *router, const struct router_request *request,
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
        .waits_since = ROUTER_NEVER,
        .last_code = ROUTER_CANCELLED,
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
    router_set_clock(router, now);
    bool queued = request->kind != ROUTER_READ && request->kind != ROUTER_OPAQUE;
    struct volume *volume = queued ? volume_get(router, request->key_space, request->volume) : NULL;
    bool room_for_caller = router->stats.callers < router->config.max_calls;
    bool room_for_call = router->stats.calls + router->own_fences < router->config.max_calls;
    bool barred = exporter_refuses(router, &request->ticket);

    struct call *shared = room_for_caller && !barred ? call_to_join(router, volume, request) : NULL;
    if (shared) {
        router->stats.coalesced++;
        /* The first front's time may run out while the call is still in the queue. */
        if (request->relayed && call_never_ran(shared))
            shared->request.deadline = later(shared->request.deadline, request->deadline);
        caller_add(router, shared, request->deadline, caller, handle);
        call_wake(router, shared);
        router_settle(router);
        return false;
    }

    struct call *call = call_new(router, request, volume);
    caller_add(router, call, request->deadline, caller, handle);
    bool in_store = admission_is_needed(router, call);
    if (barred) {
        call_fail(router, call, ROUTER_BARRED);
    } else if (!room_for_caller || !room_for_call) {
        call_fail(router, call, ROUTER_OVERLOADED);
    } else if (in_store && has_entry(request->kind) &&
               (request->volume.size > ROUTER_MAX_SHARED_ID ||
                request->node.size > ROUTER_MAX_SHARED_ID)) {
        call_fail(router, call, ROUTER_ID_TOO_LONG);
    } else {
        if (in_store)
            admission_note_arrival(router, call);
        if (volume)
            queue_wake(router, volume); /* a fenced one must now give way */
        call_wake(router, call);
    }
    router_settle(router);
    return true;
}

/* A call's beginning and its end. */
#include "routing/calls/private.h"

static void on_review_due(void *calls, struct timer *timer)
{
    call_wake(calls, CONTAINER_OF(timer, struct call, timer));
}

static struct call *call_new(struct calls *calls, const struct router_request *request)
{
    struct base *base = calls->base;
    struct call *call = base_allocate(base, sizeof *call);
    *call = (struct call){
        .request = *request,
        .wait = ROUTER_WAIT_QUEUE,
        .arrived = base->now,
        .held_since = ROUTER_NEVER,
        .retry_at = base->now,
        .held_until = -1,
        .awaited_ledger_until = -1,
        .last_code = ROUTER_CANCELLED,
        .timer = {.fire = on_review_due, .room = calls},
    };
    TAILQ_INIT(&call->callers);
    TAILQ_INSERT_TAIL(&calls->all, call, in_calls);
    base->stats.calls++;
    return call;
}

/* Real drivers say that a disk is attached elsewhere with codes that could mean anything. */
static bool says_it_is_attached(const struct call *call, int code)
{
    const struct volume *volume = call->volume;
    return code == ROUTER_FAILED_PRECONDITION || code == ROUTER_ALREADY_EXISTS ||
           ((code == ROUTER_INTERNAL || code == ROUTER_INVALID_ARGUMENT ||
             code == ROUTER_UNKNOWN) &&
            volume->attached_to.size && !volume->multi_node &&
            !bytes_equal(volume->attached_to, call->request.node));
}

/* Only the front sees how a call ends after failover, so only it lists suspects. A detach that
 * csimux turned away is not to be suggested to anyone, nor an operator's whose ids were wrong. */
static void list_suspect(struct calls *calls, const struct call *call, struct ending ending,
                         bool was_sent)
{
    const struct router_request *request = &call->request;
    if (!is_attachment(request->kind) || ending.code == ROUTER_OK || ending.how == MERGED ||
        request->relayed || request->finishes || pass_is_stale(call->pass) || call->objection ||
        (is_remedy(request) && !was_sent) ||
        (request->consent.life &&
         (ending.code == ROUTER_NOT_FOUND || ending.code == ROUTER_INVALID_ARGUMENT)))
        return;
    enum router_suspicion cause = ROUTER_UNPUBLISH_FAILED;
    if (request->kind == ROUTER_PUBLISH && says_it_is_attached(call, ending.code))
        cause = ROUTER_PUBLISH_REFUSED;
    else if (request->kind == ROUTER_PUBLISH)
        cause = ROUTER_PUBLISH_UNFINISHED;
    if (cause != ROUTER_PUBLISH_UNFINISHED || call->is_unfinished)
        ledger_suspect(calls->ledger, call->pass, cause, ending.code, call->volume->attached_to);
}

static void tell_holder(struct calls *calls, struct holder *holder, int code, bool was_sent)
{
    holder->call = NULL;
    holder->code = code;
    holder->was_sent = was_sent;
    holder_give_news(calls, holder);
}

void call_end(struct calls *calls, struct call *call, struct ending ending)
{
    struct base *base = calls->base;
    assert(!call->caller_count); /* each has had its one answer, or has left */
    struct router_call_view view = call_view(call);
    view.replica = view.replica ? view.replica : ending.replica;
    view.answered = ending.how == ANSWERED;
    view.merged = ending.how == MERGED;
    bool was_sent = view.answered || call->is_unfinished || !call_never_ran(call);
    if (call->attempt)
        attempt_cancel(calls, call->attempt);
    timer_set(base, &call->timer, ROUTER_NEVER);
    TAILQ_REMOVE(&calls->all, call, in_calls);
    base->stats.calls--;
    base->stats.held -= is_held(call->wait);
    calls->awaiting_node -= call->wait == ROUTER_WAIT_NODE;
    list_suspect(calls, call, ending, was_sent);
    pass_free(calls->ledger, call->pass);

    if (call->volume) {
        /* Other fronts dropped their lead as this was entered, so this one now has to audit. */
        if (is_remedy(&call->request) && !was_sent &&
            calls_hearsay(calls, call->volume->id).nodes[0])
            base->stats.lead_changes++;
        queue_wake(calls, TAILQ_NEXT(call, in_volume)); /* which may now merge */
        TAILQ_REMOVE(&call->volume->queue, call, in_volume);
        queue_wake(calls, TAILQ_FIRST(&call->volume->queue));
        volume_release_if_unused(calls, call->volume);
    }
    if (call->woken) /* last, since its own result can wake its queue */
        TAILQ_REMOVE(&calls->woken, call, in_woken);
    if (call->holder)
        tell_holder(calls, call->holder, ending.code, was_sent);
    calls->actions.call_ended(base->context, &view, ending.code);
    base_release(base, call);
}

void call_drop(struct calls *calls, struct call *call)
{
    call_end(calls, call, (struct ending){DROPPED, .code = call->last_code});
}

void call_fail(struct calls *calls, struct call *call, enum router_cause cause)
{
    callers_fail(calls, call, cause);
    call_drop(calls, call);
}

void call_refuse(struct calls *calls, struct call *call, const struct router_objection *objection)
{
    call->objection = objection;
    call_fail(calls, call, ROUTER_OBJECTED);
}

static void call_take_pass(struct calls *calls, struct call *call)
{
    calls->arrivals += calls->arrivals == UINT32_MAX ? 2 : 1; /* never 0 */
    call->pass = pass_new(calls->ledger, &call->request, calls->arrivals, call);
}

struct call *call_own_detach(struct calls *calls, struct router_request request,
                             struct call *before)
{
    request.kind = ROUTER_UNPUBLISH;
    request.deadline = ROUTER_NEVER;
    calls->actions.make_detach(calls->base->context, &request,
                               before ? before->request.user : NULL);
    struct call *call = call_new(calls, &request);
    call->volume = volume_get(calls, 0, request.volume);
    if (before)
        TAILQ_INSERT_BEFORE(before, call, in_volume);
    else
        TAILQ_INSERT_TAIL(&call->volume->queue, call, in_volume);
    call_take_pass(calls, call);
    call_wake(calls, call);
    return call;
}

static bool join(struct calls *calls, const struct volume *volume,
                 const struct router_request *request, void *caller, struct router_caller **handle)
{
    /* With a shared ledger they merge a moment later, once each is known not to be stale. */
    if (!volume || (calls->base->config.home == ROUTER_IN_STORE && !request->relayed))
        return false;
    struct call *call = queue_call_to_join(calls, TAILQ_LAST(&volume->queue, call_queue), request);
    if (!call)
        return false;
    calls->base->stats.coalesced++;
    /* The first front's time may run out while the call is still in the queue. */
    if (request->relayed && call_never_ran(call))
        call->request.deadline = later(call->request.deadline, request->deadline);
    caller_add(calls, call, request->deadline, caller, handle);
    call_wake(calls, call);
    return true;
}

bool calls_submit(struct calls *calls, const struct router_request *request, void *caller,
                  struct router_caller **handle)
{
    struct base *base = calls->base;
    if (is_attachment(request->kind) && !request->consent.life)
        base->attachment_call_at = base->now;
    bool queued = request->kind != ROUTER_READ && request->kind != ROUTER_OPAQUE;
    struct volume *volume = queued ? volume_get(calls, request->key_space, request->volume) : NULL;
    bool room_for_caller = base->stats.callers < base->config.max_calls;
    bool room_for_call =
        base->stats.calls + ledger_own_fences(calls->ledger) < base->config.max_calls;
    bool barred = ledger_bars(calls->ledger, &request->ticket);
    if (room_for_caller && !barred && join(calls, volume, request, caller, handle))
        return false;

    struct call *call = call_new(calls, request);
    if ((call->volume = volume))
        TAILQ_INSERT_TAIL(&volume->queue, call, in_volume);
    call_take_pass(calls, call);
    caller_add(calls, call, request->deadline, caller, handle);
    if (barred || !room_for_caller || !room_for_call || base->stopping) {
        call_fail(calls, call,
                  barred           ? ROUTER_BARRED
                  : base->stopping ? ROUTER_SHUTDOWN
                                   : ROUTER_OVERLOADED);
        return true;
    }
    if (volume)
        queue_wake(calls, TAILQ_FIRST(&volume->queue)); /* a fenced one must now give way */
    call_wake(calls, call);
    return true;
}

void calls_each(const struct calls *calls, size_t limit,
                void (*visit)(void *, const struct router_call_view *), void *context)
{
    const struct call *call = TAILQ_FIRST(&calls->all);
    for (; call && limit--; call = TAILQ_NEXT(call, in_calls)) {
        struct router_call_view view = call_view(call);
        visit(context, &view);
    }
}

/* The clients waiting on a call: how long each waits, and what it is told. */
#include "routing/internal.h"

/* A held caller is answered this long before its deadline, or a tenth of its time if that is
 * less, so that it hears the reason and not its own timeout. */
#define DEADLINE_MARGIN (250 * ROUTER_MILLISECOND)

static void caller_free(struct router *router, struct router_caller *caller)
{
    TAILQ_REMOVE(&caller->call->callers, caller, in_call);
    caller->call->caller_count--;
    router->stats.callers--;
    timer_set(router, &caller->patience, ROUTER_NEVER);
    *caller->handle = NULL;
    router_release(router, caller);
}

static int code_of(enum router_cause cause)
{
    switch (cause) {
    case ROUTER_FENCED:
    case ROUTER_STALE:
        return ROUTER_ABORTED;
    case ROUTER_ID_TOO_LONG:
        return ROUTER_INVALID_ARGUMENT;
    case ROUTER_CALLER_DEADLINE:
    case ROUTER_CALL_TIMEOUT:
        return ROUTER_DEADLINE_EXCEEDED;
    default:
        return ROUTER_UNAVAILABLE;
    }
}

static void caller_fail(struct router *router, struct router_caller *caller,
                        enum router_cause cause)
{
    struct call *call = caller->call;
    struct router_failure failure = {
        .cause = cause,
        .code = code_of(cause),
        .never_ran = call_never_ran(call),
        .outcome = outcome_of_failure(call, cause),
        .call = call_view(call),
    };
    if (cause == ROUTER_FENCED)
        failure.fence = fence_view(router, fence_blocking(router, call));
    call->last_code = failure.code;

    void *user = caller->user;
    caller_free(router, caller);
    router->actions.fail(router->actions.context, user, &failure);
}

enum router_cause cause_of_hold(const struct call *call)
{
    switch (call->wait) {
    case ROUTER_WAIT_FENCE:
        return ROUTER_FENCED;
    case ROUTER_WAIT_RETRY:
        return ROUTER_KEPT_REFUSED;
    case ROUTER_WAIT_DOUBT:
        return ROUTER_CALL_IN_DOUBT;
    case ROUTER_WAIT_STORE:
        return ROUTER_NO_STORE;
    case ROUTER_WAIT_ROOM:
        return ROUTER_NO_ROOM;
    default:
        return ROUTER_NO_REPLICA;
    }
}

static void on_patience_ended(struct router *router, struct timer *timer)
{
    struct router_caller *caller = CONTAINER_OF(timer, struct router_caller, patience);
    struct call *call = caller->call;
    caller_fail(router, caller, is_held(call->wait) ? cause_of_hold(call) : ROUTER_CALLER_DEADLINE);
    call_wake(router, call);
}

static void caller_rearm(struct router *router, struct router_caller *caller)
{
    const struct call *call = caller->call;
    router_time at = call->request.relayed ? ROUTER_NEVER : caller->deadline;
    if (is_held(call->wait)) {
        if (at != ROUTER_NEVER)
            at -= earlier(DEADLINE_MARGIN, (at - caller->arrived) / 10);
        router_time hold = call->wait == ROUTER_WAIT_FENCE ? router->config.fence_hold
                                                           : router->config.hold_timeout;
        at = earlier(at, later(call->held_since, caller->arrived) + hold);
    }
    timer_set(router, &caller->patience, at);
}

void caller_add(struct router *router, struct call *call, router_time deadline, void *user,
                struct router_caller **handle)
{
    struct router_caller *caller = router_allocate(router, sizeof *caller);
    *caller = (struct router_caller){
        .call = call,
        .user = user,
        .handle = handle,
        .arrived = router->now,
        .deadline = deadline,
        .patience.fire = on_patience_ended,
    };
    *handle = caller;
    TAILQ_INSERT_TAIL(&call->callers, caller, in_call);
    call->caller_count++;
    call->callers_ever++;
    router->stats.callers++;
    caller_rearm(router, caller);
}

void callers_rearm(struct router *router, struct call *call)
{
    struct router_caller *caller;
    TAILQ_FOREACH (caller, &call->callers, in_call)
        caller_rearm(router, caller);
}

void callers_move(struct router *router, struct call *from, struct call *to)
{
    struct router_caller *caller;
    TAILQ_FOREACH (caller, &from->callers, in_call)
        caller->call = to;
    TAILQ_CONCAT(&to->callers, &from->callers, in_call);
    to->caller_count += from->caller_count;
    to->callers_ever += from->caller_count;
    from->caller_count = 0;
    callers_rearm(router, to);
}

void *caller_take(struct router *router, struct call *call)
{
    struct router_caller *caller = TAILQ_FIRST(&call->callers);
    void *user = caller->user;
    caller_free(router, caller);
    return user;
}

void callers_answer(struct router *router, struct call *call, void *stream)
{
    while (call->caller_count)
        router->actions.answer(router->actions.context, caller_take(router, call), stream);
}

void callers_fail(struct router *router, struct call *call, enum router_cause cause)
{
    call->last_code = code_of(cause);
    while (!TAILQ_EMPTY(&call->callers))
        caller_fail(router, TAILQ_FIRST(&call->callers), cause);
}

void router_caller_left(struct router *router, router_time now, struct router_caller *caller,
                        bool cancelled)
{
    router_set_clock(router, now);
    struct call *call = caller->call;
    call->last_code = ROUTER_CANCELLED;
    caller_free(router, caller);
    /* A front cancels a stream only once its own call or fence timeout has run out. */
    struct router_attempt *attempt = call->attempt;
    if (!call->request.relayed || !cancelled || call->caller_count)
        call_wake(router, call);
    else if (attempt && attempt->written && !replica_responds(attempt->replica))
        attempt_abandon(router, attempt, false, ROUTER_CALL_TIMEOUT);
    else
        call_withdraw(router, call);
    router_settle(router);
}

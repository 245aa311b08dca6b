/* The clients waiting on a call: how long each waits, and what it is told. */
#include "routing/calls/private.h"

/* A held caller is answered this long before its deadline, or a tenth of its time if that is
 * less, so that it hears the reason and not its own timeout. */
#define DEADLINE_MARGIN (250 * ROUTER_MILLISECOND)

struct router_call_view call_view(const struct call *call)
{
    return (struct router_call_view){
        .request = call->request.user,
        .kind = call->request.kind,
        .volume = call->request.volume,
        .node = call->request.node,
        .wait = call->wait,
        .replica = call->attempt ? pool_standing(call->attempt->use.replica)->user : NULL,
        .arrived = call->arrived,
        .callers = call->caller_count,
        .callers_ever = call->callers_ever,
        .replayed = call->past == REPLAYED,
        .repair = call->request.is_repair,
        .finishes = call->request.finishes,
        .by_operator = call->request.consent.life != 0,
        .relayed = call->request.relayed,
        .is_of_volume = call->volume && !call->request.key_space,
    };
}

void *caller_take(struct calls *calls, struct router_caller *caller)
{
    void *user = caller->user;
    TAILQ_REMOVE(&caller->call->callers, caller, in_call);
    caller->call->caller_count--;
    calls->base->stats.callers--;
    timer_set(calls->base, &caller->patience, ROUTER_NEVER);
    *caller->handle = NULL;
    base_release(calls->base, caller);
    return user;
}

static int code_of(enum router_cause cause)
{
    switch (cause) {
    case ROUTER_FENCED:
    case ROUTER_STALE:
        return ROUTER_ABORTED;
    case ROUTER_OBJECTED:
        return ROUTER_FAILED_PRECONDITION;
    case ROUTER_CALLER_DEADLINE:
    case ROUTER_CALL_TIMEOUT:
        return ROUTER_DEADLINE_EXCEEDED;
    default:
        return ROUTER_UNAVAILABLE;
    }
}

static enum router_outcome outcome_of_failure(const struct call *call, enum router_cause cause)
{
    if (call_never_ran(call))
        return ROUTER_OUTCOME_NOT_RUN;
    return cause == ROUTER_CALL_LOST ? ROUTER_OUTCOME_LOST : ROUTER_OUTCOME_UNKNOWN;
}

static void caller_fail(struct calls *calls, struct router_caller *caller, enum router_cause cause)
{
    struct call *call = caller->call;
    struct router_failure failure = {
        .cause = cause,
        .code = code_of(cause),
        .never_ran = call_never_ran(call),
        .outcome = outcome_of_failure(call, cause),
        .call = call_view(call),
        .objection = call->objection,
    };
    if (cause == ROUTER_FENCED)
        failure.fence = pass_fence(calls->ledger, call->pass);
    call->last_code = failure.code;

    assert(failure.code != ROUTER_OK); /* an OK only ever comes from a replica */
    calls->actions.fail(calls->base->context, caller_take(calls, caller), &failure);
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

static void on_patience_ended(void *room, struct timer *timer)
{
    struct calls *calls = room;
    struct router_caller *caller = CONTAINER_OF(timer, struct router_caller, patience);
    struct call *call = caller->call;
    caller_fail(calls, caller, is_held(call->wait) ? cause_of_hold(call) : ROUTER_CALLER_DEADLINE);
    call_wake(calls, call);
}

static void caller_rearm(struct calls *calls, struct router_caller *caller)
{
    const struct call *call = caller->call;
    router_time at = call->request.relayed ? ROUTER_NEVER : caller->deadline;
    if (is_held(call->wait)) {
        if (at != ROUTER_NEVER)
            at -= earlier(DEADLINE_MARGIN, (at - caller->arrived) / 10);
        const struct router_config *config = &calls->base->config;
        router_time hold =
            call->wait == ROUTER_WAIT_FENCE ? config->fence_hold : config->hold_timeout;
        if (is_being_cleared(call)) /* which takes no longer than any detach */
            hold = later(hold, config->hold_timeout);
        at = earlier(at, later(call->held_since, caller->arrived) + hold);
    }
    timer_set(calls->base, &caller->patience, at);
}

void caller_add(struct calls *calls, struct call *call, router_time deadline, void *user,
                struct router_caller **handle)
{
    struct router_caller *caller = base_allocate(calls->base, sizeof *caller);
    *caller = (struct router_caller){
        .call = call,
        .user = user,
        .handle = handle,
        .arrived = calls->base->now,
        .deadline = deadline,
        .patience = {.fire = on_patience_ended, .room = calls},
    };
    *handle = caller;
    TAILQ_INSERT_TAIL(&call->callers, caller, in_call);
    call->caller_count++;
    call->callers_ever++;
    calls->base->stats.callers++;
    caller_rearm(calls, caller);
}

void callers_rearm(struct calls *calls, struct call *call)
{
    struct router_caller *caller;
    TAILQ_FOREACH (caller, &call->callers, in_call)
        caller_rearm(calls, caller);
}

void callers_move(struct calls *calls, struct call *from, struct call *to)
{
    struct router_caller *caller;
    TAILQ_FOREACH (caller, &from->callers, in_call)
        caller->call = to;
    TAILQ_CONCAT(&to->callers, &from->callers, in_call);
    to->caller_count += from->caller_count;
    to->callers_ever += from->caller_count;
    from->caller_count = 0;
    callers_rearm(calls, to);
}

void callers_fail(struct calls *calls, struct call *call, enum router_cause cause)
{
    call->last_code = code_of(cause);
    while (!TAILQ_EMPTY(&call->callers))
        caller_fail(calls, TAILQ_FIRST(&call->callers), cause);
}

/* Each way in which an attempt can end or be given up, and what becomes of its call. */
#include "routing/calls/private.h"

#define RETRY_STEP (5 * ROUTER_MILLISECOND)
#define CLOCK_SLACK (20 * ROUTER_MILLISECOND)
enum {
    LONGEST_RETRY_DOUBLING = 7
};

enum router_end router_end_of_outcome(enum router_outcome outcome, int code)
{
    if (outcome == ROUTER_OUTCOME_UNKNOWN)
        return ROUTER_END_BROKEN;
    if (outcome == ROUTER_OUTCOME_LOST)
        return ROUTER_END_LOST;
    /* Its other refusals are final. An oversized request would be refused anywhere, and another
     * replica would let a fenced call past the fence. */
    return outcome == ROUTER_OUTCOME_NOT_RUN && code == ROUTER_UNAVAILABLE ? ROUTER_END_REFUSED
                                                                           : ROUTER_END_ANSWERED;
}

/* A front sees what became of the calls that it relays, and has the choice of replica. */
static bool judges_replica(const struct call *call)
{
    return !call->request.relayed && !call->request.finishes;
}

static void judge_replica(struct calls *calls, const struct call *call, int code)
{
    /* A caller may ask for less time than a healthy replica needs. */
    if (judges_replica(call) &&
        (leaves_fence(call->request.kind) || calls->base->now < call->request.deadline))
        pool_note_answer(calls->pool, &call->attempt->use, &call->request, code);
}

void call_withdraw(struct calls *calls, struct call *call)
{
    if (is_written(call->attempt) && leaves_fence(call->request.kind)) {
        attempt_call_off(calls, call->attempt);
        attempt_doubt(calls, call->attempt);
    }
    call_drop(calls, call);
}

void call_time_out(struct calls *calls, struct call *call)
{
    if (judges_replica(call) && is_attachment(call->request.kind))
        pool_note_timeout(calls->pool, &call->attempt->use, &call->request);
    callers_fail(calls, call, ROUTER_CALL_TIMEOUT);
    call_withdraw(calls, call);
}

/* Only once, so that a call which crashes replicas cannot crash them all. */
static bool may_be_replayed(const struct call *call)
{
    enum router_kind kind = call->request.kind;
    return (kind == ROUTER_READ || is_attachment(kind)) &&
           (call->past != REPLAYED || !SAFEGUARD(one_replay)) && !call->request.relayed &&
           !is_own(&call->request) && !call->attempt->answering;
}

/* Fails the callers while the attempt can still name its replica. Returns whether to replay. */
static bool replay_or_fail_callers(struct calls *calls, struct call *call, bool may_replay,
                                   enum router_cause cause)
{
    if (!may_replay || !may_be_replayed(call)) {
        call->past = call->past == NEVER_RAN ? MAY_HAVE_RUN : call->past;
        callers_fail(calls, call, cause);
        return false;
    }
    call->past = REPLAYED;
    call->failed_on = pool_standing(call->attempt->use.replica)->id;
    call->refusals = 0;
    call->held_since = is_held(call->wait) ? call->held_since : ROUTER_NEVER;
    calls->base->stats.replays++;
    call_wake(calls, call);
    return true;
}

void call_abandon_attempt(struct calls *calls, struct call *call, bool may_replay,
                          enum router_cause cause)
{
    bool replay = replay_or_fail_callers(calls, call, may_replay, cause);
    if (leaves_fence(call->request.kind))
        attempt_doubt(calls, call->attempt);
    else
        attempt_cancel(calls, call->attempt);
    if (!replay)
        call_drop(calls, call);
}

void calls_caller_left(struct calls *calls, struct router_caller *caller, bool cancelled)
{
    struct call *call = caller->call;
    call->last_code = ROUTER_CANCELLED;
    caller_take(calls, caller);
    /* A front cancels a stream only once it has given the attempt up, or has no more use for it. */
    if (call->request.relayed && cancelled && !call->caller_count)
        call_withdraw(calls, call);
    else
        call_wake(calls, call);
}

static bool stopped_waiting(int code)
{
    return code == ROUTER_DEADLINE_EXCEEDED || code == ROUTER_CANCELLED;
}

/* A failure at csimux's own deadline is the call timeout, and the callers are told that. */
static bool is_given_up(const struct calls *calls, const struct router_attempt *attempt,
                        const struct router_result *result)
{
    /* The driver's timer can run out a little before this one, as gRPC counts in milliseconds. */
    return result->end == ROUTER_END_ANSWERED && result->code != ROUTER_OK && attempt->call &&
           calls->base->now >=
               attempt->deadline - (stopped_waiting(result->code) ? CLOCK_SLACK : 0);
}

/* A driver that locks a whole volume turns away the second of two calls that run side by side. */
static bool goes_again_alone(const struct router_attempt *attempt, int code)
{
    return code == ROUTER_ABORTED && attempt->had_company && attempt->call->caller_count;
}

const struct router_request *calls_refused_publish(struct calls *calls,
                                                   struct router_attempt *attempt,
                                                   const struct router_result *result)
{
    const struct call *call = attempt->call;
    if (!call || result->end != ROUTER_END_ANSWERED || result->code == ROUTER_OK ||
        stopped_waiting(result->code) || is_given_up(calls, attempt, result) ||
        goes_again_alone(attempt, result->code))
        return NULL;
    const struct router_request *request = &call->request;
    return request->kind == ROUTER_PUBLISH && !request->relayed && !request->multi_node &&
                   request->node.size
               ? request
               : NULL;
}

static void note_created(struct calls *calls, const struct router_request *request,
                         struct volume *name, const struct router_result *result, bool was_heard)
{
    if (request->kind != ROUTER_CREATE || request->relayed || result->code != ROUTER_OK ||
        !result->created.size)
        return;
    /* A frozen replica may give the same id, long after a retry has been answered. */
    uint64_t made = hash_bytes(result->created);
    name->heard_of = was_heard ? made : name->heard_of;
    calls->actions.created(calls->base->context, name->id, result->created, name->heard_of == made);
}

static void take_answer(struct calls *calls, struct call *call, const struct router_result *result)
{
    struct router_attempt *attempt = call->attempt;
    if (attempt->entry)
        entry_note_answer(calls->ledger, attempt->entry, result->code, result->created);
    if (goes_again_alone(attempt, result->code)) {
        call->goes_alone = true;
        calls->base->stats.retries++;
        attempt_free(calls, attempt);
        queue_wake_all(calls, call->volume);
        return;
    }
    judge_replica(calls, call, result->code);
    note_created(calls, &call->request, call->volume, result, call->caller_count);
    bool is_kept = call->holder && call->request.kind == ROUTER_PUBLISH;
    while (call->caller_count && !is_kept)
        calls->actions.answer(calls->base->context, caller_take(calls, TAILQ_FIRST(&call->callers)),
                              attempt->stream);
    if (result->code == ROUTER_OK && attempt->entry)
        volume_note_success(calls, call->volume, &call->request);
    /* So that a replica which wakes does not begin on it. */
    if (result->code == ROUTER_OK && is_attachment(call->request.kind))
        attempts_call_off_like(calls, call);
    call->is_unfinished |= !code_is_verdict(result->code);
    struct ending ending = {ANSWERED, result->code, pool_standing(attempt->use.replica)->user};
    attempt_free(calls, attempt);
    if (is_kept)
        call_wake(calls, call);
    else
        call_end(calls, call, ending);
}

/* It was refused or lost. Only a unix socket or an exporter shows that the driver closed it. */
static void end_unanswered(struct calls *calls, struct router_attempt *attempt, enum router_end end)
{
    if (attempt->entry && end == ROUTER_END_REFUSED)
        entry_note_refused(calls->ledger, attempt->entry);
    else if (attempt->entry)
        entry_note_lost(calls->ledger, attempt->entry,
                        attempt->use.is_local || attempt->is_exported ||
                            !SAFEGUARD(networks_lose_connections));
    attempt_free(calls, attempt);
}

static void take_refusal(struct calls *calls, struct call *call)
{
    /* One refusal is ordinary, as when a connection ages out. More could be a busy loop. */
    unsigned doubling = (unsigned)earlier(call->refusals, LONGEST_RETRY_DOUBLING);
    call->retry_at = calls->base->now + (call->refusals ? RETRY_STEP << doubling : 0);
    if (call->refusals++ == 0 && !is_held(call->wait))
        call->held_since = ROUTER_NEVER;
    call->refused_by = pool_standing(call->attempt->use.replica)->id;
    calls->base->stats.retries++;
    end_unanswered(calls, call->attempt, ROUTER_END_REFUSED);
    call_wake(calls, call);
}

static void take_loss(struct calls *calls, struct call *call)
{
    judge_replica(calls, call, ROUTER_NO_STATUS);
    call->is_unfinished = true;
    bool replay = replay_or_fail_callers(calls, call, true, ROUTER_CALL_LOST);
    call->retry_at = calls->base->now + calls->base->config.replay_pause;
    end_unanswered(calls, call->attempt, ROUTER_END_LOST);
    if (!replay)
        call_drop(calls, call);
}

static void take_break(struct calls *calls, struct router_attempt *attempt, bool is_past_deadline)
{
    struct call *call = attempt->call;
    attempt_break(calls, attempt);
    if (!call)
        return;
    if (!call->request.relayed && is_past_deadline && pool_responds(attempt->use.replica)) {
        call_time_out(calls, call);
        return;
    }
    judge_replica(calls, call, ROUTER_NO_STATUS);
    call_abandon_attempt(calls, call, true, ROUTER_CALL_IN_DOUBT);
}

static void end_doubt(struct calls *calls, struct router_attempt *attempt,
                      const struct router_result *result)
{
    if (result->end != ROUTER_END_ANSWERED) {
        end_unanswered(calls, attempt, result->end);
        return;
    }
    entry_note_answer(calls->ledger, attempt->entry, result->code, result->created);
    note_created(calls, &attempt->request, attempt->volume, result, false);
    if (result->code == ROUTER_OK)
        volume_note_success(calls, attempt->volume, &attempt->request);
    attempt_free(calls, attempt);
}

bool calls_attempt_ended(struct calls *calls, struct router_attempt *attempt,
                         const struct router_result *result)
{
    assert(attempt->stream && (is_written(attempt) || result->end == ROUTER_END_REFUSED));
    bool given_up = is_given_up(calls, attempt, result);
    if (given_up || result->end == ROUTER_END_BROKEN) {
        take_break(calls, attempt, given_up || calls->base->now >= attempt->deadline);
        return false;
    }
    if (!attempt->call)
        end_doubt(calls, attempt, result);
    else if (result->end == ROUTER_END_ANSWERED)
        take_answer(calls, attempt->call, result);
    else if (result->end == ROUTER_END_REFUSED)
        take_refusal(calls, attempt->call);
    else
        take_loss(calls, attempt->call);
    return true;
}

/* What a call does next. */
#include "routing/calls/private.h"

#define LEDGER_PATIENCE ROUTER_SECOND          /* before a call that waits for it counts as held */
#define TURN_REVIEW (500 * ROUTER_MILLISECOND) /* for a call ahead that leaves without running */
enum {
    REFUSALS_BEFORE_MOVING_ON = 3
};

static bool is_for_ledger(enum router_wait wait)
{
    return wait == ROUTER_WAIT_LEDGER || wait == ROUTER_WAIT_STORE || wait == ROUTER_WAIT_ROOM;
}

/* Parks the call until it is woken, at `review_at` if not before. It may end the call instead. */
static void park(struct calls *calls, struct call *call, enum router_wait wait,
                 router_time review_at)
{
    struct base *base = calls->base;
    bool was_held = is_held(call->wait), held = is_held(wait);
    bool hold_changed = held != was_held || (held && wait != call->wait);
    if (is_for_ledger(call->wait))
        call->awaited_ledger_until = base->now;
    if (was_held)
        call->held_until = base->now;
    calls->awaiting_node += (size_t)(wait == ROUTER_WAIT_NODE) - (call->wait == ROUTER_WAIT_NODE);
    call->wait = wait;
    base->stats.held = base->stats.held + held - was_held;

    if (held && call->request.relayed && call->caller_count) {
        call_fail(calls, call, cause_of_hold(call));
        return;
    }
    /* Holds with no time between them are one, as is a run of refusals. Or they might never end. */
    bool goes_on = call->held_until == base->now || call->refusals;
    if (held && !was_held && (!goes_on || call->held_since == ROUTER_NEVER))
        call->held_since = base->now;
    if (held && !call->was_held) {
        call->was_held = true;
        base->stats.held_total++;
    }
    if (hold_changed)
        callers_rearm(calls, call);

    /* With nobody waiting, a replay is worth no longer a wait than a caller would have had. */
    if (held && !is_written(call->attempt) && call->caller_count == 0) {
        router_time give_up_at = call->held_since + base->config.hold_timeout;
        if (base->now >= give_up_at) {
            call_drop(calls, call);
            return;
        }
        review_at = earlier(review_at, give_up_at);
    }
    timer_set(base, &call->timer, review_at);
}

static void review_running(struct calls *calls, struct call *call)
{
    struct router_attempt *attempt = call->attempt;
    const struct standing *replica = pool_standing(attempt->use.replica);
    if (pool_is_stranded(&attempt->use)) {
        call_abandon_attempt(calls, call, true, ROUTER_CALL_IN_DOUBT);
        return;
    }
    if (call->request.relayed && call->caller_count) {
        park(calls, call, ROUTER_RUNNING, ROUTER_NEVER);
        return;
    }

    bool live = pool_responds(attempt->use.replica);
    router_time expires =
        is_open_ended(&call->request) && call->caller_count ? ROUTER_NEVER : attempt->expires;
    if (calls->base->now >= expires && !attempt->overdue) {
        if (live) {
            call_time_out(calls, call);
            return;
        }
        attempt->overdue = true;
    }

    bool other_is_live = calls->base->stats.usable > (size_t)replica->usable;
    if (!replica->silenced && !attempt->overdue) {
        park(calls, call, ROUTER_RUNNING, expires);
    } else if (attempt->overdue && (live || (!other_is_live && call->caller_count == 0))) {
        call_abandon_attempt(calls, call, false, ROUTER_CALL_TIMEOUT);
    } else if (other_is_live) {
        call_abandon_attempt(calls, call, true, ROUTER_CALL_IN_DOUBT);
    } else {
        call->refusals = 0;
        park(calls, call, ROUTER_WAIT_DOUBT, attempt->overdue ? ROUTER_NEVER : expires);
    }
}

/* One wait for the ledger can turn into another and back, which does not start its time afresh. */
static void await_ledger(struct calls *calls, struct call *call, bool lacks_room)
{
    router_time now = calls->base->now;
    if (!is_for_ledger(call->wait) && call->awaited_ledger_until != now)
        call->awaits_ledger_since = now;
    router_time held_at = call->awaits_ledger_since + LEDGER_PATIENCE;
    bool is_blocked = pass_is_blocked(calls->ledger, call->pass);
    if (lacks_room || (call->wait == ROUTER_WAIT_ROOM && !call->attempt && !is_blocked))
        park(calls, call, ROUTER_WAIT_ROOM, ROUTER_NEVER);
    else if (is_blocked || now >= held_at)
        park(calls, call, ROUTER_WAIT_STORE, ROUTER_NEVER);
    else
        park(calls, call, ROUTER_WAIT_LEDGER, held_at);
}

static bool needs_vetting(const struct calls *calls, const struct call *call)
{
    const struct router_request *request = &call->request;
    if (!calls->has_vetter || call->is_vetted || is_own(request) || request->relayed ||
        (request->kind != ROUTER_UNPUBLISH && request->kind != ROUTER_DELETE))
        return false;
    if (request->consent.life)
        return SAFEGUARD(consent_is_vetted);
    if (!calls->twins_attach_apart && request->kind != ROUTER_DELETE)
        return false;
    return ledger_knows_of_twins(calls->ledger, request->volume) ||
           (calls->twins_attach_apart && call->volume->was_published_twice);
}

static void send_when_saved(struct calls *calls, struct call *call)
{
    struct router_attempt *attempt = call->attempt;
    struct holder *holder = call->holder;
    if (entry_state(attempt->entry) == ENTRY_SAVING) {
        await_ledger(calls, call, false);
    } else if (holder && !holder->lets_go) {
        if (!holder->is_entered)
            holder_give_news(calls, holder);
        holder->is_entered = true;
        park(calls, call, ROUTER_WAIT_REPAIR, ROUTER_NEVER);
    } else if (needs_vetting(calls, call)) {
        calls->may_await_vetting = true;
        park(calls, call, ROUTER_WAIT_REPAIR, ROUTER_NEVER);
    } else if (is_remedy(&call->request) && !queue_gives_turn(calls, call)) {
        park(calls, call, ROUTER_WAIT_NODE, calls->base->now + TURN_REVIEW);
    } else {
        assert(entry_state(attempt->entry) == ENTRY_SAVED);
        if (is_remedy(&call->request))
            use_take_node(calls->pool, &attempt->use, &call->request);
        pool_dial(calls->pool, attempt->use.replica);
        attempt->stream =
            calls->actions.send(calls->base->context, attempt,
                                pool_standing(attempt->use.replica)->user, call->request.user);
        park(calls, call, ROUTER_WAIT_STREAM, ROUTER_NEVER);
    }
}

static struct router_replica *choose(const struct calls *calls, const struct call *call)
{
    /* A call has just the one replay, which is not to be spent on a replica known to fail. */
    struct wish wish = {.at_any_price = call->refusals >= REFUSALS_BEFORE_MOVING_ON};
    wish.avoids = wish.at_any_price ? call->refused_by : call->failed_on;
    return pool_choose(calls->pool, &call->request, wish);
}

static void fail_as_stale(struct calls *calls, struct call *call)
{
    calls->base->stats.stale_calls += call->caller_count > 0;
    call_fail(calls, call, ROUTER_STALE);
}

/* An attach that waits for a provider which keeps order has csimux finish the detach ahead of it.
 */
static void wait_at_fence(struct calls *calls, struct call *call)
{
    struct router_request detach = {.volume = call->request.volume, .finishes = true};
    router_time finish_at = is_being_cleared(call) || calls->base->stopping
                                ? ROUTER_NEVER
                                : pass_finish(calls->ledger, call->pass, &detach.node);
    if (finish_at <= calls->base->now) {
        call_own_detach(calls, detach, call);
        finish_at = ROUTER_NEVER;
    }
    callers_rearm(calls, call);
    if (queue_waits_behind(call)) /* waiting here would hold up the calls for other nodes */
        call_fail(calls, call, ROUTER_FENCED);
    else
        park(calls, call, ROUTER_WAIT_FENCE, finish_at);
}

/* The claims may not show yet what this front has done since. */
static bool has_outlived_consent(struct calls *calls, struct call *call)
{
    const struct router_consent *consent = &call->request.consent;
    bool is_anothers = consent->life != calls->base->config.life;
    if (!consent->life || !(is_anothers || call->volume->published_at >= consent->as_of))
        return false;
    call_refuse(calls, call,
                &(struct router_objection){.is = is_anothers ? ROUTER_CONSENT_IS_ANOTHERS
                                                             : ROUTER_ATTACHED_SINCE_CONSENT});
    return true;
}

static void enter(struct calls *calls, struct call *call)
{
    if (has_outlived_consent(calls, call))
        return;
    struct router_replica *replica = choose(calls, call);
    uint64_t process = call->request.ticket.process;
    if (process && process != pool_standing(replica)->at.key) {
        call_fail(calls, call, ROUTER_BARRED);
        return;
    }
    switch (call->pass ? pass_judge(calls->ledger, call->pass, replica) : MAY_ENTER) {
    case MAY_ENTER:
        attempt_new(calls, call, replica);
        send_when_saved(calls, call);
        break;
    case IS_STALE:
        fail_as_stale(calls, call);
        break;
    case IS_FENCED:
        wait_at_fence(calls, call);
        break;
    case HAS_NO_ROOM:
        await_ledger(calls, call, true);
        break;
    case MUST_WAIT:
        await_ledger(calls, call, false);
        break;
    }
}

/* The answer to a running call may be old news to a new caller: another front may have had proof
 * of its end, and sent its opposite since. So they merge only on word that is newer. */
static bool merge(struct calls *calls, struct call *call)
{
    if (!pass_is_shared(call->pass) || is_own(&call->request) || call->holder ||
        !pass_is_checked(calls->ledger, call->pass))
        return false;
    struct call *before =
        queue_call_to_join(calls, TAILQ_PREV(call, call_queue, in_volume), &call->request);
    if (!before || pass_is_stale(before->pass) ||
        (is_written(before->attempt) && !entry_has_stood(before->attempt->entry)))
        return false;
    calls->base->stats.coalesced += call->caller_count;
    callers_move(calls, call, before);
    call_wake(calls, before);
    call_end(calls, call, (struct ending){MERGED, .code = call->last_code});
    return true;
}

static void try_to_start(struct calls *calls, struct call *call)
{
    router_time now = calls->base->now,
                starts_at = later(call->retry_at, pool_ready_at(calls->pool));
    bool may_start = queue_lets_start(call),
         is_node_busy =
             !is_remedy(&call->request) && pool_node_is_busy(calls->pool, &call->request);
    if (pass_is_stale(call->pass))
        fail_as_stale(calls, call);
    else if (calls->base->stats.usable == 0) /* unmerged, it can be told that it never ran */
        park(calls, call, ROUTER_WAIT_REPLICA, ROUTER_NEVER);
    else if (merge(calls, call))
        return;
    else if (!may_start && pass_is_blocked(calls->ledger, call->pass))
        await_ledger(calls, call, false); /* a bad ledger holds them all at once, not in turn */
    else if (!may_start && is_being_cleared(call) && pass_is_fenced(calls->ledger, call->pass))
        wait_at_fence(calls, call);
    else if (!may_start)
        park(calls, call, ROUTER_WAIT_QUEUE, ROUTER_NEVER);
    else if ((now >= starts_at && !is_node_busy) || pass_is_fenced(calls->ledger, call->pass))
        enter(calls, call);
    else if (is_node_busy)
        park(calls, call, ROUTER_WAIT_NODE, ROUTER_NEVER);
    else
        park(calls, call, call->refusals ? ROUTER_WAIT_RETRY : ROUTER_WAIT_PAUSE, starts_at);
}

static void advance(struct calls *calls, struct call *call)
{
    if (call->holder && call->request.kind == ROUTER_PUBLISH) {
        park(calls, call, ROUTER_WAIT_REPAIR, ROUTER_NEVER);
        return;
    }
    bool outlives_callers =
        is_own(&call->request) || (leaves_fence(call->request.kind) && !call_never_ran(call));
    if (call->caller_count == 0 && !outlives_callers) {
        call_withdraw(calls, call);
        return;
    }
    struct router_attempt *attempt = call->attempt;
    if (attempt && !is_written(attempt) &&
        (!pool_standing(attempt->use.replica)->usable || entry_state(attempt->entry) == ENTRY_VOID))
        attempt_cancel(calls, attempt);

    if (!call->attempt)
        try_to_start(calls, call);
    else if (is_written(call->attempt))
        review_running(calls, call);
    else if (!call->attempt->stream)
        send_when_saved(calls, call);
}

static void take_news(struct calls *calls)
{
    struct call *call;
    ledger_set_aside_stale(calls->ledger);
    if (pool_take_change(calls->pool)) {
        TAILQ_FOREACH (call, &calls->all, in_calls)
            call_wake(calls, call);
    }
    for (struct router_attempt *attempt; (attempt = ledger_next_entry(calls->ledger));) {
        if (attempt->call)
            call_wake(calls, attempt->call);
        else /* its driver has let go, or its fence is gone */
            attempt_cancel(calls, attempt);
    }
    while ((call = ledger_next_pass(calls->ledger)))
        call_wake(calls, call);
}

/* One call's end can start or end the next. A work list keeps that from recursing. */
void calls_advance(struct calls *calls)
{
    for (struct call *call; take_news(calls), (call = TAILQ_FIRST(&calls->woken));) {
        TAILQ_REMOVE(&calls->woken, call, in_woken);
        call->woken = false;
        advance(calls, call);
    }
}

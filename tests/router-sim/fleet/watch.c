/* Keeps the account of each csimux's calls and attempts, and calls the checks that read it. */
#include "tests/router-sim/fleet/watch.h"

static void open_call(struct caller *call)
{
    call->is_open = true;
    call->held_since = call->alike_since = call->stalled_since = ROUTER_NEVER;
    TAILQ_INSERT_TAIL(&call->csimux->calls, call, in_calls);
}

static void close_call(struct caller *call)
{
    call->is_open = false;
    TAILQ_REMOVE(&call->csimux->calls, call, in_calls);
}

static size_t own_fences(const struct csimux *csimux)
{
    size_t count = 0;
    const struct attempt *attempt;
    TAILQ_FOREACH (attempt, &csimux->held, in_held)
        count += attempt->is_fence;
    return count;
}

void watch_arriving(struct caller *caller)
{
    struct csimux *csimux = caller->csimux;
    const struct router_stats *stats = router_stats(csimux->router);
    csimux->arriving = (struct arrival){
        .caller = caller,
        .callers = stats->callers,
        .work = stats->calls + own_fences(csimux),
        .runs = router_store_view(csimux->router, sim.now).runs,
    };
    caller->call = caller;
    caller->callers = 1;
    open_call(caller);
    csimux->arriving.tail = call_to_follow(caller);
    csimux->was_asked_to_mutate |= kind_of(caller) != ROUTER_READ;
}

static void move_callers(struct caller *from, struct caller *to)
{
    struct caller *caller;
    LIST_FOREACH(caller, &from->csimux->waiting, in_waiting)
    {
        if (caller->call == from)
            caller->call = to;
    }
    to->callers += from->callers;
    from->callers = 0;
}

/* The router does not say which call was joined, but that one has gained callers. */
static void find_joined(void *found, const struct router_call_view *view)
{
    struct caller *call = view->request;
    if (view->callers > call->callers)
        *(struct caller **)found = call;
}

static struct caller *joined_call(const struct csimux *csimux)
{
    struct caller *call = NULL;
    router_each_call(csimux->router, SIZE_MAX, find_joined, &call);
    return call;
}

static void join(struct caller *caller, struct caller *call, const struct caller *tail)
{
    check_joined(caller, call, tail);
    sim.sightings[SAW_JOIN] += is_front(caller->csimux);
    if (!call)
        return;
    move_callers(caller, call);
    if (!is_front(call->csimux) && (!call->current || call->current->written == ROUTER_NEVER))
        call->joined_deadline = latest(call->joined_deadline, caller->deadline);
}

void watch_arrived(struct caller *caller, bool joined)
{
    struct csimux *csimux = caller->csimux;
    struct arrival arrival = csimux->arriving;
    size_t limit = csimux->config->max_calls;
    csimux->arriving.caller = NULL;
    if (joined && caller->is_open) {
        close_call(caller);
        join(caller, joined_call(csimux), arrival.tail);
    }
    require(!caller->waiting || (arrival.callers < limit && (joined || arrival.work < limit)),
            BOUNDED, "a caller was admitted past the limit");
    require(joined || !caller->waiting || is_shared(csimux) || !may_share(arrival.tail, caller) ||
                may_have_old_news(arrival.tail),
            SHARING, "an identical Publish or Unpublish did not join");
}

void watch_own_call(struct caller *detach)
{
    detach->arrival = ++fleet.arrivals;
    attachment_of(detach->request.operation)->repairs += detach->is_repair;
    open_call(detach);
}

void watch_caller_gone(struct caller *caller)
{
    caller->call->callers--;
}

void watch_failure(struct caller *caller, const struct router_failure *failure)
{
    const struct arrival *arrival = &caller->csimux->arriving;
    if (caller == arrival->caller && caller->call != failure->call.request) {
        close_call(caller); /* it joined a call that fails in the same step */
        join(caller, failure->call.request, arrival->tail);
    }
    check_failure(caller, failure);
}

/* The attempt lives on without its call. */
static void become_fence(struct attempt *attempt)
{
    attempt->is_fence = true;
    attempt->fenced_at = sim.now;
    if (attempt->call->current == attempt) {
        attempt->call->current = NULL;
        attempt->call->losses++;
    }
}

/* Its run gives no notice if it is a create's, or if another front's word has come first. */
void watch_left_silently(struct attempt *attempt)
{
    require(kind_of(attempt->call) == ROUTER_CREATE ||
                (is_shared(attempt->call->csimux) && is_in_doubt(attempt)),
            NOTHING_LEFT, "a call left its attempt behind");
    attempt->call->lost_on = attempt->link;
    become_fence(attempt);
}

void watch_call_ended(const struct router_call_view *view, int code)
{
    struct caller *call = view->request;
    struct attempt *attempt;
    TAILQ_FOREACH (attempt, &call->csimux->held, in_held) {
        if (attempt->call == call && !attempt->is_fence)
            watch_left_silently(attempt);
    }
    if (view->merged && call->callers)
        join(call, joined_call(call->csimux), call_to_follow(call));
    require(call->is_open && !call->callers, ONE_ANSWER, "a call ended twice, or with callers");
    if (call->is_open)
        close_call(call);
    if (call->is_repair) {
        attachment_of(call->request.operation)->repairs--;
        attachment_of(call->request.operation)->repair_ended = sim.now;
    }
    if (kind_of(call) == ROUTER_PUBLISH)
        call->csimux->publish_ended[call->request.operation.volume] = sim.now;
    bool has_wrong_ids =
        call->is_manual && (code == ROUTER_NOT_FOUND || code == ROUTER_INVALID_ARGUMENT);
    if (kind_of(call) == ROUTER_UNPUBLISH && code != ROUTER_OK && !view->merged &&
        !view->finishes && !has_wrong_ids)
        suspects_note_failure(call);
}

void watch_send(struct attempt *attempt)
{
    struct caller *call = attempt->call;
    struct csimux *csimux = call->csimux;
    if (call->current && call->current->written != ROUTER_NEVER)
        watch_left_silently(call->current);
    attempt->sent = sim.now;
    attempt->times_out = ROUTER_NEVER;

    check_target(attempt->link);
    if (kind_of(call) != ROUTER_DELETE)
        check_passes_no_fence(attempt);
    check_loss_is_heeded(attempt);
    check_provider_is_heeded(attempt);
    require(call->is_open && !call->is_answered, HONEST_ANSWER, "a finished call was sent again");
    check_turn(attempt);
    check_choice(attempt);
    call->current = attempt;
    hold_note_end(call);
    call->stalled_since = ROUTER_NEVER;
    TAILQ_INSERT_TAIL(&csimux->held, attempt, in_held);
    csimux->has_sent = true;
    csimux->has_mutated |= kind_of(call) != ROUTER_READ;
    if (is_attachment(call->request.operation))
        csimux->last_for_node[call->request.operation.node] = attempt->link;
}

void watch_write(struct attempt *attempt, router_time deadline)
{
    struct caller *call = attempt->call;
    bool outlives = outlives_callers(call->request.operation);
    check_target(attempt->link);
    if (kind_of(call) == ROUTER_DELETE) /* a create's id may come at any moment */
        require(!meets_fence(call, sim.now), FENCING, "a delete passed a fence");
    if (outlives)
        attempt->times_out = sim.now + router_traits(call->csimux->router)->call_timeout;
    require(call->callers || call->losses || is_own(call) || call->refusal, HONEST_NEVER_RAN,
            "a call first went out after its last caller had gone");
    if (outlives && call->deadline != ROUTER_NEVER)
        attempt->times_out =
            latest(attempt->times_out, latest(call->deadline, call->joined_deadline));
    require(!is_front(call->csimux) ||
                deadline ==
                    (outlives && !is_open_ended(call) ? attempt->times_out : call->deadline),
            CANCELLATION, "the replica was given the wrong deadline");
}

static void note_answer(const struct attempt *attempt)
{
    struct caller *call = attempt->call;
    struct operation operation = call->request.operation;
    if (attempt->reply.code == ROUTER_OK && (is_attachment(operation) || operation.is_of_volume)) {
        if (adds(operation) && is_front(call->csimux))
            attachment_of(operation)->last_success = sim.now;
        queue_note_success(attempt);
        suspicions_note_success(attempt);
    }
    if (call->current != attempt)
        return;
    struct attempt *other;
    TAILQ_FOREACH (other, &call->csimux->held, in_held)
        other->like_succeeded |= other->is_fence && attempt->reply.code == ROUTER_OK &&
                                 same_operation(other->call->request.operation, operation);
    /* The company may be an attempt that still waits for the ledger, and has not been seen. */
    bool goes_again = attempt->reply.code == ROUTER_ABORTED && call->callers &&
                      (attempt->had_company || waits_for_ledger(call));
    call->goes_alone |= goes_again;
    call->is_owed_a_try = goes_again && attempt->had_company;
    call->is_answered = !goes_again;
    sim.sightings[SAW_RETRY_ALONE] += call->is_owed_a_try;
}

void watch_end(struct attempt *attempt, enum router_end how)
{
    struct caller *call = attempt->call;
    demotion_note_end(attempt, how);
    if (how == ROUTER_END_ANSWERED) {
        note_answer(attempt);
    } else if (how == ROUTER_END_BROKEN) {
        attempt->is_broken = true;
    } else if (how == ROUTER_END_LOST && call->current == attempt) {
        call->losses++;
        call->lost_on = attempt->link;
        call->replay_due = sim.now + call->csimux->config->replay_pause;
    }
}

void watch_cancel(struct attempt *attempt)
{
    if (attempt->written == ROUTER_NEVER)
        return;
    check_may_be_cancelled(attempt);
    if (attempt->call->current == attempt) {
        attempt->call->losses++;
        attempt->call->lost_on = attempt->link;
    }
}

void watch_let_go(struct attempt *attempt)
{
    TAILQ_REMOVE(&attempt->link->csimux->held, attempt, in_held);
    if (attempt->call->current == attempt)
        attempt->call->current = NULL;
}

static void find_running(void *subject, const struct router_call_view *view)
{
    const struct attempt **attempt = subject;
    if (*attempt && view->request == (*attempt)->call && view->replica == (*attempt)->link)
        *attempt = NULL;
}

static bool has_its_call(const struct attempt *attempt)
{
    const struct attempt *unfound = attempt;
    router_each_call(attempt->call->csimux->router, SIZE_MAX, find_running, &unfound);
    return !attempt->is_fence && !unfound;
}

void watch_interrupt(struct attempt *attempt)
{
    if (attempt->announced_early && !attempt->is_fence && !has_its_call(attempt))
        watch_left_silently(attempt);
    check_interrupted(attempt);
    check_may_be_interrupted(attempt);
}

void watch_fence(struct csimux *csimux, const struct router_fence_view *fence,
                 enum router_fence_change change)
{
    struct attempt *attempt = history_of(fence->id)->attempt;
    csimux->has_fenced_every_delete |= fence->kind == ROUTER_CREATE && is_any_disk(fence->volume);
    if (fence->is_for_loss && change == ROUTER_FENCE_EXPIRED && csimux->config->all_fences_expire)
        csimux->loss_expired = sim.now;
    if (!attempt || attempt->link->csimux != csimux || fence->kind == ROUTER_CREATE ||
        change == ROUTER_FENCE_IN_THE_WAY)
        return;
    /* Another plugin's attach takes none of this driver's disks. */
    bool is_harmless = csimux->plugin == FOREIGN_PLUGIN && fence->kind == ROUTER_PUBLISH;
    require(change != ROUTER_FENCE_EXPIRED || csimux->config->all_fences_expire || is_harmless ||
                !could_pull(attempt->call->request.operation),
            FENCING, "time alone lifted a fence that guards a live disk");
    /* One that has ended may have yet to settle, and another front may have word of one first. */
    if (!attempt->handle || has_its_call(attempt)) {
        attempt->fence_is_over |= change != ROUTER_FENCE_SET || fence->let_go;
        if (!attempt->announced_early)
            attempt->announced_early = sim.now;
        return;
    }
    if (change == ROUTER_FENCE_SET) {
        if (attempt->is_fence)
            return;
        check_fence_set(attempt);
        if (attempt->call->current == attempt)
            attempt->call->lost_on = attempt->link;
        become_fence(attempt);
        attempt->fence_is_over = fence->let_go;
        return;
    }
    attempt->fence_is_over = true;
    router_time set_at = attempt->announced_early ? attempt->announced_early : attempt->fenced_at;
    require(change != ROUTER_FENCE_EXPIRED || csimux->shutting_down ||
                !during(set_at + csimux->config->fence_timeout),
            FENCING, "a fence expired early");
}

static void check_counts(const struct csimux *csimux)
{
    size_t callers = 0, calls = 0;
    const struct caller *call;
    TAILQ_FOREACH (call, &csimux->calls, in_calls) {
        callers += call->callers;
        calls++;
    }
    const struct router_stats *stats = router_stats(csimux->router);
    size_t limit = csimux->config->max_calls;
    require(stats->callers == callers && stats->calls >= calls && stats->held <= stats->calls,
            BOUNDED, "the router's counts are off");
    /* A call, its replay and a detach made for it can all leave a fence. */
    require(callers <= limit && (audits(csimux) || calls + own_fences(csimux) <= 4 * limit),
            BOUNDED, "more work than the limit allows");
}

void watch_step(struct csimux *csimux)
{
    if (csimux->shutting_down)
        return;
    /* After a thaw, or within one instant, other events can come before the timers. */
    bool timers_are_due = router_next_tick(csimux->router) <= sim.now;
    check_health(csimux, timers_are_due);
    if (is_front(csimux)) {
        check_active(csimux);
        check_suspects(csimux);
    }
    check_counts(csimux);
    if (!TAILQ_EMPTY(&csimux->calls))
        check_waits(csimux, timers_are_due);
    if (!TAILQ_EMPTY(&csimux->held) && !timers_are_due)
        check_own_fences(csimux);
}

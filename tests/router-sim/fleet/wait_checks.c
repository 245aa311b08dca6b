/* No call waits without a reason, and no caller for longer than it should. */
#include "tests/router-sim/fleet/watch.h"

#define DEADLINE_MARGIN (250 * MS) /* by which a held caller is answered early */
#define TURN_REVIEW (500 * MS)
#define TIME_TO_REBUILD (3 * SECOND)
#define PATIENCE SECOND /* before a call that waits for the ledger counts as held */

static bool is_held(enum router_wait wait)
{
    return wait >= ROUTER_WAIT_REPLICA;
}

static router_time hold_ends(const struct caller *caller)
{
    const struct caller *call = caller->call;
    router_time since = call->held_since == ROUTER_NEVER && call->hold_ended == sim.now
                            ? call->hold_began
                            : call->held_since;
    return since == ROUTER_NEVER
               ? since
               : latest(since, caller->read) + caller->csimux->config->hold_timeout;
}

/* The holds between refusals add up, and an exporter leaves all holding to its front. */
bool was_held_in_full(const struct caller *caller)
{
    return sim.now >= hold_ends(caller) || sim.now >= caller->deadline - DEADLINE_MARGIN ||
           caller->call->was_refused || !is_front(caller->csimux);
}

/* A hold can end and one for another reason begin in the same instant, which no view shows. */
static bool is_held_too_long(const struct caller *caller)
{
    return is_held(caller->call->wait) && sim.now > hold_ends(caller) &&
           sim.now > caller->call->wait_since + caller->csimux->config->hold_timeout;
}

void hold_note_end(struct caller *call)
{
    if (call->held_since == ROUTER_NEVER)
        return;
    call->hold_began = call->held_since;
    call->hold_ended = sim.now;
    call->held_since = ROUTER_NEVER;
}

static void note_wait(void *unused, const struct router_call_view *view)
{
    struct caller *call = view->request;
    if (call->current && call->current->written != ROUTER_NEVER && view->wait != ROUTER_RUNNING &&
        view->wait != ROUTER_WAIT_DOUBT)
        watch_left_silently(call->current);
    if (view->wait != call->wait) {
        call->wait_since = sim.now;
        trace_detail("%s: call %d is in wait %d", name_of(call->csimux->process),
                     call->request.order, view->wait);
    }
    call->wait = view->wait;
    call->was_vetted |= view->wait == ROUTER_WAIT_REPAIR && !call->refusal;
    call->has_replica = view->replica != NULL;
    if (!is_held(view->wait))
        hold_note_end(call);
    else if (call->held_since == ROUTER_NEVER)
        call->held_since = call->hold_ended == sim.now ? call->hold_began : sim.now;
}

static void check_running(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    if (attempt->written == ROUTER_NEVER)
        return;
    bool could_move = other_is_usable(attempt->link);
    require(!attempt->is_broken && !(attempt->is_silenced && could_move), NO_NEEDLESS_WAIT,
            "a call stays in doubt, though it could move");
    if (!is_front(call->csimux))
        return;
    require(sim.now <= attempt->times_out || (is_open_ended(call) && call->callers) ||
                (!responds(attempt->link) && !could_move),
            IN_TIME, "an attempt outlasted the call timeout");
    require(!attempt->is_silenced || is_held(call->wait), IN_TIME,
            "a call waits on a silent replica, and its hold does not run");
}

static void check_ledger_wait(struct caller *call)
{
    if (call->stalled_since == ROUTER_NEVER)
        call->stalled_since = sim.now;
    if (sim.now <= call->stalled_since + PATIENCE)
        return;
    require(is_held(call->wait), IN_TIME, "a call waits for the ledger, and its hold does not run");
    /* A delete also waits for a create's id, and any call for a lost record to be rebuilt. */
    require(call->wait == ROUTER_WAIT_ROOM || kind_of(call) == ROUTER_DELETE ||
                !is_calm_since(call->stalled_since) ||
                call->stalled_since < call->csimux->found_record_lost + TIME_TO_REBUILD,
            NO_NEEDLESS_WAIT, "a call waits for a store that works");
}

/* A repair takes the node only as it is sent, and gives way to any other call for it. */
static bool is_node_busy(struct caller *call)
{
    const struct caller *other;
    TAILQ_FOREACH (other, &call->csimux->calls, in_calls) {
        if (other == call || !is_attachment(other->request.operation) ||
            other->request.operation.node != call->request.operation.node)
            continue;
        if (other->is_repair ? other->current && (call->is_repair || fleet.driver->busy_node)
                             : (other->has_replica || call->is_repair) && fleet.driver->busy_node)
            call->node_busy_at = sim.now;
    }
    router_time seen_busy = latest(call->node_busy_at, call->csimux->process->frozen_until);
    return call->is_repair ? sim.now <= seen_busy + TURN_REVIEW : call->node_busy_at == sim.now;
}

static void check_unsent(struct caller *call, bool any_usable)
{
    const struct csimux *csimux = call->csimux;
    bool awaits_busy_node = call->wait == ROUTER_WAIT_NODE && is_node_busy(call);
    if (call->wait == ROUTER_WAIT_REPAIR) {
        bool may_have_twin = fleet.audit_config.is_nomad && !adds(call->request.operation);
        require(call->refusal || call->is_repair || may_have_twin, NO_NEEDLESS_WAIT,
                "a call waits for no repair");
        return;
    }
    require(any_usable || is_held(call->wait), IN_TIME,
            "a call waits for a replica, and its hold does not run");
    if (!any_usable || !has_its_turn(call))
        return;
    if (waits_for_ledger(call) &&
        (call->wait == ROUTER_WAIT_LEDGER || call->wait == ROUTER_WAIT_STORE ||
         call->wait == ROUTER_WAIT_ROOM)) {
        check_ledger_wait(call);
    } else if (call->wait == ROUTER_WAIT_NODE) {
        require(awaits_busy_node, NO_NEEDLESS_WAIT, "a call waits for a node that is free");
    } else if (call->wait == ROUTER_WAIT_FENCE ? is_fenced(call) : meets_fence(call, sim.now)) {
        require(is_held(call->wait), IN_TIME, "a call waits at a fence, and its hold does not run");
        require(!holds_up_others(call, false), NO_NEEDLESS_WAIT, "a fenced call holds up others");
    } else {
        require(call->was_refused || sim.now <= call->replay_due || sim.now <= csimux->grace_ends,
                NO_NEEDLESS_WAIT, "a call waits for nothing");
    }
}

void check_waits(struct csimux *csimux, bool timers_are_due)
{
    router_each_call(csimux->router, SIZE_MAX, note_wait, NULL);
    bool any_usable = usable_set(csimux);
    struct caller *call;
    TAILQ_FOREACH (call, &csimux->calls, in_calls) {
        if (call->wait != ROUTER_WAIT_LEDGER && call->wait != ROUTER_WAIT_STORE)
            call->stalled_since = ROUTER_NEVER;
        if (timers_are_due)
            continue;
        if (call->current)
            check_running(call->current);
        else
            check_unsent(call, any_usable);
        if (is_shared(csimux) && call->wait == ROUTER_WAIT_QUEUE)
            check_merges(call);
        else
            call->alike_since = ROUTER_NEVER;
    }

    const struct caller *caller;
    LIST_FOREACH(caller, &csimux->waiting, in_waiting)
    {
        require(caller->handle && caller->call->is_open && !caller->call->is_answered, ONE_ANSWER,
                "a caller was forgotten");
        if (!is_front(csimux)) {
            require(!is_held(caller->call->wait), IN_TIME, "an exporter holds a front's call");
        } else if (!timers_are_due) {
            require(sim.now <= caller->deadline, IN_TIME, "a caller waits past its deadline");
            require(!is_held_too_long(caller), IN_TIME, "a caller is held for too long");
        }
    }
}

/* A failure that a router gives of its own accord has a cause that is true. */
#include "tests/router-sim/fleet/watch.h"

/* No view shows all the runs that count: not a create's, nor an attach's that is settling. */
static bool was_full(const struct csimux *csimux)
{
    size_t work = csimux->arriving.work + csimux->arriving.runs;
    return csimux->arriving.callers >= csimux->config->max_calls ||
           work >= csimux->config->max_calls;
}

static bool is_barred(const struct caller *caller)
{
    struct router_ticket ticket = caller->request.ticket;
    for (const struct history *each = fleet.histories; each; each = each->next) {
        if (each->vouched_for && each->id.front == ticket.id.front &&
            each->id.number >= ticket.id.number)
            return true;
    }
    struct router_ticket first = caller->call->request.ticket;
    return (first.process && first.process != caller->csimux->links[0].key) ||
           ticket.exporter != router_exporter_life(caller->csimux->router);
}

static bool doubt_has_grounds(const struct caller *caller)
{
    const struct attempt *attempt = caller->call->current;
    return attempt && is_in_doubt(attempt) && (has_to_end(attempt) || was_held_in_full(caller));
}

static bool has_grounds(const struct caller *caller, enum router_cause cause)
{
    const struct caller *call = caller->call;
    const struct csimux *csimux = caller->csimux;
    switch (cause) {
    case ROUTER_NO_REPLICA:
        return !usable_set(csimux) && was_held_in_full(caller);
    case ROUTER_KEPT_REFUSED:
        return call->was_refused;
    case ROUTER_CALL_LOST:
        return call->losses && !call->current;
    case ROUTER_CALL_IN_DOUBT:
        return doubt_has_grounds(caller);
    case ROUTER_FENCED:
        return is_fenced(call) && (holds_up_others(call, true) || was_held_in_full(caller));
    case ROUTER_CALLER_DEADLINE:
        return sim.now >= caller->deadline;
    case ROUTER_CALL_TIMEOUT:
        return call->current && sim.now >= call->current->times_out - CLOCK_SLACK;
    case ROUTER_OVERLOADED:
        return caller == csimux->arriving.caller && was_full(csimux);
    case ROUTER_SHUTDOWN:
        return csimux->shutting_down;
    case ROUTER_NO_STORE:
        return waits_for_ledger(call) && was_held_in_full(caller);
    case ROUTER_NO_ROOM:
        return is_shared(csimux) && fleet.short_of_room && was_held_in_full(caller);
    case ROUTER_STALE: /* `never-stale-in-calm` says more */
        return is_shared(csimux) && waits_for_ledger(call);
    case ROUTER_OBJECTED: /* no volume has twins */
        return false;
    case ROUTER_BARRED:
        return caller->request.ticket.id.number && is_barred(caller);
    }
    return false;
}

static int code_for(enum router_cause cause)
{
    if (cause == ROUTER_FENCED || cause == ROUTER_STALE)
        return ROUTER_ABORTED;
    return cause == ROUTER_CALLER_DEADLINE || cause == ROUTER_CALL_TIMEOUT
               ? ROUTER_DEADLINE_EXCEEDED
               : ROUTER_UNAVAILABLE;
}

void check_failure(const struct caller *caller, const struct router_failure *failure)
{
    const struct caller *call = caller->call;
    require(call == failure->call.request && !call->is_answered, HONEST_ANSWER,
            "a failure is another call's, or replaces a replica's answer");
    require(failure->code == code_for(failure->cause), HONEST_ANSWER,
            "the code is not the cause's");
    require(has_grounds(caller, failure->cause), HONEST_ANSWER, "the cause is untrue");

    const struct attempt *attempt = call->current;
    bool is_out = attempt && attempt->written != ROUTER_NEVER;
    require(failure->never_ran || call->losses || is_out || call->refusal, HONEST_NEVER_RAN,
            "a call provably never ran, and that was not said");

    bool lost = failure->cause == ROUTER_CALL_LOST;
    bool left = failure->cause == ROUTER_CALL_IN_DOUBT && is_out &&
                (attempt->is_broken || other_is_usable(attempt->link));
    require(!(lost || left) || !is_replayable(call) || call->losses + left > 1, REPLAY_LIMIT,
            "a call was failed without its replay");
    sim.sightings[SAW_OVERLOAD] += failure->cause == ROUTER_OVERLOADED;
}

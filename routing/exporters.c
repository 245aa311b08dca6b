/* What an exporter tells its fronts, and what they make of it. */
#include "routing/internal.h"

enum router_state router_best_state(const struct router *router)
{
    /* Silence outranks down here: it is the state that puts a front's calls in doubt. */
    enum router_state best = ROUTER_DOWN;
    const struct router_replica *replica;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        if (!replica->removed && replica->state > best)
            best = replica->state;
    }
    return best;
}

enum router_outcome outcome_of_failure(const struct call *call, enum router_cause cause)
{
    if (call_never_ran(call))
        return ROUTER_OUTCOME_NOT_RUN;
    return cause == ROUTER_CALL_LOST ? ROUTER_OUTCOME_LOST : ROUTER_OUTCOME_UNKNOWN;
}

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

bool router_replica_turned_back(struct router *router, router_time now,
                                struct router_replica *replica, enum router_state state,
                                const char *reason)
{
    /* Silence puts every written call in doubt, and more refusals may be right behind this one.
     * So it only stops new calls, until the next heartbeat's answer has followed them. */
    if (state == ROUTER_SILENT && replica->state != ROUTER_LIVE)
        return false;
    router_replica_reported(router, now, replica, state == ROUTER_SILENT ? ROUTER_UNREADY : state,
                            reason);
    return true;
}

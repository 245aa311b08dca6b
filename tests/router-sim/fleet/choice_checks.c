/* Which replica is active, and which one a call goes to. */
#include "tests/router-sim/fleet/watch.h"

#include <string.h>

/* The usable replicas that are not demoted, or all of them if they all are. */
static unsigned fit_set(const struct csimux *csimux)
{
    unsigned usable = usable_set(csimux), set = usable;
    FOREACH_LINK (link, csimux)
        set &= link->demoted ? ~bit_of(link) : ~0U;
    return set ? set : usable;
}

static bool is_fit(const struct link *link)
{
    return link && (fit_set(link->csimux) & bit_of(link));
}

static bool outranks(const struct link *one, const struct link *other)
{
    return one->order != other->order ? one->order < other->order
                                      : strcmp(one->target->name, other->target->name) < 0;
}

static bool is_best(const struct link *link)
{
    FOREACH_LINK (other, link->csimux) {
        if (outranks(other, link) && is_fit(other))
            return false;
    }
    return true;
}

static void check_spread(const struct attempt *attempt)
{
    struct csimux *csimux = attempt->link->csimux;
    int node = attempt->call->request.operation.node;
    bool node_is_busy = false;
    const struct attempt *other;
    TAILQ_FOREACH (other, &csimux->held, in_held)
        node_is_busy |= !other->is_fence && is_attachment(other->call->request.operation) &&
                        other->call->request.operation.node == node;
    if (node_is_busy && is_fit(csimux->last_for_node[node])) {
        require(attempt->link == csimux->last_for_node[node], CHOICE,
                "a node changed replica with a call in flight");
        return;
    }
    /* All fronts must agree. */
    const struct service **hashed = &fleet.hashed[node][fit_set(csimux)];
    require(!*hashed || *hashed == attempt->link->target, CHOICE,
            "the same live set gave a node two replicas");
    *hashed = attempt->link->target;
}

void check_choice(const struct attempt *attempt)
{
    struct caller *call = attempt->call;
    const struct link *link = attempt->link;
    const struct csimux *csimux = link->csimux;
    struct operation operation = call->request.operation;
    sim.sightings[SAW_ALL_DEMOTED] += link->demoted;
    /* A refused call may try any replica, and one that waited for the ledger chose before that. */
    if (csimux->link_count == 1 || call->was_refused ||
        (waits_for_ledger(call) && csimux->choice_changed >= decided_since(call)))
        return;
    require(is_fit(link), CHOICE, "a call went to a demoted replica, and another could take it");
    if (call->losses) {
        require(link != call->lost_on || fit_set(csimux) == bit_of(link) ||
                    fleet.driver->writes_lists,
                CHOICE, "a replay went back to the same replica, and another could take it");
        return;
    }
    if (csimux->config->policy != ROUTER_SPREAD || !is_attachment(operation) ||
        operation.node == ALL_NODES)
        require(link == csimux->active, CHOICE, "a call went past the active replica");
    else if (!waits_for_ledger(call)) /* or attempts not yet sent would tie a node to a replica */
        check_spread(attempt);
}

static bool holds_failback(const struct attempt *attempt)
{
    const struct router_config *config = attempt->link->csimux->config;
    router_time age = sim.now - attempt->sent;
    bool may_be_endless = kind_of(attempt->call) == ROUTER_OPAQUE &&
                          (age >= config->failback_after ||
                           age >= router_traits(attempt->link->csimux->router)->call_timeout);
    return kind_of(attempt->call) != ROUTER_READ && !may_be_endless && !attempt->is_fence &&
           !is_in_doubt(attempt);
}

/* With a file, the first mutating call may have its replica before it is sent. */
static bool may_have_mutated(const struct csimux *csimux)
{
    return csimux->config->home == ROUTER_IN_MEMORY
               ? csimux->has_mutated
               : csimux->was_asked_to_mutate || csimux->has_mutated;
}

static void check_failback(const struct csimux *csimux, const struct link *link)
{
    sim.sightings[SAW_FAILBACK]++;
    require(outranks(link, csimux->active) && !link->demoted && link->state == ROUTER_LIVE &&
                sim.now - link->state_since >= csimux->config->failback_after,
            QUIET_FAILBACK, "a replica took over without the rank or the time");
    const struct attempt *attempt;
    TAILQ_FOREACH (attempt, &csimux->held, in_held)
        require(!holds_failback(attempt), QUIET_FAILBACK,
                "failback with a mutating call in flight");
}

void check_switch(struct csimux *csimux, const struct link *link)
{
    csimux->choice_changed = sim.now;
    if (!link || csimux->shutting_down)
        return;
    require(is_fit(link), CHOICE, "an unfit replica was made active");
    if (is_shared(csimux) || fleet.driver->writes_lists) /* it follows its ledger, at any moment */
        return;
    require(!csimux->all_were_demoted, NO_CIRCLES,
            "each replica has been tried, and the calls move on again");
    if (!is_fit(csimux->active) || !may_have_mutated(csimux))
        require(is_best(link), CHOICE, "a better replica was passed over");
    else if (csimux->has_mutated || !is_best(link))
        check_failback(csimux, link);
}

void check_active(const struct csimux *csimux)
{
    require(csimux->active ? is_fit(csimux->active) : !usable_set(csimux), CHOICE,
            "the active replica is not a fit one");
    require(!csimux->active || is_shared(csimux) || may_have_mutated(csimux) ||
                fleet.driver->writes_lists || is_best(csimux->active),
            CHOICE, "before the first mutating call, the best replica is not active");
}

bool has_failed_back(const struct csimux *csimux)
{
    return !csimux->active || csimux->active->demoted || is_shared(csimux) ||
           fleet.driver->writes_lists || csimux->config->failback_after == ROUTER_NEVER ||
           is_best(csimux->active);
}

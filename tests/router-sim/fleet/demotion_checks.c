/* A replica is demoted only for failures that could be its own. */
#include "tests/router-sim/fleet/watch.h"

/* Calls with no volume count as one volume among them, and a disk's name and id as two. */
static unsigned subject_of(struct operation operation)
{
    if (operation.kind == ROUTER_READ || operation.kind == ROUTER_OPAQUE)
        return 1U << MAX_VOLUMES;
    if (!is_provisioning(operation))
        return 1U << operation.volume;
    return 1U << (MAX_VOLUMES + 1 + 2 * operation.volume + adds(operation));
}

static bool is_failure(int code)
{
    return code == ROUTER_DEADLINE_EXCEEDED || code == ROUTER_INTERNAL ||
           code == ROUTER_UNAVAILABLE;
}

void demotion_note_end(const struct attempt *attempt, enum router_end how)
{
    struct link *link = attempt->link;
    struct operation operation = attempt->call->request.operation;
    link->last_failure = NULL;
    if (attempt->call->current != attempt || how == ROUTER_END_REFUSED || attempt->call->finishes)
        return;
    bool answered = how == ROUTER_END_ANSWERED;
    if (!answered || is_failure(attempt->reply.code)) {
        link->failures++;
        link->failures_on |= subject_of(operation);
        link->failures_for |= is_attachment(operation) && operation.node != ALL_NODES
                                  ? 1U << operation.node
                                  : subject_of(operation) << MAX_NODES;
        link->last_failure = attempt;
        if (answered && is_attachment(operation))
            link->failed_volumes |= subject_of(operation);
    } else if (is_attachment(operation) && attempt->reply.code != ROUTER_ABORTED) {
        link->failures = link->failures_on = link->failures_for = 0;
    }
}

static bool has_timed_out_on(const struct link *link)
{
    const struct attempt *attempt;
    TAILQ_FOREACH (attempt, &link->csimux->held, in_held) {
        if (attempt->link == link && attempt->call->current == attempt &&
            sim.now >= attempt->times_out - CLOCK_SLACK)
            return true;
    }
    return false;
}

static void check_could_work_elsewhere(const struct link *link)
{
    struct csimux *csimux = link->csimux;
    unsigned untried = 0, demoted = 0;
    FOREACH_LINK (other, csimux) {
        if (!(other->failed_volumes & subject_of(link->last_failure->call->request.operation)))
            untried |= bit_of(other);
        demoted += other->demoted;
    }
    require(untried & usable_set(csimux), NO_CIRCLES,
            "a replica is left for what has failed on them all");
    csimux->all_were_demoted |= fleet.all_fail && demoted == (unsigned)csimux->link_count;
}

void check_demotion(const struct link *link)
{
    unsigned limit = link->csimux->config->demote_after;
    bool timed_out = has_timed_out_on(link);
    bool kept_failing = link->failures >= limit && __builtin_popcount(link->failures_on) > 1 &&
                        __builtin_popcount(link->failures_for) > 1;
    require(limit && is_front(link->csimux) && (timed_out || kept_failing), FAIR_DEMOTION,
            "a replica was demoted without the failures for it");
    if (!timed_out && link->last_failure &&
        always_fails(link->last_failure->call->request.operation))
        check_could_work_elsewhere(link);
}

/* Which calls have to wait for which, which may share, and how often one may be sent. */
#include "tests/router-sim/fleet/watch.h"

#define TIME_TO_MERGE (2 * SECOND)

static bool is_queued(const struct caller *call)
{
    return kind_of(call) != ROUTER_READ && kind_of(call) != ROUTER_OPAQUE;
}

/* A disk's name and its id have a queue each. */
bool same_queue(const struct caller *one, const struct caller *other)
{
    struct operation a = one->request.operation, b = other->request.operation;
    return is_queued(one) && is_queued(other) && activity_of(a) == activity_of(b) &&
           a.is_for_snapshot == b.is_for_snapshot && (!is_provisioning(a) || a.kind == b.kind);
}

bool may_share(const struct caller *one, const struct caller *other)
{
    if (!one || !other || is_own(one) || is_own(other))
        return false;
    struct operation a = one->request.operation, b = other->request.operation;
    return outlives_callers(a) && same_operation(a, b) && a.other_secret == b.other_secret &&
           one->request.ticket.process == other->request.ticket.process &&
           one->request.ticket.follows_its_like == other->request.ticket.follows_its_like &&
           is_multi_node(a) == is_multi_node(b);
}

static bool has_restarted(const struct process *process)
{
    const struct process *before = process->older;
    while (before && before->service != process->service)
        before = before->older;
    return before != NULL;
}

/* An earlier life's may have succeeded, with no time to write that down, or never have been sent.
 */
static bool may_follow_a_failed_attach(const struct caller *detach)
{
    struct router_bytes volume = name_of_volume(detach->request.operation.volume);
    uint64_t digest = router_key_of(ROUTER_PUBLISH, volume, volume).volume;
    for (const struct history *each = fleet.histories; each; each = each->next) {
        const struct attempt *other = each->attempt;
        if (!other && each->key.kind == ROUTER_PUBLISH && each->key.volume == digest)
            return true;
        if (other && kind_of(other->call) == ROUTER_PUBLISH &&
            activity_of(other->call->request.operation) == activity_of(detach->request.operation) &&
            (other->answered == ROUTER_NEVER || other->reply.code != ROUTER_OK ||
             other->is_broken || other->link->csimux->process->dead ||
             (other->link->target == detach->csimux->process->service &&
              has_restarted(detach->csimux->process))))
            return true;
    }
    return false;
}

/* An exporter cannot know that the disk has stayed where this call put it, or found it. */
bool may_have_old_news(const struct caller *call)
{
    if (is_front(call->csimux) || !call->current || call->current->written == ROUTER_NEVER)
        return false;
    return kind_of(call) == ROUTER_PUBLISH
               ? reaches_moved_disks()
               : kind_of(call) == ROUTER_UNPUBLISH && may_follow_a_failed_attach(call);
}

/* An Unpublish goes by the mode last published, at any moment from `since` on. */
static bool may_have_company(const struct caller *call, router_time since)
{
    struct operation operation = call->request.operation;
    if (!is_attachment(operation) || operation.node == ALL_NODES || is_own(call))
        return false;
    return operation.kind == ROUTER_PUBLISH
               ? is_multi_node(operation)
               : call->csimux->multi_node_until[operation.volume] >= since;
}

static bool may_overlap(const struct caller *one, const struct caller *other, router_time since)
{
    return may_have_company(one, since) && may_have_company(other, since) &&
           one->request.operation.node != other->request.operation.node;
}

static bool is_at_odds(const struct caller *one, const struct caller *other)
{
    return same_queue(one, other) &&
           (one->goes_alone || other->goes_alone || !may_overlap(one, other, ROUTER_NEVER));
}

void queue_note_success(const struct attempt *attempt)
{
    struct operation operation = attempt->call->request.operation;
    struct csimux *csimux = attempt->link->csimux;
    router_time *until = &csimux->multi_node_until[operation.volume];
    if (is_multi_node(operation))
        *until = ROUTER_NEVER;
    else if (*until == ROUTER_NEVER &&
             (adds(operation) || (operation.node == ALL_NODES && is_front(csimux))))
        *until = sim.now;
}

const struct caller *call_to_follow(const struct caller *call)
{
    const struct caller *other = TAILQ_PREV(call, call_list, in_calls);
    while (other && (!same_queue(other, call) ||
                     (!other->goes_alone && may_overlap(other, call, ROUTER_NEVER))))
        other = TAILQ_PREV(other, call_list, in_calls);
    return other;
}

/* An audit may make a front forget a volume's mode, and a repair goes ahead of its Publish. */
bool has_its_turn(const struct caller *call)
{
    const struct caller *other;
    TAILQ_FOREACH (other, &call->csimux->calls, in_calls) {
        bool is_ahead = other->arrival < call->arrival || other->has_replica || is_own(other);
        if (other != call && is_ahead &&
            (audits(call->csimux) ? same_queue(call, other) : is_at_odds(call, other)))
            return false;
    }
    return true;
}

/* With a shared ledger, an identical call behind it may be about to merge. */
bool holds_up_others(const struct caller *call, bool counts_its_like)
{
    const struct caller *other = call;
    while ((other = TAILQ_NEXT(other, in_calls))) {
        bool is_next = counts_its_like && audits(call->csimux) ? same_queue(call, other)
                                                               : is_at_odds(call, other);
        if (is_next && !other->current &&
            (counts_its_like || (!other->has_replica && !may_share(call, other))))
            return true;
    }
    return false;
}

void check_joined(const struct caller *caller, const struct caller *call, const struct caller *tail)
{
    require(may_share(call, caller), SHARING, "different calls were shared");
    require(call == tail || (tail && is_own(tail)), ARRIVAL_ORDER,
            "a caller jumped the queue by joining");
}

/* Once its entry is out of the record, the answer to an attempt may be old news. */
static bool is_struck(const struct attempt *attempt)
{
    return attempt && attempt->history && attempt->history->struck != ROUTER_NEVER;
}

void check_merges(struct caller *call)
{
    const struct caller *before = call_to_follow(call);
    /* A create is stale once another front has entered its name. */
    bool could = (kind_of(call) != ROUTER_CREATE || fleet.front_count == 1) && call->callers &&
                 !call->has_replica && may_share(before, call) && is_calm_since(before->read) &&
                 !is_struck(before->current) && before->read > call->csimux->shared_at;
    if (!could || call->alike_since == ROUTER_NEVER)
        call->alike_since = could ? sim.now : ROUTER_NEVER;
    require(!could || during(call->alike_since + TIME_TO_MERGE), SHARING,
            "an identical Publish or Unpublish did not merge");
}

static void check_order(const struct caller *call)
{
    const struct caller *other = call;
    while (!is_own(call) && (other = TAILQ_PREV(other, call_list, in_calls))) {
        /* One that was turned away since this was decided on has had its turn. */
        bool goes_alone = call->goes_alone || (other->goes_alone && !waits_for_ledger(call));
        require(!same_queue(other, call) ||
                    (!goes_alone && may_overlap(other, call, decided_since(call))),
                ARRIVAL_ORDER, "a call overtook an earlier one");
    }
}

static void check_company(struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    router_time since = decided_since(call);
    struct attempt *other;
    TAILQ_FOREACH (other, &call->csimux->held, in_held) {
        if (other->is_fence)
            continue;
        struct operation one = call->request.operation, two = other->call->request.operation;
        require(!fleet.driver->busy_node || !is_attachment(one) || !is_attachment(two) ||
                    one.node != two.node || one.node == ALL_NODES ||
                    call->csimux->plugin == FOREIGN_PLUGIN,
                NO_OVERLAP, "a node that takes one change at a time was given two");
        require(!call->is_repair || !other->call->is_repair || one.node != two.node ||
                    other->is_broken,
                NO_OVERLAP, "two repairs run on one node");
        require(other->call != call, NO_OVERLAP, "a call has two attempts running");
        if (!same_queue(other->call, call))
            continue;
        /* A later call has been judged already, by the volume's mode when it started. */
        bool may = other->call->arrival > call->arrival
                       ? may_have_company(call, since) &&
                             call->request.operation.node != other->call->request.operation.node
                       : may_overlap(call, other->call, since);
        require(may && !call->goes_alone, NO_OVERLAP, "two attempts run at once");
        attempt->had_company = other->had_company = true;
    }
}

void check_turn(struct attempt *attempt)
{
    struct caller *call = attempt->call;
    check_order(call);
    check_company(attempt);
    call->is_owed_a_try = false;
    require(call->losses <= (is_replayable(call) ? 1 : 0), REPLAY_LIMIT,
            is_replayable(call) ? "a second replay" : "a call that has no replay was sent twice");
    sim.sightings[SAW_REPLAY] += call->losses > 0;
}

/* What a repair may touch, and what it has to mend. harm.c judges what it does to a disk in use. */
#include "tests/router-sim/fleet/csimux.h"

static bool was_before(router_time event, router_time time)
{
    return event && event < time;
}

static bool is_out_of_bounds(struct operation operation, router_time at)
{
    return was_before(fleet.deregistered[operation.volume], at) ||
           (fleet.audit_config.mode == AUDIT_REPAIR_CLUSTER &&
            was_before(fleet.node_deleted[operation.node], at));
}

void check_repair_sent(const struct attempt *attempt)
{
    require(!is_out_of_bounds(attempt->call->request.operation, attempt->call->read), IN_BOUNDS,
            "a repair went to an unregistered volume, or to a node that the cluster lacks");
}

static bool had_rival(const struct caller *publish)
{
    for (const struct history *each = fleet.histories; each; each = each->next) {
        const struct caller *other = each->attempt ? each->attempt->call : NULL;
        if (!other || other->csimux == publish->csimux || !is_front(other->csimux))
            continue;
        struct operation own = publish->request.operation, theirs = other->request.operation;
        router_time since = publish->read - (same_operation(own, theirs) ? TIME_TO_HEAR : 0);
        if (adds(theirs) && activity_of(theirs) == activity_of(own) && each->struck >= since)
            return true;
    }
    return false;
}

/* With no faults, a refused attach that can be told where the disk is does not lack a lead. */
void check_refusal_given(const struct caller *publish)
{
    const struct work *work = publish->refusal->reply.work;
    if (!fleet.faultless || !work || !work->holder.size || had_rival(publish))
        return;
    struct operation holder = {.kind = ROUTER_UNPUBLISH,
                               .volume = publish->request.operation.volume,
                               .node = index_of(work->holder)};
    const struct attachment *attachment = attachment_of(holder);
    bool has_lead =
        !fleet.driver_is_blind || (fleet.refusals_name_holder && !fleet.node_deleted[holder.node]);
    require(!has_lead || !attachment->attached || attachment->last_repair >= publish->read, MENDED,
            "a refusal was passed on with no try at a repair");
}

static bool is_claimed(int volume)
{
    for (int node = 0; node < MAX_NODES; node++) {
        if (fleet.attachments[volume][node].claim != CLAIM_NONE)
            return true;
    }
    return false;
}

/* Whatever the routers say, the front that attached it has to know, if nothing has run since. */
static bool was_last_word(const struct attempt *ok)
{
    if (!ok || !adds(ok->call->request.operation))
        return false;
    for (const struct history *each = fleet.histories; each; each = each->next) {
        const struct attempt *other = each->attempt;
        if (other && other != ok && is_front(other->link->csimux) &&
            activity_of(other->call->request.operation) ==
                activity_of(ok->call->request.operation) &&
            other->answered >= ok->written)
            return false;
    }
    return attachment_of(ok->call->request.operation)->last_repair < ok->written;
}

static bool has_lead(struct operation operation)
{
    if (!fleet.driver_is_blind || was_last_word(attachment_of(operation)->last_ok))
        return true;
    for (int i = 0; i < fleet.front_count; i++) {
        if (fleet.fronts[i]->process)
            auditor_save_leads(fleet.fronts[i]->process->state);
        struct router_bytes lead = fleet.leads[i][operation.volume];
        if (lead.size && index_of(lead) == operation.node)
            return true;
    }
    return false;
}

bool all_is_mended(void)
{
    for (int volume = 0; fleet.has_claims && volume < MAX_VOLUMES; volume++) {
        for (int node = 0; node < MAX_NODES; node++) {
            struct operation operation = {.kind = ROUTER_UNPUBLISH, .volume = volume, .node = node};
            if (attachment_of(operation)->attached && !is_claimed(volume) &&
                !is_out_of_bounds(operation, ROUTER_NEVER) && has_lead(operation))
                return false;
        }
    }
    return true;
}

/* What a repair may touch, and what it has to mend. harm.c judges what it does to a disk in use. */
#include "tests/router-sim/fleet/watch.h"

static bool was_before(router_time event, router_time time)
{
    return event && event < time;
}

static bool is_out_of_bounds(struct operation operation, router_time at)
{
    return was_before(fleet.deregistered[operation.volume], at) ||
           (fleet.audit_config.mode != AUDIT_REPAIR_ANY &&
            was_before(fleet.node_deleted[operation.node], at));
}

static bool is_attach_of(const struct attempt *attempt, struct operation detach)
{
    return attempt && is_front(attempt->link->csimux) && kind_of(attempt->call) == ROUTER_PUBLISH &&
           attachment_of(attempt->call->request.operation) == attachment_of(detach);
}

/* An entry that was never struck by its own front may never have been sent, for all others know. */
static bool had_trouble(struct operation detach)
{
    for (const struct history *each = fleet.histories; each; each = each->next) {
        const struct attempt *other = each->attempt;
        if (!other ? each->committed != ROUTER_NEVER && !fleet.faultless
                   : is_attach_of(other, detach) &&
                         (other->answered == ROUTER_NEVER || other->reply.code != ROUTER_OK ||
                          each->struck_by != other->link->csimux || each->fenced ||
                          each->is_said_let_go || each->expired != ROUTER_NEVER))
            return true;
    }
    return false;
}

void check_repair_sent(const struct attempt *attempt)
{
    if (attempt->call->is_manual)
        return;
    require(fleet.audit_config.mode != AUDIT_REPAIR_UNFINISHED ||
                had_trouble(attempt->call->request.operation),
            IN_BOUNDS, "by default, a repair undid an attach that had finished");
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
    if (!fleet.faultless || fleet.audit_config.mode == AUDIT_REPAIR_UNFINISHED || !work ||
        !work->holder.size || had_rival(publish))
        return;
    struct operation holder = {.kind = ROUTER_UNPUBLISH,
                               .volume = publish->request.operation.volume,
                               .node = index_of(work->holder)};
    const struct attachment *attachment = attachment_of(holder);
    bool has_lead = (driver_lists(holder.volume) && fleet.driver_gets) ||
                    (fleet.refusals_name_holder && !fleet.node_deleted[holder.node]);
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

/* Whatever the routers say, the front that attached it has to know, if nothing has run since. If it
 * was killed at once, or saw another enter a repair, there is only the record, whose digest takes
 * the node's id to read. */
static bool was_last_word(const struct attempt *ok)
{
    if (!ok || !adds(ok->call->request.operation))
        return false;
    struct operation attach = ok->call->request.operation;
    bool needs_record = fleet.has_lost_a_lead || attachment_of(attach)->repair_ended >= ok->written;
    if (needs_record && (fleet.store.deleted || fleet.node_deleted[attach.node]))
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
    if (driver_lists(operation.volume) || was_last_word(attachment_of(operation)->last_ok))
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

/* It landed after its driver had let go, and no front has heard of its success since it was sent.
 * A fence that expires takes that knowledge with it, as does a full record. An exporter that has
 * seen it settle does not say how it ended.
 */
static bool was_left_unfinished(const struct attachment *attachment)
{
    const struct work *work = attachment->changed_by;
    const struct attempt *attempt = fronts_attempt(work);
    return work->let_go <= work->carried_out && attachment->last_success < attempt->written &&
           attempt->history->expired == ROUTER_NEVER && !attempt->history->vouched_settled &&
           !fleet.short_of_room && fleet.store.deleted < attempt->written - SECOND &&
           fleet.has_defaults;
}

bool all_is_mended(bool tells)
{
    for (int volume = 0; fleet.has_claims && volume < MAX_VOLUMES; volume++) {
        for (int node = 0; node < MAX_NODES; node++) {
            struct operation operation = {.kind = ROUTER_UNPUBLISH, .volume = volume, .node = node};
            if (attachment_of(operation)->attached && !is_claimed(volume) &&
                !is_out_of_bounds(operation, ROUTER_NEVER) &&
                (was_left_unfinished(attachment_of(operation)) ||
                 (fleet.audit_config.mode != AUDIT_REPAIR_UNFINISHED && has_lead(operation)))) {
                if (tells)
                    trace("v%d is still on n%d", volume, node);
                return false;
            }
        }
    }
    return true;
}

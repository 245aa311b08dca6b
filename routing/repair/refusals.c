/* A refused attach may be for a disk that another node still has. This looks for that node, by the
 * cheapest means first, while the refusal is kept from its callers. */
#include "routing/repair/private.h"

#define LISTING_LIFE (10 * 60 * ROUTER_SECOND)
#define NODES_LIFE (5 * 60 * ROUTER_SECOND)
enum {
    FRUITLESS_BURST =
        2 /* a cloud that throttles refuses every attach, and must not be asked more */
};

static const struct reading *newest_nodes(const struct audit *audit)
{
    return audit->nodes.cluster && audit->nodes.began >= audit->whole.began ? &audit->nodes
                                                                            : &audit->whole;
}

bool refusal_may_ask_driver(const struct audit *audit)
{
    return pace_allows(audit, audit->fruitless_listings, FRUITLESS_BURST, reading_gap(audit));
}

/* The holder is remembered even if it is left alone, so that the suspect can name it. */
static void follow(struct audit *audit, struct repair *repair, struct lead lead)
{
    if (lead.evidence == AUDIT_BY_DRIVER || lead.evidence == AUDIT_BY_REFUSAL)
        calls_note_whereabouts(audit->calls, repair->view.volume, lead.node);
    repair_enter(audit, repair, lead);
}

static struct lead lead_elsewhere(const struct audit *audit, struct router_bytes volume,
                                  struct router_bytes wanted_on)
{
    struct leads leads;
    leads_find(audit->calls, audit->ledger, newest_nodes(audit)->cluster, volume, &leads);
    /* If it was last seen where it is wanted, an earlier Publish may have met that claim. */
    if (bytes_equal(calls_whereabouts(audit->calls, volume).node, wanted_on))
        leads.count = 0;
    for (const struct lead *lead = leads.items; lead < leads.items + leads.count; lead++) {
        if (!bytes_equal(lead->node, wanted_on) &&
            (lead->is_unfinished || audit->config.mode >= AUDIT_REPAIR_CLUSTER))
            return *lead;
    }
    return (struct lead){0};
}

void refusal_follow_leads(struct audit *audit, struct repair *repair, const char *problem)
{
    const struct reading *nodes = newest_nodes(audit);
    struct router_bytes volume = repair->view.volume, wanted_on = repair->view.wanted_on;
    bool needs_nodes = repair->refusal.size || calls_hearsay(audit->calls, volume).nodes[0];
    if (needs_nodes && repair->need != NEEDS_NODES && audit->base->now >= audit->nodes_due &&
        (!nodes->cluster || audit->base->now - nodes->began >= NODES_LIFE)) {
        repair->driver_has_failed = problem != NULL;
        repair_need(audit, repair, NEEDS_NODES);
        return;
    }
    if (!problem && repair->driver_has_failed)
        problem = "the driver failed to say where it is";
    struct lead lead = {lead_in_text(nodes->cluster, repair->refusal, wanted_on),
                        .evidence = AUDIT_BY_REFUSAL};
    if (!lead.node.size)
        lead = lead_elsewhere(audit, volume, wanted_on);
    if (lead.node.size)
        follow(audit, repair, lead);
    else
        repair_finish(audit, repair, problem ? AUDIT_COULD_NOT_READ : AUDIT_NO_LEAD, problem);
}

/* If it is where it is wanted, the refusal was for some other reason. */
static struct router_bytes holder_in(const struct listing *listing, const struct repair *repair)
{
    struct router_bytes volume = repair->view.volume;
    return listing_has_it_on(listing, volume, repair->view.wanted_on)
               ? (struct router_bytes){0}
               : listing_next(listing, volume, &(size_t){0});
}

/* Where a detach can reach a disk that has moved, only word from after the refusal will do. */
static bool still_holds(const struct audit *audit, const struct listing *listing,
                        const struct repair *repair)
{
    return listing && !audit->base->traits.whole_volume &&
           audit->base->now - listing_began(listing) < LISTING_LIFE &&
           !calls_moved_since(audit->calls, repair->view.volume, listing_began(listing));
}

bool refusal_take_place(struct audit *audit, struct repair *repair, const struct listing *listing,
                        const char *problem)
{
    bool is_listed = listing_has(listing, repair->view.volume);
    if (!repair->question && !problem && !(is_listed && still_holds(audit, listing, repair)))
        return false; /* it was asked for too early, so the next one has to say */
    struct router_bytes holder = is_listed ? holder_in(listing, repair) : (struct router_bytes){0};
    struct lead lead = {holder, .evidence = AUDIT_BY_DRIVER};
    if (audit->config.mode == AUDIT_REPAIR_UNFINISHED) {
        lead.is_unfinished = cluster_ids_alike(
            holder, lead_elsewhere(audit, repair->view.volume, repair->view.wanted_on).node);
        holder.size = lead.is_unfinished ? holder.size : 0;
    }
    if (holder.size)
        follow(audit, repair, lead);
    else if (is_listed)
        repair_finish(audit, repair, AUDIT_NO_LEAD, NULL);
    else
        refusal_follow_leads(audit, repair, problem);
    return holder.size;
}

static void look_for_holder(struct audit *audit, struct repair *repair)
{
    struct router_bytes holder = still_holds(audit, audit->listing, repair)
                                     ? holder_in(audit->listing, repair)
                                     : (struct router_bytes){0};
    if (holder.size)
        follow(audit, repair, (struct lead){holder, .evidence = AUDIT_BY_DRIVER});
    else
        repair_need(audit, repair, NEEDS_PLACE);
}

void audit_consider_result(struct audit *audit, struct router_attempt *attempt,
                           const struct router_result *result)
{
    const struct router_request *publish = calls_refused_publish(audit->calls, attempt, result);
    /* Its claim may have been met already, and this driver's detach would pull the disk from there
     * on the word of a stale list or a misleading refusal. */
    if (!publish ||
        (audit->base->traits.whole_volume &&
         bytes_equal(calls_whereabouts(audit->calls, publish->volume).node, publish->node)))
        return;
    struct router_bytes refusal = result->refusal;
    refusal.size = refusal.size < AUDIT_MAX_REFUSAL ? refusal.size : AUDIT_MAX_REFUSAL;
    bool looks_further = audit->config.mode >= AUDIT_REPAIR_CLUSTER;
    bool has_lead = audit->config.mode == AUDIT_REPAIR_UNFINISHED &&
                    lead_elsewhere(audit, publish->volume, publish->node).node.size;
    struct router_bytes named = lead_in_text(newest_nodes(audit)->cluster, refusal, publish->node);
    if (named.size)
        calls_note_whereabouts(audit->calls, publish->volume, named);
    if ((!looks_further && !has_lead) || audit->own_repairs == MAX_REPAIRS)
        return;

    struct repair *repair = repair_new(audit, publish->volume, false);
    void *stream = holder_keep(&repair->publish, attempt);
    if (!stream) {
        repair_free(audit, repair);
        return;
    }
    repair->refusal_code = result->code;
    bytes_assign(audit->base, &repair->view.wanted_on, publish->node);
    if (looks_further)
        bytes_assign(audit->base, &repair->refusal, refusal);
    audit->actions.keep_refusal(audit->base->context, publish->user, stream);
    repair_need(audit, repair, NEEDS_A_LOOK); /* once the calls have taken the result */
}

/* A detach that ignores its node could take the disk from a holder outside the cluster. */
void refusal_look(struct audit *audit, struct repair *repair)
{
    if (audit->config.mode >= AUDIT_REPAIR_CLUSTER || audit->base->traits.whole_volume)
        look_for_holder(audit, repair);
    else
        refusal_follow_leads(audit, repair, NULL);
}

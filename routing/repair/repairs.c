/* Detaches a volume from a node that has no claim on it. The order is what makes that safe: the
 * detach takes its place in the queue and the ledger, where it holds back a Publish to any node,
 * and only then are the claims read. An earlier claim is seen, and a later one's Publish has to
 * wait. */
#include "routing/repair/private.h"

/* If claims were hidden from csimux, every disk would look free. So detaches are rationed, unless a
 * claim shows that they are not, or csimux itself saw the attach given up. */
#define DETACH_GAP (2 * ROUTER_SECOND)
enum {
    DETACH_BURST = 30
};

struct repair *repair_new(struct audit *audit, struct router_bytes volume, bool is_vetting)
{
    struct repair *repair = base_allocate(audit->base, sizeof *repair);
    *repair = (struct repair){.is_vetting = is_vetting,
                              .began = audit->base->now,
                              .wanted_until = audit->base->now,
                              .detach.user = repair};
    bytes_assign(audit->base, &repair->view.volume, volume);
    TAILQ_INSERT_TAIL(&audit->repairs, repair, in_audit);
    audit->own_repairs += !is_vetting;
    audit->needs_have_changed = true;
    return repair;
}

void repair_free(struct audit *audit, struct repair *repair)
{
    struct audit_repair_view *view = &repair->view;
    struct router_bytes *owned[] = {
        &repair->refusal,   &view->volume,    &view->node,   &view->wanted_on,
        &view->volume_name, &view->node_name, &view->secret, NULL};
    for (size_t i = 0; owned[i]; i++)
        bytes_clear(audit->base, owned[i]);
    TAILQ_REMOVE(&audit->repairs, repair, in_audit);
    audit->own_repairs -= !repair->is_vetting;
    audit->needs_have_changed = true;
    base_release(audit->base, repair);
}

/* Its callers get the refusal after all, unless there is a reason to send it again. */
static void release_publish(struct audit *audit, struct repair *repair, bool send_again)
{
    if (send_again && holder_send_again(audit->calls, &repair->publish))
        return;
    for (void *caller; (caller = holder_take_caller(audit->calls, &repair->publish));)
        audit->actions.answer_refusal(audit->base->context, caller,
                                      holder_request(&repair->publish)->user);
    holder_end(audit->calls, &repair->publish, repair->refusal_code);
}

void repair_finish(struct audit *audit, struct repair *repair, enum audit_outcome outcome,
                   const char *problem)
{
    holder_end(audit->calls, &repair->detach, ROUTER_CANCELLED);
    release_publish(audit, repair, false);
    repair->view.outcome = outcome;
    repair->view.problem = problem;
    audit->view.repairs[outcome]++;
    findings_note_repair(audit, &repair->view);
    audit->actions.repair_ended(audit->base->context, &repair->view);
    repair_free(audit, repair);
}

static void submit(struct audit *audit, struct repair *repair)
{
    holder_detach(audit->calls, &repair->detach, repair->view.volume, repair->view.node,
                  &repair->publish);
}

void repair_enter(struct audit *audit, struct repair *repair, struct lead lead)
{
    bytes_assign(audit->base, &repair->view.node, lead.node);
    repair->view.evidence = lead.evidence;
    repair->view.is_unfinished = lead.is_unfinished;
    repair_need(audit, repair, NEEDS_NOTHING);
    if (audit->base->stopping)
        repair_finish(audit, repair, AUDIT_HELD_UP, "this csimux is stopping");
    else if (holder_has_rival(&repair->publish)) /* which may have met the pending claim */
        repair_finish(audit, repair, AUDIT_HELD_UP, "another front was attaching the volume too");
    else if (SAFEGUARD(entry_before_claims))
        submit(audit, repair);
    else
        repair_need(audit, repair, NEEDS_CLAIMS);
}

void repair_take_news(struct audit *audit, struct repair *repair)
{
    const struct holder *detach = &repair->detach;
    repair->view.code = detach->code;
    if (detach->call) {
        repair_need(audit, repair, NEEDS_CLAIMS);
    } else if (repair->is_vetting) { /* its callers have gone, or it is stale */
        repair_free(audit, repair);
    } else if (detach->code == ROUTER_OK) {
        release_publish(audit, repair, true);
        repair_need(audit, repair, NEEDS_CHECK);
    } else {
        repair_finish(audit, repair, detach->was_sent ? AUDIT_DETACH_FAILED : AUDIT_HELD_UP, NULL);
    }
}

/* The refused Publish's own claim is the only one allowed, and only while that has not been met. */
static bool is_claimed(const struct repair *repair, const struct cluster_volume *volume)
{
    const struct cluster_claim *claim = volume->claims;
    return volume->claim_count > 1 ||
           (volume->claim_count == 1 && !(repair->view.wanted_on.size && claim->is_pending &&
                                          bytes_equal(claim->node, repair->view.wanted_on)));
}

static bool take_ration(struct audit *audit)
{
    bool is_left = pace_allows(audit, audit->detaches, DETACH_BURST, DETACH_GAP);
    if (is_left)
        pace_spend(audit, &audit->detaches, DETACH_GAP);
    return is_left;
}

/* The orchestrator's spelling is the one that the driver is known to take, and that later calls
 * have. */
static void enter_again_as(struct audit *audit, struct repair *repair, struct router_bytes node)
{
    holder_end(audit->calls, &repair->detach, ROUTER_CANCELLED);
    repair->detach = (struct holder){.user = repair};
    repair_enter(
        audit, repair,
        (struct lead){node, repair->view.evidence, .is_unfinished = repair->view.is_unfinished});
}

void repair_take_claims(struct audit *audit, struct repair *repair, const struct cluster *cluster)
{
    const struct cluster_volume *volume = cluster_find_volume(cluster, repair->view.volume);
    const struct cluster_node *node = cluster_find_node(cluster, repair->view.node);
    if (volume) {
        bytes_assign(audit->base, &repair->view.volume_name, volume->name);
        bytes_assign(audit->base, &repair->view.secret, volume->secret);
    }
    if (node)
        bytes_assign(audit->base, &repair->view.node_name, node->name);

    if (!volume) {
        repair_finish(audit, repair, AUDIT_NOT_REGISTERED, NULL);
    } else if (is_claimed(repair, volume) && SAFEGUARD(claims_check)) {
        repair_finish(audit, repair, AUDIT_CLAIMED, NULL);
    } else if (!node && audit->config.mode != AUDIT_REPAIR_ANY && SAFEGUARD(cluster_nodes_only)) {
        repair_finish(audit, repair, AUDIT_FOREIGN_NODE, NULL);
    } else if (node && !bytes_equal(node->id, repair->view.node)) {
        enter_again_as(audit, repair, node->id);
    } else if (!volume->claim_count && !repair->view.is_unfinished && !repair->is_paid_for &&
               !take_ration(audit)) {
        repair_finish(audit, repair, AUDIT_RATE_LIMITED, NULL);
    } else {
        /* This outlasts the attempt: a Publish entered between two would make the call stale. */
        repair_need(audit, repair, NEEDS_NOTHING);
        if (!SAFEGUARD(entry_before_claims))
            submit(audit, repair);
        else
            assert(repair->detach.is_entered); /* or a claim made since could go unseen */
        holder_let_go(audit->calls, &repair->detach);
    }
}

void repair_take_check(struct audit *audit, struct repair *repair, const struct listing *listing,
                       const char *problem)
{
    struct router_bytes volume = repair->view.volume;
    repair_finish(audit, repair,
                  !listing_has(listing, volume)                           ? AUDIT_MENDED_UNCHECKED
                  : listing_has_it_on(listing, volume, repair->view.node) ? AUDIT_STILL_ATTACHED
                                                                          : AUDIT_MENDED,
                  problem);
}

static bool is_busy(const struct audit *audit, struct router_bytes volume)
{
    const struct repair *repair = TAILQ_FIRST(&audit->repairs);
    while (repair && !bytes_equal(repair->view.volume, volume))
        repair = TAILQ_NEXT(repair, in_audit);
    return repair || calls_whereabouts(audit->calls, volume).is_busy ||
           ledger_has_open_row(audit->ledger, volume);
}

static bool was_left_unfinished(const struct audit *audit, const struct audit_finding *finding)
{
    struct leads leads;
    leads_find(audit->calls, audit->ledger, NULL, finding->volume, &leads);
    for (const struct lead *lead = leads.items; lead < leads.items + leads.count; lead++) {
        if (bytes_equal(lead->node, finding->node))
            return lead->is_unfinished && !lead->may_yet_land && SAFEGUARD(unfinished_is_mended);
    }
    return false;
}

/* Returns whether a repair began. */
static bool begin_for(struct audit *audit, const struct finding *finding)
{
    const struct audit_finding *found = &finding->is;
    const struct cluster *cluster = audit->whole.cluster;
    enum audit_mode mode = audit->config.mode;
    if (found->kind != AUDIT_DANGLING || found->audits <= finding->rests_until ||
        cluster_find_volume(cluster, found->volume)->claim_count)
        return false;
    bool is_unfinished = was_left_unfinished(audit, found);
    bool has_lasted = found->audits >= 2 && !audit->view.too_many &&
                      (mode >= AUDIT_REPAIR_CLUSTER || !SAFEGUARD(only_unfinished_by_default));
    if ((!is_unfinished && !has_lasted) ||
        (mode != AUDIT_REPAIR_ANY && !cluster_find_node(cluster, found->node)) ||
        is_busy(audit, found->volume) || (!is_unfinished && !take_ration(audit)))
        return false;
    struct repair *repair = repair_new(audit, found->volume, false);
    repair->is_paid_for = true;
    repair_enter(audit, repair,
                 (struct lead){found->node, found->evidence, .is_unfinished = is_unfinished});
    return true;
}

/* One that is tried goes last, so that those which never mend do not keep the rest waiting. */
void repairs_begin_for_findings(struct audit *audit)
{
    struct finding *next = audit->config.mode == AUDIT_REPAIR_OFF ? NULL : audit->findings;
    for (size_t left = HASH_COUNT(audit->findings);
         left && next && audit->own_repairs < MAX_REPAIRS / 2; left--) {
        struct finding *each = next;
        next = each->hh.next;
        if (begin_for(audit, each))
            findings_move_last(audit, each);
    }
}

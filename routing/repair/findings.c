/* One pass of an audit: what the cluster and the driver disagree on. */
#include "routing/repair/private.h"

enum {
    LONGEST_REST_DOUBLING = 8
};

struct sweep {
    struct audit *audit;
    const struct cluster *cluster;
    const struct audit_sight *sight;
    const struct listing *listing; /* NULL unless the driver told */
    bool is_second;
};

static void add_candidate(struct audit *audit, struct router_bytes id)
{
    const struct cluster *whole = audit->whole.cluster;
    size_t size = whole->volume_count * sizeof *audit->candidates;
    if (!audit->candidates)
        audit->candidates = memset(base_allocate(audit->base, size), 0, size);
    audit->candidates[cluster_find_volume(whole, id) - whole->volumes] = true;
}

static bool is_judged(const struct sweep *pass, struct router_bytes id)
{
    const struct cluster *whole = pass->audit->whole.cluster;
    const struct cluster_volume *volume = pass->is_second ? cluster_find_volume(whole, id) : NULL;
    return !pass->is_second || (volume && pass->audit->candidates[volume - whole->volumes]);
}

static void note(struct sweep *pass, enum audit_kind kind, enum audit_evidence evidence,
                 struct router_bytes volume, struct router_bytes node)
{
    struct audit *audit = pass->audit;
    const struct base *base = audit->base;
    size_t heading = 1 + sizeof volume.size, size = heading + volume.size + node.size;
    struct finding *finding = base_allocate(audit->base, sizeof *finding + size), *known;
    uint8_t *ids = finding->key + heading;
    *finding = (struct finding){.is = {.kind = kind,
                                       .volume = {ids, volume.size},
                                       .node = {ids + volume.size, node.size},
                                       .since = audit->base->now}};
    finding->key[0] = (uint8_t)kind;
    memcpy(finding->key + 1, &volume.size, sizeof volume.size);
    memcpy(ids, volume.data, volume.size);
    if (node.size)
        memcpy(ids + volume.size, node.data, node.size);

    HASH_FIND(hh, audit->findings, finding->key, size, known);
    if (known || pass->is_second || HASH_COUNT(audit->findings) == AUDIT_MAX_FINDINGS) {
        base_release(audit->base, finding);
        audit->left_out[kind] += !known && !pass->is_second;
        if (!known || known->seen_in == audit->pass.question)
            return;
        finding = known;
        finding->confirmed = true;
    } else {
        HASH_ADD(hh, audit->findings, key, size, finding);
        add_candidate(audit, volume);
    }
    finding->is.evidence = evidence;
    finding->seen_in = audit->pass.question;
}

static void drop(struct audit *audit, struct finding *finding)
{
    const struct base *base = audit->base;
    audit->view.findings[finding->is.kind] -= finding->is.audits > 0;
    HASH_DEL(audit->findings, finding); /* NOLINT(clang-analyzer-unix.Malloc) */
    base_release(audit->base, finding);
}

/* But for those of workloads that wait for the volume. */
static bool has_only_stale_claims(const struct cluster_volume *volume)
{
    size_t stale = 0, waiting = 0;
    for (size_t i = 0; i < volume->claim_count; i++) {
        stale += volume->claims[i].is_stale;
        waiting += !volume->claims[i].is_stale && cluster_claim_waits(&volume->claims[i]);
    }
    return stale && stale + waiting == volume->claim_count;
}

/* In the cluster's spelling. */
static struct router_bytes id_of_node(const struct sweep *pass, const struct cluster_claim *claim,
                                      struct router_bytes listed)
{
    const struct cluster_node *node = claim ? NULL : cluster_find_node(pass->cluster, listed);
    return claim ? claim->node : node ? node->id : listed;
}

static void judge_by_driver(struct sweep *pass, const struct cluster_volume *volume, bool is_clear)
{
    struct router_bytes listed, node = {0};
    size_t holders = 0;
    for (size_t at = 0; (listed = listing_next(pass->listing, volume->id, &at)).size; holders++) {
        const struct cluster_claim *claim = cluster_find_claim(volume, listed);
        node = id_of_node(pass, claim, listed);
        if (is_clear && !claim)
            note(pass, AUDIT_DANGLING, AUDIT_BY_DRIVER, volume->id, node);
    }
    for (size_t i = 0; is_clear && i < volume->claim_count; i++) {
        const struct cluster_claim *claim = &volume->claims[i];
        if (claim->is_attached && !claim->is_stale &&
            !listing_has_it_on(pass->listing, volume->id, claim->node))
            note(pass, AUDIT_MISSING, AUDIT_BY_DRIVER, volume->id, claim->node);
    }
    if (holders <= 1)
        leads_learn(pass->audit, volume->id, node);
}

static void judge_by_leads(struct sweep *pass, const struct cluster_volume *volume)
{
    struct whereabouts known = calls_whereabouts(pass->audit->calls, volume->id);
    /* That one node has a multi-node volume does not show that another has lost it. */
    bool keeps_lead = known.multi_node && known.node.size;
    if (volume->claim_count == 1 && volume->claims->is_attached && !keeps_lead)
        leads_learn(pass->audit, volume->id, volume->claims->node);
    struct leads leads;
    leads_find(pass->audit->calls, pass->audit->ledger, pass->cluster, volume->id, &leads);
    for (const struct lead *lead = leads.items; lead < leads.items + leads.count; lead++) {
        if (!cluster_find_claim(volume, lead->node))
            note(pass, AUDIT_DANGLING, lead->evidence, volume->id, lead->node);
    }
}

static void judge(struct sweep *pass, const struct cluster_volume *volume)
{
    struct audit_view *view = &pass->audit->view;
    /* A claim whose node has no known id could be for any node. */
    bool is_clear = !cluster_find_claim(volume, (struct router_bytes){0});
    bool is_stale = has_only_stale_claims(volume);
    bool is_listed = listing_has(pass->listing, volume->id);
    view->unjudged += !is_clear && !is_stale;
    view->unlisted += pass->listing && !is_listed && (!pass->is_second || !view->unlisted);
    for (size_t i = 0; is_stale && i < volume->claim_count; i++) {
        if (volume->claims[i].is_stale)
            note(pass, AUDIT_STALE, AUDIT_BY_ORCHESTRATOR, volume->id, volume->claims[i].node);
    }
    if (volume->twin_name.size)
        note(pass, AUDIT_TWINS, AUDIT_BY_ORCHESTRATOR, volume->id, (struct router_bytes){0});
    if (is_listed)
        judge_by_driver(pass, volume, is_clear);
    else if (pass->sight->result != AUDIT_DRIVER_FAILED && is_clear)
        judge_by_leads(pass, volume);
}

void findings_review(struct audit *audit, const struct cluster *cluster,
                     const struct audit_sight *sight, const struct listing *listing)
{
    struct sweep pass = {audit, cluster, sight, listing, audit->candidates != NULL};
    if (!pass.is_second) {
        audit->view.unjudged = audit->view.unlisted = 0;
        memset(audit->left_out, 0, sizeof audit->left_out);
    }
    for (size_t i = 0; i < cluster->volume_count; i++) {
        if (is_judged(&pass, cluster->volumes[i].id))
            judge(&pass, &cluster->volumes[i]);
    }
    for (struct finding *each = audit->findings, *next; each; each = next) {
        next = each->hh.next;
        if (each->seen_in != audit->pass.question && is_judged(&pass, each->is.volume))
            drop(audit, each);
    }
}

void findings_conclude(struct audit *audit)
{
    memcpy(audit->view.findings, audit->left_out, sizeof audit->view.findings);
    for (struct finding *each = audit->findings, *next; each; each = next) {
        next = each->hh.next;
        if (each->confirmed) {
            each->is.audits++;
            audit->view.findings[each->is.kind]++;
        } else {
            drop(audit, each);
        }
    }
}

void findings_clear(struct audit *audit)
{
    while (audit->findings)
        drop(audit, audit->findings);
    memset(audit->left_out, 0, sizeof audit->left_out);
    memset(audit->view.findings, 0, sizeof audit->view.findings);
}

void findings_move_last(struct audit *audit, struct finding *finding)
{
    const struct base *base = audit->base;
    unsigned size = finding->hh.keylen;
    HASH_DEL(audit->findings, finding);
    HASH_ADD(hh, audit->findings, key, size, finding);
}

void findings_note_repair(struct audit *audit, struct audit_repair_view *repair)
{
    struct finding *each = repair->outcome <= AUDIT_DETACH_FAILED ? audit->findings : NULL;
    while (each &&
           (each->is.kind != AUDIT_DANGLING || !bytes_equal(each->is.volume, repair->volume) ||
            !cluster_ids_alike(each->is.node, repair->node)))
        each = each->hh.next;
    if (each && repair->outcome <= AUDIT_MENDED_UNCHECKED) {
        drop(audit, each);
    } else if (each && !repair->wanted_on.size) {
        repair->rest = (1U << earlier(++each->failures, LONGEST_REST_DOUBLING)) - 1;
        each->rests_until = each->is.audits + repair->rest;
    }
}

void audit_each_finding(const struct audit *audit, size_t limit,
                        void (*visit)(void *, const struct audit_finding *), void *context)
{
    for (const struct finding *each = audit->findings; each && limit; each = each->hh.next) {
        if (each->is.audits) {
            visit(context, &each->is);
            limit--;
        }
    }
}

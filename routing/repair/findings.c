/* One pass of an audit: what the cluster and the driver disagree on, and which suspects that ends.
 */
#include "routing/repair/private.h"

/* The driver's attachments, chained for each of the cluster's volumes. Positions count from 1. */
struct sweep {
    struct audit *audit;
    const struct cluster *cluster;
    const struct audit_sight *sight;
    size_t *first, *next;
    bool is_second;
};

static const struct audit_attachment *attachment_at(const struct sweep *pass, size_t position)
{
    return &pass->sight->attachments[position - 1];
}

static size_t first_of(const struct sweep *pass, const struct cluster_volume *volume)
{
    return pass->first[volume - pass->cluster->volumes];
}

/* With an empty `node`, anywhere but on `except`. */
static bool is_attached(const struct sweep *pass, const struct cluster_volume *volume,
                        struct router_bytes node, struct router_bytes except)
{
    for (size_t at = first_of(pass, volume); at; at = pass->next[at - 1]) {
        struct router_bytes holder = attachment_at(pass, at)->node;
        if (node.size ? bytes_equal(holder, node) : !bytes_equal(holder, except))
            return true;
    }
    return false;
}

static void add_candidate(struct audit *audit, struct router_bytes id)
{
    size_t size = audit->cluster->volume_count * sizeof *audit->candidates;
    if (!audit->candidates)
        audit->candidates = memset(base_allocate(audit->base, size), 0, size);
    audit->candidates[cluster_find_volume(audit->cluster, id) - audit->cluster->volumes] = true;
}

bool audit_is_candidate(const struct audit *audit, struct router_bytes id)
{
    const struct cluster_volume *volume = cluster_find_volume(audit->cluster, id);
    return volume && audit->candidates && audit->candidates[volume - audit->cluster->volumes];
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
        if (!known || known->seen_in == audit->pass)
            return;
        finding = known;
        finding->confirmed = true;
    } else {
        HASH_ADD(hh, audit->findings, key, size, finding);
        add_candidate(audit, volume);
    }
    finding->is.evidence = evidence;
    finding->seen_in = audit->pass;
}

static void drop(struct audit *audit, struct finding *finding)
{
    const struct base *base = audit->base;
    audit->view.findings[finding->is.kind] -= finding->is.audits > 0;
    HASH_DEL(audit->findings, finding); /* NOLINT(clang-analyzer-unix.Malloc) */
    base_release(audit->base, finding);
}

static bool has_only_stale_claims(const struct cluster_volume *volume)
{
    size_t stale = 0;
    while (stale < volume->claim_count && volume->claims[stale].is_stale)
        stale++;
    return stale == volume->claim_count;
}

static void judge_by_driver(struct sweep *pass, const struct cluster_volume *volume, bool is_clear)
{
    size_t first = first_of(pass, volume);
    for (size_t at = first; at && is_clear; at = pass->next[at - 1]) {
        struct router_bytes node = attachment_at(pass, at)->node;
        if (!cluster_find_claim(volume, node))
            note(pass, AUDIT_DANGLING, AUDIT_BY_DRIVER, volume->id, node);
    }
    for (const struct cluster_claim *claim = volume->claims;
         is_clear && claim < volume->claims + volume->claim_count; claim++) {
        if (claim->is_attached && !claim->is_stale &&
            !is_attached(pass, volume, claim->node, (struct router_bytes){0}))
            note(pass, AUDIT_MISSING, AUDIT_BY_DRIVER, volume->id, claim->node);
    }
    if (!first || !pass->next[first - 1])
        leads_learn(pass->audit, volume->id,
                    first ? attachment_at(pass, first)->node : (struct router_bytes){0});
}

static void judge_by_leads(struct sweep *pass, const struct cluster_volume *volume)
{
    struct whereabouts known = calls_whereabouts(pass->audit->calls, volume->id);
    /* That one node has a multi-node volume does not show that another has lost it. */
    bool keeps_lead = known.multi_node && known.node.size;
    if (volume->claim_count == 1 && volume->claims->is_attached && !keeps_lead)
        leads_learn(pass->audit, volume->id, volume->claims->node);
    struct lead lead;
    for (size_t position = 0; (lead = lead_next(pass->audit, volume->id, &position)).node.size;) {
        if (!cluster_find_claim(volume, lead.node))
            note(pass, AUDIT_DANGLING, lead.evidence, volume->id, lead.node);
    }
}

static void judge(struct sweep *pass, const struct cluster_volume *volume)
{
    /* A claim whose node has no known id could be for any node. */
    bool is_clear = !cluster_find_claim(volume, (struct router_bytes){0});
    bool is_stale = volume->claim_count && has_only_stale_claims(volume);
    pass->audit->view.unjudged += !is_clear && !is_stale;
    for (size_t i = 0; is_stale && i < volume->claim_count; i++)
        note(pass, AUDIT_STALE, AUDIT_BY_ORCHESTRATOR, volume->id, volume->claims[i].node);
    if (pass->sight->result == AUDIT_DRIVER_TOLD)
        judge_by_driver(pass, volume, is_clear);
    else if (pass->sight->result == AUDIT_DRIVER_BLIND && is_clear)
        judge_by_leads(pass, volume);
}

static bool is_disproved(const void *context, const struct router_suspect_view *suspect)
{
    const struct sweep *pass = context;
    const struct cluster_volume *volume = cluster_find_volume(pass->cluster, suspect->volume);
    if (!volume) /* nor is it attached, or it would count as new */
        return true;
    struct router_bytes holder = suspect->detach_from;
    const struct cluster_claim *claim = holder.size ? cluster_find_claim(volume, holder) : NULL;
    /* That it is not so now says nothing of a call that may yet take effect. */
    if (suspect->cause == ROUTER_PUBLISH_UNFINISHED ||
        suspect->cause == ROUTER_PUBLISH_FENCE_EXPIRED)
        return claim && claim->is_attached;
    if (pass->sight->result != AUDIT_DRIVER_TOLD)
        return false;
    return !is_attached(pass, volume, holder, suspect->node);
}

/* The ledger may have kept only digests, so it is first given every id that this pass has. */
static void drop_disproved_suspects(const struct sweep *pass)
{
    struct ledger *ledger = pass->audit->ledger;
    const struct cluster *cluster = pass->cluster;
    for (size_t i = 0; i < cluster->volume_count; i++)
        ledger_learn_id(ledger, cluster->volumes[i].id, false);
    for (size_t i = 0; i < cluster->node_count; i++)
        ledger_learn_id(ledger, cluster->nodes[i].id, false);
    for (size_t at = 1; at <= pass->sight->count; at++) {
        const struct audit_attachment *each = attachment_at(pass, at);
        ledger_learn_id(ledger, each->volume, !cluster_find_volume(cluster, each->volume));
        ledger_learn_id(ledger, each->node, false);
    }
    ledger_clear_suspects(ledger, pass->audit->pass_began, is_disproved, pass);
}

static void chain_attachments(struct sweep *pass)
{
    struct audit *audit = pass->audit;
    const struct cluster *cluster = pass->cluster;
    size_t size = (cluster->volume_count + pass->sight->count + 1) * sizeof *pass->first;
    pass->first = memset(base_allocate(audit->base, size), 0, size);
    pass->next = pass->first + cluster->volume_count;
    for (size_t at = 1; at <= pass->sight->count; at++) {
        struct router_bytes id = attachment_at(pass, at)->volume;
        const struct cluster_volume *volume = cluster_find_volume(cluster, id);
        if (volume) {
            pass->next[at - 1] = first_of(pass, volume);
            pass->first[volume - cluster->volumes] = at;
        }
    }
}

static bool is_judged(const struct sweep *pass, struct router_bytes volume)
{
    return !pass->is_second || audit_is_candidate(pass->audit, volume);
}

static void run(struct sweep *pass)
{
    struct audit *audit = pass->audit;
    chain_attachments(pass);
    if (!pass->is_second && pass->sight->result != AUDIT_DRIVER_FAILED)
        drop_disproved_suspects(pass);
    for (size_t i = 0; i < pass->cluster->volume_count; i++) {
        if (is_judged(pass, pass->cluster->volumes[i].id))
            judge(pass, &pass->cluster->volumes[i]);
    }
    base_release(audit->base, pass->first);

    for (struct finding *each = audit->findings, *next; each; each = next) {
        next = each->hh.next;
        if (each->seen_in != audit->pass && is_judged(pass, each->is.volume))
            drop(audit, each);
    }
}

void findings_review(struct audit *audit, const struct audit_sight *sight)
{
    audit->view.unjudged = 0;
    memset(audit->left_out, 0, sizeof audit->left_out);
    run(&(struct sweep){.audit = audit, .cluster = audit->cluster, .sight = sight});
}

void findings_confirm(struct audit *audit, const struct audit_sight *sight)
{
    run(&(struct sweep){
        .audit = audit, .cluster = audit->reread, .sight = sight, .is_second = true});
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

void findings_note_mended(struct audit *audit, struct router_bytes volume, struct router_bytes node)
{
    struct finding *each = audit->findings;
    while (each && (each->is.kind != AUDIT_DANGLING || !bytes_equal(each->is.volume, volume) ||
                    !bytes_equal(each->is.node, node)))
        each = each->hh.next;
    if (each)
        drop(audit, each);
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

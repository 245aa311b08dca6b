/* One pass of an audit: what the cluster and the driver disagree on, and which suspects that ends.
 */
#include "routing/audit_state.h"

/* The driver's attachments, chained for each of the cluster's volumes. Positions count from 1. */
struct pass {
    struct router *router;
    const struct cluster *cluster;
    const struct audit_sight *sight;
    size_t *first, *next;
    bool is_second;
};

static const struct audit_attachment *attachment_at(const struct pass *pass, size_t position)
{
    return &pass->sight->attachments[position - 1];
}

static size_t first_of(const struct pass *pass, const struct cluster_volume *volume)
{
    return pass->first[volume - pass->cluster->volumes];
}

/* With an empty `node`, anywhere but on `except`. */
static bool is_attached(const struct pass *pass, const struct cluster_volume *volume,
                        struct router_bytes node, struct router_bytes except)
{
    for (size_t at = first_of(pass, volume); at; at = pass->next[at - 1]) {
        struct router_bytes holder = attachment_at(pass, at)->node;
        if (node.size ? bytes_equal(holder, node) : !bytes_equal(holder, except))
            return true;
    }
    return false;
}

static void add_candidate(struct router *router, struct router_bytes id)
{
    struct audit *audit = router->audit;
    size_t size = audit->cluster->volume_count * sizeof *audit->candidates;
    if (!audit->candidates)
        audit->candidates = memset(router_allocate(router, size), 0, size);
    audit->candidates[cluster_find_volume(audit->cluster, id) - audit->cluster->volumes] = true;
}

bool router_audit_is_candidate(const struct router *router, struct router_bytes id)
{
    const struct audit *audit = router->audit;
    const struct cluster_volume *volume = cluster_find_volume(audit->cluster, id);
    return volume && audit->candidates && audit->candidates[volume - audit->cluster->volumes];
}

static void note(struct pass *pass, enum audit_kind kind, enum audit_evidence evidence,
                 struct router_bytes volume, struct router_bytes node)
{
    struct router *router = pass->router;
    struct audit *audit = router->audit;
    size_t heading = 1 + sizeof volume.size, size = heading + volume.size + node.size;
    struct finding *finding = router_allocate(router, sizeof *finding + size), *known;
    uint8_t *ids = finding->key + heading;
    *finding = (struct finding){.is = {.kind = kind,
                                       .volume = {ids, volume.size},
                                       .node = {ids + volume.size, node.size},
                                       .since = router->now}};
    finding->key[0] = (uint8_t)kind;
    memcpy(finding->key + 1, &volume.size, sizeof volume.size);
    memcpy(ids, volume.data, volume.size);
    if (node.size)
        memcpy(ids + volume.size, node.data, node.size);

    HASH_FIND(hh, audit->findings, finding->key, size, known);
    if (known || pass->is_second || HASH_COUNT(audit->findings) == AUDIT_MAX_FINDINGS) {
        router_release(router, finding);
        audit->left_out[kind] += !known && !pass->is_second;
        if (!known || known->seen_in == audit->pass)
            return;
        finding = known;
        finding->confirmed = true;
    } else {
        HASH_ADD(hh, audit->findings, key, size, finding);
        add_candidate(router, volume);
    }
    finding->is.evidence = evidence;
    finding->seen_in = audit->pass;
}

static void drop(struct router *router, struct finding *finding)
{
    struct audit *audit = router->audit;
    audit->view.findings[finding->is.kind] -= finding->is.audits > 0;
    HASH_DEL(audit->findings, finding); /* NOLINT(clang-analyzer-unix.Malloc) */
    router_release(router, finding);
}

static bool has_only_stale_claims(const struct cluster_volume *volume)
{
    size_t stale = 0;
    while (stale < volume->claim_count && volume->claims[stale].is_stale)
        stale++;
    return stale == volume->claim_count;
}

static void judge_by_driver(struct pass *pass, const struct cluster_volume *volume, bool is_clear)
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
        leads_learn(pass->router, volume->id,
                    first ? attachment_at(pass, first)->node : (struct router_bytes){0},
                    pass->router->audit->pass_sequence);
}

static void judge_by_leads(struct pass *pass, const struct cluster_volume *volume)
{
    struct router *router = pass->router;
    const struct volume *known = volume_find(router, 0, volume->id);
    /* That one node has a multi-node volume does not show that another has lost it. */
    bool keeps_lead = known && known->multi_node && known->attached_to.size;
    if (volume->claim_count == 1 && volume->claims->is_attached && !keeps_lead)
        leads_learn(router, volume->id, volume->claims->node, router->audit->pass_sequence);
    known = volume_find(router, 0, volume->id);
    struct lead lead;
    for (size_t position = 0; known && (lead = lead_next(known, &position)).node.size;) {
        if (!cluster_find_claim(volume, lead.node))
            note(pass, AUDIT_DANGLING, lead.evidence, volume->id, lead.node);
    }
}

static void judge(struct pass *pass, const struct cluster_volume *volume)
{
    /* A claim whose node has no known id could be for any node. */
    bool is_clear = !cluster_find_claim(volume, (struct router_bytes){0});
    bool is_stale = volume->claim_count && has_only_stale_claims(volume);
    pass->router->audit->view.unjudged += !is_clear && !is_stale;
    for (size_t i = 0; is_stale && i < volume->claim_count; i++)
        note(pass, AUDIT_STALE, AUDIT_BY_ORCHESTRATOR, volume->id, volume->claims[i].node);
    if (pass->sight->result == AUDIT_DRIVER_TOLD)
        judge_by_driver(pass, volume, is_clear);
    else if (pass->sight->result == AUDIT_DRIVER_BLIND && is_clear)
        judge_by_leads(pass, volume);
}

static bool is_disproved(const struct pass *pass, const struct suspect *suspect)
{
    const struct audit *audit = pass->router->audit;
    const struct cluster_volume *volume = cluster_find_volume(audit->cluster, suspect->volume->id);
    if (!volume)
        return suspect->volume->attached_in != audit->pass;
    struct router_bytes holder = suspect_view(suspect).detach_from;
    const struct cluster_claim *claim = holder.size ? cluster_find_claim(volume, holder) : NULL;
    /* That it is not so now says nothing of a call that may yet take effect. */
    if (suspect->cause == ROUTER_PUBLISH_UNFINISHED ||
        suspect->cause == ROUTER_PUBLISH_FENCE_EXPIRED)
        return claim && claim->is_attached;
    if (pass->sight->result != AUDIT_DRIVER_TOLD)
        return false;
    return !is_attached(pass, volume, holder, suspect->node);
}

static void drop_disproved_suspects(const struct pass *pass)
{
    struct router *router = pass->router;
    struct suspect *next;
    for (struct suspect *suspect = TAILQ_FIRST(&router->suspects); suspect; suspect = next) {
        next = TAILQ_NEXT(suspect, in_router);
        if (suspect->raised_at < router->audit->pass_began && is_disproved(pass, suspect))
            suspect_remove(router, suspect);
    }
}

static void chain_attachments(struct pass *pass)
{
    struct router *router = pass->router;
    const struct cluster *cluster = pass->cluster;
    size_t size = (cluster->volume_count + pass->sight->count + 1) * sizeof *pass->first;
    pass->first = memset(router_allocate(router, size), 0, size);
    pass->next = pass->first + cluster->volume_count;
    for (size_t at = 1; at <= pass->sight->count; at++) {
        struct router_bytes id = attachment_at(pass, at)->volume;
        const struct cluster_volume *volume = cluster_find_volume(cluster, id);
        struct volume *known = volume ? NULL : volume_find(router, 0, id);
        if (known)
            known->attached_in = router->audit->pass;
        if (volume) {
            pass->next[at - 1] = first_of(pass, volume);
            pass->first[volume - cluster->volumes] = at;
        }
    }
}

static bool is_judged(const struct pass *pass, struct router_bytes volume)
{
    return !pass->is_second || router_audit_is_candidate(pass->router, volume);
}

static void run(struct pass *pass)
{
    struct router *router = pass->router;
    chain_attachments(pass);
    if (!pass->is_second && pass->sight->result != AUDIT_DRIVER_FAILED)
        drop_disproved_suspects(pass);
    for (size_t i = 0; i < pass->cluster->volume_count; i++) {
        if (is_judged(pass, pass->cluster->volumes[i].id))
            judge(pass, &pass->cluster->volumes[i]);
    }
    router_release(router, pass->first);

    for (struct finding *each = router->audit->findings, *next; each; each = next) {
        next = each->hh.next;
        if (each->seen_in != router->audit->pass && is_judged(pass, each->is.volume))
            drop(router, each);
    }
}

void findings_review(struct router *router, const struct audit_sight *sight)
{
    struct audit *audit = router->audit;
    audit->view.unjudged = 0;
    memset(audit->left_out, 0, sizeof audit->left_out);
    run(&(struct pass){.router = router, .cluster = audit->cluster, .sight = sight});
}

void findings_confirm(struct router *router, const struct audit_sight *sight)
{
    run(&(struct pass){
        .router = router, .cluster = router->audit->reread, .sight = sight, .is_second = true});
}

void findings_conclude(struct router *router)
{
    struct audit *audit = router->audit;
    memcpy(audit->view.findings, audit->left_out, sizeof audit->view.findings);
    for (struct finding *each = audit->findings, *next; each; each = next) {
        next = each->hh.next;
        if (each->confirmed) {
            each->is.audits++;
            audit->view.findings[each->is.kind]++;
        } else {
            drop(router, each);
        }
    }
}

void findings_clear(struct router *router)
{
    struct audit *audit = router->audit;
    while (audit->findings)
        drop(router, audit->findings);
    memset(audit->left_out, 0, sizeof audit->left_out);
    memset(audit->view.findings, 0, sizeof audit->view.findings);
}

void findings_move_last(struct router *router, struct finding *finding)
{
    struct audit *audit = router->audit;
    unsigned size = finding->hh.keylen;
    HASH_DEL(audit->findings, finding);
    HASH_ADD(hh, audit->findings, key, size, finding);
}

void findings_note_mended(struct router *router, struct router_bytes volume,
                          struct router_bytes node)
{
    struct finding *each = router->audit->findings;
    while (each && (each->is.kind != AUDIT_DANGLING || !bytes_equal(each->is.volume, volume) ||
                    !bytes_equal(each->is.node, node)))
        each = each->hh.next;
    if (each)
        drop(router, each);
}

void router_each_finding(const struct router *router, size_t limit,
                         void (*visit)(void *, const struct audit_finding *), void *context)
{
    for (const struct finding *each = router->audit->findings; each && limit;
         each = each->hh.next) {
        if (each->is.audits) {
            visit(context, &each->is);
            limit--;
        }
    }
}

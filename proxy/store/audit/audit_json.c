#include "proxy/store/audit/audit_json.h"

enum {
    LONGEST_TEXT = 16 * 1024
};

const char *audit_kind_word(enum audit_kind kind)
{
    static const char *const words[AUDIT_KINDS] = {[AUDIT_DANGLING] = "dangling",
                                                   [AUDIT_MISSING] = "missing",
                                                   [AUDIT_STALE] = "stale",
                                                   [AUDIT_TWINS] = "twins"};
    return words[kind];
}

const char *audit_evidence_words(enum audit_evidence evidence)
{
    static const char *const words[] = {
        [AUDIT_BY_DRIVER] = "the driver says so",
        [AUDIT_BY_ORCHESTRATOR] = "the orchestrator says so",
        [AUDIT_BY_MEMORY] = "a guess: it was last seen there, and no detach since",
        [AUDIT_BY_SUSPECT] = "a guess: it is a suspect attachment",
        [AUDIT_BY_REFUSAL] = "a guess: the driver's refusal names that node",
    };
    return words[evidence];
}

static json_t *text_or_null(bytes text)
{
    return text.size ? json_from_text(text, LONGEST_TEXT) : json_null();
}

void audit_put_names(json_t *item, const struct auditor *auditor, bytes volume_id, bytes node_id)
{
    struct known_names names = auditor_names(auditor, volume_id, node_id);
    const struct cluster_claim *claim =
        cluster_find_claim(cluster_find_volume(auditor_cluster(auditor), volume_id), node_id);
    json_object_set_new(item, "volume_name", text_or_null(names.volume));
    json_object_set_new(item, "claim_name", text_or_null(names.claim));
    json_object_set_new(item, "node_name", text_or_null(names.node));
    json_object_set_new(item, "claimed_by", text_or_null(claim ? claim->holder : (bytes){0}));
}

static size_t count_findings(const struct audit_view *audit)
{
    return audit->findings[AUDIT_DANGLING] + audit->findings[AUDIT_MISSING] +
           audit->findings[AUDIT_STALE] + audit->findings[AUDIT_TWINS];
}

size_t audit_count_findings(const struct auditor *auditor)
{
    struct audit_view audit = router_audit_view(auditor->router);
    return count_findings(&audit);
}

static void add_unseen(struct buffer *out, const struct audit_view *audit)
{
    if (!audit->audits)
        buffer_add_text(out, "none has run yet");
    else if (audit->is_elsewhere)
        buffer_add_text(out, "another front has audited since, and has the findings");
    else if (audit->problem)
        buffer_add_text(out, audit->problem);
    else if (audit->unlisted)
        buffer_format(
            out,
            "the driver leaves %zu volume(s) out of its list, so for those only likely nodes "
            "were checked",
            audit->unlisted);
    else if (audit->unjudged)
        buffer_format(out,
                      "%zu volume(s) have a claim by a node whose id is not known, are in-tree, "
                      "may go by another id, or are of a driver that needs no attach",
                      audit->unjudged);
}

static const char BLIND[] = "the driver does not say where volumes are attached, so only their "
                            "claims and likely nodes were checked";

enum audit_result audit_summary(struct buffer *out, const struct auditor *auditor)
{
    struct audit_view audit = router_audit_view(auditor->router);
    struct buffer unseen = {0};
    add_unseen(&unseen, &audit);
    enum audit_result result = count_findings(&audit) ? AUDIT_HAS_FINDINGS
                               : unseen.size          ? AUDIT_COULD_NOT_TELL
                                                      : AUDIT_IS_CLEAN;
    if (result == AUDIT_IS_CLEAN)
        buffer_format(out,
                      audit.driver_is_blind ? "clean: nothing is wrong with %zu volume(s)"
                                            : "clean: %zu volume(s) are where they should be",
                      audit.volumes);
    if (result == AUDIT_HAS_FINDINGS)
        buffer_format(out, "%zu dangling, %zu missing and %zu stale, of %zu volume(s)",
                      audit.findings[AUDIT_DANGLING], audit.findings[AUDIT_MISSING],
                      audit.findings[AUDIT_STALE], audit.volumes);
    if (audit.findings[AUDIT_TWINS])
        buffer_format(out, "; %zu registered more than once", audit.findings[AUDIT_TWINS]);
    if (audit.too_many)
        buffer_add_text(
            out, "; that is too many to believe, so a person must look before any is repaired");
    if (unseen.size)
        buffer_format(out, "%s: %s",
                      result == AUDIT_HAS_FINDINGS ? "; there may be more" : "could not tell",
                      buffer_text(&unseen));
    if (audit.driver_is_blind && !audit.problem && !audit.is_elsewhere)
        buffer_format(out, "; %s", BLIND);
    buffer_free(&unseen);
    return result;
}

struct listing {
    const struct auditor *auditor;
    json_t *items;
};

static void add_finding(void *context, const struct audit_finding *finding)
{
    struct listing *listing = context;
    struct buffer command = {0};
    listing->auditor->hooks->add_command(listing->auditor->context, &command, finding);
    json_t *item =
        json_pack("{ss so so ss sb so so}", "kind", audit_kind_word(finding->kind), "volume",
                  text_or_null(finding->volume), "node", text_or_null(finding->node), "evidence",
                  audit_evidence_words(finding->evidence), "certain",
                  finding->evidence <= AUDIT_BY_ORCHESTRATOR, "since",
                  json_from_time(loop_wall_time(finding->since)), "command",
                  text_or_null(buffer_bytes(&command)));
    audit_put_names(item, listing->auditor, finding->volume, finding->node);
    const struct cluster_volume *volume =
        cluster_find_volume(auditor_cluster(listing->auditor), finding->volume);
    const struct cluster_claim *claim =
        finding->kind == AUDIT_STALE ? cluster_find_claim(volume, finding->node) : NULL;
    if (claim && claim->trouble != CLUSTER_WILL_NOT_GO)
        json_object_set_new(
            item, "evidence",
            json_string(
                "the orchestrator has lost that node; first make sure that its machine is off"));
    json_object_set_new(item, "twin_name", text_or_null(volume ? volume->twin_name : (bytes){0}));
    json_array_append_new(listing->items, item);
    buffer_free(&command);
}

json_t *audit_json(const struct auditor *auditor, size_t max_findings)
{
    static const char *const results[] = {[AUDIT_IS_CLEAN] = "clean",
                                          [AUDIT_HAS_FINDINGS] = "findings",
                                          [AUDIT_COULD_NOT_TELL] = "unknown"};
    struct audit_view audit = router_audit_view(auditor->router);
    struct listing listing = {auditor, json_array()};
    router_each_finding(auditor->router, max_findings, add_finding, &listing);
    struct buffer summary = {0}, unseen = {0};
    enum audit_result result = audit_summary(&summary, auditor);
    add_unseen(&unseen, &audit);
    buffer_add_text(&unseen, audit.driver_is_blind && !unseen.size ? BLIND : "");
    json_t *json =
        json_pack("{ss so so sb so sI so sI}", "result", results[result], "summary",
                  text_or_null(buffer_bytes(&summary)), "unseen",
                  text_or_null(buffer_bytes(&unseen)), "too_many", audit.too_many, "ended",
                  json_from_time(audit.audits ? loop_wall_time(audit.ended_at) : 0), "volumes",
                  (json_int_t)audit.volumes, "findings", listing.items, "findings_total",
                  (json_int_t)count_findings(&audit));
    buffer_free(&summary);
    buffer_free(&unseen);
    return json;
}

#include "proxy/core/troubles.h"

#include "proxy/core/explanation.h"
#include "proxy/core/remedy.h"
#include "proxy/store/audit/audit_json.h"

enum {
    MAX_LOOKED_AT = 50, /* of each list */
    MAX_SHARED_FINDINGS = 25,
    MAX_SHARED_SIZE = 28 * 1024,
    MAX_LOGGED = 1000
};

struct search {
    const struct core *core;
    json_t *found; /* by id; null for one that has been looked at, and is well */
    size_t count;
};

/* A finding stands for what the driver said. */
static struct verdict_question question_of(const struct core *core,
                                           const struct audit_finding *finding,
                                           struct audit_attachment *attachment,
                                           struct audit_sight *sight)
{
    *attachment = (struct audit_attachment){
        finding->volume, finding->kind == AUDIT_DANGLING ? finding->node : (bytes){0}};
    *sight = (struct audit_sight){AUDIT_DRIVER_TOLD, .attachments = attachment, .count = 1};
    return (struct verdict_question){finding->volume, auditor_cluster(&core->auditor),
                                     .sight = finding->evidence == AUDIT_BY_DRIVER ? sight : NULL};
}

void troubles_add_command(struct buffer *out, const struct core *core,
                          const struct audit_finding *finding)
{
    struct remedy remedy = {core->options, "", finding->volume};
    const struct cluster_claim *claim = cluster_find_claim(
        cluster_find_volume(auditor_cluster(&core->auditor), finding->volume), finding->node);
    if (finding->kind == AUDIT_DANGLING)
        remedy_add_own(out, remedy, "detach", finding->node);
    if (finding->kind == AUDIT_STALE && claim)
        remedy_add_release(
            out, remedy,
            &(struct verdict){.blocker = claim,
                              .holder = claim->node,
                              .takes_detach = claim->detach_step && claim->node.size});
}

static bool is_wanted(const struct search *search, bytes volume)
{
    return volume.size && volume.size <= ROUTER_MAX_REMEMBERED_ID && search->count < MAX_TROUBLES &&
           !json_object_getn(search->found, (const char *)volume.data, volume.size);
}

/* Takes the explanation. */
static void add(struct search *search, bytes volume, json_t *explanation)
{
    json_object_setn_new_nocheck(search->found, (const char *)volume.data, volume.size,
                                 explanation);
    search->count += json_is_object(explanation);
}

static void look_at(struct search *search, struct verdict_question question)
{
    if (!is_wanted(search, question.volume))
        return;
    struct verdict verdict = explanation_judge(search->core, &question);
    add(search, question.volume,
        verdict.kind > VERDICT_WAITING ? explanation_json(search->core, &question, &verdict, NULL)
                                       : json_null());
}

static void look_at_finding(void *context, const struct audit_finding *finding)
{
    struct search *search = context;
    struct audit_attachment attachment;
    struct audit_sight sight;
    look_at(search, question_of(search->core, finding, &attachment, &sight));
}

/* The last audit's claims are older than these, and are left out. */
static void look_at_call(void *search, const struct router_call_view *call)
{
    if (call->wait >= ROUTER_WAIT_REPLICA &&
        (call->kind == ROUTER_PUBLISH || call->kind == ROUTER_UNPUBLISH))
        look_at(search, (struct verdict_question){.volume = call->volume});
}

static void look_at_fence(void *search, const struct router_fence_view *fence)
{
    if (fence->is_in_the_way && !fence->lacks_id)
        look_at(search, (struct verdict_question){.volume = fence->volume});
}

static void look_at_suspect(void *search, const struct router_suspect_view *suspect)
{
    if (!suspect->lacks_id)
        look_at(search, (struct verdict_question){.volume = suspect->volume});
}

static void look_at_orphan(void *search, bytes volume, const json_t *orphan)
{
    look_at(search, (struct verdict_question){.volume = volume});
}

static json_t *conclude(struct search *search)
{
    json_t *list = json_array(), *each;
    const char *id;
    json_object_foreach (search->found, id, each) {
        if (json_is_object(each))
            json_array_append(list, each);
    }
    json_decref(search->found);
    return list;
}

static json_t *others_audit(const struct core *core)
{
    json_t *audit = json_object_get(core->history.known, "audit");
    bool is_anothers =
        json_is_object(audit) && json_integer_at(audit, "life") != (json_int_t)(core->life >> 1);
    return is_anothers && router_audit_view(core->router).is_elsewhere ? audit : NULL;
}

json_t *troubles_json(const struct core *core)
{
    struct search search = {core, .found = json_object()};
    router_each_call(core->router, MAX_LOOKED_AT, look_at_call, &search);
    router_each_fence(core->router, SIZE_MAX, look_at_fence, &search);
    if (core->auditor.orchestrator) {
        router_each_finding(core->router, MAX_LOOKED_AT, look_at_finding, &search);
        const json_t *shared = json_object_get(others_audit(core), "troubles");
        for (size_t i = 0; i < json_array_size(shared); i++) {
            json_t *each = json_array_get(shared, i);
            if (is_wanted(&search, json_text_at(each, "volume")))
                add(&search, json_text_at(each, "volume"), json_incref(each));
        }
    }
    router_each_suspect(core->router, MAX_LOOKED_AT, look_at_suspect, &search);
    history_each_orphan(&core->history, look_at_orphan, &search);
    return conclude(&search);
}

json_t *troubles_audit_json(const struct core *core, size_t limit)
{
    json_t *audit = json_copy(others_audit(core));
    json_object_del(audit, "troubles");
    json_object_del(audit, "life");
    return audit ? audit : audit_json(&core->auditor, limit);
}

static void tell_if_new(void *context, const struct audit_finding *finding)
{
    struct core *core = context;
    if (finding->audits > 1)
        return;
    struct known_names names = auditor_names(&core->auditor, finding->volume, finding->node);
    log_line(LOG_WARN, "finding", LOG_TEXT("kind", audit_kind_word(finding->kind)),
             LOG_BYTES("volume", finding->volume),
             LOG_BYTES("node", log_unless_empty(finding->node)),
             LOG_BYTES("volume_name", names.volume), LOG_BYTES("claim_name", names.claim),
             LOG_BYTES("node_name", names.node));
    history_note(&core->history, "finding", finding->volume, finding->node, "an audit found it %s",
                 finding->kind == AUDIT_TWINS   ? "registered twice"
                 : finding->kind == AUDIT_STALE ? "with a stale claim"
                                                : audit_kind_word(finding->kind));
}

static json_t *audit_to_share(const struct core *core, size_t limit)
{
    struct search search = {core, .found = json_object()};
    router_each_finding(core->router, limit / 2, look_at_finding, &search);
    json_t *audit = audit_json(&core->auditor, limit);
    json_object_update_new(audit, json_pack("{so sI}", "troubles", conclude(&search), "life",
                                            (json_int_t)(core->life >> 1)));
    return audit;
}

void troubles_share_audit(struct core *core)
{
    if (router_audit_view(core->router).problem)
        return;
    router_each_finding(core->router, MAX_LOGGED, tell_if_new, core);
    json_t *audit = audit_to_share(core, MAX_SHARED_FINDINGS);
    for (size_t limit = MAX_SHARED_FINDINGS;
         limit && json_dumpb(audit, NULL, 0, JSON_COMPACT | JSON_ENSURE_ASCII) > MAX_SHARED_SIZE;) {
        json_decref(audit);
        audit = audit_to_share(core, limit /= 2);
    }
    history_note_audit(&core->history, audit);
}

#include "proxy/store/orchestrator/kubernetes_survey.h"

#include "proxy/base/memory.h"
#include "proxy/net/http_url.h"
#include "proxy/store/orchestrator/kubernetes.h"
#include "proxy/store/orchestrator/kubernetes_claims.h"
#include "proxy/store/orchestrator/kubernetes_spellings.h"

#define IN_USE_PREFIX "kubernetes.io/csi/"

struct kubernetes_survey {
    struct survey survey;
    size_t list; /* in LISTS */
    bool plugin_is_known;
    int64_t now; /* by the server's clock */
    struct strays strays;
};

static struct kubernetes_survey *kubernetes_of(struct survey *survey)
{
    return CONTAINER_OF(survey, struct kubernetes_survey, survey);
}

static bool is_the_plugin(struct survey *survey, bytes driver)
{
    bool same = bytes_same(driver, survey->subject.plugin);
    kubernetes_of(survey)->plugin_is_known |= same;
    return same;
}

static bool is_optional_array(const json_t *value)
{
    return !value || json_is_null(value) || json_is_array(value);
}

static void name_volume(struct survey *survey, struct draft_volume *volume, bytes name,
                        const json_t *spec)
{
    const json_t *reference = json_object_get(spec, "claimRef");
    bytes namespace = json_text_at(reference, "namespace"), claim = json_text_at(reference, "name");
    struct buffer claim_name = {0};
    if (namespace.size && claim.size)
        buffer_format(&claim_name, "%s/%s", namespace.data, claim.data);
    draft_name_volume(&survey->draft, volume, name, buffer_bytes(&claim_name),
                      survey->subject.wanted);
    draft_add_alias(&survey->draft, name, volume);
    buffer_free(&claim_name);
}

/* Each of these returns false if it cannot understand the object. */

static bool take_volume(struct survey *survey, bytes name, const json_t *object)
{
    const json_t *spec = json_object_get(object, "spec"), *csi = json_object_get(spec, "csi");
    bytes driver = json_text_at(csi, "driver"), handle = json_text_at(csi, "volumeHandle");
    if (!json_is_object(spec) || (csi && (!driver.size || !handle.size)))
        return false;
    struct draft_volume *volume = NULL;
    if (!csi)
        volume = kubernetes_add_in_tree(survey, object);
    else if (is_the_plugin(survey, driver))
        volume = draft_add_volume(&survey->draft, handle);
    if (volume)
        name_volume(survey, volume, name, spec);
    return true;
}

/* The node has no name until its Node is seen. */
static bool take_csi_node(struct survey *survey, bytes name, const json_t *object)
{
    const json_t *spec = json_object_get(object, "spec");
    const json_t *drivers = json_object_get(spec, "drivers");
    for (size_t i = 0; i < json_array_size(drivers); i++) {
        const json_t *driver = json_array_get(drivers, i);
        bytes plugin = json_text_at(driver, "name"), id = json_text_at(driver, "nodeID");
        if (!plugin.size || !id.size)
            return false;
        if (is_the_plugin(survey, plugin))
            draft_add_node(&survey->draft, name, (bytes){0})->id = draft_copy(&survey->draft, id);
    }
    return json_is_object(spec) && is_optional_array(drivers);
}

/* An entry is kubernetes.io/csi/DRIVER^ID. */
static bool take_entry_in_use(struct survey *survey, const struct draft_node *node, bytes entry)
{
    if (!bytes_begin(entry, IN_USE_PREFIX))
        return entry.size;
    entry = bytes_after(entry, strlen(IN_USE_PREFIX));
    const uint8_t *caret = memchr(entry.data, '^', entry.size);
    if (!caret)
        return false;
    bytes driver = {entry.data, (size_t)(caret - entry.data)};
    bytes id = bytes_after(entry, driver.size + 1);
    if (id.size && is_the_plugin(survey, driver))
        draft_add_claim(&survey->draft, draft_add_volume(&survey->draft, id),
                        (struct cluster_claim){.node = node->id, .node_name = node->name});
    return id.size;
}

static bool take_node(struct survey *survey, bytes name, const json_t *object)
{
    struct draft_node *node = draft_add_node(&survey->draft, name, (bytes){0});
    node->name = draft_copy(&survey->draft, name);
    const json_t *status = json_object_get(object, "status");
    const json_t *in_use = json_object_get(status, "volumesInUse");
    for (size_t i = 0; i < json_array_size(in_use); i++) {
        const json_t *entry = json_array_get(in_use, i);
        bytes text = {(const uint8_t *)json_string_value(entry), json_string_length(entry)};
        if (!take_entry_in_use(survey, node, text))
            return false;
    }
    return json_is_object(status) && is_optional_array(in_use);
}

static bool take_attachment(struct survey *survey, bytes name, const json_t *object)
{
    struct kubernetes_survey *kubernetes = kubernetes_of(survey);
    bytes attacher = json_text_at(json_object_get(object, "spec"), "attacher");
    if (!is_the_plugin(survey, attacher))
        return attacher.size;
    return kubernetes_add_attachment(survey, &kubernetes->strays, object, kubernetes->now);
}

/* Each needs those before it. A page of ordinary objects is about 200 KiB. */
static const struct list {
    const char *group, *resource, *kind;
    int per_page;
    bool (*take)(struct survey *survey, bytes name, const json_t *object);
    void (*end)(struct draft *draft);
} LISTS[] = {
    {"api", "persistentvolumes", "PersistentVolumeList", 100, take_volume, NULL},
    {"apis/storage.k8s.io", "csinodes", "CSINodeList", 150, take_csi_node, NULL},
    {"api", "nodes", "NodeList", 20, take_node, draft_drop_nameless_nodes},
    {"apis/storage.k8s.io", "volumeattachments", "VolumeAttachmentList", 150, take_attachment,
     NULL},
};

/* With no `resourceVersion` in the query, a list is consistent, and its pages are of one moment. */
static enum survey_step next(struct survey *survey, struct buffer *target, const void **tag)
{
    struct kubernetes_survey *kubernetes = kubernetes_of(survey);
    if (survey->unanswered)
        return SURVEY_WAIT;
    if (!survey->subject.plugin.size)
        survey->subject.plugin = survey->subject.plugin_id;
    if (kubernetes->list == COUNT_OF(LISTS)) {
        if (!kubernetes->plugin_is_known)
            survey_fail_about(survey, "Kubernetes has no volume or node of the driver ",
                              survey->subject.plugin, "");
        if (!kubernetes_place_strays(survey, &kubernetes->strays))
            return SURVEY_PAUSE;
        kubernetes_guard_lookalikes(&survey->draft);
        return SURVEY_ENDED;
    }
    const struct list *list = &LISTS[kubernetes->list];
    buffer_format(target, "/%s/v1/%s?limit=%d%s", list->group, list->resource, list->per_page,
                  survey->cursor.size ? "&continue=" : "");
    http_url_add_escaped(target, buffer_bytes(&survey->cursor));
    return SURVEY_ASK;
}

static void take(struct survey *survey, const void *tag, const struct api_answer *answer)
{
    struct kubernetes_survey *kubernetes = kubernetes_of(survey);
    const struct list *list = &LISTS[kubernetes->list];
    const json_t *items = json_object_get(answer->json, "items");
    const json_t *metadata = json_object_get(answer->json, "metadata");
    const json_t *cursor = json_object_get(metadata, "continue");
    if (answer->status != 200 || !bytes_are(json_text_at(answer->json, "kind"), list->kind) ||
        !json_is_array(items) || !json_text_at(metadata, "resourceVersion").size ||
        (cursor && !json_is_string(cursor)) ||
        (json_integer_at(metadata, "remainingItemCount") && !json_string_length(cursor))) {
        if (kubernetes_explain(answer, &survey->problem))
            buffer_format(&survey->problem, "\"list\" on the resource \"%s\", in a ClusterRole",
                          list->resource);
        return;
    }
    kubernetes->now = answer->date;
    for (size_t i = 0; i < json_array_size(items) && !survey->problem.size; i++) {
        const json_t *object = json_array_get(items, i);
        bytes name = json_text_at(json_object_get(object, "metadata"), "name");
        if (!name.size || !list->take(survey, name, object)) {
            survey_fail_about(survey, "csimux cannot understand ", name, " among Kubernetes' ");
            buffer_add_text(&survey->problem, list->resource);
        }
    }
    if (!survey_turn_page(survey, json_text_at(metadata, "continue")))
        return;
    if (list->end)
        list->end(&survey->draft);
    kubernetes->list++;
}

const struct survey_method KUBERNETES_SURVEY = {sizeof(struct kubernetes_survey), next, take};

#include "proxy/store/orchestrator/kubernetes_survey.h"

#include "proxy/base/memory.h"
#include "proxy/net/http_url.h"
#include "proxy/store/orchestrator/kubernetes.h"
#include "proxy/store/orchestrator/kubernetes_claims.h"
#include "proxy/store/orchestrator/kubernetes_spellings.h"
#include "proxy/store/orchestrator/spellings.h"
#include "routing/repair/claims.h"

#define STORAGE_GROUP "apis/storage.k8s.io"
#define IN_USE_PREFIX "kubernetes.io/csi/"

struct kubernetes_survey {
    struct survey survey;
    size_t lists_read;
    bool plugin_is_known, has_attachments, needs_no_attach;
    int64_t now; /* by the server's clock */
    struct strays strays;
    struct wanted_endings wanted_endings;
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

static bool may_matter(struct survey *survey, bytes id)
{
    return spellings_may_matter(survey, &kubernetes_of(survey)->wanted_endings, id);
}

static bool is_optional_array(const json_t *value)
{
    return !value || json_is_null(value) || json_is_array(value);
}

static bool is_of_nodes_alone(const struct survey *survey)
{
    return survey->subject.scope.has == CLUSTER_NODES;
}

static bytes read_reference(struct buffer *out, const json_t *reference)
{
    bytes namespace = json_text_at(reference, "namespace"), name = json_text_at(reference, "name");
    if (namespace.size && name.size)
        buffer_format(out, "%s/%s", namespace.data, name.data);
    return buffer_bytes(out);
}

static bool may_be_multi_node(const json_t *modes)
{
    for (size_t i = 0; i < json_array_size(modes); i++) {
        const char *mode = json_string_value(json_array_get(modes, i));
        if (!mode || (strcmp(mode, "ReadWriteOnce") != 0 && strcmp(mode, "ReadWriteOncePod") != 0))
            return true;
    }
    return !json_array_size(modes);
}

static void register_volume(struct survey *survey, struct draft_volume *volume, bytes name,
                            const json_t *spec)
{
    const json_t *csi = json_object_get(spec, "csi");
    struct buffer claim_name = {0}, secret = {0};
    struct draft_registration registration = {
        .name = name,
        .claim_name = read_reference(&claim_name, json_object_get(spec, "claimRef")),
        .secret = read_reference(&secret, json_object_get(csi, "controllerPublishSecretRef")),
        .is_multi_node = may_be_multi_node(json_object_get(spec, "accessModes"))};
    draft_register(&survey->draft, volume, registration, survey->subject.wanted);
    draft_add_alias(&survey->draft, name, volume);
    buffer_free(&claim_name);
    buffer_free(&secret);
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
    else if (!is_the_plugin(survey, driver))
        return true;
    else if (may_matter(survey, handle))
        volume = draft_add_volume(&survey->draft, handle);
    else
        draft_add_bystander(&survey->draft, name, handle);
    if (volume)
        register_volume(survey, volume, name, spec);
    return true;
}

/* The node has no name until its Node is seen, if the Nodes are read: a CSINode outlives it. */
static bool take_csi_node(struct survey *survey, bytes name, const json_t *object)
{
    const json_t *spec = json_object_get(object, "spec");
    const json_t *drivers = json_object_get(spec, "drivers");
    bytes shown = is_of_nodes_alone(survey) ? name : (bytes){0};
    for (size_t i = 0; i < json_array_size(drivers); i++) {
        const json_t *driver = json_array_get(drivers, i);
        bytes plugin = json_text_at(driver, "name"), id = json_text_at(driver, "nodeID");
        if (!plugin.size || !id.size)
            return false;
        if (is_the_plugin(survey, plugin))
            draft_add_node(&survey->draft, name, shown)->id = draft_share(&survey->draft, id);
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
    struct cluster_claim claim = claim_of_bare_entry(node->silent_since != 0);
    claim.node = node->id;
    claim.node_name = node->name;
    if (id.size && is_the_plugin(survey, driver) && may_matter(survey, id))
        draft_add_claim(&survey->draft, draft_add_volume(&survey->draft, id), claim);
    return id.size;
}

/* With "False" its kubelet is there to say so, and still lets go of volumes. */
static int64_t silent_since(const json_t *conditions)
{
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *each = json_array_get(conditions, i);
        if (bytes_are(json_text_at(each, "type"), "Ready") &&
            bytes_are(json_text_at(each, "status"), "Unknown"))
            return kubernetes_time_at(each, "lastTransitionTime");
    }
    return 0;
}

static bool take_node(struct survey *survey, bytes name, const json_t *object)
{
    struct draft_node *node = draft_add_node(&survey->draft, name, (bytes){0});
    node->name = draft_share(&survey->draft, name);
    const json_t *status = json_object_get(object, "status");
    const json_t *in_use = json_object_get(status, "volumesInUse");
    node->silent_since = silent_since(json_object_get(status, "conditions"));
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
    kubernetes->has_attachments = true;
    return kubernetes_add_attachment(survey, &kubernetes->strays, object, kubernetes->now);
}

/* With no CSIDriver, or no such field, Kubernetes attaches. */
static bool take_driver(struct survey *survey, bytes name, const json_t *object)
{
    const json_t *spec = json_object_get(object, "spec");
    const json_t *required = json_object_get(spec, "attachRequired");
    if (bytes_same(name, survey->subject.plugin))
        kubernetes_of(survey)->needs_no_attach = json_is_false(required);
    return json_is_object(spec) && (!required || json_is_boolean(required));
}

/* Each needs those before it. */
enum {
    VOLUMES,
    CSI_NODES,
    NODES,
    ATTACHMENTS,
    DRIVERS
};

/* A page of ordinary objects is about 500 KiB. A larger one would hold up calls while it is parsed,
 * and smaller ones are slow, as the server counts all that is left for each. */
static const struct list {
    const char *group, *resource, *kind;
    int per_page;
    bool (*take)(struct survey *survey, bytes name, const json_t *object);
    void (*end)(struct draft *draft);
} LISTS[] = {
    [VOLUMES] = {"api", "persistentvolumes", "PersistentVolumeList", 200, take_volume, NULL},
    [CSI_NODES] = {STORAGE_GROUP, "csinodes", "CSINodeList", 300, take_csi_node, NULL},
    [NODES] = {"api", "nodes", "NodeList", 20, take_node, draft_drop_nameless_nodes},
    [ATTACHMENTS] = {STORAGE_GROUP, "volumeattachments", "VolumeAttachmentList", 300,
                     take_attachment, NULL},
    [DRIVERS] = {STORAGE_GROUP, "csidrivers", "CSIDriverList", 300, take_driver, NULL},
};

/* NULL once all have been read. */
static const struct list *list_in_hand(const struct kubernetes_survey *kubernetes)
{
    if (is_of_nodes_alone(&kubernetes->survey))
        return kubernetes->lists_read ? NULL : &LISTS[CSI_NODES];
    return kubernetes->lists_read < COUNT_OF(LISTS) ? &LISTS[kubernetes->lists_read] : NULL;
}

static enum survey_step conclude(struct kubernetes_survey *kubernetes)
{
    struct survey *survey = &kubernetes->survey;
    if (!kubernetes->plugin_is_known)
        survey_fail_about(survey,
                          is_of_nodes_alone(survey)
                              ? "Kubernetes has no node of the driver "
                              : "Kubernetes has no volume or node of the driver ",
                          survey->subject.plugin, "");
    if (!kubernetes_place_strays(survey, &kubernetes->strays))
        return SURVEY_PAUSE;
    kubernetes_add_guards(&survey->draft, kubernetes->needs_no_attach);
    return SURVEY_ENDED;
}

/* With no `resourceVersion` in the query, a list is consistent, and its pages are of one moment. */
static enum survey_step next(struct survey *survey, struct buffer *target, const void **tag)
{
    if (survey->unanswered)
        return SURVEY_WAIT;
    if (!survey->subject.plugin.size)
        survey->subject.plugin = survey->subject.plugin_id;
    const struct list *list = list_in_hand(kubernetes_of(survey));
    if (!list)
        return conclude(kubernetes_of(survey));
    buffer_format(target, "/%s/v1/%s?limit=%d%s", list->group, list->resource, list->per_page,
                  survey->cursor.size ? "&continue=" : "");
    http_url_add_escaped(target, buffer_bytes(&survey->cursor));
    if (list == &LISTS[DRIVERS]) {
        buffer_add_text(target, "&fieldSelector=metadata.name%3D");
        http_url_add_escaped(target, survey->subject.plugin);
    }
    return SURVEY_ASK;
}

static void take(struct survey *survey, const void *tag, const struct api_answer *answer)
{
    struct kubernetes_survey *kubernetes = kubernetes_of(survey);
    const struct list *list = list_in_hand(kubernetes);
    /* Older roles do not allow this list, and an attachment shows as well that the driver attaches.
     */
    if (list == &LISTS[DRIVERS] && answer->status == 403 && kubernetes->has_attachments) {
        kubernetes->lists_read++;
        return;
    }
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
    kubernetes->lists_read++;
}

const struct survey_method KUBERNETES_SURVEY = {sizeof(struct kubernetes_survey), next, take};

#include "proxy/inject/manifests.h"

#include "proxy/inject/patch.h"
#include "proxy/inject/pod_objects.h"
#include "proxy/store/orchestrator/names.h"

#define UNDO_ANNOTATION "csimux/undo"

enum {
    LONGEST_LABEL = 63
};

static json_t *items_of(const json_t *document)
{
    json_t *items =
        json_is_array(document) ? (json_t *)document : json_object_get(document, "items");
    return json_is_array(items) ? items : NULL;
}

static bool is_workload(const json_t *object)
{
    const char *kind = text_at(object, "kind");
    return strcmp(kind, "Deployment") == 0 || strcmp(kind, "StatefulSet") == 0 ||
           strcmp(kind, "DaemonSet") == 0;
}

static const char *namespace_in_binding(const json_t *binding, const char *account)
{
    json_t *subject;
    FOREACH_ITEM (subject, json_object_get(binding, "subjects")) {
        if (strcmp(text_at(subject, "kind"), "ServiceAccount") == 0 &&
            strcmp(text_at(subject, "name"), account) == 0)
            break;
    }
    return text_at(subject, "namespace");
}

/* A chart may leave it to Helm, but must then name it where it binds the pod's account. */
static const char *namespace_of(const struct injection *injection,
                                const struct documents *documents, const json_t *workload)
{
    const char *found = text_at(workload, "metadata.namespace");
    if (!*found && injection->settings->namespace)
        return injection->settings->namespace;
    const char *account = text_at(workload, "spec.template.spec.serviceAccountName");
    for (size_t i = 0; !*found && i < documents->count; i++) {
        json_t *item;
        found = namespace_in_binding(documents->items[i].value, account);
        FOREACH_ITEM (item, items_of(documents->items[i].value))
            found = *found ? found : namespace_in_binding(item, account);
    }
    return found;
}

/* It is also a label's value and a name in DNS. */
static void add_own_name(struct buffer *out, const char *workload)
{
    buffer_add_text(out, "csimux-");
    if (name_is_made_of(bytes_of(workload), NAME_LOWER, LONGEST_LABEL - out->size))
        buffer_add_text(out, workload);
    else
        name_add_digest(out, bytes_of(workload), "-");
    out->size = out->size < LONGEST_LABEL ? out->size : LONGEST_LABEL;
}

static bool is_name_taken(struct injection *injection, const json_t *pod, const json_t *patch)
{
    static const char *const lists[] = {"containers", "initContainers", "volumes"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        json_t *added;
        FOREACH_ITEM (added, json_object_get(json_object_get(patch, "spec"), lists[i])) {
            const char *name = text_at(added, "name");
            bool is_new = i || json_object_get(added, "image");
            if (is_new && item_named(json_object_get(pod, lists[i]), "name", name))
                return !injection_refuse(injection, "%s already has %s", lists[i], name);
        }
    }
    return false;
}

static bool apply(struct injection *injection, json_t *template, json_t *patch)
{
    json_t *room = json_pack("{s{ss}}", "annotations", UNDO_ANNOTATION, "");
    json_decref(patch_apply(json_object_get(patch, "metadata"), room));
    json_decref(room);
    json_t *before = json_deep_copy(template), *undo = patch_apply(template, patch);
    json_object_set_new(member_at(template, "metadata.annotations"), UNDO_ANNOTATION,
                        patch_record(undo));
    json_t *undone = json_deep_copy(template);
    json_decref(patch_apply(undone, undo));
    bool is_exact = json_equal(undone, before);
    json_decref(before);
    json_decref(undo);
    json_decref(undone);
    return is_exact || injection_refuse(injection, CANNOT_BE_UNDONE);
}

static bool add_csimux(struct injection *injection, const char *namespace, json_t *workload,
                       json_t *results)
{
    const struct inject_settings *settings = injection->settings;
    json_t *template = member_at(workload, "spec.template"), *patch = NULL;
    const char *name = text_at(workload, "metadata.name"),
               *own_namespace = text_at(workload, "metadata.namespace");
    struct controller controller;
    struct pod_names names = {0};
    add_own_name(&names.own, name);
    bool is_served =
        controller_find(injection, json_object_get(template, "spec"), &controller) &&
        (settings->image || injection_refuse(injection, "name csimux's image, with --image")) &&
        (*name || injection_refuse(injection, "it has no name")) &&
        (name_is_kubernetes_namespace(bytes_of(namespace)) ||
         injection_refuse(injection, "its namespace is not known; give --namespace")) &&
        (patch =
             pod_patch(injection, &controller, json_object_get(template, "metadata"), &names)) &&
        !is_name_taken(injection, controller.pod, patch);
    if (is_served && settings->patch) {
        json_array_append_new(
            results,
            json_pack("{ss,ss,s{ss,ss*},s{sO}}", "apiVersion", text_at(workload, "apiVersion"),
                      "kind", text_at(workload, "kind"), "metadata", "name", name, "namespace",
                      *own_namespace ? own_namespace : NULL, "spec", "template", patch));
    } else if (is_served) {
        if (!settings->objects) {
            is_served = apply(injection, template, patch);
            json_array_append(results, workload);
        }
        pod_objects_add(results, &names, namespace, *own_namespace, settings->full);
    }
    json_decref(patch);
    buffer_free(&controller.file);
    buffer_free(&names.own);
    buffer_free(&names.ledger);
    return is_served;
}

static bool take_csimux_out(struct injection *injection, json_t *template)
{
    bytes record = json_text_at(member_at(template, "metadata.annotations"), UNDO_ANNOTATION);
    if (record.data && !patch_undo(template, record))
        return injection_refuse(injection,
                                "its " UNDO_ANNOTATION " annotation is damaged, or from a "
                                "later csimux; start from the driver's own manifests");
    return !item_named(member_at(template, "spec.containers"), "name", "csimux") ||
           injection_refuse(injection, "it has a csimux that came from a patch; start from the "
                                       "driver's own manifests");
}

static bool passes_others(const struct injection *injection)
{
    return !injection->settings->patch && !injection->settings->objects;
}

/* What an earlier run added is taken out first, so that a second run changes only what it is told
 * to. */
static bool rewrite_object(struct injection *injection, const struct documents *documents,
                           const json_t *object, json_t *results)
{
    if (!is_workload(object) || !controller_is_in(member_at(object, "spec.template.spec"))) {
        bool was_added = pod_objects_include(object);
        if (was_added && !injection->settings->remove && member_at(object, "data.csimux-ledger"))
            return injection_refuse(injection,
                                    "ConfigMap %s is a ledger in use, which applying the output "
                                    "could empty; leave it out of the input",
                                    text_at(object, "metadata.name"));
        if (!was_added && passes_others(injection))
            json_array_append(results, (json_t *)object);
        return true;
    }
    injection->controllers++;
    buffer_format(&injection->subject, "%s %s", text_at(object, "kind"),
                  text_at(object, "metadata.name"));
    json_t *workload = json_deep_copy(object);
    bool is_done = take_csimux_out(injection, member_at(workload, "spec.template")) &&
                   (injection->settings->remove
                        ? json_array_append(results, workload) == 0
                        : add_csimux(injection, namespace_of(injection, documents, workload),
                                     workload, results));
    json_decref(workload);
    injection->subject.size = 0;
    return is_done;
}

bool manifests_rewrite(struct injection *injection, const struct documents *documents,
                       const json_t *document, json_t *results)
{
    if (!items_of(document))
        return rewrite_object(injection, documents, document, results);
    json_t *items = passes_others(injection) ? json_array() : json_incref(results), *item;
    FOREACH_ITEM (item, items_of(document)) {
        if (!rewrite_object(injection, documents, item, items))
            break;
    }
    if (items != results && json_is_array(document)) {
        json_array_append(results, items);
    } else if (items != results) {
        json_t *list = json_copy((json_t *)document);
        json_object_set(list, "items", items);
        json_array_append_new(results, list);
    }
    json_decref(items);
    return !item;
}

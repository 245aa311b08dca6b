#include "proxy/store/orchestrator/kubernetes.h"

#include "proxy/store/orchestrator/discover.h"
#include "proxy/store/orchestrator/names.h"

#define PREFIX "csimux-"

/* One object, in the terms of a URL and of RBAC. */
struct subject {
    const char *kind, *resource;
    bytes namespace, name;
};

static struct subject config_map_at(const struct record_address *address)
{
    return (struct subject){"ConfigMap", "configmaps", bytes_of(address->namespace),
                            bytes_of(address->name)};
}

static struct subject pod_at(const struct place *place)
{
    return (struct subject){"Pod", "pods", place->namespace, place->name};
}

/* Only a name with a digest has "--" in it. */
static void add_default_name(struct buffer *out, bytes plugin)
{
    buffer_add_text(out, PREFIX);
    if (name_is_kubernetes_object(plugin) && plugin.size <= 253 - strlen(PREFIX) &&
        !memmem(plugin.data, plugin.size, "--", 2))
        buffer_add(out, plugin.data, plugin.size);
    else
        name_add_digest(out, plugin, "--");
}

/* With no `resourceVersion` in the query, a read is consistent. */
static struct api_request request_for(const char *method, struct subject subject)
{
    struct api_request request = {.method = method};
    buffer_format(&request.target, "/api/v1/namespaces/%.*s/%s", (int)subject.namespace.size,
                  subject.namespace.data, subject.resource);
    if (strcmp(method, "POST") != 0)
        buffer_format(&request.target, "/%.*s", (int)subject.name.size, subject.name.data);
    return request;
}

static bytes metadata_of(const json_t *object, const char *key)
{
    return json_text_at(json_object_get(object, "metadata"), key);
}

static bool holds(const struct api_answer *answer, struct subject subject)
{
    return (answer->status == 200 || answer->status == 201) &&
           bytes_are(json_text_at(answer->json, "kind"), subject.kind) &&
           bytes_same(metadata_of(answer->json, "namespace"), subject.namespace) &&
           bytes_same(metadata_of(answer->json, "name"), subject.name) &&
           metadata_of(answer->json, "resourceVersion").size;
}

/* The API's own word about this very object: not a proxy's page, nor about its namespace. */
static bool reports(const struct api_answer *answer, int status, const char *reason,
                    struct subject subject)
{
    const json_t *details = json_object_get(answer->json, "details");
    return answer->status == status && bytes_are(json_text_at(answer->json, "kind"), "Status") &&
           bytes_are(json_text_at(answer->json, "reason"), reason) &&
           bytes_are(json_text_at(details, "kind"), subject.resource) &&
           bytes_same(json_text_at(details, "name"), subject.name);
}

bool kubernetes_explain(const struct api_answer *answer, struct buffer *reason)
{
    /* Quotas and admission rules answer 403 too, in words of their own. */
    bool lacks_rule = answer->status == 403 && api_answer_says(answer, " cannot ") &&
                      api_answer_says(answer, " resource \"");
    if (!answer->token && (lacks_rule || answer->status == 401))
        buffer_add_text(reason, "Kubernetes needs a token; see --orchestrator-token-file");
    else if (answer->status == 401)
        buffer_add_text(reason, "Kubernetes' token is not accepted: it is unknown, has expired, "
                                "or is of a pod that is gone");
    else if (lacks_rule)
        buffer_add_text(reason, "Kubernetes' token lacks the RBAC verb ");
    else
        api_answer_explain(answer, "Kubernetes", reason);
    return lacks_rule && answer->token;
}

static void explain(const struct api_answer *answer, const char *verb, struct subject subject,
                    struct buffer *reason)
{
    if (kubernetes_explain(answer, reason))
        buffer_format(reason, "\"%s\" on the resource \"%s\" in namespace \"%.*s\", for \"%.*s\"",
                      verb, subject.resource, (int)subject.namespace.size, subject.namespace.data,
                      (int)subject.name.size, subject.name.data);
}

static bytes record_in(const json_t *config_map)
{
    return json_text_at(json_object_get(config_map, "data"), RECORD_KEY);
}

static bool is_empty(const json_t *config_map, const char *key)
{
    const json_t *entries = json_object_get(config_map, key);
    return !entries || (json_is_object(entries) && json_object_size(entries) == 0);
}

static struct api_request read_config_map(const struct record_address *address)
{
    return request_for("GET", config_map_at(address));
}

static enum record_outcome judge_read(const struct record_address *address,
                                      const struct api_answer *answer, struct buffer *reason)
{
    struct subject subject = config_map_at(address);
    if (reports(answer, 404, "NotFound", subject))
        return RECORD_ABSENT;
    if (!holds(answer, subject)) {
        explain(answer, "get", subject, reason);
        return RECORD_FAILED;
    }
    /* An operator may make an empty one, so as to grant no right to create. */
    if (record_in(answer->json).data ||
        (is_empty(answer->json, "data") && is_empty(answer->json, "binaryData")))
        return RECORD_HELD;
    buffer_format(reason,
                  "the ConfigMap %s/%s is not csimux's, having data but no key " RECORD_KEY
                  "; choose another with --ledger",
                  address->namespace, address->name);
    return RECORD_FAILED;
}

/* An update is the whole object as it was read: its version, and whatever others put on it. */
static struct api_request write_config_map(const struct record_address *address,
                                           const json_t *config_map, bytes record)
{
    struct api_request request = request_for(config_map ? "PUT" : "POST", config_map_at(address));
    request.body =
        config_map ? json_deep_copy(config_map)
                   : json_pack("{ss ss s{ss ss s{ss}}}", "apiVersion", "v1", "kind", "ConfigMap",
                               "metadata", "namespace", address->namespace, "name", address->name,
                               "labels", "app.kubernetes.io/managed-by", "csimux");
    if (!json_object_get(request.body, "data"))
        json_object_set_new(request.body, "data", json_object());
    json_object_set_new(json_object_get(request.body, "data"), RECORD_KEY,
                        json_stringn((const char *)record.data, record.size));
    return request;
}

static enum record_outcome judge_write(const struct record_address *address,
                                       const json_t *config_map, const struct api_answer *answer,
                                       struct buffer *reason)
{
    struct subject subject = config_map_at(address);
    if (holds(answer, subject) && record_in(answer->json).data)
        return RECORD_HELD;
    if (config_map
            ? reports(answer, 409, "Conflict", subject) || reports(answer, 404, "NotFound", subject)
            : reports(answer, 409, "AlreadyExists", subject))
        return RECORD_CONFLICT;
    explain(answer, config_map ? "update" : "create", subject, reason);
    return RECORD_FAILED;
}

static struct api_request ask_place(const struct record_address *address, const struct place *place)
{
    return request_for("GET", pod_at(place));
}

static enum router_place judge_place(const struct place *place, const struct api_answer *answer,
                                     struct buffer *problem)
{
    if (reports(answer, 404, "NotFound", pod_at(place)))
        return ROUTER_PLACE_GONE;
    bytes uid = metadata_of(answer->json, "uid");
    if (!holds(answer, pod_at(place)) || !uid.size) {
        explain(answer, "get", pod_at(place), problem);
        return ROUTER_PLACE_UNKNOWN;
    }
    if (!bytes_same(uid, place->id))
        return ROUTER_PLACE_GONE;
    bytes phase = json_text_at(json_object_get(answer->json, "status"), "phase");
    return bytes_are(phase, "Succeeded") || bytes_are(phase, "Failed") ? ROUTER_PLACE_ENDED
                                                                       : ROUTER_PLACE_PRESENT;
}

const struct dialect KUBERNETES_DIALECT = {
    .kind = ORCHESTRATOR_KUBERNETES,
    .configure = discover_kubernetes,
    .add_default_name = add_default_name,
    .history_suffix = KUBERNETES_HISTORY_SUFFIX,
    .shows_namespace = true,
    .read = read_config_map,
    .judge_read = judge_read,
    .record_in = record_in,
    .write = write_config_map,
    .judge_write = judge_write,
    .ask_place = ask_place,
    .judge_place = judge_place,
};

#include "proxy/inject/pod_objects.h"

#include "proxy/store/orchestrator/kubernetes.h"

#define RBAC "rbac.authorization.k8s.io"

struct maker {
    json_t *list;
    const char *owner, *namespace;
    bool names_namespace;
};

/* Takes `body`. */
static json_t *add(const struct maker *maker, const char *kind, const char *name, json_t *body)
{
    bool is_rbac = strstr(kind, "Role") != NULL;
    bool has_namespace = maker->names_namespace && !strstr(kind, "Cluster");
    json_t *object = json_pack("{ss,ss,s{ss,ss*,s{ss,ss}}}", "apiVersion",
                               is_rbac ? RBAC "/v1" : "v1", "kind", kind, "metadata", "name", name,
                               "namespace", has_namespace ? maker->namespace : NULL, "labels",
                               "app.kubernetes.io/name", "csimux", OWNER_LABEL, maker->owner);
    json_object_update_new(object, body);
    json_array_append_new(maker->list, object);
    return object;
}

static json_t *rule(const char *group, json_t *resources, json_t *verbs)
{
    return json_pack("{s[s],so,so}", "apiGroups", group, "resources", resources, "verbs", verbs);
}

static void grant(const struct maker *maker, const char *kind, const char *name, json_t *rules)
{
    char binding[32];
    snprintf(binding, sizeof binding, "%sBinding", kind);
    add(maker, kind, name, json_pack("{so}", "rules", rules));
    add(maker, binding, name,
        json_pack("{s{ss,ss,ss},s[{ss,ss,ss}]}", "roleRef", "apiGroup", RBAC, "kind", kind, "name",
                  name, "subjects", "kind", "ServiceAccount", "name", maker->owner, "namespace",
                  maker->namespace));
}

void pod_objects_add(json_t *list, struct pod_names *names, const char *namespace,
                     bool names_namespace, bool is_full)
{
    const char *name = buffer_text(&names->own), *ledger = buffer_text(&names->ledger);
    const struct maker *maker = &(struct maker){list, name, namespace, names_namespace};
    json_t *history = json_sprintf("%s" KUBERNETES_HISTORY_SUFFIX, ledger);
    /* They have no data here, so that applying them again leaves csimux's alone. */
    add(maker, "ConfigMap", ledger, json_object());
    add(maker, "ConfigMap", json_string_value(history), json_object());
    add(maker, "ServiceAccount", name, json_object());

    /* Those two, and whether another pod has ended. */
    json_t *keep_ledger =
        rule("", json_pack("[s]", "configmaps"), json_pack("[ss]", "get", "update"));
    json_object_set_new(keep_ledger, "resourceNames", json_pack("[so]", ledger, history));
    grant(maker, "Role", name,
          json_pack("[oo]", keep_ledger,
                    rule("", json_pack("[s]", "pods"), json_pack("[s]", "get"))));

    /* The audit, and Events on PersistentVolumes, which have no namespace. */
    struct buffer cluster_name = {0};
    buffer_format(&cluster_name, "%s.%s", name, namespace);
    grant(maker, "ClusterRole", buffer_text(&cluster_name),
          json_pack(
              "[ooo]",
              rule("", json_pack("[ss]", "nodes", "persistentvolumes"), json_pack("[s]", "list")),
              rule("storage.k8s.io",
                   json_pack("[sss]", "csidrivers", "csinodes", "volumeattachments"),
                   json_pack("[s]", "list")),
              rule("", json_pack("[s]", "events"), json_pack("[s]", "create"))));
    buffer_free(&cluster_name);

    /* One address for each pod, ready or not: the fronts' own heartbeats decide. */
    if (is_full)
        add(maker, "Service", name,
            json_pack("{s{ss,ss,sb,s{ss},s[{ss,si}]}}", "spec", "clusterIP", "None",
                      "ipFamilyPolicy", "SingleStack", "publishNotReadyAddresses", true, "selector",
                      OWNER_LABEL, name, "ports", "name", "csimux-tls", "port",
                      names->exporter_port));

    /* A pod has one account, so a second can only come as a Secret. No pod starts before it is
     * made. */
    json_t *token = add(maker, "Secret", name,
                        json_pack("{ss}", "type", "kubernetes.io/service-account-token"));
    json_object_set_new(json_object_get(token, "metadata"), "annotations",
                        json_pack("{ss}", "kubernetes.io/service-account.name", name));
}

bool pod_objects_include(const json_t *object)
{
    const json_t *labels = member_at(object, "metadata.labels");
    const char *kind = text_at(object, "kind");
    return json_object_get(labels, OWNER_LABEL) &&
           bytes_are(json_text_at(labels, "app.kubernetes.io/name"), "csimux") &&
           (strstr(kind, "Role") || strcmp(kind, "ConfigMap") == 0 || strcmp(kind, "Secret") == 0 ||
            strcmp(kind, "Service") == 0 || strcmp(kind, "ServiceAccount") == 0);
}

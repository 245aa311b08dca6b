#include "proxy/inject/pod_patch.h"

#include "proxy/inject/driver_probes.h"
#include "proxy/store/orchestrator/names.h"

#define FRONT_FOLDER "/sockets/front"
#define DRIVER_FOLDER "/sockets/driver"
#define COMMON_FLAGS "--state-dir=/state", "--status-from=loopback", INJECTED_LIMITS
#define TLS_FLAGS "--tls-cert=/tls/tls.crt", "--tls-key=/tls/tls.key", "--tls-ca=/tls/ca.crt"

enum {
    FIRST_PORT = 9810 /* the exporter's; then the health ports of the front and the exporter */
};

struct plan {
    struct injection *injection;
    const struct controller *controller;
    struct pod_names *names;
    json_t *security, *containers, *volumes;
    const char *host; /* that health ports are opened on */
    int port;         /* the first of three that are free */
};

static bool declares_port_near(const json_t *pod, int first)
{
    json_t *container, *port;
    FOREACH_ITEM (container, json_object_get(pod, "containers")) {
        FOREACH_ITEM (port, json_object_get(container, "ports")) {
            int64_t number = json_integer_at(port, "containerPort");
            if (number >= first && number < first + 3)
                return true;
        }
    }
    return false;
}

/* csimux has to open the driver's socket, so it is the same user. If only the image says which that
 * is, root with one capability will do for any. */
static json_t *security_context(struct injection *injection, const struct controller *controller)
{
    json_t *own = json_object_get(controller->driver, "securityContext");
    json_t *pods = json_object_get(controller->pod, "securityContext");
    json_t *user = json_object_get(own, "runAsUser"),
           *not_root = json_object_get(own, "runAsNonRoot");
    bool is_known = json_is_integer(user) || json_is_integer(json_object_get(pods, "runAsUser"));
    if (!is_known &&
        json_is_true(json_is_boolean(not_root) ? not_root
                                               : json_object_get(pods, "runAsNonRoot"))) {
        injection_refuse(injection,
                         "csimux must run as the driver's user, which only its image "
                         "knows; give the pod or %s a runAsUser",
                         text_at(controller->driver, "name"));
        return NULL;
    }
    return json_pack("{so*,sO*,sO*,sb,sb,s{s[s],so*},s{ss}}", "runAsUser",
                     is_known ? json_incref(user) : json_integer(0), "runAsGroup",
                     json_object_get(own, "runAsGroup"), "runAsNonRoot", not_root,
                     "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true,
                     "capabilities", "drop", "ALL", "add",
                     is_known ? NULL : json_pack("[s]", "DAC_OVERRIDE"), "seccompProfile", "type",
                     "RuntimeDefault");
}

static void add_volume(struct plan *plan, const char *name, json_t *secret)
{
    json_array_append_new(plan->volumes, secret ? json_pack("{ss,s{so}}", "name", name, "secret",
                                                            "secretName", secret)
                                                : json_pack("{ss,s{}}", "name", name, "emptyDir"));
}

static json_t *add_mount(json_t *container, const char *volume, const char *path)
{
    json_t *mount = json_pack("{ss,ss}", "mountPath", path, "name", volume);
    json_array_append_new(json_object_get(container, "volumeMounts"), mount);
    return mount;
}

static void mount_new_volume(struct plan *plan, json_t *container, const char *volume,
                             const char *path, json_t *secret)
{
    add_volume(plan, volume, secret);
    add_mount(container, volume, path);
}

static void mount_socket(struct plan *plan, json_t *container, const char *volume, const char *path)
{
    json_object_set(add_mount(container, volume, path), "subPath",
                    json_object_get(plan->controller->mount, "subPath"));
}

static json_t *socket_in(const struct plan *plan, const char *prefix)
{
    const struct buffer *file = &plan->controller->file;
    return json_sprintf("%s/%.*s", prefix, (int)file->size, file->data);
}

static json_t *container_running(const struct plan *plan, const char *name, json_t *arguments)
{
    return json_pack("{ss,ss,so,sO,s{s{ss,ss},s{ss}},s[]}", "name", name, "image",
                     plan->injection->settings->image, "args", arguments, "securityContext",
                     plan->security, "resources", "requests", "cpu", "10m", "memory", "32Mi",
                     "limits", "memory", "256Mi", "volumeMounts");
}

static json_t *from_pod(const char *variable, const char *field)
{
    return json_pack("{ss,s{s{ss}}}", "name", variable, "valueFrom", "fieldRef", "fieldPath",
                     field);
}

static json_t *probe_asking(const char *path, const char *host, int port)
{
    return json_pack("{s{ss,si,ss*},si,si}", "httpGet", "path", path, "port", port, "host",
                     *host ? host : NULL, "periodSeconds", 2, "timeoutSeconds", 2);
}

/* The endpoints are variables, so that `csimux status` and the other commands find them too. With
 * the pod's name, others can ask whether it has ended. */
static json_t *add_csimux(struct plan *plan, const char *name, json_t *arguments, json_t *listen,
                          const char *host, int port)
{
    json_t *container = container_running(plan, name, arguments),
           *live = probe_asking("/livez", host, port);
    json_object_update_new(
        live, json_pack("{si,si}", "failureThreshold", 4, "terminationGracePeriodSeconds", 1));
    json_object_update_new(
        container,
        json_pack(
            "{s[{ss,so},{ss,so},o,o,o],s[{ss,si}],so,so}", "env", "name", "CSIMUX_LISTEN", "value",
            listen, "name", "CSIMUX_HEALTH_LISTEN", "value", json_sprintf("%s:%d", host, port),
            from_pod("POD_NAMESPACE", "metadata.namespace"), from_pod("POD_NAME", "metadata.name"),
            from_pod("POD_UID", "metadata.uid"), "ports", "name", name, "containerPort", port,
            "livenessProbe", live, "readinessProbe", probe_asking("/healthz", host, port)));
    json_array_append_new(plan->containers, container);
    return container;
}

static void add_exporter(struct plan *plan)
{
    json_t *arguments =
        list_of_texts((const char *[]){COMMON_FLAGS, TLS_FLAGS, "--tls-allow=front", NULL});
    json_array_insert_new(arguments, 0, socket_in(plan, "--backend=unix://" DRIVER_FOLDER));
    json_t *exporter =
        add_csimux(plan, "csimux-exporter", arguments, json_sprintf("tls://:%d", plan->port),
                   plan->host, plan->port + 2);
    json_array_append_new(json_object_get(exporter, "ports"),
                          json_pack("{ss,si}", "name", "csimux-tls", "containerPort", plan->port));
    mount_socket(plan, exporter, "csimux-driver", DRIVER_FOLDER);
    mount_new_volume(plan, exporter, "csimux-exporter-state", "/state", NULL);
    mount_new_volume(plan, exporter, "csimux-exporter-tls", "/tls", json_string("csimux-exporter"));
}

/* `--orchestrator` is named, so that calls wait if a role is missing. Only this pod's containers
 * can reach the socket, and they may be any users. */
static json_t *front_arguments(const struct plan *plan)
{
    const char *name = buffer_text(&plan->names->own);
    bool is_full = plan->injection->settings->full;
    json_t *arguments = json_pack(
        "[oos]",
        is_full ? json_sprintf("--backend=tls://%s.$(POD_NAMESPACE).svc:%d", name, plan->port)
                : socket_in(plan, "--backend=unix://" DRIVER_FOLDER),
        json_sprintf("--ledger=%s", name), "--orchestrator=kubernetes");
    json_t *rest = list_of_texts(
        (const char *[]){"--socket-mode=0666", "--hang-up-after=20s", COMMON_FLAGS,
                         is_full ? "--tls-server-name=exporter" : NULL, TLS_FLAGS, NULL});
    json_array_extend(arguments, rest);
    json_decref(rest);
    return arguments;
}

static bool read_flags(struct plan *plan, const json_t *arguments, struct options *options)
{
    /* The namespace is known only in the pod. */
    json_t *checked = json_copy((json_t *)arguments);
    if (plan->injection->settings->full)
        json_array_set_new(checked, 0, json_string("--backend=tls://exporters:1"));
    char health[64];
    snprintf(health, sizeof health, "--health-listen=%s:%d", plan->host, plan->port + 1);
    bool is_sound = injection_add_flags(
        plan->injection, checked,
        (const char *[]){"--listen=" FRONT_FOLDER "/socket", health, NULL}, options);
    json_decref(checked);
    if (!is_sound)
        return false;
    const struct endpoint *at = &options->health_listen;
    if (!at->port || !(at->is_every_address || strcmp(at->host, "127.0.0.1") == 0) ||
        (!at->is_every_address && !*plan->host))
        return injection_refuse(plan->injection, "the probes need --health-listen :PORT, or with "
                                                 "hostNetwork 127.0.0.1:PORT");
    if (options->orchestrator.kind != ORCHESTRATOR_KUBERNETES || options->orchestrator.is_auto ||
        !name_is_kubernetes_object(bytes_of(options->orchestrator.ledger)))
        return injection_refuse(plan->injection,
                                "the ledger must be a ConfigMap in the pod's "
                                "namespace: give --ledger a bare NAME, and no --orchestrator");
    return true;
}

/* Returns its health port, or 0. */
static int add_front(struct plan *plan)
{
    json_t *arguments = front_arguments(plan);
    struct options options;
    int port = read_flags(plan, arguments, &options) ? options.health_listen.port : 0;
    if (port) {
        json_t *own = list_of_texts((const char *const *)plan->injection->settings->flags);
        json_array_extend(arguments, own);
        json_decref(own);
        buffer_add_text(&plan->names->ledger, options.orchestrator.ledger);
        json_t *front = add_csimux(plan, "csimux", json_incref(arguments),
                                   socket_in(plan, "unix://" FRONT_FOLDER),
                                   options.health_listen.is_every_address ? "" : plan->host, port);
        mount_socket(plan, front, text_at(plan->controller->mount, "name"), FRONT_FOLDER);
        if (plan->injection->settings->full)
            mount_new_volume(plan, front, "csimux-tls", "/tls", json_string("csimux-front"));
        else
            mount_socket(plan, front, "csimux-driver", DRIVER_FOLDER);
        mount_new_volume(plan, front, "csimux-state", "/state", NULL);
        /* Its own account, in place of the pod's. */
        mount_new_volume(plan, front, "csimux-account",
                         "/var/run/secrets/kubernetes.io/serviceaccount",
                         json_string(buffer_text(&plan->names->own)));
    }
    options_free(&options);
    json_decref(arguments);
    return port;
}

static void move_driver(struct plan *plan, int health_port)
{
    const struct controller *controller = plan->controller;
    json_t *container, *mount;
    add_volume(plan, "csimux-driver", NULL);
    FOREACH_ITEM (container, json_object_get(controller->pod, "containers")) {
        json_t *patch = json_pack("{ss,s[]}", "name", text_at(container, "name"), "volumeMounts");
        FOREACH_ITEM (mount, json_object_get(container, "volumeMounts")) {
            if (controller_keeps_direct(controller, container) &&
                strcmp(text_at(mount, "name"), text_at(controller->mount, "name")) == 0)
                add_mount(patch, "csimux-driver", text_at(mount, "mountPath"));
        }
        if (container == controller->driver) {
            char health[32];
            snprintf(health, sizeof health, "127.0.0.1:%d", health_port);
            json_object_set_new(add_mount(patch, "csimux-hook", HOOK_FOLDER), "readOnly",
                                json_true());
            driver_probes_add(plan->injection, controller, health, patch);
        }
        if (json_array_size(json_object_get(patch, "volumeMounts")))
            json_array_append(plan->containers, patch);
        json_decref(patch);
    }
}

static json_t *template_patch(struct plan *plan, const json_t *metadata, int front_port)
{
    json_t *copier =
        container_running(plan, "csimux-hook", json_pack("[sss]", "hook", "copy", HOOK_FOLDER));
    mount_new_volume(plan, copier, "csimux-hook", HOOK_FOLDER, NULL);
    const json_t *annotations = json_object_get(metadata, "annotations");
    bool is_scraped = json_object_get(annotations, "prometheus.io/scrape") ||
                      json_object_get(annotations, "prometheus.io/port");
    bool is_reachable =
        !*text_at(item_named(plan->containers, "name", "csimux"), "livenessProbe.httpGet.host");
    if (is_scraped && is_reachable)
        injection_note(plan->injection,
                       "its prometheus.io annotations stay as they are, so scrape "
                       "csimux's port, %d, in another way",
                       front_port);
    json_t *scrape = is_scraped || !is_reachable
                         ? NULL
                         : json_pack("{ss,so}", "prometheus.io/scrape", "true",
                                     "prometheus.io/port", json_sprintf("%d", front_port));
    return json_pack("{s{s{ss},so*},s{s[o],sO,sO}}", "metadata", "labels", OWNER_LABEL,
                     buffer_text(&plan->names->own), "annotations", scrape, "spec",
                     "initContainers", copier, "containers", plan->containers, "volumes",
                     plan->volumes);
}

json_t *pod_patch(struct injection *injection, const struct controller *controller,
                  const json_t *metadata, struct pod_names *names)
{
    bool is_on_host = json_is_true(json_object_get(controller->pod, "hostNetwork"));
    bool is_full = injection->settings->full;
    const char *dns = text_at(controller->pod, "dnsPolicy");
    if (is_full && (strcmp(dns, "Default") == 0 ||
                    (is_on_host && strcmp(dns, "ClusterFirstWithHostNet") != 0))) {
        injection_refuse(
            injection,
            "with --full its pods find each other in the cluster's DNS; set dnsPolicy to %s",
            is_on_host ? "ClusterFirstWithHostNet" : "ClusterFirst");
        return NULL;
    }
    struct plan plan = {injection,
                        controller,
                        names,
                        security_context(injection, controller),
                        json_array(),
                        json_array(),
                        is_on_host ? "127.0.0.1" : "",
                        FIRST_PORT};
    while (declares_port_near(controller->pod, plan.port))
        plan.port += 10;
    names->exporter_port = plan.port;

    /* The driver comes first: kustomize keeps a patch's order, and the first is kubectl's default.
     */
    json_t *patch = NULL, *added = plan.containers;
    int front_port = plan.security ? add_front(&plan) : 0;
    if (front_port) {
        if (is_full)
            add_exporter(&plan);
        plan.containers = json_array();
        move_driver(&plan, is_full ? plan.port + 2 : front_port);
        json_array_extend(plan.containers, added);
        json_decref(added);
        patch = template_patch(&plan, metadata, front_port);
    }
    json_decref(plan.security);
    json_decref(plan.containers);
    json_decref(plan.volumes);
    return patch;
}

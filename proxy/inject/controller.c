#include "proxy/inject/controller.h"

#include <limits.h>

#define ADDRESS_FLAG "-csi-address"
#define DEFAULT_ADDRESS "/run/csi/socket"

/* By its name or its image's, since mirrors keep the one and charts the other. */
static bool is_called(const json_t *container, const char *word)
{
    const char *image = text_at(container, "image"), *slash = strrchr(image, '/');
    return strstr(text_at(container, "name"), word) || strstr(slash ? slash : image, word);
}

/* What follows the last such flag, or NULL. */
static const char *address_argument(const json_t *container)
{
    const char *found = NULL;
    bool is_next = false;
    for (int part = 0; part < 2; part++) {
        json_t *word;
        FOREACH_ITEM (word, json_object_get(container, part ? "args" : "command")) {
            const char *text = json_is_string(word) ? json_string_value(word) : "";
            const char *flag = strstr(text, ADDRESS_FLAG);
            const char *rest = flag ? flag + strlen(ADDRESS_FLAG) : NULL;
            found = is_next ? text : rest && (*rest == '=' || *rest == ' ') ? rest + 1 : found;
            is_next = rest && !*rest;
        }
    }
    return found;
}

static bool leads(const json_t *container)
{
    return is_called(container, "csi-attacher") || is_called(container, "csi-provisioner") ||
           (address_argument(container) &&
            (is_called(container, "attacher") || is_called(container, "provisioner")));
}

static bool checks_driver(const json_t *container)
{
    return is_called(container, "liveness") && !leads(container);
}

static bool is_sidecar(const json_t *container)
{
    return leads(container) || address_argument(container) || is_called(container, "csi-resizer") ||
           is_called(container, "csi-snapshotter") || is_called(container, "health-monitor");
}

static const json_t *first_such(const json_t *pod, bool (*is_wanted)(const json_t *container))
{
    const json_t *container;
    FOREACH_ITEM (container, json_object_get(pod, "containers")) {
        if (is_wanted(container))
            break;
    }
    return container;
}

bool controller_is_in(const json_t *pod)
{
    return first_such(pod, leads) != NULL;
}

/* Where the container's name is in a list with commas, or NULL. */
static const char *place_in(const char *names, const json_t *container)
{
    while (names && *names) {
        size_t size = strcspn(names, ",");
        if (bytes_same((bytes){(const uint8_t *)names, size}, json_text_at(container, "name")))
            return names;
        names += size + strspn(names + size, ", ");
    }
    return NULL;
}

bool controller_keeps_direct(const struct controller *controller, const json_t *container)
{
    return container == controller->driver || checks_driver(container) ||
           place_in(controller->named, container);
}

/* As the kubelet does. A variable whose value is not in the manifest stays as it is. */
static void add_expanded(struct buffer *out, bytes text, const json_t *container)
{
    while (text.size && out->size < PATH_MAX) {
        const uint8_t *end = bytes_begin(text, "$(") ? memchr(text.data, ')', text.size) : NULL;
        bytes value = {0};
        json_t *variable;
        FOREACH_ITEM (variable, end ? json_object_get(container, "env") : NULL) {
            if (bytes_same(json_text_at(variable, "name"),
                           (bytes){text.data + 2, (size_t)(end - text.data) - 2}))
                value = json_text_at(variable, "value");
        }
        buffer_add(out, value.data ? value.data : text.data, value.data ? value.size : 1);
        text = bytes_after(text, value.data ? (size_t)(end - text.data) + 1 : 1);
    }
}

static void add_address(struct buffer *out, const json_t *sidecar)
{
    const char *argument = address_argument(sidecar);
    argument = argument ? argument : DEFAULT_ADDRESS;
    add_expanded(out, (bytes){(const uint8_t *)argument, strcspn(argument, " \n")}, sidecar);
    if (bytes_begin(buffer_bytes(out), "unix:"))
        buffer_drop_front(out, strlen("unix:"));
}

/* What follows the folder in the path, or NULL if it is not in there. */
static const char *path_below(const char *folder, const char *path)
{
    for (size_t size;; folder += size, path += size) {
        folder += strspn(folder, "/");
        path += strspn(path, "/");
        size = strcspn(folder, "/");
        if (!size)
            return path;
        if (strncmp(folder, path, size) != 0 || path[size] != '/')
            return NULL;
    }
}

/* The mount that the sidecar's socket lies directly in, or NULL. `address` is left with its name.
 */
static const json_t *mount_dialled_by(const json_t *sidecar, struct buffer *address)
{
    add_address(address, sidecar);
    const json_t *mount;
    FOREACH_ITEM (mount, json_object_get(sidecar, "volumeMounts")) {
        const char *file = path_below(text_at(mount, "mountPath"), buffer_text(address));
        if (file && *file && !strpbrk(file, "/$") && !json_object_get(mount, "subPathExpr")) {
            buffer_drop_front(address, (size_t)(file - (const char *)address->data));
            break;
        }
    }
    return mount;
}

static bool is_same_folder(const json_t *mount, const json_t *other)
{
    return strcmp(text_at(mount, "name"), text_at(other, "name")) == 0 &&
           strcmp(text_at(mount, "subPath"), text_at(other, "subPath")) == 0;
}

static const json_t *mount_like(const json_t *container, const json_t *other)
{
    const json_t *mount;
    FOREACH_ITEM (mount, json_object_get(container, "volumeMounts")) {
        if (is_same_folder(mount, other) && *text_at(mount, "mountPath"))
            break;
    }
    return mount;
}

static bool dials_the_same(const json_t *sidecar, const json_t *mount, bytes file)
{
    struct buffer own_file = {0};
    const json_t *own = mount_dialled_by(sidecar, &own_file);
    bool is_same =
        !own || (is_same_folder(own, mount) && bytes_same(buffer_bytes(&own_file), file));
    buffer_free(&own_file);
    return is_same;
}

static bool find_driver(struct injection *injection, struct controller *controller,
                        const json_t *mount)
{
    const char *wanted = controller->named;
    const json_t *container;
    FOREACH_ITEM (container, json_object_get(controller->pod, "containers")) {
        const char *name = text_at(container, "name");
        bool is_driver = wanted ? place_in(wanted, container) == wanted
                                : !is_sidecar(container) && !checks_driver(container);
        if (!is_driver && is_sidecar(container) &&
            !dials_the_same(container, mount, buffer_bytes(&controller->file)))
            return injection_refuse(injection,
                                    "%s dials another socket than the other sidecars; "
                                    "csimux serves one",
                                    name);
        if (!is_driver || !*name || !mount_like(container, mount))
            continue;
        if (controller->driver)
            return injection_refuse(
                injection,
                "%s and %s both mount the socket; give --container the driver's "
                "name, and after commas those that help it to serve",
                text_at(controller->driver, "name"), name);
        controller->driver = container;
        controller->mount = mount_like(container, mount);
    }
    return controller->driver ||
           injection_refuse(injection, "no container%s%s mounts the volume %s to serve the socket",
                            wanted ? " called " : "", wanted ? wanted : "", text_at(mount, "name"));
}

static bool registers_node(const json_t *container)
{
    return is_called(container, "registrar");
}

bool controller_find(struct injection *injection, const json_t *pod, struct controller *controller)
{
    *controller = (struct controller){.pod = pod, .named = injection->settings->container};
    if (first_such(pod, registers_node))
        return injection_refuse(injection,
                                "this pod also serves node calls, and csimux serves only a "
                                "controller's; run the controller in a pod of its own");
    const json_t *sidecar = first_such(pod, leads),
                 *mount = mount_dialled_by(sidecar, &controller->file);
    if (!mount)
        return injection_refuse(
            injection, "%s dials '%s', which is not a file at the top of one of its volumes",
            text_at(sidecar, "name"), buffer_text(&controller->file));
    const char *volume = text_at(mount, "name");
    if (!json_object_get(item_named(json_object_get(pod, "volumes"), "name", volume), "emptyDir"))
        return injection_refuse(injection,
                                "the socket's volume, %s, is not an emptyDir, so others "
                                "than this pod may use it",
                                volume);
    const json_t *early;
    FOREACH_ITEM (early, json_object_get(pod, "initContainers")) {
        if (*text_at(early, "restartPolicy") && mount_like(early, mount))
            return injection_refuse(injection,
                                    "%s uses the socket from initContainers; move it to containers",
                                    text_at(early, "name"));
    }
    return find_driver(injection, controller, mount);
}

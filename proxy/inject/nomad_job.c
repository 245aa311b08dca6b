#include "proxy/inject/nomad_job.h"

#include "proxy/inject/nomad_tasks.h"
#include "proxy/inject/patch.h"

#include <ctype.h>

#define UNDO_KEY "csimux_undo"

static json_t *job_in(const json_t *document)
{
    json_t *job = json_object_get(document, "Job");
    return job ? job : (json_t *)document;
}

bool nomad_job_is(const json_t *document)
{
    return json_is_array(json_object_get(job_in(document), "TaskGroups"));
}

/* Not where it is only the end of a longer path, or the start of a longer name. */
static const char *find_path(const char *text, const char *from, const char *path)
{
    const char *at = strstr(from, path);
    while (at && ((at > text && !strchr(":/= \"'", at[-1])) ||
                  isalnum((unsigned char)at[strlen(path)]) || at[strlen(path)] == '.'))
        at = strstr(at + 1, path);
    return at;
}

/* Only the path changes, so each way of spelling its endpoint comes back as it was. */
static void replace_path(json_t *value, const char *old, const char *new)
{
    const char *key, *text = json_string_value(value);
    json_t *inner;
    json_object_foreach (value, key, inner)
        replace_path(inner, old, new);
    FOREACH_ITEM (inner, value)
        replace_path(inner, old, new);
    if (!text || strlen(text) != json_string_length(value))
        return;
    struct buffer changed = {0};
    const char *rest = text;
    for (const char *at; (at = find_path(text, rest, old)); rest = at + strlen(old))
        buffer_format(&changed, "%.*s%s", (int)(at - rest), rest, new);
    buffer_add_text(&changed, rest);
    json_string_set(value, buffer_text(&changed));
    buffer_free(&changed);
}

static void move_socket(json_t *driver, const char *old, const char *new)
{
    replace_path(json_object_get(driver, "Config"), old, new);
    replace_path(json_object_get(driver, "Env"), old, new);
}

static const char *socket_of(const json_t *plugin, struct buffer *path)
{
    bytes folder = json_text_at(json_object_get(plugin, "CSIPluginConfig"), "MountDir");
    folder = folder.size ? folder : bytes_of("/csi");
    buffer_format(path, "%.*s/csi.sock", (int)folder.size - (folder.data[folder.size - 1] == '/'),
                  folder.data);
    return buffer_text(path);
}

static bool take_csimux_out(struct injection *injection, json_t *group)
{
    const json_t *front = item_named(json_object_get(group, "Tasks"), "Name", NOMAD_FRONT);
    if (!front)
        return true;
    bytes record = json_text_at(json_object_get(front, "Meta"), UNDO_KEY);
    if (!record.data)
        return injection_refuse(injection, "it has a csimux task that inject did not add");
    if (!patch_undo(group, record))
        return injection_refuse(injection, "its " UNDO_KEY " is damaged, or from a later csimux; "
                                           "start from the job's own file");
    json_t *task;
    FOREACH_ITEM (task, json_object_get(group, "Tasks")) {
        struct buffer path = {0};
        if (json_is_object(json_object_get(task, "CSIPluginConfig")))
            move_socket(task, NOMAD_DRIVER_SOCKET, socket_of(task, &path));
        buffer_free(&path);
    }
    return true;
}

static bool settings_mention(const json_t *driver, const char *word)
{
    struct buffer text = {0};
    json_write(&text, json_pack("[O?O?]", json_object_get(driver, "Config"),
                                json_object_get(driver, "Env")));
    bool is_there = strstr(buffer_text(&text), word) != NULL;
    buffer_free(&text);
    return is_there;
}

/* After the move. */
static bool finds_new_socket(struct injection *injection, const json_t *driver, const char *old)
{
    if (settings_mention(driver, NOMAD_DRIVER_SOCKET) || settings_mention(driver, "CSI_ENDPOINT"))
        return true;
    if (settings_mention(driver, "csi.sock"))
        return injection_refuse(injection,
                                "it names its socket in a way that inject cannot "
                                "change; write unix://%s",
                                old);
    injection_note(injection, "its task does not name the socket, so the driver must take that "
                              "from the variable CSI_ENDPOINT");
    return true;
}

static bool can_move_socket(struct injection *injection, const json_t *driver, const char *path)
{
    json_t *template;
    FOREACH_ITEM (template, json_object_get(driver, "Templates")) {
        const char *text = text_at(template, "EmbeddedTmpl");
        if (find_path(text, text, path) || strstr(text, "CSI_ENDPOINT="))
            return injection_refuse(injection,
                                    "the template for %s names the socket; have it use "
                                    "the variable CSI_ENDPOINT",
                                    text_at(template, "DestPath"));
    }
    const char *endpoint = text_at(driver, "Env.CSI_ENDPOINT");
    return !*endpoint || find_path(endpoint, endpoint, path) ||
           injection_refuse(injection, "its CSI_ENDPOINT is not in the plugin's mount_dir");
}

/* Nomad adds these for a group's services, and they stay in the job when the services go. */
static void undo_implied_constraints(json_t *undo, const json_t *group)
{
    static const char *const targets[] = {"${attr.nomad.service_discovery}",
                                          "${attr.nomad.version}"};
    json_t *own = json_object_get(group, "Constraints"), *deletions = json_array();
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        if (!item_named(own, "LTarget", targets[i]))
            json_array_append_new(deletions,
                                  json_pack("{ss,ss}", "LTarget", targets[i], "$patch", "delete"));
    }
    json_object_set_new(
        undo, "Constraints",
        json_pack("{so,sO*}", "$in", deletions, "$else", json_array_size(own) ? NULL : own));
}

static bool add_csimux(struct injection *injection, const json_t *job, json_t *group,
                       json_t *driver)
{
    struct buffer path = {0};
    json_t *patch = can_move_socket(injection, driver, socket_of(driver, &path))
                        ? nomad_tasks_patch(injection, job, group, driver)
                        : NULL;
    if (patch)
        move_socket(driver, buffer_text(&path), NOMAD_DRIVER_SOCKET);
    bool is_added = patch && finds_new_socket(injection, driver, buffer_text(&path));
    if (is_added) {
        json_t *undo = patch_apply(group, patch);
        undo_implied_constraints(undo, group);
        json_object_set_new(item_named(json_object_get(group, "Tasks"), "Name", NOMAD_FRONT),
                            "Meta", json_pack("{so}", UNDO_KEY, patch_record(undo)));
        json_decref(undo);
    }
    buffer_free(&path);
    json_decref(patch);
    return is_added;
}

static void advise(struct injection *injection, const json_t *job, const json_t *group)
{
    if (strcmp(text_at(job, "Type"), "system") != 0 && json_integer_at(group, "Count") < 2)
        injection_note(
            injection,
            "it runs one controller, and Nomad skips detaches while that is replaced; run two");
    injection_note(injection,
                   "if ACLs are on, give the task csimux the policy in front.policy.hcl; "
                   "until then its fences are not shared");
}

static bool rewrite_group(struct injection *injection, const json_t *job, json_t *group)
{
    if (!take_csimux_out(injection, group))
        return false;
    json_t *task, *driver = NULL;
    FOREACH_ITEM (task, injection->settings->remove ? NULL : json_object_get(group, "Tasks")) {
        const char *type = text_at(task, "CSIPluginConfig.Type");
        if (strcmp(type, "monolith") == 0)
            return injection_refuse(injection,
                                    "%s also serves node calls, and csimux serves only a "
                                    "controller's; run the controller as a plugin of its own",
                                    text_at(task, "Name"));
        if (driver && strcmp(type, "controller") == 0)
            return injection_refuse(injection, "it has two controllers; give each a group");
        driver = strcmp(type, "controller") == 0 ? task : driver;
    }
    if (!driver)
        return true;
    injection->controllers++;
    advise(injection, job, group);
    json_t *before = json_deep_copy(group);
    json_t *undone = add_csimux(injection, job, group, driver) ? json_deep_copy(group) : NULL;
    bool is_done = undone && take_csimux_out(injection, undone) &&
                   (json_equal(undone, before) || injection_refuse(injection, CANNOT_BE_UNDONE));
    json_decref(before);
    json_decref(undone);
    return is_done;
}

bool nomad_job_rewrite(struct injection *injection, const json_t *document, json_t *results)
{
    const struct inject_settings *settings = injection->settings;
    if (settings->patch || settings->objects || settings->full || settings->namespace ||
        settings->container)
        return injection_refuse(injection, "this is a Nomad job, and --patch, --objects, --full, "
                                           "--namespace and --container are for Kubernetes");
    json_t *changed = json_deep_copy(document), *job = job_in(changed), *group;
    json_array_append_new(results, changed);
    FOREACH_ITEM (group, json_object_get(job, "TaskGroups")) {
        buffer_format(&injection->subject, "group %s", text_at(group, "Name"));
        bool is_done = rewrite_group(injection, job, group);
        injection->subject.size = 0;
        if (!is_done)
            return false;
    }
    return true;
}

#include "proxy/inject/nomad_tasks.h"

#define WATCH "csimux-watch"
#define FRONT_PORT "csimux"
#define WATCH_PORT "csimux_watch"
#define BACKEND ("--backend=unix://" NOMAD_DRIVER_SOCKET)
#define USUAL_PROGRAM "/usr/local/bin/csimux"
#define SECONDS(count) ((json_int_t)(count)*1000000000)

static bool runs_programs(const json_t *task)
{
    const char *runner = text_at(task, "Driver");
    return strcmp(runner, "raw_exec") == 0 || strcmp(runner, "exec") == 0;
}

static bool can_run_beside(struct injection *injection, const json_t *group, const json_t *driver)
{
    const struct inject_settings *settings = injection->settings;
    const char *name = text_at(driver, "Name"), *runner = text_at(driver, "Driver");
    if (!*name || item_named(json_object_get(group, "Tasks"), "Name", WATCH))
        return injection_refuse(injection,
                                "the plugin's task needs a name, and none may be " WATCH);
    const json_t *task;
    FOREACH_ITEM (task, json_object_get(group, "Tasks")) {
        if (task != driver && json_is_true(json_object_get(task, "Leader")))
            return injection_refuse(injection,
                                    "%s is the leader, which csimux must be to stop first",
                                    text_at(task, "Name"));
    }
    if (runs_programs(driver))
        return !settings->image ||
               injection_refuse(injection,
                                "%s runs under %s, and so does csimux; give --program, not --image",
                                name, runner);
    if (strcmp(runner, "docker") != 0 && strcmp(runner, "podman") != 0)
        return injection_refuse(
            injection, "%s runs under '%s'; inject knows docker, podman, exec and raw_exec", name,
            runner);
    return settings->image || injection_refuse(injection, "name csimux's image, with --image");
}

/* In a container it is root, who owns Nomad's folder for the socket. */
static json_t *task_running(const struct injection *injection, const json_t *driver,
                            const char *name, const char *port, json_t *arguments, int memory)
{
    const struct inject_settings *settings = injection->settings;
    const char *user = runs_programs(driver) ? text_at(driver, "User") : "0";
    json_t *config =
        runs_programs(driver)
            ? json_pack("{ss}", "command", settings->program ? settings->program : USUAL_PROGRAM)
            : json_pack("{ss,s[s]}", "image", settings->image, "ports", port);
    if (!runs_programs(driver) && strcmp(text_at(driver, "Config.network_mode"), "host") == 0)
        json_object_set_new(config, "network_mode", json_string("host"));
    json_object_set_new(config, "args", arguments);
    return json_pack("{ss,ss,ss,so,s{so},s{si,sI,sI,ss},s{si,si}}", "Name", name, "Driver",
                     text_at(driver, "Driver"), "User", user, "Config", config, "Env",
                     "CSIMUX_HEALTH_LISTEN", json_sprintf(":${NOMAD_PORT_%s}", port),
                     "RestartPolicy", "Attempts", 30, "Interval", SECONDS(60), "Delay", SECONDS(1),
                     "Mode", "delay", "Resources", "CPU", 50, "MemoryMB", memory);
}

/* With `failures`, that many in a row restart the task. */
static json_t *check_of(const char *name, const char *path, int failures)
{
    return json_pack("{ss,ss,ss,sI,sI,so*}", "Name", name, "Type", "http", "Path", path, "Interval",
                     SECONDS(2), "Timeout", SECONDS(1), "CheckRestart",
                     failures ? json_pack("{si,sI}", "Limit", failures, "Grace", SECONDS(10))
                              : NULL);
}

/* A group's services must all have one provider. */
static json_t *services_with(const json_t *group, const char *name, const char *port,
                             json_t *checks)
{
    const json_t *other = json_array_get(json_object_get(group, "Services"), 0), *task;
    FOREACH_ITEM (task, json_object_get(group, "Tasks"))
        other = other ? other : json_array_get(json_object_get(task, "Services"), 0);
    return json_pack("[{ss,ss,ss,so}]", "Name", name, "Provider",
                     other ? text_at(other, "Provider") : "nomad", "PortLabel", port, "Checks",
                     checks);
}

/* As the leader it stops first, so the driver can finish its calls. A frozen one is killed only
 * after its KillTimeout. With this driver away, Nomad does better to try the next client's than to
 * be held. */
static json_t *front_task(struct injection *injection, const json_t *group, const json_t *driver)
{
    json_t *arguments = list_of_texts((const char *[]){
        BACKEND, "--state-dir=${NOMAD_ALLOC_DIR}/data/csimux", "--hold-timeout=700ms",
        "--drain-timeout=18s", "--status-from=loopback", INJECTED_LIMITS, NULL});
    json_array_append_new(arguments,
                          json_sprintf("--plugin-id=%s", text_at(driver, "CSIPluginConfig.ID")));
    struct options options;
    bool is_sound =
        injection_add_flags(injection, arguments,
                            (const char *[]){"--listen=/csi.sock", "--orchestrator=nomad",
                                             "--health-listen=:1", NULL},
                            &options) &&
        (options.health_listen.port == 1 ||
         injection_refuse(injection, "after --: Nomad picks the health port"));
    options_free(&options);
    json_t *task = task_running(injection, driver, NOMAD_FRONT, FRONT_PORT, arguments, 256);
    json_object_update_new(
        task, json_pack("{sb,sO,s{sb},sI,so}", "Leader", true, "CSIPluginConfig",
                        json_object_get(driver, "CSIPluginConfig"), "Identity", "File", true,
                        "KillTimeout", SECONDS(20), "Services",
                        services_with(group, "csimux", FRONT_PORT,
                                      json_pack("[oo]", check_of("serves", "/healthz", 0),
                                                check_of("lives", "/livez", 3)))));
    if (!is_sound)
        json_decref(task);
    return is_sound ? task : NULL;
}

/* Nomad's checks cannot run a program. This answers the one that ends a frozen driver, so that the
 * verdict does not rest on the csimux that serves. If this freezes, it is back before that check
 * has failed often enough. */
static json_t *watch_task(const struct injection *injection, const json_t *group,
                          const json_t *driver)
{
    json_t *task =
        task_running(injection, driver, WATCH, WATCH_PORT,
                     json_pack("[sss]", "hook", "watch", "unix://" NOMAD_DRIVER_SOCKET), 32);
    json_array_append_new(member_at(task, "Config.args"),
                          json_incref(member_at(task, "Env.CSIMUX_HEALTH_LISTEN")));
    json_object_del(task, "Env");
    json_object_update_new(
        task, json_pack("{s{ss,sb},sI,so}", "Lifecycle", "Hook", "prestart", "Sidecar", true,
                        "KillTimeout", SECONDS(1), "Services",
                        services_with(group, WATCH, WATCH_PORT,
                                      json_pack("[o]", check_of("lives", "/livez", 1)))));
    return task;
}

/* It is stopped after csimux has drained, and if it is frozen it ignores SIGTERM. */
static json_t *driver_patch(const json_t *group, const json_t *driver)
{
    return json_pack("{ss,sn,sb,sI,so,so*}", "Name", text_at(driver, "Name"), "CSIPluginConfig",
                     "Leader", false, "KillTimeout", SECONDS(5), "Services",
                     services_with(group, "csimux-driver", WATCH_PORT,
                                   json_pack("[o]", check_of("responds", "/", 5))),
                     "Env",
                     *text_at(driver, "Env.CSI_ENDPOINT")
                         ? NULL
                         : json_pack("{ss}", "CSI_ENDPOINT", "unix://" NOMAD_DRIVER_SOCKET));
}

static json_int_t update_setting(const json_t *job, const json_t *group, const char *key)
{
    const json_t *own = json_object_get(json_object_get(group, "Update"), key);
    return json_is_integer(own) ? json_integer_value(own)
                                : json_integer_at(json_object_get(job, "Update"), key);
}

/* Nomad skips detaches while it knows of no controller, and can take 40 s to learn of a new one. */
static json_t *update_patch(const json_t *job, const json_t *group)
{
    json_int_t deadline = update_setting(job, group, "HealthyDeadline");
    bool is_hasty = update_setting(job, group, "MinHealthyTime") < SECONDS(45);
    bool has_room = !deadline || deadline > SECONDS(45);
    return is_hasty && has_room ? json_pack("{sI}", "MinHealthyTime", SECONDS(45)) : NULL;
}

json_t *nomad_tasks_patch(struct injection *injection, const json_t *job, const json_t *group,
                          const json_t *driver)
{
    json_t *front =
        can_run_beside(injection, group, driver) ? front_task(injection, group, driver) : NULL;
    if (!front)
        return NULL;
    const json_t *network = json_array_get(json_object_get(group, "Networks"), 0);
    return json_pack("{s[ooo],s[{so?,s[{ss},{ss}]}],so*}", "Tasks", driver_patch(group, driver),
                     front, watch_task(injection, group, driver), "Networks", "Mode",
                     network ? json_incref(json_object_get(network, "Mode")) : json_string("host"),
                     "DynamicPorts", "Label", FRONT_PORT, "Label", WATCH_PORT, "Update",
                     update_patch(job, group));
}

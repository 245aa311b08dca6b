#include "proxy/inject/driver_probes.h"

#define HOOK HOOK_FOLDER "/csimux", "hook"

/* In seconds. */
enum {
    START_PERIOD = 2,
    LEAST_START_TIME = 600,
    A_DAY = 86400,
    LIVE_PERIOD = 5,
    HOOK_TIME = 30 /* more than a hook takes to judge the driver, on a busy node too */
};

struct pace {
    json_int_t delay, period, timeout, failures;
};

static json_int_t setting(const json_t *probe, const char *key, json_int_t fallback)
{
    json_int_t value = json_integer_at(probe, key);
    return value <= 0 ? fallback : value < A_DAY ? value : A_DAY;
}

static json_int_t larger(json_int_t a, json_int_t b)
{
    return a > b ? a : b;
}

/* Its first delay is counted as failures, since the hook starts afresh each time. */
static struct pace pace_of(const json_t *probe)
{
    struct pace pace = {setting(probe, "initialDelaySeconds", 0),
                        setting(probe, "periodSeconds", 10), setting(probe, "timeoutSeconds", 1),
                        setting(probe, "failureThreshold", 3)};
    pace.failures += (pace.delay + pace.period - 1) / pace.period;
    return pace;
}

static json_int_t longest_time(struct pace pace)
{
    json_int_t time = pace.failures * larger(pace.period, pace.timeout);
    return time < A_DAY ? time : A_DAY;
}

/* The address and path that the probe asks, as arguments of the hook; NULL if that cannot ask it.
 */
static json_t *check_of(const json_t *probe, const json_t *driver)
{
    const json_t *get = json_object_get(probe, "httpGet"), *port = json_object_get(get, "port");
    if (json_is_string(port))
        port = json_object_get(
            item_named(json_object_get(driver, "ports"), "name", json_string_value(port)),
            "containerPort");
    const char *host = text_at(get, "host"), *path = text_at(get, "path");
    json_int_t number = json_integer_value(port);
    if (number <= 0 || number > UINT16_MAX || strcmp(text_at(get, "scheme"), "HTTPS") == 0 ||
        json_array_size(json_object_get(get, "httpHeaders")) ||
        (*host && strcmp(host, "localhost") != 0 && strcmp(host, "127.0.0.1") != 0))
        return NULL;
    struct pace pace = pace_of(probe);
    return json_pack("[ooooo]", json_sprintf("127.0.0.1:%d", (int)number),
                     json_sprintf("%s%s", *path == '/' ? "" : "/", path),
                     json_sprintf("%llds", pace.period), json_sprintf("%llds", pace.timeout),
                     json_sprintf("%lld", pace.failures));
}

/* A frozen driver ignores SIGTERM, hence the short grace. */
static json_t *probe_running(json_t *command, json_int_t period, json_int_t timeout,
                             json_int_t failures)
{
    return json_pack("{ss,s{so},sI,sI,sI,si}", "$patch", "replace", "exec", "command", command,
                     "periodSeconds", period, "timeoutSeconds", timeout, "failureThreshold",
                     failures, "terminationGracePeriodSeconds", 1);
}

static void add_probes(const struct controller *controller, const json_t *own, json_t *check,
                       json_t *patch)
{
    const char *folder = text_at(controller->mount, "mountPath");
    json_t *socket = json_sprintf("%s%s%.*s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                                  (int)controller->file.size, controller->file.data);
    json_int_t own_time = check ? longest_time(pace_of(own)) : 0;
    json_t *alive = json_pack("[sssO]", HOOK, "alive", socket);
    json_array_extend(alive, check);
    /* No `httpGet: null`: an apply on the server, such as Helm 4's, would keep the old handler. */
    json_object_set_new(patch, "livenessProbe",
                        probe_running(alive, LIVE_PERIOD, own_time + HOOK_TIME, 1));
    json_int_t start_time = check ? larger(own_time, LEAST_START_TIME) : A_DAY;
    if (!json_object_size(json_object_get(controller->driver, "startupProbe")))
        json_object_set_new(patch, "startupProbe",
                            probe_running(json_pack("[sssO]", HOOK, "started", socket),
                                          START_PERIOD, HOOK_TIME, start_time / START_PERIOD + 1));
    json_decref(socket);
}

void driver_probes_add(struct injection *injection, const struct controller *controller,
                       const char *health, json_t *patch)
{
    const json_t *own = json_object_get(controller->driver, "livenessProbe");
    json_t *check = check_of(own, controller->driver);
    if (check || !json_object_size(own))
        add_probes(controller, own, check, patch);
    else
        injection_note(injection,
                       "the driver's liveness probe is not plain HTTP, so it stays as it "
                       "is, and alone ends a frozen driver");
    json_decref(check);

    if (json_object_size(member_at(controller->driver, "lifecycle.preStop")))
        injection_note(injection, "the driver has its own preStop, so it may stop before csimux "
                                  "has finished its calls");
    else
        json_object_set_new(patch, "lifecycle",
                            json_pack("{s{ss,s{s[ssss]}}}", "preStop", "$patch", "replace", "exec",
                                      "command", HOOK, "wait", health));
}

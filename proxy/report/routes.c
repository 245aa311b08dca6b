#include "proxy/report/routes.h"

#include "proxy/core/wording.h"
#include "proxy/report/metrics.h"
#include "proxy/report/status_json.h"
#include "proxy/report/status_page.h"
#include "proxy/report/status_text.h"
#include "proxy/store/audit/audit_json.h"

#include <event2/http.h>

enum {
    SHORTEST_ITEM = 128, /* bytes; any item of the status's lists has more in its keys and nulls */
    STATUS_FORBIDDEN = 403
};

/* A fence's words hold ids, and so may a driver's reason for failing its heartbeat. */
static int write_health(struct buffer *body, const struct core *core, bool shows_ids)
{
    struct buffer detail = {0};
    enum health health = wording_health(&detail, core);
    buffer_add_text(body, wording_health_word(health));
    if (shows_ids)
        buffer_format(body, ": %s", buffer_text(&detail));
    buffer_add_char(body, '\n');
    buffer_free(&detail);
    return health == HEALTH_DOWN ? HTTP_SERVUNAVAIL : HTTP_OK;
}

static int write_whether_replicas_respond(struct buffer *body, const struct core *core,
                                          bool shows_ids)
{
    if (router_best_state(core->router) >= ROUTER_UNREADY) {
        buffer_add_text(body, "ok\n");
        return HTTP_OK;
    }
    buffer_add_text(body, "no replica responds");
    if (shows_ids) {
        buffer_add_text(body, ": ");
        wording_replicas(body, core);
    }
    buffer_add_char(body, '\n');
    return HTTP_SERVUNAVAIL;
}

static bool wants_uncut(const char *query)
{
    return query && strcmp(query, "all") == 0;
}

size_t routes_least_size(const struct core *core, const char *path, const char *query)
{
    if (strcmp(path, "/status") != 0 || !wants_uncut(query))
        return 0;
    const struct router_stats *stats = router_stats(core->router);
    size_t findings = core->auditor.orchestrator ? audit_count_findings(&core->auditor) : 0;
    return SHORTEST_ITEM * (stats->calls + stats->fences + stats->suspects + findings);
}

static bool is_for_people(const char *path)
{
    return strcmp(path, "/") == 0 || strcmp(path, "/status") == 0;
}

static int answer_monitor(const struct core *core, const char *path, bool shows_ids,
                          struct buffer *body, const char **type)
{
    if (strcmp(path, "/healthz") == 0)
        return write_health(body, core, shows_ids);
    if (strcmp(path, "/livez/replicas") == 0)
        return write_whether_replicas_respond(body, core, shows_ids);

    if (strcmp(path, "/livez") == 0) {
        buffer_add_text(body, "ok\n");
    } else if (strcmp(path, "/metrics") == 0) {
        *type = "text/plain; version=0.0.4; charset=utf-8";
        metrics_write(body, core, shows_ids);
    } else {
        buffer_add_text(body, "not found: try /, /healthz, /livez, /status or /metrics\n");
        return HTTP_NOTFOUND;
    }
    return HTTP_OK;
}

int routes_answer_without_ids(const struct core *core, const char *path, struct buffer *body,
                              const char **type)
{
    if (!is_for_people(path))
        return answer_monitor(core, path, false, body, type);
    buffer_add_text(body, "the status names volumes and nodes, and --status-from is loopback: "
                          "ask from csimux's own host or pod\n");
    return STATUS_FORBIDDEN;
}

int routes_answer(const struct core *core, const char *path, const char *query, struct buffer *body,
                  const char **type)
{
    if (!is_for_people(path))
        return answer_monitor(core, path, true, body, type);

    json_t *status = NULL;
    if (strcmp(path, "/") == 0) {
        *type = "text/html; charset=utf-8";
        status_page_write(body, status = status_json(core, false));
    } else if (query && strcmp(query, "format=text") == 0) {
        status_text_write(body, status = status_json(core, false), false, false);
    } else {
        *type = "application/json";
        json_write(body, status_json(core, wants_uncut(query)));
        buffer_add_char(body, '\n');
    }
    json_decref(status);
    return HTTP_OK;
}

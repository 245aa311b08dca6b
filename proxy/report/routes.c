#include "proxy/report/routes.h"

#include "proxy/core/wording.h"
#include "proxy/report/metrics.h"
#include "proxy/report/status_json.h"
#include "proxy/report/status_page.h"
#include "proxy/report/status_text.h"
#include "proxy/store/audit/audit_json.h"

#include <event2/http.h>

enum {
    SHORTEST_ITEM = 128 /* bytes; any item of the status's lists has more in its keys and nulls */
};

static int write_health(struct buffer *body, const struct core *core)
{
    struct buffer detail = {0};
    enum health health = wording_health(&detail, core);
    buffer_format(body, "%s: %s\n", wording_health_word(health), buffer_text(&detail));
    buffer_free(&detail);
    return health == HEALTH_DOWN ? HTTP_SERVUNAVAIL : HTTP_OK;
}

static int write_whether_replicas_respond(struct buffer *body, const struct core *core)
{
    if (router_best_state(core->router) >= ROUTER_UNREADY) {
        buffer_add_text(body, "ok\n");
        return HTTP_OK;
    }
    buffer_add_text(body, "no replica responds: ");
    wording_replicas(body, core);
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

int routes_answer(const struct core *core, const char *path, const char *query, struct buffer *body,
                  const char **type)
{
    if (strcmp(path, "/healthz") == 0)
        return write_health(body, core);
    if (strcmp(path, "/livez/replicas") == 0)
        return write_whether_replicas_respond(body, core);

    json_t *status = NULL;
    if (strcmp(path, "/livez") == 0) {
        buffer_add_text(body, "ok\n");
    } else if (strcmp(path, "/status") == 0 && query && strcmp(query, "format=text") == 0) {
        status_text_write(body, status = status_json(core, false), false, false);
    } else if (strcmp(path, "/status") == 0) {
        *type = "application/json";
        json_write(body, status_json(core, wants_uncut(query)));
        buffer_add_char(body, '\n');
    } else if (strcmp(path, "/metrics") == 0) {
        *type = "text/plain; version=0.0.4; charset=utf-8";
        metrics_write(body, core);
    } else if (strcmp(path, "/") == 0) {
        *type = "text/html; charset=utf-8";
        status_page_write(body, status = status_json(core, false));
    } else {
        buffer_add_text(body, "not found: try /, /healthz, /livez, /status or /metrics\n");
        return HTTP_NOTFOUND;
    }
    json_decref(status);
    return HTTP_OK;
}

#include "proxy/store/audit/node_watch.h"

#define INTERVAL (15 * ROUTER_SECOND)

static void on_listed(void *context, const json_t *nodes)
{
    struct node_watch *watch = context;
    loop_set_timer(watch->timer, INTERVAL);
    if (!nodes)
        return; /* the audit says what is wrong */
    json_t *lost = json_object();
    bool has_news = false;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const char *id = json_string_value(json_object_get(json_array_get(nodes, i), "ID"));
        has_news |= id && !json_object_get(watch->lost, id);
        json_object_set_new(lost, id, json_null());
    }
    json_decref(watch->lost);
    watch->lost = lost;
    if (has_news)
        router_node_lost(watch->router, loop_now());
}

static void on_due(evutil_socket_t fd, short events, void *context)
{
    struct node_watch *watch = context;
    orchestrator_ask_lost_nodes(watch->orchestrator, on_listed, watch);
}

void node_watch_start(struct node_watch *watch, struct orchestrator *orchestrator,
                      struct router *router, router_time audit_interval)
{
    if (audit_interval == ROUTER_NEVER || audit_interval <= 2 * INTERVAL)
        return;
    *watch = (struct node_watch){orchestrator, router, .timer = loop_new_timer(on_due, watch)};
    loop_set_timer(watch->timer, INTERVAL);
}

void node_watch_stop(struct node_watch *watch)
{
    if (watch->timer)
        event_free(watch->timer);
    json_decref(watch->lost);
}

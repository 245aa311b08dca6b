/* Notices within seconds that Nomad has lost a node, so that its volumes do not wait for an audit.
 */
#ifndef PROXY_STORE_NODE_WATCH_H
#define PROXY_STORE_NODE_WATCH_H

#include "proxy/base/loop.h"
#include "proxy/store/orchestrator/orchestrator.h"

/* All zeroes is one that has not been started. */
struct node_watch {
    struct orchestrator *orchestrator;
    struct router *router;
    struct event *timer;
    json_t *lost; /* their ids, as keys */
};

void node_watch_start(struct node_watch *watch, struct orchestrator *orchestrator,
                      struct router *router, router_time audit_interval);
void node_watch_stop(struct node_watch *watch);

#endif

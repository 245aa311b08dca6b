/* Writes what the router did to the log and to the history. */
#ifndef PROXY_CORE_EVENT_LOG_H
#define PROXY_CORE_EVENT_LOG_H

#include "routing/router.h"

/* The context is the `struct core`. */
void event_log_call_ended(void *context, const struct router_call_view *call, int code);
void event_log_created(void *context, struct router_bytes name, struct router_bytes volume,
                       bool was_heard);
void event_log_active_changed(void *context, const void *replica, enum router_switch why);
void event_log_replica_changed(void *context, const struct router_replica_view *replica,
                               enum router_state before);
void event_log_demotion_changed(void *context, const struct router_replica_view *replica);
void event_log_fence_changed(void *context, const struct router_fence_view *fence,
                             enum router_fence_change change);
void event_log_suspect_added(void *context, const struct router_suspect_view *suspect);
void event_log_store_changed(void *context, const char *problem);
void event_log_record_lost(void *context);

#endif

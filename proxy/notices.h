/* Writes what the router did to the log and to the history. */
#ifndef PROXY_NOTICES_H
#define PROXY_NOTICES_H

#include "routing/router.h"

void notice_call_ended(const struct router_call_view *call, int code);
void notice_active_changed(const void *link, enum router_switch why);
void notice_replica_changed(void *context, const struct router_replica_view *replica,
                            enum router_state before);
void notice_fence_changed(void *context, const struct router_fence_view *fence,
                          enum router_fence_change change);
void notice_suspect_added(void *context, const struct router_suspect_view *suspect);

#endif

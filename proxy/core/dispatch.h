/* Joins the router to the clients' side and the replicas' side, and carries out its actions. */
#ifndef CORE_DISPATCH_H
#define CORE_DISPATCH_H

#include "proxy/core/core.h"

/* Needs the loop. Call `home_start` before the first pass. It has no replicas until
 * `discovery_start`, and no clients until they are handed to `client_accept`. Past `max_clients`,
 * `max_overflow` more get only local answers. */
struct core *dispatch_start(const struct options *options, size_t max_clients, size_t max_overflow);
/* Fails what is still in flight. */
void dispatch_shut_down(struct core *core);
void dispatch_stop(struct core *core);

#endif

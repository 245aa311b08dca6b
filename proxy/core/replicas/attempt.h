/* One attempt of the router's, carried out as a stream on a link. */
#ifndef PROXY_CORE_REPLICAS_ATTEMPT_H
#define PROXY_CORE_REPLICAS_ATTEMPT_H

#include "proxy/core/clients/client.h"
#include "proxy/core/replicas/replica.h"

struct forward;

struct forward *forward_start(struct router_attempt *attempt, struct link *link,
                              struct request *request, router_time deadline);
struct reply *forward_reply(const struct forward *forward);
/* Resets the stream if it is open, and frees. With `let_run`, an exporter keeps an attach or
 * detach in its place, as it would if this process had died. */
void forward_cancel(struct forward *forward, bool let_run);

#endif

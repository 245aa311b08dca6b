/* One attempt of the router's, carried out as a stream to a replica. */
#ifndef CORE_REPLICAS_ATTEMPT_H
#define CORE_REPLICAS_ATTEMPT_H

#include "proxy/core/replicas/replica.h"

struct attempt;

struct attempt *attempt_send(struct router_attempt *handle, struct replica *replica,
                             struct request *request);
const struct request *attempt_request(const struct attempt *attempt);
struct reply *attempt_reply(const struct attempt *attempt);
void attempt_interrupt(struct attempt *attempt);
/* Resets the stream if it is open, and frees. With `let_run`, an exporter keeps an attach or
 * detach in its place, as it would if this process had died. */
void attempt_release(struct attempt *attempt, bool let_run);

#endif

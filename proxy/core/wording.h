/* The router's views in words, the same in errors, logs and the status. All of it is plain text. */
#ifndef PROXY_CORE_WORDING_H
#define PROXY_CORE_WORDING_H

#include "proxy/core/core.h"

enum health {
    HEALTH_HEALTHY,
    HEALTH_DEGRADED,
    HEALTH_DOWN
}; /* also `csimux check`'s exit code */

const char *wording_state(enum router_state state);
const char *wording_wait(enum router_wait wait); /* NULL for a running call */
const char *wording_cause(enum router_cause cause);
const char *wording_suspicion(enum router_suspicion cause);
const char *wording_attachment(enum router_kind kind); /* the method's name */
const char *wording_replica(const void *replica);      /* its name; NULL for NULL */
const char *wording_proof(enum router_proof proof);
const char *wording_health_word(enum health health);

void wording_reason(struct buffer *out, const struct core *core,
                    const struct router_replica_view *replica);
void wording_demotion(struct buffer *out, const struct router_demotion *demotion);
/* Each replica with its state and reason, cut to what a gRPC client will take. */
void wording_replicas(struct buffer *out, const struct core *core);
/* The messages of csimux's own errors. */
void wording_failure(struct buffer *out, const struct core *core,
                     const struct router_failure *failure);
/* To `csimux why`, after that, for a call that was held or refused for its volume's sake. */
void wording_pointer(struct buffer *out, const struct router_failure *failure);

/* Appends what follows the health word and a colon. */
enum health wording_health(struct buffer *out, const struct core *core);

#endif

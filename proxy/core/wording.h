/* The router's views in words, the same in errors, logs and the status. All of it is plain text. */
#ifndef PROXY_CORE_WORDING_H
#define PROXY_CORE_WORDING_H

#include "proxy/config/options.h"

enum health {
    HEALTH_HEALTHY,
    HEALTH_DEGRADED,
    HEALTH_DOWN
}; /* also `csimux check`'s exit code */

void explain_start(const struct options *options);

const char *wording_state(enum router_state state);
const char *wording_wait(enum router_wait wait); /* NULL for a running call */
const char *wording_cause(enum router_cause cause);
const char *wording_suspicion(enum router_suspicion cause);
const char *wording_attachment(enum router_kind kind); /* the method's name */
const char *wording_link(const void *link);            /* its name; NULL for NULL */

void explain_reason(struct buffer *out, const struct router_replica_view *replica);
/* Each replica with its state and reason, cut to what a gRPC client will take. */
void wording_replicas(struct buffer *out);
void wording_failure(struct buffer *out, const struct router_failure *failure);
/* Ends an error with the words on which Nomad tries again, if and only if `never_ran`. An exporter
 * never says them, since only the front knows of the call's other attempts. */
void explain_whether_it_ran(struct buffer *text, bool never_ran);

const char *wording_health_word(enum health health);
/* One line that begins with the word. */
enum health wording_health(struct buffer *out);

/* The shell command that frees the volume. Returns false if none can be given. */
bool wording_detach_command(struct buffer *out, const struct router_suspect_view *suspect);

#endif

/* The router's views in words, the same in errors, logs and the status. All of it is plain text. */
#ifndef PROXY_EXPLAIN_H
#define PROXY_EXPLAIN_H

#include "proxy/options.h"

enum health {
    HEALTH_HEALTHY,
    HEALTH_DEGRADED,
    HEALTH_DOWN
}; /* also `csimux check`'s exit code */

void explain_start(const struct options *options);

const char *explain_state(enum router_state state);
const char *explain_wait(enum router_wait wait); /* NULL for a running call */
const char *explain_cause(enum router_cause cause);
const char *explain_suspicion(enum router_suspicion cause);
const char *explain_attachment(enum router_kind kind); /* the method's name */
const char *explain_link(const void *link);            /* its name; NULL for NULL */

void explain_reason(struct buffer *out, const struct router_replica_view *replica);
/* Each replica with its state and reason, cut to what a gRPC client will take. */
void explain_replicas(struct buffer *out);
void explain_failure(struct buffer *out, const struct router_failure *failure);
/* Ends an error with the words on which Nomad tries again, if and only if `never_ran`. An exporter
 * never says them, since only the front knows of the call's other attempts. */
void explain_whether_it_ran(struct buffer *text, bool never_ran);

const char *explain_health_word(enum health health);
/* One line that begins with the word. */
enum health explain_health(struct buffer *out);

/* The shell command that frees the volume. Returns false if none can be given. */
bool explain_detach_command(struct buffer *out, const struct router_suspect_view *suspect);

#endif

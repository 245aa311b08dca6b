/* The volumes in trouble, explained from what is in memory. */
#ifndef PROXY_CORE_TROUBLES_H
#define PROXY_CORE_TROUBLES_H

#include "proxy/core/core.h"

enum {
    MAX_TROUBLES = 10
};

/* The command that mends a finding, for a shell that has csimux. */
void troubles_add_command(struct buffer *out, const struct core *core,
                          const struct audit_finding *finding);
json_t *troubles_json(const struct core *core);
/* The fleet's last audit: this front's, or else the one that the history has. */
json_t *troubles_audit_json(const struct core *core, size_t limit);
/* After an audit: logs what is new, and tells the other fronts. */
void troubles_share_audit(struct core *core);

#endif

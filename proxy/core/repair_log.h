/* What audits and repairs leave in the log, the recent events and Kubernetes' Events. */
#ifndef CORE_REPAIR_LOG_H
#define CORE_REPAIR_LOG_H

#include "proxy/core/core.h"

const char *repair_log_outcome_word(enum audit_outcome outcome);
void repair_log_audit(struct core *core);
void repair_log_ended(void *core, const struct audit_repair_view *repair);

#endif

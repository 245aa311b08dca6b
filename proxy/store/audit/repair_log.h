/* What audits and repairs leave in the log, the recent events and Kubernetes' Events. */
#ifndef PROXY_STORE_REPAIR_LOG_H
#define PROXY_STORE_REPAIR_LOG_H

#include "proxy/store/audit/auditor.h"

const char *repair_log_outcome_word(enum audit_outcome outcome);
const char *repair_log_outcome_meaning(enum audit_outcome outcome);
void repair_log_audit(const struct auditor *auditor);
void repair_log_ended(const struct auditor *auditor, const struct audit_repair_view *repair);

#endif

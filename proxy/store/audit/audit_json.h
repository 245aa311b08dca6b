/* The last audit in words and in JSON, for `csimux audit`, the status and the log. */
#ifndef PROXY_STORE_AUDIT_JSON_H
#define PROXY_STORE_AUDIT_JSON_H

#include "proxy/base/json.h"
#include "proxy/store/audit/auditor.h"

enum audit_result {
    AUDIT_IS_CLEAN,
    AUDIT_HAS_FINDINGS,
    AUDIT_COULD_NOT_TELL
};

const char *audit_kind_word(enum audit_kind kind);
const char *audit_evidence_words(enum audit_evidence evidence);
/* Adds the orchestrator's names for an item's ids; null for those that are not known. */
void audit_put_names(json_t *item, const struct auditor *auditor, bytes volume, bytes node);

/* These need --orchestrator. */
size_t audit_count_findings(const struct auditor *auditor);
enum audit_result audit_summary(struct buffer *out, const struct auditor *auditor);
json_t *audit_json(const struct auditor *auditor, size_t max_findings);

#endif

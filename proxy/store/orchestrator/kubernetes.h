/* Kubernetes: the record is in a ConfigMap, and a place is a pod. */
#ifndef PROXY_STORE_KUBERNETES_H
#define PROXY_STORE_KUBERNETES_H

#include "proxy/store/orchestrator/dialect.h"

#define KUBERNETES_HISTORY_SUFFIX "-history"

extern const struct dialect KUBERNETES_DIALECT;

/* Says why an answer is of no use. Returns true if the caller is to name an RBAC verb next. */
bool kubernetes_explain(const struct api_answer *answer, struct buffer *reason);

#endif

/* Adds csimux to Kubernetes manifests, or takes it out. */
#ifndef PROXY_INJECT_MANIFESTS_H
#define PROXY_INJECT_MANIFESTS_H

#include "proxy/inject/documents.h"
#include "proxy/inject/injection.h"

/* Adds what takes the document's place to `results`: nothing, or itself and then what it needs. */
bool manifests_rewrite(struct injection *injection, const struct documents *documents,
                       const json_t *document, json_t *results);

#endif

/* Nomad: the record is in a variable, and a place is an allocation. */
#ifndef PROXY_STORE_NOMAD_H
#define PROXY_STORE_NOMAD_H

#include "proxy/store/orchestrator/dialect.h"

extern const struct dialect NOMAD_DIALECT;

/* Says why an answer is of no use. Returns true if the caller is to name a permission next. */
bool nomad_explain(const struct api_answer *answer, struct buffer *reason);

#endif

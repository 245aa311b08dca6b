/* Adds csimux to a Nomad job in JSON, or takes it out. */
#ifndef PROXY_INJECT_NOMAD_JOB_H
#define PROXY_INJECT_NOMAD_JOB_H

#include "proxy/inject/injection.h"

bool nomad_job_is(const json_t *document);
/* Adds the changed document to `results`. */
bool nomad_job_rewrite(struct injection *injection, const json_t *document, json_t *results);

#endif

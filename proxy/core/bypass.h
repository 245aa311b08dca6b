/* Being bypassed: what the router needs to judge it by, and the words for it. */
#ifndef PROXY_CORE_BYPASS_H
#define PROXY_CORE_BYPASS_H

#include "proxy/core/core.h"

void bypass_watch(struct core *core); /* once the identity file has been read */
/* Each gives NULL unless this front is bypassed: the sign's name, or the cause and the remedy. */
const char *bypass_sign(const struct core *core);
const char *bypass_advice(const struct core *core);

#endif

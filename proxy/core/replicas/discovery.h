/* Turns the flags, the backends file and DNS into the set of links. */
#ifndef PROXY_CORE_REPLICAS_DISCOVERY_H
#define PROXY_CORE_REPLICAS_DISCOVERY_H

#include "proxy/config/options.h"

/* Fails, with `error`, if the backends file is bad. Call `discovery_stop` either way. */
bool discovery_start(const struct options *options, struct buffer *error);
void discovery_stop(void);
void discovery_reload(void);
/* The host names that stand for no replica at all, each with the reason. */
void discovery_each_unresolved(void (*visit)(void *, const char *name, const char *problem),
                               void *context);

#endif

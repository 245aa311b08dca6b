/* Keeps a host name's addresses up to date, through libevent's resolver. */
#ifndef PROXY_CORE_REPLICAS_RESOLVER_H
#define PROXY_CORE_REPLICAS_RESOLVER_H

#include "proxy/base/loop.h"
#include "proxy/config/options.h"

struct lookup;

struct resolution {
    struct endpoint endpoint;
    struct endpoint_list addresses; /* for each family, from the last answer that had any */
    size_t fresh;                   /* the first so many are from the latest answer */
    const char *problem;            /* why there are no addresses, or no fresh ones */
    struct event *timer;
    struct lookup *lookup; /* in flight */
};

/* `changed` is deferred after each answer. */
void resolver_start(const struct options *options, struct deferred *changed);
/* Every resolution must have been stopped. */
void resolver_stop(void);

void resolution_start(struct resolution *resolution, const struct endpoint *endpoint);
void resolution_stop(struct resolution *resolution);

#endif

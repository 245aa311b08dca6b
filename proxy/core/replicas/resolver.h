/* Keeps a host name's addresses up to date. */
#ifndef CORE_REPLICAS_RESOLVER_H
#define CORE_REPLICAS_RESOLVER_H

#include "proxy/base/loop.h"
#include "proxy/config/options.h"

struct resolver {
    const struct options *options;
    struct deferred *changed;
    struct endpoint endpoint;
    struct endpoint_list addresses; /* for each family, from the last answer that had any */
    size_t fresh;                   /* the first so many are from the latest answer */
    const char *problem;            /* why there are no addresses, or no fresh ones */
    struct event *timer;
    struct dns_lookup *lookup; /* in flight */
};

/* `changed` is deferred after each answer. */
void resolver_start(struct resolver *resolver, const struct options *options,
                    const struct endpoint *endpoint, struct deferred *changed);
void resolver_stop(struct resolver *resolver);

#endif

/* Turns the flags, the backends file and DNS into the set of replicas. */
#ifndef CORE_REPLICAS_DISCOVERY_H
#define CORE_REPLICAS_DISCOVERY_H

#include "proxy/config/options.h"
#include "proxy/core/replicas/replica.h"

struct discovery {
    const struct options *options;
    struct replicas *replicas;
    TAILQ_HEAD(, source) sources; /* by order */
    bool file_is_blank;           /* its sources are then those it last had */
    struct watch *watch;
    struct deferred reconcile;
};

/* Fails, with `error`, if the backends file is bad. Call `discovery_stop` either way. */
bool discovery_start(struct discovery *discovery, const struct options *options,
                     struct replicas *replicas, struct buffer *error);
void discovery_stop(struct discovery *discovery); /* harmless on one that is all zeroes */
void discovery_reload(struct discovery *discovery);
/* The host names that stand for no replica at all, each with the reason. */
void discovery_each_unresolved(const struct discovery *discovery,
                               void (*visit)(void *, const char *name, const char *problem),
                               void *context);

#endif

/* Asks the driver where volumes are attached, with ListVolumes or ControllerGetVolume. The calls go
 * through the router like any client's reads. */
#ifndef PROXY_STORE_DRIVER_QUERY_H
#define PROXY_STORE_DRIVER_QUERY_H

#include "proxy/wire/identity.h"
#include "routing/router.h"

#include <sys/queue.h>

struct driver_queries {
    struct router *router;
    const struct identity *identity; /* the one being served */
    bool are_over;                   /* as in a drain, which they must not prolong */
    LIST_HEAD(, driver_query) all;
};

/* Comes exactly once, and never at once. The sight is borrowed. */
typedef void driver_query_done(void *context, const struct audit_sight *sight);

/* About those volumes at least. It copies them. */
void driver_query_start(struct driver_queries *queries, const bytes *volumes, size_t count,
                        driver_query_done *done, void *context);
/* Fails those that are left. The router must have been shut down, so that none begins another. */
void driver_queries_stop(struct driver_queries *queries);

/* The router's `answer` and `fail`, for a request that `is_own`. */
void driver_query_answered(void *caller, struct reply *reply);
void driver_query_failed(void *caller, const char *cause);

#endif

/* The change to a controller's pod. csimux takes the socket's place: the driver gets a volume of
 * its own at its old path, so that no sidecar is changed, and none can be missed. */
#ifndef PROXY_INJECT_POD_PATCH_H
#define PROXY_INJECT_POD_PATCH_H

#include "proxy/inject/controller.h"

#define OWNER_LABEL "csimux/for" /* on the pods, and on each object that is added for them */

/* What the pods and their objects must agree on. */
struct pod_names {
    struct buffer own;    /* of their account, role and service */
    struct buffer ledger; /* this and the port are set by `pod_patch` */
    int exporter_port;
};

/* Returns a patch of the pod's template, or NULL. */
json_t *pod_patch(struct injection *injection, const struct controller *controller,
                  const json_t *metadata, struct pod_names *names);

#endif

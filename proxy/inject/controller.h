/* Tells a CSI controller's pod from others, and finds its driver and socket. It knows no chart. */
#ifndef PROXY_INJECT_CONTROLLER_H
#define PROXY_INJECT_CONTROLLER_H

#include "proxy/inject/injection.h"

/* Its values are borrowed from the pod. */
struct controller {
    const json_t *pod, *driver;
    const json_t *mount; /* the driver's, of the folder that has the socket */
    struct buffer file;  /* the socket's name there */
    const char *named;   /* --container's list, or NULL */
};

bool controller_is_in(const json_t *pod);
/* Free `file` either way. */
bool controller_find(struct injection *injection, const json_t *pod, struct controller *controller);
/* The driver's containers, and any sidecar that checks on it: its verdict must not be about csimux.
 */
bool controller_keeps_direct(const struct controller *controller, const json_t *container);

#endif

/* What the driver's container gains: probes that end it if it freezes, and a wait for csimux before
 * it stops. They run `csimux hook` there, so that no fault of the proxy can end the driver. */
#ifndef PROXY_INJECT_DRIVER_PROBES_H
#define PROXY_INJECT_DRIVER_PROBES_H

#include "proxy/inject/controller.h"

#define HOOK_FOLDER "/csimux-hook"

/* Adds them to the container's patch. `health` is the HOST:PORT of the csimux that dials the
 * driver. */
void driver_probes_add(struct injection *injection, const struct controller *controller,
                       const char *health, json_t *patch);

#endif

/* The change to a Nomad group. csimux becomes the plugin, and the driver a task beside it. */
#ifndef PROXY_INJECT_NOMAD_TASKS_H
#define PROXY_INJECT_NOMAD_TASKS_H

#include "proxy/inject/injection.h"

#define NOMAD_FRONT "csimux"
/* Short, since a path holds 107 bytes. */
#define NOMAD_DRIVER_SOCKET "${NOMAD_ALLOC_DIR}/drv.sock"

/* Returns a patch of the group, or NULL. */
json_t *nomad_tasks_patch(struct injection *injection, const json_t *job, const json_t *group,
                          const json_t *driver);

#endif

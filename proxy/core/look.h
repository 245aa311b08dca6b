/* Answers `csimux detach`'s Look: a volume's ids, its claims, and where the driver has it. */
#ifndef CORE_LOOK_H
#define CORE_LOOK_H

#include "proxy/core/clients/client_stream.h"
#include "proxy/core/core.h"

/* Returns false if the request cannot be read. */
bool look_start(struct core *core, struct client_stream *stream);
void looks_free(struct core *core); /* once nothing can answer them any more */

#endif

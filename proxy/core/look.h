/* Keeps the stream of a Look or Locate call, from `csimux detach`, until it has its answer. */
#ifndef CORE_LOOK_H
#define CORE_LOOK_H

#include "proxy/core/clients/client_stream.h"
#include "proxy/core/core.h"

/* Returns false if the request cannot be read. */
bool look_start(struct core *core, struct client_stream *stream);
void looks_free(struct core *core); /* once nothing can answer them any more */

#endif

/* Answers `csimux why`: reads the claims and the history afresh, and asks the driver. */
#ifndef PROXY_CORE_WHY_H
#define PROXY_CORE_WHY_H

#include "proxy/core/core.h"

bool why_start(struct core *core, struct client_stream *stream); /* false if it cannot be read */
void whys_take_history(void *core);
void whys_free(struct core *core); /* once the driver's queries have stopped */

#endif

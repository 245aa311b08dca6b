/* Answers the calls that are for csimux itself: a front's Vouch, and an operator's commands. */
#ifndef CORE_CONTROL_H
#define CORE_CONTROL_H

#include "proxy/core/clients/client_stream.h"
#include "proxy/core/core.h"

void control_answer(struct core *core, struct client_stream *stream);
/* The router's `unfenced`. */
void control_unfenced(void *core, void *unfencing, size_t lifted, const char *problem);

#endif

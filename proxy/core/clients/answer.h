/* Sends a reply to a client, whole or as it streams in. */
#ifndef CORE_CLIENTS_ANSWER_H
#define CORE_CLIENTS_ANSWER_H

#include "proxy/core/clients/client_stream.h"

/* Starts sending the reply, or sends what has been added to it since. */
void answer_with(struct client_stream *stream, struct reply *reply);

/* These are csimux's own answers, so they also tell a front how the replica is. */
/* Takes the reference to `reply`, which nothing else may hold. */
void answer_locally(struct client_stream *stream, struct reply *reply);
/* `fence` is the one that stopped the call, or NULL. */
void answer_with_error(struct client_stream *stream, int code, const char *text,
                       enum router_outcome outcome, const struct router_fence_view *fence);
/* Takes the reply. For control calls: to a front, a report means that a call of its own has been
 * turned back. */
void answer_without_report(struct client_stream *stream, struct reply *reply);

#endif

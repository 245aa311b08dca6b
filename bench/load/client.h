// A gRPC client for unary calls, over a fixed number of channels. A channel has one connection at
// a time, and dials again when that is lost or told to go away. Calls are never retried.
// With --dial-each-call there are no channels, and each call has a connection of its own.
#pragma once

#include "bench/load/requests.h"

#include <event2/event.h>

enum {
    MESSAGE_BYTES = 200
};

// Runs once for each call, never from inside client_call(). It may start further calls.
typedef void client_on_answer(void *caller, enum grpc_status status, const char *message);

// Connects every channel that there is, or exits.
struct client *client_new(struct event_base *base, const struct options *options,
                          client_on_answer *on_answer);
void client_free(struct client *client);

// Takes over the request's body.
void client_call(struct client *client, size_t channel, struct request request, void *caller);

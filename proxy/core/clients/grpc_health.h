/* gRPC's own health service, answered for the replicas as a whole. */
#ifndef CORE_CLIENTS_GRPC_HEALTH_H
#define CORE_CLIENTS_GRPC_HEALTH_H

#include "proxy/core/clients/client_stream.h"

void grpc_health_answer(struct client_stream *stream);
/* Tells each watcher, if that is news to it. A drain ends every watch. */
void grpc_health_review(struct clients *clients);

#endif

/* The one place that sends events to the router, and carries out its actions. */
#ifndef PROXY_CORE_DISPATCH_H
#define PROXY_CORE_DISPATCH_H

#include "proxy/core/clients/client.h"
#include "proxy/core/replicas/replica.h"

void driver_start(const struct options *options);
void driver_stop(void);
/* Fails what is still in flight. */
void driver_shut_down(void);

/* For the read-only views. */
const struct router *driver_router(void);
struct router_replica_view driver_view(const struct link *link);
/* How long a replica may send nothing before it counts as silent. */
router_time driver_silence_time(void);

/* Probe, the health check and the cached identity. Returns false if a replica has to answer. */
bool driver_answer_locally(struct client_stream *stream);
void driver_submit(struct client_stream *stream, const struct router_request *request);
void driver_caller_left(struct client_stream *stream, bool cancelled);
/* Adds to a header list what an exporter tells its front. */
void driver_write_report(struct buffer *list, enum exporter_outcome outcome);

void driver_add_replica(struct link *link, unsigned order);
void driver_keep_replica(struct link *link, unsigned order);
void driver_remove_replica(struct link *link, bool blank);
void driver_replica_identified(struct link *link);
/* The link has learned something that may be worth serving. */
void driver_offer_identity(const struct link *link);
void driver_replica_heard(struct link *link);
void driver_replica_probed(struct link *link, enum router_probe_result result, const char *reason);
void driver_replica_reported(struct link *link, enum router_state state, const char *reason);
void driver_replica_down(struct link *link, const char *reason);

void driver_attempt_written(struct router_attempt *attempt);
struct client_stream *driver_attempt_answering(struct router_attempt *attempt);
void driver_attempt_ended(struct router_attempt *attempt, enum replica_stream_end end, int code);
void driver_attempt_broken(struct router_attempt *attempt);

#endif

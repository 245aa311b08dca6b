/* A call to an exporter itself, which goes whatever the state of its replica. */
#ifndef CORE_REPLICAS_EXPORTER_CALL_H
#define CORE_REPLICAS_EXPORTER_CALL_H

#include "proxy/net/channel.h"

struct exporter_call;
LIST_HEAD(exporter_calls, exporter_call);

/* `reply` is NULL unless it is an OK. This comes once, within a few seconds, and never at once. */
typedef void exporter_answered(void *context, const struct reply *reply);

/* Takes the request. Returns false, with no call to `answered`, unless `channel` is open to an
 * exporter. */
bool exporter_call_start(struct exporter_calls *calls, struct channel *channel,
                         struct request *request, exporter_answered *answered, void *context);
void exporter_calls_give_up(struct exporter_calls *calls);

#endif

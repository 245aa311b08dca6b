/* Joins the router's audit and repairs to the orchestrator, the driver and the state directory. */
#ifndef CORE_AUDITOR_H
#define CORE_AUDITOR_H

#include "proxy/core/clients/client_stream.h"
#include "proxy/core/core.h"

/* After `ledger_start`. Fails, with `error`, if the secrets file is bad. */
bool auditor_start(struct core *core, struct buffer *error);
void auditor_before_wait(struct auditor *auditor);
void auditor_stop(struct auditor *auditor); /* after `ledger_stop`, and before the router goes */
void auditor_free(struct auditor *auditor); /* after that */
/* Answers `csimux audit`, once a new audit has ended. */
void auditor_answer(struct core *core, struct client_stream *stream);

#endif

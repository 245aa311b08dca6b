/* Joins the auditor to the router, and to the clients that wait for an audit or a repair. */
#ifndef CORE_AUDITOR_H
#define CORE_AUDITOR_H

#include "proxy/core/clients/client_stream.h"
#include "proxy/core/core.h"

/* After `home_start`. Fails, with `error`, if the secrets file is bad. */
bool auditor_start(struct core *core, struct buffer *error);
void auditor_begin(struct core *core); /* once the ledger is in the store */
void auditor_stop(struct core *core);  /* after `ledger_stop`, and before the router goes */
/* Answers `csimux audit`, once a new audit has ended. */
void auditor_answer(struct core *core, struct client_stream *stream);

#endif

/* Joins the router's audit and repairs to the orchestrator, the driver and the state directory. */
#ifndef CORE_AUDITOR_H
#define CORE_AUDITOR_H

#include "proxy/core/clients/client_stream.h"
#include "proxy/store/inventory.h"
#include "routing/audit.h"

struct core;

struct auditor {
    struct core *core;           /* NULL without --orchestrator */
    struct inventory *inventory; /* the last whole one, which also gives names; or NULL */
    LIST_HEAD(, audit_question) questions;
    LIST_HEAD(, audit_waiter) waiters;
    size_t waiter_count;
    struct buffer secrets; /* a header list, as last read */
    struct event *save;
    uint64_t saved_changes;
    router_time save_gap;
};

/* After `ledger_start`. Fails, with `error`, if the secrets file is bad. */
bool auditor_start(struct core *core, struct buffer *error);
void auditor_before_wait(struct auditor *auditor);
void auditor_stop(struct auditor *auditor); /* after `ledger_stop`, and before the router goes */
void auditor_free(struct auditor *auditor); /* after that */
const struct cluster *auditor_cluster(const struct auditor *auditor); /* or NULL */
/* Answers `csimux audit`, once a new audit has ended. */
void auditor_answer(struct core *core, struct client_stream *stream);

#endif

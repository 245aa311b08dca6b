/* What the proxy keeps for audits. auditor.h drives it; the rest only look names up. */
#ifndef CORE_AUDITOR_STATE_H
#define CORE_AUDITOR_STATE_H

#include "proxy/store/audit/inventory.h"
#include "routing/audit.h"

#include <sys/queue.h>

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

static inline const struct cluster *auditor_cluster(const struct auditor *auditor)
{
    return auditor->inventory ? inventory_cluster(auditor->inventory) : NULL;
}

#endif

/* Why a volume is stuck, if it is. Where several things are wrong, it is the one to mend first. */
#ifndef ROUTING_REPAIR_VERDICT_H
#define ROUTING_REPAIR_VERDICT_H

#include "routing/ledger/terms.h"
#include "routing/repair/terms.h"

enum verdict_kind {
    VERDICT_OK,
    VERDICT_RUNNING,
    /* With these two, csimux cannot tell. */
    VERDICT_UNKNOWN,
    VERDICT_WAITING, /* a workload does, and nothing is known to be in its way */
    /* With the rest it is stuck. */
    VERDICT_NO_DRIVER,
    VERDICT_NO_LEDGER,
    VERDICT_FENCED,
    VERDICT_NODE_LOST,
    VERDICT_CLAIM_STUCK,
    VERDICT_DANGLING,
    VERDICT_FAILING,
    VERDICT_MISSING,
    VERDICT_TWINS,
    VERDICT_ORPHAN,
    VERDICT_KINDS
};

/* What the router does not know by itself. */
struct verdict_question {
    struct router_bytes volume;
    const struct cluster *cluster;   /* NULL if the claims are not known */
    bool has_orchestrator;           /* so that there are claims to know */
    const struct audit_sight *sight; /* or NULL */
    enum audit_mode repair;
    bool is_orphan;         /* it was made for a caller that had gone */
    bool has_failed_lately; /* the last thing in its history is a call that failed */
};

/* It borrows from the question and the router. What does not apply is empty, NULL or 0. */
struct verdict {
    enum verdict_kind kind;
    const struct cluster_volume *volume;
    const struct cluster_claim *user, *waiter, *blocker;

    struct router_bytes holder; /* the node that has it; of several, the one to free */
    enum audit_evidence evidence;
    bool is_nowhere; /* by the driver's word */

    enum router_kind call; /* that runs, or is held */
    struct router_bytes call_node;
    const struct router_route *route; /* of another front's call that runs */
    struct router_fence_view fence;
    router_time since;

    bool takes_detach,
        takes_force;      /* from `holder`; with a blocker, beside the orchestrator's command */
    bool reaches_waiter;  /* that detach would, if its attach has succeeded by then */
    bool is_repaired;     /* by itself, in time */
    bool rests_on_driver; /* which has not been heard, and might change it */
};

#endif

/* What `csimux detach` asks first: a volume's ids, its claims, and where the driver has it. */
#ifndef PROXY_STORE_LOOK_H
#define PROXY_STORE_LOOK_H

#include "proxy/base/json.h"
#include "proxy/store/audit/auditor.h"

/* Its owner sets the first group. */
struct look {
    const struct auditor *auditor;
    struct buffer volume, node;      /* ids or names; with no node, every node */
    struct router_consent consent;   /* its life and time */
    void (*done)(struct look *look); /* never comes at once */

    json_t *answer;
    struct inventory *reading;
    bool node_may_be_a_name; /* of a node whose id the orchestrator has lost */
};

void look_begin(struct look *look, bool wants_claims);
void look_clear(struct look *look); /* in `done`, or once nothing can answer it any more */

#endif

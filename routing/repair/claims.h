/* What the orchestrator's objects amount to. Each is a claim, whatever its state; these give its
 * flags, and leave its texts empty. Times are the server's, in seconds since 1970, or 0. */
#ifndef ROUTING_REPAIR_CLAIMS_H
#define ROUTING_REPAIR_CLAIMS_H

#include "routing/repair/cluster.h"

struct claim_attachment {
    bool says_attached, is_being_deleted, node_exists, has_node_id;
    int64_t created, deleted, node_silent_since;
};

struct claim_allocation {
    enum claim_status {
        CLAIM_OTHER_STATUS,
        CLAIM_PENDING,
        CLAIM_RUNNING,
        CLAIM_ENDED,
        CLAIM_NODE_LOST,
        CLAIM_DISCONNECTED, /* it is meant to run on, out of touch */
        CLAIM_COLLECTED,    /* only the volume still names it */
    } status;
    bool is_meant_to_run, has_begun_a_task, node_is_gone;
    int64_t changed;
};

struct cluster_claim claim_of_attachment(struct claim_attachment attachment, int64_t now);
/* In `volumesInUse`, with no attachment. A dead node's entries stay for ever. */
struct cluster_claim claim_of_bare_entry(bool node_is_silent);
struct cluster_claim claim_of_allocation(struct claim_allocation allocation, int64_t now);

/* How an attachment counts, given the id that its node has now, if any, and whether that node lists
 * the volume in `volumesInUse`. */
enum claim_counting {
    CLAIM_ALONE,
    CLAIM_FOR_BOTH_IDS,
    CLAIM_AS_THE_ENTRY,
};
enum claim_counting claim_counting(struct router_bytes attached_id, struct router_bytes present_id,
                                   bool is_in_use);

#endif

#include "routing/repair/claims.h"

#include <string.h>

enum {
    STALE_SECONDS = 600,
    SECONDS_TO_GO = 60,
    NOMAD_SWEEP_SECONDS = 600, /* one comes every five minutes, for volumes unchanged for five */
};

static bool is_older_than(int64_t seconds, int64_t time, int64_t now)
{
    return time > 0 && now > 0 && now - time > seconds;
}

struct cluster_claim claim_of_attachment(struct claim_attachment attachment, int64_t now)
{
    bool is_leaving = attachment.is_being_deleted;
    enum cluster_trouble of_node = !attachment.node_exists        ? CLUSTER_NODE_IS_GONE
                                   : attachment.node_silent_since ? CLUSTER_NODE_IS_SILENT
                                                                  : CLUSTER_NO_TROUBLE;
    struct cluster_claim claim = {.is_pending = !attachment.says_attached && !is_leaving,
                                  .is_attached = attachment.says_attached && !is_leaving,
                                  .is_in_use = !is_leaving};
    if (is_leaving && is_older_than(SECONDS_TO_GO, attachment.deleted, now)) {
        claim.trouble = of_node ? of_node : CLUSTER_WILL_NOT_GO;
        claim.detach_step = of_node ? CLUSTER_DETACH_AFTER : CLUSTER_DETACH_FIRST;
        claim.trouble_since = attachment.deleted;
    } else if (!is_leaving) {
        claim.trouble = of_node;
        /* The attacher cannot name a node that has gone, unless it noted its id. */
        if (!attachment.node_exists && !attachment.has_node_id)
            claim.detach_step = CLUSTER_DETACH_AFTER;
        claim.trouble_since = attachment.node_silent_since;
    }
    /* Nothing records when a node was deleted, so the attachment's age stands for that. */
    int64_t since = claim.trouble_since ? claim.trouble_since : attachment.created;
    claim.is_stale = claim.trouble && is_older_than(STALE_SECONDS, since, now);
    return claim;
}

struct cluster_claim claim_of_bare_entry(bool node_is_silent)
{
    return (struct cluster_claim){.is_in_use = true, .is_expected = !node_is_silent};
}

static enum cluster_trouble trouble_of(struct claim_allocation allocation, int64_t now)
{
    if (allocation.status == CLAIM_NODE_LOST || allocation.status == CLAIM_DISCONNECTED)
        return allocation.node_is_gone ? CLUSTER_NODE_IS_GONE : CLUSTER_NODE_IS_SILENT;
    bool lingers =
        allocation.status == CLAIM_ENDED && is_older_than(SECONDS_TO_GO, allocation.changed, now);
    return lingers || allocation.status == CLAIM_COLLECTED ? CLUSTER_WILL_NOT_GO
                                                           : CLUSTER_NO_TROUBLE;
}

struct cluster_claim claim_of_allocation(struct claim_allocation allocation, int64_t now)
{
    bool is_given_up = allocation.status == CLAIM_NODE_LOST || allocation.status == CLAIM_COLLECTED;
    enum cluster_trouble trouble = trouble_of(allocation, now);
    int64_t since = trouble ? allocation.changed : 0;
    return (struct cluster_claim){
        /* It is also pending through an image pull or a restart's delay, with its disk mounted. */
        .is_pending = allocation.status == CLAIM_PENDING && allocation.is_meant_to_run &&
                      !allocation.has_begun_a_task,
        .is_attached = allocation.status == CLAIM_RUNNING,
        /* One that has been told to stop may write until it has. */
        .is_in_use = !is_given_up && allocation.status != CLAIM_ENDED,
        .is_stale = is_given_up || is_older_than(STALE_SECONDS, since, now),
        .trouble = trouble,
        .trouble_since = since,
        .trouble_ends =
            allocation.status == CLAIM_NODE_LOST && since ? since + NOMAD_SWEEP_SECONDS : 0,
        /* A collection may drop the node before it has detached, and then never does. */
        .detach_step = CLUSTER_DETACH_FIRST};
}

enum claim_counting claim_counting(struct router_bytes attached_id, struct router_bytes present_id,
                                   bool is_in_use)
{
    /* A node that was made again may have a new id, which an entry in use already stands for. */
    if (present_id.size && (attached_id.size != present_id.size ||
                            memcmp(attached_id.data, present_id.data, present_id.size) != 0))
        return is_in_use ? CLAIM_ALONE : CLAIM_FOR_BOTH_IDS;
    return is_in_use ? CLAIM_AS_THE_ENTRY : CLAIM_ALONE;
}

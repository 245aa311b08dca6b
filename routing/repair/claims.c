#include "routing/repair/claims.h"

#include <string.h>

enum {
    STALE_SECONDS = 600
};

static bool is_long_ago(int64_t time, int64_t now)
{
    return time > 0 && now > 0 && now - time > STALE_SECONDS;
}

struct cluster_claim claim_of_attachment(struct claim_attachment attachment, int64_t now)
{
    /* Nothing records when a node was deleted, so the attachment's last change stands for that. */
    int64_t changed = attachment.is_being_deleted ? attachment.deleted : attachment.created;
    return (struct cluster_claim){
        .is_pending = !attachment.says_attached && !attachment.is_being_deleted,
        .is_attached = attachment.says_attached && !attachment.is_being_deleted,
        .is_in_use = !attachment.is_being_deleted,
        .is_stale = !attachment.node_exists && is_long_ago(changed, now)};
}

struct cluster_claim claim_of_bare_entry(void)
{
    return (struct cluster_claim){.is_in_use = true};
}

struct cluster_claim claim_of_allocation(struct claim_allocation allocation, int64_t now)
{
    bool has_gone = allocation.status == CLAIM_ENDED || allocation.status == CLAIM_NODE_LOST;
    return (struct cluster_claim){
        /* It is also pending through an image pull or a restart's delay, with its disk mounted. */
        .is_pending = allocation.status == CLAIM_PENDING && allocation.is_meant_to_run &&
                      !allocation.has_begun_a_task,
        .is_attached = allocation.status == CLAIM_RUNNING,
        /* One that has been told to stop may write until it has. */
        .is_in_use = !has_gone && allocation.status != CLAIM_COLLECTED,
        .is_stale = allocation.status == CLAIM_COLLECTED ||
                    ((has_gone || allocation.status == CLAIM_DISCONNECTED) &&
                     is_long_ago(allocation.changed, now))};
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

/* What an audit's first pass changes among the ledger's suspects. */
#include "routing/repair/private.h"

enum {
    MAX_SHARED_TWINS = ROUTER_MAX_SUSPECTS / 2
};

struct evidence {
    const struct cluster *cluster;
    const struct listing *listing;
};

/* Such a volume cannot have been attached to a second node. */
static bool has_its_one_holder(const struct cluster_volume *volume)
{
    return !volume->is_multi_node && volume->claim_count == 1 && volume->claims->is_attached;
}

static bool is_attached_elsewhere(const struct listing *listing,
                                  const struct router_suspect_view *suspect)
{
    struct router_bytes holder;
    for (size_t position = 0; (holder = listing_next(listing, suspect->volume, &position)).size;) {
        if (!cluster_ids_alike(holder, suspect->node))
            return true;
    }
    return false;
}

static bool is_disproved(const void *context, const struct router_suspect_view *suspect)
{
    const struct evidence *evidence = context;
    const struct cluster_volume *volume = cluster_find_volume(evidence->cluster, suspect->volume);
    if (suspect->cause == ROUTER_TWINS)
        return !volume || !volume->twin_name.size;
    if (!volume) /* nor is it attached, or it would count as new */
        return true;
    struct router_bytes holder = suspect->detach_from;
    const struct cluster_claim *claim = holder.size ? cluster_find_claim(volume, holder) : NULL;
    bool is_unfinished = suspect->cause == ROUTER_PUBLISH_UNFINISHED,
         has_expired = suspect->cause == ROUTER_PUBLISH_FENCE_EXPIRED;
    /* That it is not so now says nothing of a call that its driver has never let go of. */
    if (has_expired || (is_unfinished && claim))
        return claim && claim->is_attached;
    if (!listing_has(evidence->listing, volume->id))
        return is_unfinished && has_its_one_holder(volume);
    return holder.size ? !listing_has_it_on(evidence->listing, volume->id, holder)
                       : !is_attached_elsewhere(evidence->listing, suspect);
}

/* The ledger may have kept only digests, so it is first given every id that this pass has. */
void suspects_review(struct audit *audit, const struct audit_sight *sight,
                     const struct listing *listing)
{
    struct ledger *ledger = audit->ledger;
    const struct cluster *cluster = audit->whole.cluster;
    for (size_t i = 0; i < cluster->volume_count; i++)
        ledger_learn_id(ledger, cluster->volumes[i].id, false);
    for (size_t i = 0; i < cluster->node_count; i++)
        ledger_learn_id(ledger, cluster->nodes[i].id, false);
    for (size_t i = 0; i < sight->count; i++) {
        const struct audit_attachment *each = &sight->attachments[i];
        if (!each->node.size)
            continue;
        ledger_learn_id(ledger, each->volume, !cluster_find_volume(cluster, each->volume));
        ledger_learn_id(ledger, each->node, false);
    }
    ledger_clear_suspects(ledger, audit->pass.began, is_disproved,
                          &(struct evidence){cluster, listing});
}

void twins_share(struct audit *audit)
{
    const struct cluster *cluster = audit->whole.cluster;
    for (size_t i = 0, count = 0; i < cluster->volume_count && count < MAX_SHARED_TWINS; i++) {
        if (!cluster->volumes[i].twin_name.size)
            continue;
        ledger_note_twins(audit->ledger, cluster->volumes[i].id);
        count++;
    }
}

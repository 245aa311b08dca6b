#include "routing/repair/detach.h"

#include "routing/base/base.h"

bool detach_is_opposed_by(const struct cluster_claim *claim, struct router_bytes node,
                          bool reaches_any_node)
{
    bool is_reached = reaches_any_node || !claim->node.size || detach_reaches(node, claim->node);
    if (cluster_claim_waits(claim))
        return is_reached;
    return claim->is_in_use || (is_reached && !claim->trouble);
}

uint64_t detach_digest_claims(const struct cluster_volume *volume, bool are_unread,
                              struct router_bytes node, bool reaches_any_node)
{
    uint64_t digest = are_unread;
    for (size_t i = 0; volume && i < volume->claim_count; i++) {
        const struct cluster_claim *claim = &volume->claims[i];
        unsigned state = claim->is_pending | claim->is_attached << 1 | claim->is_in_use << 2;
        if (detach_is_opposed_by(claim, node, reaches_any_node))
            digest += hash_mix(hash_bytes(claim->node) + 3 * hash_bytes(claim->holder) + state);
    }
    return digest;
}

struct detach_verdict detach_judge(struct detach_facts facts)
{
    struct detach_verdict verdict = {.is_unread = facts.claims_are_unread,
                                     .is_claimed = facts.claims > 0,
                                     .is_elsewhere = facts.sight == DETACH_ELSEWHERE};
    verdict.may_go =
        facts.is_forced || !(verdict.is_unread || verdict.is_claimed || verdict.is_elsewhere);
    return verdict;
}

bool detach_reaches(struct router_bytes node, struct router_bytes holder)
{
    return !node.size || cluster_ids_alike(node, holder);
}

static void consider(struct detach_node *found, struct cluster_node node, struct router_bytes word)
{
    if (!bytes_equal(node.name, word) || found->is == DETACH_NODE_AMBIGUOUS)
        return;
    if (!node.id.size)
        found->is = found->is ? found->is : DETACH_NODE_HAS_NO_ID;
    else if (found->id.size && !bytes_equal(found->id, node.id))
        *found = (struct detach_node){.is = DETACH_NODE_AMBIGUOUS};
    else
        *found = (struct detach_node){node.id, DETACH_NODE_FOUND};
}

struct detach_node detach_find_node(const struct cluster *cluster, struct router_bytes word)
{
    struct detach_node found = {0};
    for (size_t i = 0; i < cluster->node_count; i++) {
        if (bytes_equal(cluster->nodes[i].id, word))
            return (struct detach_node){cluster->nodes[i].id, DETACH_NODE_FOUND};
        consider(&found, cluster->nodes[i], word);
    }
    for (size_t i = 0; i < cluster->volume_count; i++) {
        for (size_t j = 0; j < cluster->volumes[i].claim_count; j++) {
            const struct cluster_claim *claim = &cluster->volumes[i].claims[j];
            if (bytes_equal(claim->node, word))
                return (struct detach_node){claim->node, DETACH_NODE_FOUND};
            consider(&found, (struct cluster_node){claim->node, claim->node_name}, word);
        }
    }
    return found;
}

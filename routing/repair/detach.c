#include "routing/repair/detach.h"

#include "routing/base/base.h"

uint64_t detach_digest_claims(const struct cluster_volume *volume, bool are_unread)
{
    uint64_t digest = are_unread;
    for (size_t i = 0; volume && i < volume->claim_count; i++) {
        const struct cluster_claim *claim = &volume->claims[i];
        unsigned state = claim->is_pending | claim->is_attached << 1 | claim->is_in_use << 2;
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

const struct cluster_node *detach_find_node(const struct cluster *cluster, struct router_bytes word,
                                            bool *is_ambiguous)
{
    const struct cluster_node *named = NULL;
    *is_ambiguous = false;
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct cluster_node *node = &cluster->nodes[i];
        if (bytes_equal(node->id, word)) {
            *is_ambiguous = false;
            return node;
        }
        if (bytes_equal(node->name, word)) {
            *is_ambiguous |= named && !bytes_equal(named->id, node->id);
            named = node;
        }
    }
    return named;
}

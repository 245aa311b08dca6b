#include "routing/repair/detach.h"

#include <string.h>

static bool same(struct router_bytes a, struct router_bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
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
    return !node.size || same(node, holder);
}

const struct cluster_node *detach_find_node(const struct cluster *cluster, struct router_bytes word,
                                            bool *is_ambiguous)
{
    const struct cluster_node *named = NULL;
    *is_ambiguous = false;
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct cluster_node *node = &cluster->nodes[i];
        if (same(node->id, word)) {
            *is_ambiguous = false;
            return node;
        }
        if (same(node->name, word)) {
            *is_ambiguous |= named && !same(named->id, node->id);
            named = node;
        }
    }
    return named;
}

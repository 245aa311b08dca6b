/* Looking things up in what the orchestrator has said. */
#include "routing/repair/cluster.h"

#include "routing/base/base.h"

static uint8_t lower(uint8_t byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

bool cluster_ids_alike(struct router_bytes one, struct router_bytes other)
{
    size_t at = one.size == other.size ? one.size : SIZE_MAX;
    while (at && at != SIZE_MAX && lower(one.data[at - 1]) == lower(other.data[at - 1]))
        at--;
    return !at;
}

const struct cluster_volume *cluster_find_volume(const struct cluster *cluster,
                                                 struct router_bytes id)
{
    for (size_t low = 0, high = cluster && id.size ? cluster->volume_count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct router_bytes other = cluster->volumes[middle].id;
        int order = id.size == other.size  ? memcmp(id.data, other.data, id.size)
                    : id.size < other.size ? -1
                                           : 1;
        if (order == 0)
            return &cluster->volumes[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

const struct cluster_node *cluster_find_node(const struct cluster *cluster, struct router_bytes id)
{
    const struct cluster_node *alike = NULL;
    for (size_t i = 0; cluster && i < cluster->node_count; i++) {
        if (bytes_equal(cluster->nodes[i].id, id))
            return &cluster->nodes[i];
        alike = cluster_ids_alike(cluster->nodes[i].id, id) ? &cluster->nodes[i] : alike;
    }
    return alike;
}

const struct cluster_claim *cluster_find_claim(const struct cluster_volume *volume,
                                               struct router_bytes node)
{
    for (size_t i = 0; volume && i < volume->claim_count; i++) {
        if (cluster_ids_alike(volume->claims[i].node, node))
            return &volume->claims[i];
    }
    return NULL;
}

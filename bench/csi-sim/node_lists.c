#include "bench/csi-sim/node_lists.h"

#include "bench/common/program.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#define LIFETIME_NS (600 * NS_PER_SECOND)

// A volume or a node.
struct known {
    struct known *node;           // a volume's: on whose list it is, or NULL
    int64_t expires_ns, quiet_ns; // a node's: when its list lapses, and when our last change ends
    UT_hash_handle hh;
    char name[];
};

static struct known *volumes, *nodes;

static struct known *find(struct known **table, const char *name)
{
    struct known *found;
    HASH_FIND_STR(*table, name, found);
    if (found)
        return found;
    if (HASH_COUNT(*table) >= CLOUD_MAX_NAMES)
        die(EXIT_FAILURE, "the cloud is full");
    found = must(calloc(1, sizeof *found + strlen(name) + 1));
    memcpy(found->name, name, strlen(name));
    HASH_ADD_KEYPTR(hh, *table, found->name, strlen(name), found);
    return found;
}

// Finds the next volume about which the cloud and the node's list disagree.
static struct known *next_difference(struct cloud *cloud, uint32_t *cursor, struct known *node)
{
    for (struct cloud_volume real; cloud_next_volume(cloud, cursor, &real);) {
        struct known *volume = find(&volumes, real.id);
        if ((volume->node == node) != cloud_is_on(&real, node->name))
            return volume;
    }
    return NULL;
}

bool node_list_shows(struct cloud *cloud, const struct cloud_report *order)
{
    struct known *node = find(&nodes, order->node), *volume;
    int64_t now = now_ns();
    if (now < node->quiet_ns)
        return false;
    if (now >= node->expires_ns) {
        for (uint32_t cursor = 0; (volume = next_difference(cloud, &cursor, node));)
            volume->node = volume->node == node ? NULL : node;
        node->expires_ns = now + LIFETIME_NS;
    }
    return (find(&volumes, order->id)->node == node) == (order->operation != CLOUD_DETACH);
}

void node_list_write(struct cloud *cloud, const struct cloud_report *order, bool wants_record)
{
    struct known *node = find(&nodes, order->node), *own = find(&volumes, order->id), *volume;
    // While changes of ours are under way, the first of them has written the rest of the list.
    bool is_first = now_ns() >= node->quiet_ns;
    for (uint32_t cursor = 0; is_first && (volume = next_difference(cloud, &cursor, node));) {
        struct cloud_report other = *order;
        other.id = volume->name;
        other.operation = volume->node == node ? CLOUD_ATTACH : CLOUD_DETACH;
        if (volume != own)
            cloud_submit(cloud, &other, wants_record);
    }
    if (order->operation != CLOUD_DETACH)
        own->node = node;
    else if (own->node == node)
        own->node = NULL;
    node->quiet_ns = order->time_ns;
}

void node_list_forget(const char *node)
{
    find(&nodes, node)->expires_ns = 0;
}

/* The table of volumes, and where each was last seen attached. */
#include "routing/internal.h"

struct volume *volume_get(struct router *router, uint8_t key_space, struct router_bytes id)
{
    unsigned hash;
    HASH_VALUE(id.data, id.size, hash);
    struct volume *volume;
    HASH_FIND_BYHASHVALUE(hh, router->volumes[key_space], id.data, id.size, hash, volume);
    if (volume)
        return volume;

    volume = router_allocate(router, sizeof *volume + id.size);
    *volume = (struct volume){.key_space = key_space, .id = {volume->storage, id.size}};
    memcpy(volume->storage, id.data, id.size);
    TAILQ_INIT(&volume->queue);
    HASH_ADD_BYHASHVALUE(hh, router->volumes[key_space], storage, id.size, hash, volume);
    return volume;
}

struct volume *volume_find(const struct router *router, uint8_t key_space, struct router_bytes id)
{
    struct volume *volume;
    HASH_FIND(hh, router->volumes[key_space], id.data, id.size, volume);
    return volume;
}

void volume_unpin(struct router *router, struct volume *volume)
{
    volume->pins--;
    volume_release_if_unused(router, volume);
}

void volume_release_if_unused(struct router *router, struct volume *volume)
{
    if (!TAILQ_EMPTY(&volume->queue) || !LIST_EMPTY(&volume->fences) ||
        !LIST_EMPTY(&volume->create_fences) || volume->pins || !LIST_EMPTY(&volume->suspects) ||
        volume->attached_to.data)
        return;
    HASH_DEL(router->volumes[volume->key_space], volume);
    router_release(router, volume);
}

void volume_remember(struct router *router, struct volume *volume, struct router_bytes node)
{
    volume_forget(router, volume);
    if (volume->id.size > ROUTER_MAX_REMEMBERED_ID || node.size > ROUTER_MAX_REMEMBERED_ID)
        return;
    if (router->remembered_count == ROUTER_MAX_REMEMBERED)
        volume_forget(router, TAILQ_FIRST(&router->remembered));
    bytes_assign(router, &volume->attached_to, node);
    TAILQ_INSERT_TAIL(&router->remembered, volume, in_remembered);
    router->remembered_count++;
    router->stats.lead_changes++;
    volume->mark = router->audit ? stale_volume_mark(volume->id) : 0;
}

void volume_note_mode(struct router *router, struct volume *volume, bool multi_node)
{
    if (multi_node && !volume->attached_to.data) /* as in an exporter, which remembers no node */
        volume_remember(router, volume, (struct router_bytes){0});
    if (volume->multi_node && !multi_node)
        queue_wake_all(router, volume);
    volume->multi_node = multi_node && volume->attached_to.data;
}

void volume_forget_node(struct router *router, struct volume *volume)
{
    bytes_assign(router, &volume->attached_to, (struct router_bytes){0});
    router->stats.lead_changes++;
}

void volume_forget(struct router *router, struct volume *volume)
{
    if (!volume->attached_to.data)
        return;
    bytes_clear(router, &volume->attached_to);
    if (volume->multi_node)
        queue_wake_all(router, volume);
    volume->multi_node = false;
    TAILQ_REMOVE(&router->remembered, volume, in_remembered);
    router->remembered_count--;
    router->stats.lead_changes++;
    volume_release_if_unused(router, volume);
}

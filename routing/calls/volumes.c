/* The table of volumes, and where each was last seen attached. */
#include "routing/calls/private.h"

struct volume *volume_get(struct calls *calls, uint8_t key_space, struct router_bytes id)
{
    const struct base *base = calls->base;
    unsigned hash;
    HASH_VALUE(id.data, id.size, hash);
    struct volume *volume;
    HASH_FIND_BYHASHVALUE(hh, calls->volumes[key_space], id.data, id.size, hash, volume);
    if (volume)
        return volume;

    volume = base_allocate(calls->base, sizeof *volume + id.size);
    *volume = (struct volume){.key_space = key_space, .id = {volume->storage, id.size}};
    memcpy(volume->storage, id.data, id.size);
    TAILQ_INIT(&volume->queue);
    HASH_ADD_BYHASHVALUE(hh, calls->volumes[key_space], storage, id.size, hash, volume);
    return volume;
}

static struct volume *volume_find(const struct calls *calls, struct router_bytes id)
{
    struct volume *volume;
    HASH_FIND(hh, calls->volumes[0], id.data, id.size, volume);
    return volume;
}

void volume_unpin(struct calls *calls, struct volume *volume)
{
    volume->pins--;
    volume_release_if_unused(calls, volume);
}

void volume_release_if_unused(struct calls *calls, struct volume *volume)
{
    const struct base *base = calls->base;
    if (!TAILQ_EMPTY(&volume->queue) || volume->pins || volume->attached_to.data)
        return;
    assert(!volume->running);
    HASH_DEL(calls->volumes[volume->key_space], volume);
    base_release(base, volume);
}

static void set_mode(struct calls *calls, struct volume *volume, bool multi_node)
{
    if (volume->multi_node != multi_node)
        queue_wake_all(calls, volume);
    volume->multi_node = multi_node && volume->attached_to.data;
}

void volume_forget(struct calls *calls, struct volume *volume)
{
    struct base *base = calls->base;
    if (!volume->attached_to.data)
        return;
    bytes_clear(base, &volume->attached_to);
    set_mode(calls, volume, false);
    TAILQ_REMOVE(&calls->remembered, volume, in_remembered);
    if (volume->digest)
        HASH_DELETE(by_digest, calls->by_digest, volume);
    volume->digest = 0;
    calls->remembered_count--;
    base->stats.lead_changes++;
    volume_release_if_unused(calls, volume);
}

/* With an empty `node`, all that is remembered is the mode. The volume must be in use. */
static void remember(struct calls *calls, struct volume *volume, struct router_bytes node,
                     bool multi_node)
{
    struct base *base = calls->base;
    volume_forget(calls, volume);
    if ((!node.size && !multi_node) || volume->id.size > ROUTER_MAX_REMEMBERED_ID ||
        node.size > ROUTER_MAX_REMEMBERED_ID)
        return;
    if (calls->remembered_count == ROUTER_MAX_REMEMBERED)
        volume_forget(calls, TAILQ_FIRST(&calls->remembered));
    bytes_assign(base, &volume->attached_to, node);
    set_mode(calls, volume, multi_node);
    TAILQ_INSERT_TAIL(&calls->remembered, volume, in_remembered);
    if (base->config.home == ROUTER_IN_STORE)
        volume->digest = router_key_of(ROUTER_PUBLISH, volume->id, (struct router_bytes){0}).volume;
    if (volume->digest)
        HASH_ADD(by_digest, calls->by_digest, digest, sizeof volume->digest, volume);
    calls->remembered_count++;
    base->stats.lead_changes++;
}

void volume_note_success(struct calls *calls, struct volume *volume,
                         const struct router_request *request)
{
    struct router_bytes none = {0};
    if (calls->base->config.home == ROUTER_IN_STORE && request->kind != ROUTER_CREATE)
        hearsay_note_success(calls, router_key_of(request->kind, volume->id, request->node),
                             request->multi_node);
    if (request->kind == ROUTER_PUBLISH) { /* an exporter does not see all of a volume's moves */
        volume->published_at = calls->base->now;
        volume->was_published_twice = bytes_equal(volume->attached_to, request->node);
        remember(calls, volume, request->relayed ? none : request->node, request->multi_node);
    } else if (request->relayed) {
        return;
    } else if (request->kind == ROUTER_DELETE ||
               (request->kind == ROUTER_UNPUBLISH && !request->node.size)) {
        volume_forget(calls, volume);
    } else if (request->kind == ROUTER_UNPUBLISH &&
               bytes_equal(volume->attached_to, request->node)) {
        remember(calls, volume, none, volume->multi_node); /* other nodes may have it still */
    }
}

struct whereabouts calls_whereabouts(const struct calls *calls, struct router_bytes id)
{
    const struct volume *volume = volume_find(calls, id);
    if (!volume)
        return (struct whereabouts){0};
    return (struct whereabouts){volume->attached_to, volume->multi_node,
                                volume->pins || !TAILQ_EMPTY(&volume->queue)};
}

static void move(struct calls *calls, struct volume *volume, struct router_bytes node)
{
    volume->pins++;
    remember(calls, volume, node, volume->multi_node);
    volume_unpin(calls, volume);
}

void calls_note_whereabouts(struct calls *calls, struct router_bytes id, struct router_bytes node)
{
    move(calls, volume_get(calls, 0, id), node);
}

/* If that detach then fails, its suspect says so. */
void volume_note_others_detach(struct calls *calls, struct router_key detach)
{
    struct volume *volume;
    HASH_FIND(by_digest, calls->by_digest, &detach.volume, sizeof detach.volume, volume);
    if (volume && volume->attached_to.size &&
        (!detach.node ||
         detach.node == router_key_of(detach.kind, volume->id, volume->attached_to).node))
        move(calls, volume, (struct router_bytes){0});
}

void calls_each_whereabouts(const struct calls *calls,
                            void (*visit)(void *, struct router_bytes volume,
                                          struct router_bytes node),
                            void *context)
{
    const struct volume *volume;
    TAILQ_FOREACH (volume, &calls->remembered, in_remembered) {
        if (volume->attached_to.size)
            visit(context, volume->id, volume->attached_to);
    }
}

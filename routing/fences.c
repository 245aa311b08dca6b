/* A call that may still be running keeps those that it could undo from starting. */
#include "routing/internal.h"

/* A request that has just been written still has to reach the driver's lock. */
#define TIME_IN_TRANSIT (250 * ROUTER_MILLISECOND)

/* These take a disk from whichever node has it by the time that they act. */
static const char WHOLE_VOLUME_PLUGINS[][24] = {"csi.hetzner.cloud", "disk.csi.azure.com"};

bool fences_cover_volume(const struct router *router)
{
    if (router->config.fence_scope != ROUTER_SCOPE_BY_PLUGIN)
        return router->config.fence_scope == ROUTER_SCOPE_VOLUME;
    for (size_t i = 0; i < sizeof WHOLE_VOLUME_PLUGINS / sizeof *WHOLE_VOLUME_PLUGINS; i++) {
        const char *name = WHOLE_VOLUME_PLUGINS[i];
        if (bytes_equal(router->plugin, (struct router_bytes){(const uint8_t *)name, strlen(name)}))
            return true;
    }
    return false;
}

bool would_undo(enum router_kind late, enum router_kind newer, bool same_node, bool whole_volume)
{
    return same_node ? late != newer : whole_volume && newer == ROUTER_PUBLISH;
}

struct fence *fence_blocking(const struct router *router, const struct call *call)
{
    const struct router_request *request = &call->request;
    if (request->kind == ROUTER_DELETE)
        return LIST_FIRST(&call->volume->create_fences);
    if (!is_attachment(request->kind))
        return NULL;
    struct fence *fence;
    LIST_FOREACH (fence, &call->volume->fences, in_volume) {
        /* The front that relayed a call has looked at the shared ledger, and more recently. */
        if (fence->origin == OTHER_FRONT && request->relayed)
            continue;
        bool same_node = request->is_repair || !request->node.size || !fence->node.size ||
                         bytes_equal(request->node, fence->node);
        if (would_undo(fence->kind, request->kind, same_node,
                       fence->whole_volume || fences_cover_volume(router)))
            break;
    }
    return fence;
}

struct fence *fence_find(const struct volume *volume, struct router_id id)
{
    struct fence *fence;
    LIST_FOREACH (fence, &volume->fences, in_volume) {
        if (fence->entry.number == id.number && fence->entry.route->is.front == id.front)
            break;
    }
    return fence;
}

static void notify(struct router *router, const struct fence *fence,
                   enum router_fence_change change, enum router_proof proof)
{
    struct router_fence_view view = fence_view(router, fence);
    if (change == ROUTER_FENCE_LIFTED)
        view.proofs = 1U << proof;
    router->actions.fence_changed(router->actions.context, &view, change);
}

void fence_announce(struct router *router, struct fence *fence)
{
    if (fence->announced || !fence_is_listed(fence))
        return;
    fence->announced = true;
    router->stats.fences_in_doubt++;
    router->stats.fences_set++;
    notify(router, fence, ROUTER_FENCE_SET, ROUTER_PROOFS);
}

static void on_expired(struct router *router, struct timer *timer)
{
    fence_expire(router, CONTAINER_OF(timer, struct fence, expiry));
}

static struct fence *add(struct router *router, const struct fence *like, struct router_bytes node)
{
    struct fence *fence = router_allocate(router, sizeof *fence);
    *fence = *like;
    fence->since = router->now;
    fence->expires = router->now + router->config.fence_timeout;
    fence->expiry.fire = on_expired;
    bytes_assign(router, &fence->node, node);
    TAILQ_INSERT_TAIL(&router->fences, fence, in_router);
    LIST_INSERT_HEAD(&fence->volume->fences, fence, in_volume);
    fence->entry.route->fences++;
    router->stats.fences += fence_is_listed(fence);
    router->others_running += !fence->in_doubt;
    /* Another front's expires only when a fresh read shows that it has not been renewed. */
    if (fence->origin != OTHER_FRONT) {
        router->own_fences++;
        timer_set(router, &fence->expiry, fence->expires);
    }
    proofs_seek(router);
    return fence;
}

void fence_note_created(struct router *router, struct fence *fence, struct router_bytes id)
{
    if (fence->kind != ROUTER_CREATE || fence->created || !id.size)
        return;
    fence->created = volume_get(router, 0, id);
    LIST_INSERT_HEAD(&fence->created->create_fences, fence, in_created);
    router->stats.fences++;
    if (fence->in_doubt)
        fence_announce(router, fence);
}

void fence_set(struct router *router, struct router_attempt *attempt, const struct call *call)
{
    struct fence *fence =
        add(router,
            &(struct fence){
                .volume = call->volume,
                .entry = attempt->entry,
                .attempt = attempt,
                .kind = call->request.kind,
                .call_id = call->id,
                .relayed = call->request.relayed,
                .multi_node = call->request.multi_node,
                .in_doubt = true,
                .whole_volume = call->request.is_repair || fences_cover_volume(router),
                .renewals = ++router->store.renewals,
                .provable_at = router->now,
                /* A repeat must not breed more. And once an entry has been struck
                 * out, its opposite may have been sent. */
                .repeats_are_over = call->is_repeat || attempt->struck || call->stale,
            },
            call->request.node);
    attempt->entry.route = NULL;
    attempt->fence = fence;
    for (const struct fence *older = LIST_NEXT(fence, in_volume); older;
         older = LIST_NEXT(older, in_volume)) {
        if (older->created)
            fence_note_created(router, fence, older->created->id);
    }
    repeat_keep_request(router, fence, call);
    entry_changed(router, entry_of_fence(fence), fence->relayed);
    fence_announce(router, fence);
}

struct fence *fence_adopt(struct router *router, const struct router_entry *entry,
                          enum origin origin)
{
    bool writer_is_dead = origin == EARLIER_LIFE;
    struct fence *fence =
        add(router,
            &(struct fence){
                .volume = entry_volume(router, entry),
                .entry = {.route = route_get(router, entry->route), .number = entry->number},
                .origin = origin,
                .kind = entry->kind,
                .in_doubt = entry->in_doubt || writer_is_dead,
                .whole_volume = entry->whole_volume,
                .renewals = entry->renewals,
                .provable_at = router->now + (writer_is_dead ? 0 : SEND_WINDOW + TIME_IN_TRANSIT),
            },
            entry->kind == ROUTER_CREATE ? (struct router_bytes){0} : entry->node);
    fence_note_created(router, fence, entry->node);
    if (fence->in_doubt)
        fence_announce(router, fence);
    return fence;
}

static void wake_queue(struct router *router, struct volume *volume)
{
    queue_wake(router, volume);
    volume_release_if_unused(router, volume);
}

static void take_out(struct router *router, struct fence *fence, enum router_fence_change change,
                     enum router_proof proof)
{
    repeat_stop(router, fence);
    TAILQ_REMOVE(&router->fences, fence, in_router);
    LIST_REMOVE(fence, in_volume);
    router->stats.fences -= fence_is_listed(fence);
    router->own_fences -= fence->origin != OTHER_FRONT;
    router->others_running -= !fence->in_doubt;
    router->stats.fences_in_doubt -= fence->announced;
    if (fence->announced)
        notify(router, fence, change, proof);

    fence->entry.route->fences--;
    entry_strike(router, &fence->entry, fence->relayed);
    timer_set(router, &fence->expiry, ROUTER_NEVER);
    if (fence->created) {
        LIST_REMOVE(fence, in_created);
        router->store.create_struck_in = router->store.started;
        wake_queue(router, fence->created);
    }
    wake_queue(router, fence->volume);
    bytes_clear(router, &fence->node);
    router_release(router, fence);
}

void fence_remove(struct router *router, struct fence *fence, enum router_proof proof)
{
    take_out(router, fence, ROUTER_FENCE_LIFTED, proof);
}

/* A front that dies never puts its entries in doubt, so nothing has been said of them yet. An
 * exporter also vouches for a live front's calls as they end, which matters only to one held up. */
static bool is_news(const struct fence *fence, enum router_proof proof)
{
    if (fence->origin != OTHER_FRONT || proof == ROUTER_PROOF_FRONT)
        return false;
    const struct call *first = TAILQ_FIRST(&fence->volume->queue);
    return proof != ROUTER_PROOF_EXPORTER || (first && first->wait == ROUTER_WAIT_FENCE);
}

void fence_lift(struct router *router, struct fence *fence, enum router_proof proof)
{
    struct router_attempt *attempt = fence->attempt;
    if (is_news(fence, proof))
        fence_announce(router, fence);
    fence_remove(router, fence, proof);
    if (attempt)
        attempt_cancel(router, attempt);
}

void fence_expire(struct router *router, struct fence *fence)
{
    struct router_attempt *attempt = fence->attempt;
    struct router_id id = entry_id(&fence->entry);
    uint32_t renewals = fence->renewals;
    if (fence->relayed && fence->origin == THIS_LIFE)
        exporter_begin_new_life(router);
    if (!router->stopping) {
        fence_announce(router, fence);
        router->stats.fences_expired += fence_is_listed(fence);
        if (!fence->relayed && is_attachment(fence->kind))
            suspect_add(router, fence->volume,
                        fence->kind == ROUTER_PUBLISH ? ROUTER_PUBLISH_FENCE_EXPIRED
                                                      : ROUTER_UNPUBLISH_FENCE_EXPIRED,
                        fence->node, fence->call_id, ROUTER_OK);
    }
    take_out(router, fence, ROUTER_FENCE_EXPIRED, ROUTER_PROOFS);
    if (attempt)
        attempt_cancel(router, attempt);

    struct struck *struck = store_struck(router, id);
    if (struck) {
        struck->unless_renewed = true;
        struck->renewals = renewals;
    }
}

/* A provisioner that keeps timing out would otherwise fill the ledger with one name. */
void fences_drop_superseded(struct router *router, const struct fence *newest)
{
    struct fence *next;
    for (struct fence *fence = LIST_NEXT(newest, in_volume); fence; fence = next) {
        next = LIST_NEXT(fence, in_volume);
        if (fence->origin == THIS_LIFE && !fence_has_stream(fence) && !fence_is_listed(fence) &&
            fence->entry.route == newest->entry.route && fence->relayed == newest->relayed &&
            fence->attempt->channel_id == newest->attempt->channel_id)
            fence_lift(router, fence, ROUTER_PROOF_SAME_CALL);
    }
}

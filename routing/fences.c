/* An attach or detach that may still be running keeps its opposite from starting. */
#include "routing/internal.h"

static void notify(struct router *router, const struct fence *fence,
                   enum router_fence_change change)
{
    struct router_fence_view view = fence_view(fence);
    router->actions.fence_changed(router->actions.context, &view, change);
}

static void on_expired(struct router *router, struct timer *timer)
{
    struct fence *fence = CONTAINER_OF(timer, struct fence, expiry);
    struct router_attempt *attempt = fence->attempt;
    router->stats.fences_expired++;
    if (!fence->relayed) {
        suspect_add(router, fence->volume,
                    fence->kind == ROUTER_PUBLISH ? ROUTER_PUBLISH_FENCE_EXPIRED
                                                  : ROUTER_UNPUBLISH_FENCE_EXPIRED,
                    fence->node, fence->call_id, ROUTER_OK);
    }
    fence_remove(router, fence, ROUTER_FENCE_EXPIRED);
    attempt_cancel(router, attempt);
}

void fence_set(struct router *router, struct router_attempt *attempt, const struct call *call)
{
    struct fence *fence = router_allocate(router, sizeof *fence);
    *fence = (struct fence){
        .volume = call->volume,
        .attempt = attempt,
        .kind = call->request.kind,
        .call_id = call->id,
        .relayed = call->request.relayed,
        .since = router->now,
        .expires = router->now + router->config.fence_timeout,
        .expiry.fire = on_expired,
    };
    bytes_assign(router, &fence->node, call->request.node);
    attempt->fence = fence;
    TAILQ_INSERT_TAIL(&router->fences, fence, in_router);
    LIST_INSERT_HEAD(&fence->volume->fences, fence, in_volume);
    timer_set(router, &fence->expiry, fence->expires);
    router->stats.fences++;
    router->stats.fences_set++;
    notify(router, fence, ROUTER_FENCE_SET);
}

void fence_remove(struct router *router, struct fence *fence, enum router_fence_change change)
{
    struct volume *volume = fence->volume;
    TAILQ_REMOVE(&router->fences, fence, in_router);
    LIST_REMOVE(fence, in_volume);
    router->stats.fences--;
    notify(router, fence, change);

    timer_set(router, &fence->expiry, ROUTER_NEVER);
    bytes_clear(router, &fence->node);
    router_release(router, fence);
    if (!TAILQ_EMPTY(&volume->queue))
        call_wake(router, TAILQ_FIRST(&volume->queue));
    volume_release_if_unused(router, volume);
}

struct fence *fence_blocking(const struct call *call)
{
    if (!is_attachment(call->request.kind))
        return NULL;
    struct router_bytes node = call->request.node;
    struct fence *fence;
    LIST_FOREACH (fence, &call->volume->fences, in_volume) {
        bool same_node = !node.size || !fence->node.size || bytes_equal(node, fence->node);
        if (fence->kind != call->request.kind && same_node)
            break;
    }
    return fence;
}

/* Read-only pictures of the router's state. */
#include "routing/internal.h"

struct router_call_view call_view(const struct call *call)
{
    return (struct router_call_view){
        .request = call->request.user,
        .kind = call->request.kind,
        .volume = call->request.volume,
        .node = call->request.node,
        .wait = call->wait,
        .replica = call->attempt ? call->attempt->replica->user : call->answered_by,
        .arrived = call->arrived,
        .callers = call->caller_count,
        .callers_ever = call->callers_ever,
        .replayed = call->replayed,
        .answered = call->answered_by || call->kept_refusal,
        .repair = call->request.is_repair,
        .repeat = call->is_repeat,
        .merged = call->merged,
    };
}

struct router_fence_view fence_view(const struct router *router, const struct fence *fence)
{
    return (struct router_fence_view){
        .id = entry_id(&fence->entry),
        .kind = fence->kind,
        .volume = fence->created ? fence->created->id : fence->volume->id,
        .node = fence->node,
        .name = fence->created ? fence->volume->id : (struct router_bytes){0},
        .replica = fence->attempt ? fence->attempt->replica->user : NULL,
        .route = &fence->entry.route->is,
        .since = fence->since,
        .expires = fence->expires,
        .in_doubt = fence->in_doubt,
        .whole_volume = fence->whole_volume || fences_cover_volume(router),
        .proofs = proofs_possible(router, fence),
    };
}

struct router_suspect_view suspect_view(const struct suspect *suspect)
{
    /* ALREADY_EXISTS means that this node has it; any other refusal, that another does. */
    bool elsewhere =
        suspect->cause == ROUTER_PUBLISH_REFUSED && suspect->code != ROUTER_ALREADY_EXISTS;
    return (struct router_suspect_view){
        .cause = suspect->cause,
        .volume = suspect->volume->id,
        .node = suspect->node,
        .attached_to = suspect->attached_to,
        .detach_from = elsewhere ? suspect->attached_to : suspect->node,
        .code = suspect->code,
        .route = &suspect->entry.route->is,
        .since = suspect->since,
    };
}

void router_replica_view(const struct router *router, const struct router_replica *replica,
                         struct router_replica_view *view)
{
    *view = (struct router_replica_view){
        .user = replica->user,
        .state = replica->state,
        .reason = replica->reason,
        .since = replica->since,
        .last_heartbeat = replica->last_heartbeat,
        .round_trip = replica->round_trip,
        .active = replica == router->active,
        .removed = replica->removed,
        .last_resort = replica->usable && replica->state != ROUTER_LIVE,
        .demotion = replica->service.demotion,
        .foreign = replica->foreign,
        .plugin = replica->plugin,
        .location = &replica->route->is.at,
        .attempts = replica->attempts,
    };
    memcpy(view->beats, replica->beats, sizeof view->beats);
}

const struct router_stats *router_stats(const struct router *router)
{
    return &router->stats;
}

struct router_bytes router_plugin(const struct router *router)
{
    return router->plugin;
}

void router_each_replica(const struct router *router,
                         void (*visit)(void *, const struct router_replica_view *), void *context)
{
    const struct router_replica *replica;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        struct router_replica_view view;
        router_replica_view(router, replica, &view);
        visit(context, &view);
    }
}

void router_each_call(const struct router *router, size_t limit,
                      void (*visit)(void *, const struct router_call_view *), void *context)
{
    const struct call *call = TAILQ_FIRST(&router->calls);
    for (; call && limit--; call = TAILQ_NEXT(call, in_router)) {
        struct router_call_view view = call_view(call);
        visit(context, &view);
    }
}

void router_each_fence(const struct router *router, size_t limit,
                       void (*visit)(void *, const struct router_fence_view *), void *context)
{
    const struct fence *fence = TAILQ_FIRST(&router->fences);
    for (; fence && limit; fence = TAILQ_NEXT(fence, in_router)) {
        if (!fence_is_listed(fence))
            continue;
        limit--;
        struct router_fence_view view = fence_view(router, fence);
        visit(context, &view);
    }
}

void router_each_suspect(const struct router *router, size_t limit,
                         void (*visit)(void *, const struct router_suspect_view *), void *context)
{
    const struct suspect *suspect = TAILQ_FIRST(&router->suspects);
    for (; suspect && limit--; suspect = TAILQ_NEXT(suspect, in_router)) {
        struct router_suspect_view view = suspect_view(suspect);
        visit(context, &view);
    }
}

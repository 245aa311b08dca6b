/* A fence with no stream left to watch lifts when the same call succeeds on the same replica. So
 * callers' retries go there, and the router repeats the call itself. That risks nothing new, since
 * the attempt in doubt could run at any moment for as long as its fence stands. */
#include "routing/internal.h"

#define FIRST_DELAY (500 * ROUTER_MILLISECOND)
#define FIRST_GAP ROUTER_SECOND
#define LONGEST_GAP (30 * ROUTER_SECOND)

void repeat_keep_request(struct router *router, struct fence *fence, const struct call *call)
{
    /* Only a front may repeat a call, since only its attempts are entered where fronts look. */
    if (call->request.relayed || fence->request.user || fence->repeats_are_over ||
        !fence->entry.route->is.at.key)
        return;
    fence->request = call->request;
    fence->call_id = call->id;
    fence->repeat_gap = FIRST_GAP;
    fence->repeat_at = later(router->now + FIRST_DELAY, fence->provable_at);
    router->actions.keep(router->actions.context, fence->request.user);
}

void repeat_give_up(struct router *router, struct fence *fence)
{
    if (fence->request.user)
        router->actions.let_go(router->actions.context, fence->request.user);
    fence->request.user = NULL;
    fence->repeats_are_over = true;
}

struct router_replica *repeat_replica_for(const struct router *router, const struct call *call)
{
    if (call->repeat_of)
        return route_usable_replica(router, call->repeat_of->entry.route->is.at.key);
    if (!has_entry(call->request.kind) || call->replayed)
        return NULL;
    const struct fence *fence;
    LIST_FOREACH (fence, &call->volume->fences, in_volume) {
        struct router_replica *replica =
            route_usable_replica(router, fence->entry.route->is.at.key);
        if (replica && !replica_demoted(replica) && !fence_has_stream(fence) &&
            fence_is_like(fence, call->request.kind, call->request.node))
            return replica;
    }
    return NULL;
}

static bool is_busy(const struct volume *volume)
{
    return volume->pins || volume->running;
}

void repeat_if_due(struct router *router, struct fence *fence)
{
    /* Until some create of the name has succeeded, a repeat could make a disk that nobody wants. */
    const struct router_replica *replica =
        route_usable_replica(router, fence->entry.route->is.at.key);
    if (!fence->request.user || router->now < fence->repeat_at || fence_has_stream(fence) ||
        !fence_is_listed(fence) || is_busy(fence->volume) || !replica ||
        (replica_demoted(replica) && replica != router->active))
        return;
    struct router_request request = fence->request;
    request.deadline = router->now + router->config.call_timeout;
    router->actions.keep(router->actions.context, request.user);
    struct call *call = fence->repeat = call_new(router, &request, NULL);
    call->id = fence->call_id;
    call->is_repeat = call->placed = true;
    call->repeat_of = fence;
    call->volume = fence->volume;
    call->volume->pins++;
    fence->repeat_at = router->now + FIRST_GAP;
    call_wake(router, call);
}

void repeat_stop(struct router *router, struct fence *fence)
{
    struct call *call = fence->repeat;
    if (call && call->attempt && call->attempt->written)
        attempt_abandon(router, call->attempt, false, ROUTER_CALL_IN_DOUBT);
    else if (call)
        call_drop(router, call);
    repeat_give_up(router, fence);
}

void repeats_note_answer(struct router *router, struct call *call, int code)
{
    struct fence *fence = call->repeat_of;
    if (fence) {
        /* ABORTED is the driver's word that the older call is still running, and will end. */
        fence->repeat_gap =
            code == ROUTER_ABORTED ? FIRST_GAP : earlier(2 * fence->repeat_gap, LONGEST_GAP);
        fence->repeat_at = router->now + fence->repeat_gap;
        fence->repeat = NULL;
        call->repeat_of = NULL;
    }
    /* A repair may be repeated only under its own fence, which has stood since it read the claims.
     */
    if (call->is_repeat || call->request.is_repair || call->stale || call->attempt->struck)
        return;
    LIST_FOREACH (fence, &call->volume->fences, in_volume) {
        if (fence_is_like(fence, call->request.kind, call->request.node))
            repeat_keep_request(router, fence, call);
    }
}

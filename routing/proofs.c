/* The search for proof that a fenced attempt is over. */
#include "routing/internal.h"

#define SEARCH_INTERVAL (500 * ROUTER_MILLISECOND)
#define SEARCH_GAP (100 * ROUTER_MILLISECOND) /* at least, between two searches */
#define PLACE_INTERVAL ROUTER_SECOND
#define UNSEEN_PLACE_INTERVAL (30 * ROUTER_SECOND)
/* Another front's entry is nearly always a call that is about to end as usual. A question would
 * only get it refused, if it is still on its way. */
#define LEAVE_ALONE (500 * ROUTER_MILLISECOND)

static bool is_worth_asking(const struct router *router, const struct fence *fence)
{
    /* That a create is over says nothing of its id, which only its front can write. */
    return fence->in_doubt ||
           (router->now - fence->since >= LEAVE_ALONE && !create_may_name_others(fence));
}

static struct router_replica *exporter_of(const struct router *router, const struct route *route)
{
    struct router_replica *replica;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        if (route->is.at.exporter && replica->route->is.at.exporter == route->is.at.exporter)
            break;
    }
    return replica;
}

static void ask_exporter(struct router *router, struct router_replica *replica)
{
    if (!replica || !replica->channel.connected || replica->asked_in == router->searches)
        return;
    replica->asked_in = router->searches;
    uint64_t life = replica->route->is.at.exporter;
    struct router_question *questions =
        router_allocate(router, ROUTER_MAX_QUESTIONS * sizeof *questions);
    size_t count = 0;
    const struct fence *fence = TAILQ_FIRST(&router->fences);
    for (; fence && count < ROUTER_MAX_QUESTIONS; fence = TAILQ_NEXT(fence, in_router)) {
        if (fence->entry.route->is.at.exporter == life && is_worth_asking(router, fence) &&
            fence->volume->id.size + fence->node.size <= 2 * (size_t)ROUTER_MAX_SHARED_ID)
            questions[count++] = (struct router_question){entry_id(&fence->entry), fence->kind,
                                                          fence->volume->id, fence->node};
    }
    if (count)
        router->actions.ask_exporter(router->actions.context, replica->user, life, questions,
                                     count);
    router_release(router, questions);
}

static void ask_place(struct router *router, struct route *route)
{
    router_time interval = route->fences ? PLACE_INTERVAL : UNSEEN_PLACE_INTERVAL;
    if (router->config.home != ROUTER_IN_STORE || !route->is.at.place[0] || route->asking ||
        (route->answered_at && router->now < route->answered_at + interval))
        return;
    struct route *each;
    LIST_FOREACH (each, &router->routes, in_router) {
        if (strcmp(each->is.at.place, route->is.at.place) == 0)
            each->asking = true;
    }
    router->actions.ask_place(router->actions.context, route->is.at.place);
}

/* A pod that is gone proves something only if it was seen before. */
void proofs_ask_unseen_places(struct router *router)
{
    const struct router_replica *replica;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        if (!replica->route->is.place_seen)
            ask_place(router, replica->route);
    }
}

static void lift_on_route(struct router *router, const struct route *route, enum router_proof proof)
{
    struct fence *next;
    for (struct fence *fence = TAILQ_FIRST(&router->fences); fence; fence = next) {
        next = TAILQ_NEXT(fence, in_router);
        /* A connection of our own says more than the process that happened to listen. */
        if (fence->entry.route == route && (proof != ROUTER_PROOF_ENDED || !fence->attempt))
            fence_lift(router, fence, proof);
    }
}

/* Lifting may drop any route but the one that is held. */
static struct route *next_route(struct router *router, struct route *route)
{
    struct route *next = route ? LIST_NEXT(route, in_router) : LIST_FIRST(&router->routes);
    if (next)
        route_hold(next);
    if (route)
        route_drop(router, route);
    return next;
}

static void search(struct router *router, struct timer *timer)
{
    router->searches++;
    router->searched_at = router->now;
    for (struct fence *each = TAILQ_FIRST(&router->fences), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_router);
        if (each->same_call_succeeded)
            fence_lift(router, each, ROUTER_PROOF_SAME_CALL);
    }
    proofs_ask_unseen_places(router);
    for (struct route *route = NULL; (route = next_route(router, route));) {
        if (route->fences && route->is.at.process[0] &&
            router->actions.has_ended(router->actions.context, route->is.at.process))
            lift_on_route(router, route, ROUTER_PROOF_ENDED);
        if (route->fences)
            ask_exporter(router, exporter_of(router, route));
    }
    struct fence *fence;
    TAILQ_FOREACH (fence, &router->fences, in_router) {
        if (is_worth_asking(router, fence))
            ask_place(router, fence->entry.route);
        repeat_if_due(router, fence);
    }
    if (!TAILQ_EMPTY(&router->fences))
        timer_set(router, timer, router->now + SEARCH_INTERVAL);
}

void proofs_start(struct router *router)
{
    router->search.fire = search;
    router->searched_at = INT64_MIN / 2;
}

void proofs_seek(struct router *router)
{
    if (!router->stopping)
        timer_set(router, &router->search, later(router->now, router->searched_at + SEARCH_GAP));
}

void router_exporter_vouched(struct router *router, router_time now,
                             const struct router_question *question)
{
    router_set_clock(router, now);
    const struct volume *volume = volume_find(
        router, question->kind == ROUTER_CREATE ? ROUTER_VOLUME_NAMES : 0, question->volume);
    struct fence *fence = volume ? fence_find(volume, question->id) : NULL;
    if (fence)
        fence_lift(router, fence, ROUTER_PROOF_EXPORTER);
    router_settle(router);
}

void router_place_answered(struct router *router, router_time now, const char *place,
                           enum router_place answer)
{
    router_set_clock(router, now);
    for (struct route *route = NULL; (route = next_route(router, route));) {
        if (strcmp(route->is.at.place, place) != 0)
            continue;
        if (answer == ROUTER_PLACE_ENDED || (answer == ROUTER_PLACE_GONE && route->is.place_seen))
            lift_on_route(router, route, ROUTER_PROOF_PLACE);
        route->is.place_seen |= answer == ROUTER_PLACE_PRESENT || answer == ROUTER_PLACE_ENDED;
        route->asking = false;
        route->answered_at = now;
    }
    router_settle(router);
}

/* Drivers lock per volume, so the older call had ended, or will find its work done, by the time
 * that this one succeeded in the same process. */
static bool comes_after(const struct router_attempt *attempt, const struct route *route,
                        const struct fence *fence)
{
    return route->is.at.key && route->is.at.key == fence->entry.route->is.at.key &&
           !fence_has_stream(fence) && attempt->written_at >= fence->provable_at;
}

void proofs_note_success(struct router *router, struct volume *volume,
                         const struct router_attempt *attempt, enum router_kind kind,
                         struct router_bytes node)
{
    const struct route *route = attempt->fence ? attempt->fence->entry.route : attempt->entry.route;
    struct fence *next;
    for (struct fence *fence = LIST_FIRST(&volume->fences); fence; fence = next) {
        next = LIST_NEXT(fence, in_volume);
        if (fence == attempt->fence || !fence_is_like(fence, kind, node))
            continue;
        if (comes_after(attempt, route, fence)) {
            uint64_t carrier = fence->entry.route->is.at.exporter, life = route->is.at.exporter;
            if (!carrier && !life) {
                fence_lift(router, fence, ROUTER_PROOF_SAME_CALL);
                continue;
            }
            if (life && life != carrier) {
                fence->succeeded_through = life;
                heartbeats_hurry(router, attempt->replica);
            } else { /* while its exporter lives, the older call may still be waiting there */
                repeat_give_up(router, fence);
                proofs_seek(router);
            }
        }
        if (!fence_is_listed(fence) && attempt->created.size <= ROUTER_MAX_SHARED_ID) {
            fence_note_created(router, fence, attempt->created);
            entry_changed(router, entry_of_fence(fence), fence->relayed);
        }
    }
}

/* An exporter may have passed to its replica's successor before it forwarded a call, and the answer
 * does not show that. It never goes back, so its next word settles where the call ran. */
void proofs_note_location(struct router *router, const struct router_location *at)
{
    struct fence *fence = at->exporter ? TAILQ_FIRST(&router->fences) : NULL;
    for (; fence; fence = TAILQ_NEXT(fence, in_router)) {
        if (fence->succeeded_through == at->exporter && fence->entry.route->is.at.key == at->key) {
            fence->same_call_succeeded = true;
            proofs_seek(router);
        }
    }
}

unsigned proofs_possible(const struct router *router, const struct fence *fence)
{
    const struct router_location *at = &fence->entry.route->is.at;
    const bool possible[ROUTER_PROOFS] = {
        [ROUTER_PROOF_ANSWER] = fence_has_stream(fence),
        [ROUTER_PROOF_ENDED] = at->process[0] || fence_has_stream(fence),
        [ROUTER_PROOF_EXPORTER] = exporter_of(router, fence->entry.route) != NULL,
        [ROUTER_PROOF_SAME_CALL] = at->key && !fence_has_stream(fence),
        [ROUTER_PROOF_PLACE] = at->place[0] && router->config.home == ROUTER_IN_STORE,
        [ROUTER_PROOF_FRONT] = fence->origin == OTHER_FRONT,
        [ROUTER_PROOF_OPERATOR] = true,
    };
    unsigned proofs = 0;
    for (unsigned proof = 0; proof < ROUTER_PROOFS; proof++)
        proofs |= (unsigned)possible[proof] << proof;
    return proofs;
}

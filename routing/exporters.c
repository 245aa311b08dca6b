/* What an exporter tells its fronts, and what they make of it. */
#include "routing/internal.h"

enum router_state router_best_state(const struct router *router)
{
    /* Silence outranks down here: it is the state that puts a front's calls in doubt. */
    enum router_state best = ROUTER_DOWN;
    const struct router_replica *replica;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        if (!replica->removed && replica->state > best)
            best = replica->state;
    }
    return best;
}

enum router_outcome outcome_of_failure(const struct call *call, enum router_cause cause)
{
    if (call_never_ran(call))
        return ROUTER_OUTCOME_NOT_RUN;
    return cause == ROUTER_CALL_LOST ? ROUTER_OUTCOME_LOST : ROUTER_OUTCOME_UNKNOWN;
}

enum router_end router_end_of_outcome(enum router_outcome outcome, int code)
{
    if (outcome == ROUTER_OUTCOME_UNKNOWN)
        return ROUTER_END_BROKEN;
    if (outcome == ROUTER_OUTCOME_LOST)
        return ROUTER_END_LOST;
    /* Its other refusals are final. An oversized request would be refused anywhere, and another
     * replica would let a fenced call past the fence. */
    return outcome == ROUTER_OUTCOME_NOT_RUN && code == ROUTER_UNAVAILABLE ? ROUTER_END_REFUSED
                                                                           : ROUTER_END_ANSWERED;
}

bool router_replica_turned_back(struct router *router, router_time now,
                                struct router_replica *replica, enum router_state state,
                                const char *reason)
{
    /* Silence puts every written call in doubt, and more refusals may be right behind this one.
     * So it only stops new calls, until the next heartbeat's answer has followed them. */
    if (state == ROUTER_SILENT && !replica_responds(replica))
        return false;
    router_replica_reported(router, now, replica, state == ROUTER_SILENT ? ROUTER_UNREADY : state,
                            reason);
    return true;
}

/* Attempts of one front, up to a number, that this exporter will refuse. A healthy one that is
 * caught on its way is simply sent again, under a new number. */
struct bar {
    UT_hash_handle hh;
    struct router_id up_to;
};

enum {
    MAX_BARS = 1024
};

static struct bar *find_bar(const struct router *router, uint64_t front)
{
    struct bar *bar;
    HASH_FIND(hh, router->bars, &front, sizeof front, bar);
    return bar;
}

bool exporter_refuses(const struct router *router, const struct router_ticket *ticket)
{
    if (!ticket->id.number)
        return false;
    const struct bar *bar = find_bar(router, ticket->id.front);
    return ticket->exporter != router->exporter_life ||
           (bar && ticket->id.number <= bar->up_to.number);
}

void exporter_begin_new_life(struct router *router)
{
    struct bar *bar = router->bars;
    HASH_CLEAR(hh, router->bars);
    for (struct bar *next; bar; bar = next) {
        next = bar->hh.next;
        router_release(router, bar);
    }
    router->exporter_life = hash_mix(router->exporter_life) | 1; /* which bars every older ticket */
}

static bool is_in_hand(const struct router *router, const struct router_question *question)
{
    const struct volume *volume = volume_find(
        router, question->kind == ROUTER_CREATE ? ROUTER_VOLUME_NAMES : 0, question->volume);
    if (!volume)
        return false;
    const struct call *call;
    TAILQ_FOREACH (call, &volume->queue, in_volume) {
        if (call->request.kind == question->kind && bytes_equal(call->request.node, question->node))
            return true;
    }
    const struct fence *fence;
    LIST_FOREACH (fence, &volume->fences, in_volume) {
        if (fence->origin != OTHER_FRONT && fence_is_like(fence, question->kind, question->node))
            return true;
    }
    return false;
}

bool router_vouch(struct router *router, uint64_t life, const struct router_question *question)
{
    if (life != router->exporter_life || router->stopping || is_in_hand(router, question))
        return false;
    struct bar *bar = find_bar(router, question->id.front);
    if (!bar && HASH_COUNT(router->bars) == MAX_BARS) {
        exporter_begin_new_life(router);
    } else if (!bar) {
        bar = router_allocate(router, sizeof *bar);
        *bar = (struct bar){.up_to = question->id};
        HASH_ADD(hh, router->bars, up_to.front, sizeof bar->up_to.front, bar);
    } else if (question->id.number > bar->up_to.number) {
        bar->up_to = question->id;
    }
    return true;
}

uint64_t router_exporter_life(const struct router *router)
{
    return router->exporter_life;
}

/* Old lives could otherwise go round a loop for ever. */
enum {
    MAX_DISTANCE = 8
};

void router_replica_leads_to(struct router *router, struct router_replica *replica,
                             const struct router_hop *hops, size_t count)
{
    replica->loops = false;
    replica->reach_count = 0;
    for (size_t i = 0; i < count && i < ROUTER_MAX_REACH; i++) {
        replica->loops |= hops[i].life == router->config.life;
        if (hops[i].distance < MAX_DISTANCE)
            replica->reach[replica->reach_count++] =
                (struct router_hop){hops[i].life, hops[i].distance + 1};
    }
}

static bool has_hop(const struct router_hop *hops, size_t count, uint64_t life)
{
    while (count && hops[count - 1].life != life)
        count--;
    return count > 0;
}

/* Every listed replica counts, live or not. Otherwise finding a loop would hide it again. */
size_t router_reach(const struct router *router, struct router_hop hops[ROUTER_MAX_REACH])
{
    size_t count = 0;
    hops[count++] = (struct router_hop){.life = router->config.life};
    for (unsigned distance = 1; distance <= MAX_DISTANCE; distance++) {
        const struct router_replica *replica;
        TAILQ_FOREACH (replica, &router->replicas, by_rank) {
            for (size_t i = 0;
                 !replica->removed && i < replica->reach_count && count < ROUTER_MAX_REACH; i++) {
                if (replica->reach[i].distance == distance &&
                    !has_hop(hops, count, replica->reach[i].life))
                    hops[count++] = replica->reach[i];
            }
        }
    }
    return count;
}

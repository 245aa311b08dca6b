/* A binary heap of the timers embedded in replicas, callers, calls and fences. */
#include "routing/internal.h"

static bool fires_before(const struct timer *a, const struct timer *b)
{
    return a->at != b->at ? a->at < b->at : a->sequence < b->sequence;
}

static void place(struct router *router, struct timer *timer, size_t position)
{
    router->timers[position] = timer;
    timer->position = position;
}

static void sift(struct router *router, struct timer *timer, size_t position)
{
    struct timer **heap = router->timers;
    while (position > 1 && fires_before(timer, heap[position / 2])) {
        place(router, heap[position / 2], position);
        position /= 2;
    }
    for (size_t child; (child = position * 2) <= router->timer_count; position = child) {
        if (child < router->timer_count && fires_before(heap[child + 1], heap[child]))
            child++;
        if (!fires_before(heap[child], timer))
            break;
        place(router, heap[child], position);
    }
    place(router, timer, position);
}

static void grow(struct router *router)
{
    size_t capacity = router->timer_capacity ? router->timer_capacity * 2 : 16;
    struct timer **heap = router_allocate(router, capacity * sizeof(struct timer *));
    if (router->timers) {
        memcpy(heap, router->timers, router->timer_capacity * sizeof(struct timer *));
        router_release(router, router->timers);
    }
    router->timers = heap;
    router->timer_capacity = capacity;
}

void timer_set(struct router *router, struct timer *timer, router_time at)
{
    if (timer->position && timer->at == at)
        return;
    timer->at = at;
    if (at == ROUTER_NEVER) {
        if (!timer->position)
            return;
        struct timer *last = router->timers[router->timer_count--];
        if (last != timer)
            sift(router, last, timer->position);
        timer->position = 0;
        return;
    }
    timer->sequence = ++router->next_id;
    if (!timer->position) {
        if (router->timer_count + 1 >= router->timer_capacity)
            grow(router);
        timer->position = ++router->timer_count;
    }
    sift(router, timer, timer->position);
}

struct timer *timer_first(const struct router *router)
{
    return router->timer_count ? router->timers[1] : NULL;
}

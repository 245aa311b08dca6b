/* A binary heap of the timers embedded in replicas, callers, calls and fences. */
#include "routing/internal.h"

/* The keys are here and not in the timers, so that sifting reads no memory but the heap's. */
struct heap_entry {
    router_time at;
    uint64_t sequence; /* ties fire in the order they were set */
    struct timer *timer;
};

static bool fires_before(const struct heap_entry *a, const struct heap_entry *b)
{
    return a->at != b->at ? a->at < b->at : a->sequence < b->sequence;
}

static void place(struct router *router, struct heap_entry entry, size_t position)
{
    router->timers[position] = entry;
    entry.timer->position = position;
}

static void sift(struct router *router, struct heap_entry entry, size_t position)
{
    const struct heap_entry *heap = router->timers;
    while (position > 1 && fires_before(&entry, &heap[position / 2])) {
        place(router, heap[position / 2], position);
        position /= 2;
    }
    for (size_t child; (child = position * 2) <= router->timer_count; position = child) {
        if (child < router->timer_count && fires_before(&heap[child + 1], &heap[child]))
            child++;
        if (!fires_before(&heap[child], &entry))
            break;
        place(router, heap[child], position);
    }
    place(router, entry, position);
}

static void grow(struct router *router)
{
    size_t capacity = router->timer_capacity ? router->timer_capacity * 2 : 16;
    struct heap_entry *heap = router_allocate(router, capacity * sizeof *heap);
    if (router->timers) {
        memcpy(heap, router->timers, router->timer_capacity * sizeof *heap);
        router_release(router, router->timers);
    }
    router->timers = heap;
    router->timer_capacity = capacity;
}

void timer_set(struct router *router, struct timer *timer, router_time at)
{
    if (at == (timer->position ? router->timers[timer->position].at : ROUTER_NEVER))
        return;
    if (at == ROUTER_NEVER) {
        struct heap_entry last = router->timers[router->timer_count--];
        if (last.timer != timer)
            sift(router, last, timer->position);
        timer->position = 0;
        return;
    }
    if (!timer->position) {
        if (router->timer_count + 1 >= router->timer_capacity)
            grow(router);
        timer->position = ++router->timer_count;
    }
    sift(router, (struct heap_entry){at, ++router->next_id, timer}, timer->position);
}

struct timer *timer_due(const struct router *router)
{
    return router_next_tick(router) <= router->now ? router->timers[1].timer : NULL;
}

router_time router_next_tick(const struct router *router)
{
    return router->timer_count ? router->timers[1].at : ROUTER_NEVER;
}

/* A binary heap of the timers that the rooms embed in their objects. */
#include "routing/base/base.h"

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

static void place(struct base *base, struct heap_entry entry, size_t position)
{
    base->timers[position] = entry;
    entry.timer->position = position;
}

static void sift(struct base *base, struct heap_entry entry, size_t position)
{
    const struct heap_entry *heap = base->timers;
    while (position > 1 && fires_before(&entry, &heap[position / 2])) {
        place(base, heap[position / 2], position);
        position /= 2;
    }
    for (size_t child; (child = position * 2) <= base->timer_count; position = child) {
        if (child < base->timer_count && fires_before(&heap[child + 1], &heap[child]))
            child++;
        if (!fires_before(&heap[child], &entry))
            break;
        place(base, heap[child], position);
    }
    place(base, entry, position);
}

static void grow(struct base *base)
{
    size_t capacity = base->timer_capacity ? base->timer_capacity * 2 : 16;
    struct heap_entry *heap = base_allocate(base, capacity * sizeof *heap);
    if (base->timers) {
        memcpy(heap, base->timers, base->timer_capacity * sizeof *heap);
        base_release(base, base->timers);
    }
    base->timers = heap;
    base->timer_capacity = capacity;
}

void timer_set(struct base *base, struct timer *timer, router_time at)
{
    if (at == (timer->position ? base->timers[timer->position].at : ROUTER_NEVER))
        return;
    if (at == ROUTER_NEVER) {
        struct heap_entry last = base->timers[base->timer_count--];
        if (last.timer != timer)
            sift(base, last, timer->position);
        timer->position = 0;
        return;
    }
    if (!timer->position) {
        if (base->timer_count + 1 >= base->timer_capacity)
            grow(base);
        timer->position = ++base->timer_count;
    }
    sift(base, (struct heap_entry){at, ++base->next_id, timer}, timer->position);
}

router_time timers_next(const struct base *base)
{
    return base->timer_count ? base->timers[1].at : ROUTER_NEVER;
}

bool timers_fire_one(struct base *base)
{
    if (timers_next(base) > base->now)
        return false;
    struct timer *timer = base->timers[1].timer;
    timer_set(base, timer, ROUTER_NEVER);
    timer->fire(timer->room, timer);
    return true;
}

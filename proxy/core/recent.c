#include "proxy/core/recent.h"

#include "proxy/base/loop.h"

#include <stdio.h>

uint64_t recent_total(const struct recent *recent)
{
    return recent->changes.added + recent->failures.added;
}

void recent_add(struct recent *recent, enum recent_kind kind, const char *format, ...)
{
    static const char *const kinds[] = {
        [RECENT_FAILOVER] = "failover", [RECENT_FAILBACK] = "failback",
        [RECENT_REPLICA] = "replica",   [RECENT_FENCE] = "fence",
        [RECENT_LEDGER] = "ledger",     [RECENT_CALL_FAILED] = "call_failed",
        [RECENT_REPAIR] = "repair",
    };
    struct recent_ring *ring = kind == RECENT_CALL_FAILED ? &recent->failures : &recent->changes;
    struct recent_event *event = &ring->events[ring->added++ % RECENT_RING_SIZE];
    event->sequence = recent_total(recent);
    event->time = loop_now();
    event->kind = kinds[kind];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(event->text, sizeof event->text, format, arguments);
    va_end(arguments);
}

static const struct recent_event *newest_but(const struct recent_ring *ring, uint64_t skipped)
{
    if (skipped == ring->added || skipped == RECENT_RING_SIZE)
        return NULL;
    return &ring->events[(ring->added - 1 - skipped) % RECENT_RING_SIZE];
}

void recent_each(const struct recent *recent, size_t limit,
                 void (*visit)(void *, const struct recent_event *), void *context)
{
    for (uint64_t changes_seen = 0, failures_seen = 0; limit--;) {
        const struct recent_event *change = newest_but(&recent->changes, changes_seen);
        const struct recent_event *failure = newest_but(&recent->failures, failures_seen);
        if (!change && !failure)
            return;
        bool take_change = !failure || (change && change->sequence > failure->sequence);
        visit(context, take_change ? change : failure);
        ++*(take_change ? &changes_seen : &failures_seen);
    }
}

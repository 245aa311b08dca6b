#include "proxy/core/history.h"

#include "proxy/base/loop.h"

#include <stdio.h>

static struct ring {
    uint64_t added;
    struct history_event events[HISTORY_RING_SIZE];
} changes, failures;

uint64_t history_total(void)
{
    return changes.added + failures.added;
}

void history_add(enum history_kind kind, const char *format, ...)
{
    static const char *const kinds[] = {"failover", "failback", "replica", "fence", "call_failed"};
    struct ring *ring = kind == HISTORY_CALL_FAILED ? &failures : &changes;
    struct history_event *event = &ring->events[ring->added++ % HISTORY_RING_SIZE];
    event->sequence = history_total();
    event->time = loop_now();
    event->kind = kinds[kind];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(event->text, sizeof event->text, format, arguments);
    va_end(arguments);
}

static const struct history_event *newest_but(const struct ring *ring, uint64_t skipped)
{
    if (skipped == ring->added || skipped == HISTORY_RING_SIZE)
        return NULL;
    return &ring->events[(ring->added - 1 - skipped) % HISTORY_RING_SIZE];
}

void history_each(size_t limit, void (*visit)(void *, const struct history_event *), void *context)
{
    for (uint64_t changes_seen = 0, failures_seen = 0; limit--;) {
        const struct history_event *change = newest_but(&changes, changes_seen);
        const struct history_event *failure = newest_but(&failures, failures_seen);
        if (!change && !failure)
            return;
        bool take_change = !failure || (change && change->sequence > failure->sequence);
        visit(context, take_change ? change : failure);
        ++*(take_change ? &changes_seen : &failures_seen);
    }
}

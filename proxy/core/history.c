#include "proxy/core/history.h"

#include "proxy/base/loop.h"

#include <stdio.h>

uint64_t history_total(const struct history *history)
{
    return history->changes.added + history->failures.added;
}

void history_add(struct history *history, enum history_kind kind, const char *format, ...)
{
    static const char *const kinds[] = {
        [HISTORY_FAILOVER] = "failover", [HISTORY_FAILBACK] = "failback",
        [HISTORY_REPLICA] = "replica",   [HISTORY_FENCE] = "fence",
        [HISTORY_LEDGER] = "ledger",     [HISTORY_CALL_FAILED] = "call_failed",
        [HISTORY_REPAIR] = "repair",
    };
    struct history_ring *ring =
        kind == HISTORY_CALL_FAILED ? &history->failures : &history->changes;
    struct history_event *event = &ring->events[ring->added++ % HISTORY_RING_SIZE];
    event->sequence = history_total(history);
    event->time = loop_now();
    event->kind = kinds[kind];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(event->text, sizeof event->text, format, arguments);
    va_end(arguments);
}

static const struct history_event *newest_but(const struct history_ring *ring, uint64_t skipped)
{
    if (skipped == ring->added || skipped == HISTORY_RING_SIZE)
        return NULL;
    return &ring->events[(ring->added - 1 - skipped) % HISTORY_RING_SIZE];
}

void history_each(const struct history *history, size_t limit,
                  void (*visit)(void *, const struct history_event *), void *context)
{
    for (uint64_t changes_seen = 0, failures_seen = 0; limit--;) {
        const struct history_event *change = newest_but(&history->changes, changes_seen);
        const struct history_event *failure = newest_but(&history->failures, failures_seen);
        if (!change && !failure)
            return;
        bool take_change = !failure || (change && change->sequence > failure->sequence);
        visit(context, take_change ? change : failure);
        ++*(take_change ? &changes_seen : &failures_seen);
    }
}

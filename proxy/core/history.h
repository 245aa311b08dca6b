/* Recent events, for the status. Failed calls have their own ring, so that a storm of them cannot
 * push out the failover that explains it. */
#ifndef PROXY_CORE_HISTORY_H
#define PROXY_CORE_HISTORY_H

#include "proxy/base/buffer.h"

enum {
    HISTORY_RING_SIZE = 50,
    HISTORY_TEXT_SIZE = 400
};

enum history_kind {
    HISTORY_FAILOVER,
    HISTORY_FAILBACK,
    HISTORY_REPLICA,
    HISTORY_FENCE,
    HISTORY_LEDGER,
    HISTORY_REPAIR,
    HISTORY_CALL_FAILED,
};

struct history_event {
    uint64_t sequence;
    router_time time;
    const char *kind;
    char text[HISTORY_TEXT_SIZE];
};

struct history {
    struct history_ring {
        uint64_t added;
        struct history_event events[HISTORY_RING_SIZE];
    } changes, failures;
};

void history_add(struct history *history, enum history_kind kind, const char *format, ...)
    PRINTF_LIKE(3);
/* Newest first. */
void history_each(const struct history *history, size_t limit,
                  void (*visit)(void *, const struct history_event *), void *context);
uint64_t history_total(const struct history *history);

#endif

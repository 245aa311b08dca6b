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
    HISTORY_CALL_FAILED,
};

struct history_event {
    uint64_t sequence;
    router_time time;
    const char *kind;
    char text[HISTORY_TEXT_SIZE];
};

void history_add(enum history_kind kind, const char *format, ...) PRINTF_LIKE(2);
/* Newest first. */
void history_each(size_t limit, void (*visit)(void *, const struct history_event *), void *context);
uint64_t history_total(void);

#endif

/* Recent events, for the status. Failed calls have their own ring, so that a storm of them cannot
 * push out the failover that explains it. */
#ifndef PROXY_CORE_RECENT_H
#define PROXY_CORE_RECENT_H

#include "proxy/base/buffer.h"

enum {
    RECENT_RING_SIZE = 50,
    RECENT_TEXT_SIZE = 400
};

enum recent_kind {
    RECENT_FAILOVER,
    RECENT_FAILBACK,
    RECENT_REPLICA,
    RECENT_FENCE,
    RECENT_LEDGER,
    RECENT_REPAIR,
    RECENT_CALL_FAILED,
};

struct recent_event {
    uint64_t sequence;
    router_time time;
    const char *kind;
    char text[RECENT_TEXT_SIZE];
};

struct recent {
    struct recent_ring {
        uint64_t added;
        struct recent_event events[RECENT_RING_SIZE];
    } changes, failures;
};

void recent_add(struct recent *recent, enum recent_kind kind, const char *format, ...)
    PRINTF_LIKE(3);
/* Newest first. */
void recent_each(const struct recent *recent, size_t limit,
                 void (*visit)(void *, const struct recent_event *), void *context);
uint64_t recent_total(const struct recent *recent);

#endif

/* The lifetime of the calls' room. */
#include "routing/calls/private.h"

struct calls *calls_new(struct base *base, struct pool *pool, struct ledger *ledger,
                        const struct router_call_actions *actions)
{
    struct calls *calls = base_allocate(base, sizeof *calls);
    *calls = (struct calls){.base = base, .pool = pool, .ledger = ledger, .actions = *actions};
    TAILQ_INIT(&calls->all);
    TAILQ_INIT(&calls->woken);
    TAILQ_INIT(&calls->news);
    TAILQ_INIT(&calls->remembered);
    return calls;
}

void calls_fail_all(struct calls *calls)
{
    while (!TAILQ_EMPTY(&calls->all))
        call_fail(calls, TAILQ_FIRST(&calls->all), ROUTER_SHUTDOWN);
}

void calls_free(struct calls *calls)
{
    assert(TAILQ_EMPTY(&calls->all) && TAILQ_EMPTY(&calls->news) && !calls->base->stats.callers);
    FOREACH_SAFE (router_attempt, attempt, LIST_FIRST(&calls->doubts), LIST_NEXT, in_doubts)
        attempt_cancel(calls, attempt);
    FOREACH_SAFE (volume, volume, TAILQ_FIRST(&calls->remembered), TAILQ_NEXT, in_remembered)
        volume_forget(calls, volume);
    hearsay_clear(calls);
    base_release(calls->base, calls->moved_at);
    base_release(calls->base, calls);
}

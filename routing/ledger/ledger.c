/* The ledger's lifetime. */
#include "routing/ledger/private.h"

struct ledger *ledger_new(struct base *base, struct pool *pool,
                          const struct router_ledger_actions *actions)
{
    struct ledger *ledger = memset(base_allocate(base, sizeof *ledger), 0, sizeof *ledger);
    ledger->base = base;
    ledger->pool = pool;
    ledger->actions = *actions;
    ledger->exporter_life = base->config.life;
    ledger->record = record_new(base, &ledger->routes);
    TAILQ_INIT(&ledger->operations);
    TAILQ_INIT(&ledger->passes);
    TAILQ_INIT(&ledger->woken);
    TAILQ_INIT(&ledger->saving);
    TAILQ_INIT(&ledger->news);
    sync_start(ledger);
    proofs_start(ledger);
    ledger->lister = route_of_this_front(ledger, "", &(struct router_location){0});
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    struct base *base = ledger->base;
    assert(TAILQ_EMPTY(&ledger->passes) && !ledger->restored);
    FOREACH_SAFE (operation, each, TAILQ_FIRST(&ledger->operations), TAILQ_NEXT, in_ledger)
        operation_drop(ledger, each);
    record_free(ledger->record);
    FOREACH_SAFE (route, route, LIST_FIRST(&ledger->routes), LIST_NEXT, in_ledger) {
        assert(!route->runs && !route->suspects && !route->operations);
        base_release(base, route);
    }
    ledger_begin_new_life(ledger);
    timer_set(base, &ledger->search, ROUTER_NEVER);
    timer_set(base, &ledger->sync.next, ROUTER_NEVER);
    timer_set(base, &ledger->sync.pulse, ROUTER_NEVER);
    base_release(base, ledger);
}

/* A sticky driver's process keeps each node's list of disks, and writes it back whole. So once
 * another process has been given an attach or detach, it gets no call until its lists have aged
 * out. That wait is a run like any other, in a row of the process's own, which the same write
 * enters as that call. */
#include "routing/ledger/private.h"

static struct router_key row_of_process(uint64_t process)
{
    uint32_t digest = (uint32_t)hash_mix(process);
    return (struct router_key){ROUTER_PUBLISH, digest > ANY_ID ? digest : ANY_ID + 1, ANY_ID};
}

void caches_note_entry(struct ledger *ledger, uint64_t process)
{
    uint64_t *active = &ledger->sync.writing.active;
    if (*active && *active != process)
        ledger_apply(ledger, (struct operation){.does = KEEP,
                                                .key = row_of_process(*active),
                                                .route = ledger->lister,
                                                .number = ++ledger->next_number,
                                                .in_doubt = true,
                                                .let_go = true,
                                                .is_for_one_write = true});
    if (*active != process)
        proofs_seek(ledger);
    *active = process;
}

bool caches_may_be_filling(const struct ledger *ledger, const struct run *wait)
{
    const struct route *route = LIST_FIRST(&ledger->routes);
    while (route && !(route->runs && route->is.at.key &&
                      row_of_process(route->is.at.key).node == row_key(wait->row).node))
        route = LIST_NEXT(route, in_ledger);
    return route != NULL;
}

void ledger_set_aside_stale(struct ledger *ledger)
{
    if (!ledger->base->traits.sticky)
        return;
    for (struct router_replica *replica = NULL; (replica = pool_next(ledger->pool, replica));) {
        uint64_t process = pool_standing(replica)->at.key;
        const struct row *row = process ? row_find(ledger->record, row_of_process(process)) : NULL;
        pool_set_aside(ledger->pool, replica, row && row->run_count);
    }
}

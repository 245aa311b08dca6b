/* The one way in which this front changes the record, and the news that it keeps for the calls. */
#include "routing/ledger/private.h"

void ledger_count(struct ledger *ledger)
{
    ledger->base->stats.fences = ledger->record->tally.fences;
    ledger->base->stats.suspects = ledger->record->tally.listed_suspects;
}

static void hold_routes(const struct operation *operation, int sign)
{
    if (operation->route)
        operation->route->operations += (size_t)sign;
    if (operation->lister)
        operation->lister->operations += (size_t)sign;
}

bool ledger_apply(struct ledger *ledger, struct operation operation)
{
    struct sync *sync = &ledger->sync;
    operation.sequence = sync->seen.sequence + 1 + (sync->doing == WRITING);
    if (!record_apply(ledger->record, &operation))
        return false;
    ledger_count(ledger);
    sync->file_is_behind = ledger->base->config.home == ROUTER_IN_FILE;
    /* A call enters for one write. If that fails it is judged afresh, under a new number. */
    if (!is_in_store(ledger) || operation.is_relayed || operation.does == ENTER ||
        (operation.does == SUSPECT && !SAFEGUARD(suspects_are_written)))
        return true;
    struct operation *listed = base_allocate(ledger->base, sizeof *listed);
    *listed = operation;
    hold_routes(listed, 1);
    TAILQ_INSERT_TAIL(&ledger->operations, listed, in_ledger);
    if (ledger->operation_count++ == ledger->being_written)
        sync->changed_at = ledger->base->now;
    return true;
}

void operation_drop(struct ledger *ledger, struct operation *operation)
{
    TAILQ_REMOVE(&ledger->operations, operation, in_ledger);
    ledger->operation_count--;
    hold_routes(operation, -1);
    base_release(ledger->base, operation);
}

struct operation operation_on(const struct run *run, int does)
{
    return (struct operation){.does = does,
                              .key = row_key(run->row),
                              .route = run->route,
                              .number = run->number,
                              .in_doubt = run->in_doubt,
                              .whole_volume = run->whole_volume,
                              .is_relayed = run->notes.is_relayed,
                              .renewals = run->route->is.renewals};
}

void pass_wake(struct ledger *ledger, struct pass *pass)
{
    if (pass->user && !pass->woken)
        TAILQ_INSERT_TAIL(&ledger->woken, pass, in_woken);
    pass->woken = pass->user != NULL;
    pass->waits = false;
    ledger->lacking_room -= pass->lacks_room;
    pass->lacks_room = false;
}

void passes_wake_all(struct ledger *ledger)
{
    struct pass *pass;
    TAILQ_FOREACH (pass, &ledger->passes, in_ledger) {
        if (pass->waits)
            pass_wake(ledger, pass);
    }
}

/* A delete knows a create's row only by the id that it made. */
void passes_wake_at(struct ledger *ledger, const struct row *row)
{
    if (fences_any_id(row))
        passes_wake_all(ledger);
    uint64_t digests[] = {row->volume->digest, row_key(row).node};
    for (size_t i = 0; i < (row->kind == ROUTER_CREATE && row->node ? 2 : 1); i++) {
        struct pass *pass;
        LIST_FOREACH (pass, &ledger->shelves[digests[i] % SHELVES], on_shelf) {
            if (pass->waits && shelf_mark(pass->enter.key) == digests[i])
                pass_wake(ledger, pass);
        }
    }
}

void *ledger_next_pass(struct ledger *ledger)
{
    struct pass *pass = TAILQ_FIRST(&ledger->woken);
    if (!pass)
        return NULL;
    TAILQ_REMOVE(&ledger->woken, pass, in_woken);
    pass->woken = false;
    return pass->user;
}

void entry_become(struct ledger *ledger, struct entry *entry, enum entry_state state)
{
    assert(state > entry->state);
    if (entry->state == ENTRY_SAVING)
        TAILQ_REMOVE(&ledger->saving, entry, in_saving);
    entry->state = state;
    if (!entry->has_news)
        TAILQ_INSERT_TAIL(&ledger->news, entry, in_news);
    entry->has_news = true;
}

void *ledger_next_entry(struct ledger *ledger)
{
    struct entry *entry = TAILQ_FIRST(&ledger->news);
    if (!entry)
        return NULL;
    TAILQ_REMOVE(&ledger->news, entry, in_news);
    entry->has_news = false;
    return entry->user;
}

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
    bool is_for_one_write = operation.does == ENTER || operation.is_for_one_write;
    if (is_in_store(ledger) && !operation.is_relayed && !is_for_one_write &&
        (operation.does != SUSPECT || SAFEGUARD(suspects_are_written)))
        operation_list(ledger, operation);
    return true;
}

void operation_list(struct ledger *ledger, struct operation operation)
{
    struct operation *listed = base_allocate(ledger->base, sizeof *listed);
    *listed = operation;
    hold_routes(listed, 1);
    TAILQ_INSERT_TAIL(&ledger->operations, listed, in_ledger);
    if (ledger->operation_count++ == ledger->being_written)
        ledger->sync.changed_at = ledger->base->now;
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
                              .let_go = run->let_go,
                              .whole_volume = run->whole_volume,
                              .is_final = run->is_final,
                              .is_relayed = run->notes.is_relayed,
                              .renewals = run->route->is.renewals};
}

struct operation operation_to_list(const struct suspect *suspect)
{
    const struct name *seen_on = suspect->last_seen_on;
    return (struct operation){.does = SUSPECT,
                              .key = row_key(suspect->row),
                              .lister = suspect->route,
                              .order = suspect->order,
                              .cause = suspect->cause,
                              .code = suspect->code,
                              .last_seen_on = seen_on ? (uint32_t)seen_on->digest : 0};
}

void pass_wake(struct ledger *ledger, struct pass *pass)
{
    if (!pass->woken)
        TAILQ_INSERT_TAIL(&ledger->woken, pass, in_woken);
    pass->woken = true;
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
    if (fences_any_id(row) || row->volume->digest == ANY_ID)
        passes_wake_all(ledger);
    bool fences_node = ledger->base->traits.whole_node && is_attachment(row->kind);
    for (struct pass *pass = fences_node ? TAILQ_FIRST(&ledger->passes) : NULL; pass;
         pass = TAILQ_NEXT(pass, in_ledger)) {
        if (pass->waits && pass->enter.key.node == row_key(row).node)
            pass_wake(ledger, pass);
    }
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

/* The move from memory or the file into the store. All that this front has becomes operations that
 * the store is not known to have. */
#include "routing/ledger/private.h"

static void share_run(struct ledger *ledger, const struct run *run)
{
    struct entry *entry = run->notes.entry;
    if (run->notes.is_relayed)
        return;
    if (entry) /* no other front could know of it */
        entry->lapsed = true;
    if (entry && !entry->channel && entry->state != ENTRY_VOID)
        entry_become(ledger, entry, ENTRY_VOID);
    if (!entry || entry->channel)
        operation_list(ledger, operation_on(run, KEEP));
}

bool ledger_share(struct ledger *ledger)
{
    struct sync *sync = &ledger->sync;
    assert(!is_in_store(ledger));
    if (sync->doing != IDLE || ledger->restored)
        return false;
    if (*sync->problem)
        ledger->actions.store_changed(ledger->base->context, NULL);
    ledger->base->config.home = ROUTER_IN_STORE;
    ledger->base->config.record_is_named = true;
    *sync->problem = '\0';
    sync->file_is_behind = sync->wants_whole_file = false;
    sync->rest_until = 0;
    sync->wants_read = true;
    sync->seen.active = sync->writing.active;
    memset(ledger->record->forgotten, 0,
           sizeof ledger->record->forgotten); /* of no store's writes */
    timer_set(ledger->base, &sync->pulse, ledger->base->now);

    for (struct entry *entry; (entry = TAILQ_FIRST(&ledger->saving));)
        entry_become(ledger, entry, ENTRY_VOID);
    const struct run *run;
    TAILQ_FOREACH (run, &ledger->record->runs, in_record)
        share_run(ledger, run);
    const struct suspect *suspect;
    TAILQ_FOREACH (suspect, &ledger->record->suspects, in_record)
        operation_list(ledger, operation_to_list(suspect));
    struct pass *pass;
    TAILQ_FOREACH (pass, &ledger->passes, in_ledger) {
        pass->is_shared = !pass->enter.is_relayed;
        pass->arrived_in = sync->started;
        pass_wake(ledger, pass);
    }
    return true;
}

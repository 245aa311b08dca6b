/* What stands in for rows that may have been lost: a fence on every attach, since one of them may
 * have been a detach on a replica that is frozen. Only the operator can know that none was. */
#include "routing/ledger/private.h"

void ledger_note_loss(struct ledger *ledger)
{
    struct operation keep = {.does = KEEP,
                             .key = {ROUTER_UNPUBLISH, .volume = ANY_ID},
                             .route = ledger->lister,
                             .number = ++ledger->next_number,
                             .in_doubt = true};
    const struct row *row = row_find(ledger->record, keep.key);
    if ((row && row->run_count) || !SAFEGUARD(loss_fences_all))
        return;
    ledger_apply(ledger, keep);
    struct run *run = LIST_FIRST(&row_find(ledger->record, keep.key)->runs);
    fence_announce(ledger, run);
    proofs_seek(ledger);
}

void ledger_expect_record(struct ledger *ledger)
{
    ledger->sync.expects_record = true;
}

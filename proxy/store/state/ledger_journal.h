/* The ledger as lines of JSON that are only ever appended, so that a change costs one write. */
#ifndef STORE_LEDGER_JOURNAL_H
#define STORE_LEDGER_JOURNAL_H

#include "proxy/store/state/ledger_items.h"

typedef void ledger_visit(void *context, const struct router_entry *entry);

struct ledger_journal {
    struct buffer unwritten;
    struct buffer routes; /* that the lines so far have */
};

void ledger_journal_begin(struct ledger_journal *journal); /* forgets all that it has had */
/* A `ledger_visit`, whose context is the journal. */
void ledger_journal_enter(void *journal, const struct router_entry *entry);
void ledger_journal_strike(struct ledger_journal *journal, struct router_id id);
void ledger_journal_free(struct ledger_journal *journal);

/* Visits what still stands. Returns NULL, or what is wrong; a damaged line costs only itself, and
 * a last line that was cut short is no damage. */
const char *ledger_journal_replay(bytes text, ledger_visit *visit, void *context);

#endif

/* The ledger as lines of JSON that are only ever appended, so that a change costs one write. The
 * first is the heading. Each other is what ledger_part.h describes, for rows that have changed; one
 * with no "routes" has those of the last that had any. */
#ifndef STORE_LEDGER_JOURNAL_H
#define STORE_LEDGER_JOURNAL_H

#include "proxy/store/state/ledger_part.h"

/* Appends the record's lines, with the heading unless it is a part. */
void ledger_journal_write(struct buffer *out, struct ledger_routes *routes,
                          const struct router_record *record);
/* Gives `take` each part in turn, for as long as it returns true. Returns NULL, or what is wrong;
 * a damaged line costs only itself, and a last line that was cut short is no damage. */
const char *ledger_journal_read(bytes text, bool (*take)(void *, const struct router_record *),
                                void *context);

#endif

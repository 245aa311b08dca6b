/* The ledger as lines of JSON that are only ever appended, so that a change costs one write. The
 * first is the heading, with `seat` and perhaps `record`. Each other is what ledger_part.h
 * describes, for rows that have changed; one with no "routes" has those of the last that had any.
 * It has `synced` if it was synced to the disk as it was written, and `active` for a sticky driver.
 */
#ifndef STORE_LEDGER_JOURNAL_H
#define STORE_LEDGER_JOURNAL_H

#include "proxy/store/state/ledger_part.h"

enum {
    LEDGER_MAX_HEADING = 4096 /* as it is written */
};

struct ledger_file_heading {
    uint64_t seat;
    char record[512]; /* the name of the shared record that the ledger has moved to; or empty */
};

/* Appends the record's lines, with the heading unless it is a part. */
void ledger_journal_write(struct buffer *out, struct ledger_routes *routes,
                          const struct ledger_file_heading *heading,
                          const struct router_record *record);
/* Leaves zeroes for what is not there. */
void ledger_journal_read_heading(bytes text, struct ledger_file_heading *heading);
/* Gives `take` each part in turn, for as long as it returns true. Returns NULL, or what is wrong;
 * a damaged line costs only itself. What a power cut leaves of unsynced lines is no damage. */
const char *ledger_journal_read(bytes text, bool (*take)(void *, const struct router_record *),
                                void *context);

#endif

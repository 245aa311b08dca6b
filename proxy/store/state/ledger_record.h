/* The shared ledger as the one JSON object that the orchestrator's store holds: a heading, `epoch`
 * (new each time that the record is made), `sequence` (its writes), `active` (a replica's key),
 * `audits` (counts them), `forgotten` (for each kind of call, the highest sequence of a row that
 * was dropped), and what ledger_part.h describes. */
#ifndef STORE_LEDGER_RECORD_H
#define STORE_LEDGER_RECORD_H

#include "proxy/store/state/ledger_part.h"

bool ledger_record_encode(struct buffer *out, const struct router_record *record); /* if it can */
/* Returns NULL, or what is wrong. Call `ledger_part_free` either way. */
const char *ledger_record_decode(struct ledger_part *decoded, bytes text);

#endif

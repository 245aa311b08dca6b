/* Reads format 1 of the ledger, which is never written. Its routes are those of format 2, and
 *
 *     an entry is    [route, number, call, volume, node, renewals, flags]
 *     a suspect is   [route, number, cause, volume, node, last attached to, code]
 *     a mark is      [call, volume, node, front, age], with hashes that no digest can be had from.
 *
 * A create has its name for `volume`, and the volume's id, once known, for `node`. Flag 1 is "in
 * doubt" and 2 "whole volume". The record has "routes", "items" and "marks". A line of the file is
 * {"route": POSITION, "is": ROUTE}, an entry or suspect that replaces any with its front and
 * number, or {"strike": [FRONT, NUMBER]}. */
#ifndef STORE_LEDGER_V1_H
#define STORE_LEDGER_V1_H

#include "proxy/store/state/ledger_part.h"

/* The part's `sequence` and `forgotten` must have been read. */
bool ledger_v1_read_record(struct ledger_part *part, const json_t *record);

/* `standing` is an object, in which the lines so far leave what has not been struck. */
bool ledger_v1_take_line(struct ledger_part *part, json_t *standing, json_t *line);
void ledger_v1_read_standing(struct ledger_part *part, json_t *standing);

#endif

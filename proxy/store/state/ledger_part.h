/* What the shared record, and each line of the ledger's file, is made of. Format 2:
 *
 *     "routes": [{front, seat, front_host, timeout_ms, renewals, replica, key, exporter,
 *                 exporter_seat, host, place, place_seen, process}, ...]
 *                                                 who sent an attempt, and where to
 *     "rows": "..."                               base64 of 48-bit words, highest byte first
 *     "ids": ["...", ...]                         each names whichever digests are its own
 *
 * A row is followed by its runs and suspects. The words' fields, with their widths in bits:
 *
 *     row      0 (1), call (2), lifted (1), volume (44)  |  node (32), age in writes (16)
 *     run      1 (1), final (1), let go (1), whole volume (1), in doubt (1), route (8),
 *              relayed (1), number (34)
 *     suspect  0 (1), 3 (2), cause (5), route (8), last seen on (32)  |  code (16), order (32)
 *
 * `call` is 0 for a Publish, 1 for an Unpublish and 2 for a create, and `route` is a position.
 * Texts are percent-encoded, and 64-bit numbers hexadecimal. A seat of 0 is left out. A reader
 * ignores members that it does not know, and takes an unknown cause for a refused attach. */
#ifndef STORE_LEDGER_PART_H
#define STORE_LEDGER_PART_H

#include "proxy/base/json.h"

enum {
    LEDGER_VERSION = 2
};
#define LEDGER_DAMAGED "it is damaged"

json_t *ledger_heading(void);
/* Returns NULL, or why what has this heading cannot be read. */
const char *ledger_check_heading(const json_t *heading, bool *is_older);

/* The routes that rows have referred to, in order. */
struct ledger_routes {
    uint64_t serials[ROUTER_MAX_ROUTES];
    size_t count;
};
/* Puts the items in `object`, with all their routes unless `routes` has these already. Returns how
 * many there was room for, which ends with a whole row. */
size_t ledger_put_items(json_t *object, const struct router_item *items, size_t count,
                        uint64_t sequence, struct ledger_routes *routes);
void ledger_put_ids(json_t *object, const bytes *ids, size_t count);

/* What has been read. All zeroes is empty. */
struct ledger_part {
    struct router_record record; /* points into the rest */
    struct buffer routes, items, ids;
};
/* The routes stay those of the last object that had any. */
bool ledger_part_read(struct ledger_part *part, const json_t *object);
void ledger_part_empty(struct ledger_part *part); /* but for its routes */
void ledger_part_free(struct ledger_part *part);

/* For the older format's reader. */
bool ledger_part_add_route(struct ledger_part *part, const json_t *route);
struct router_route *ledger_part_route(const struct ledger_part *part,
                                       uint64_t position); /* or NULL */
void ledger_part_add_item(struct ledger_part *part, const struct router_item *item);
/* The result lasts as long as the part's items do. Its `data` is NULL if that is no id. */
bytes ledger_part_add_id(struct ledger_part *part, const json_t *id);

#endif

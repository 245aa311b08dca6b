/* The shared ledger as the one JSON object that the orchestrator's store holds. */
#ifndef STORE_LEDGER_RECORD_H
#define STORE_LEDGER_RECORD_H

#include "proxy/store/state/ledger_items.h"

struct ledger_record {
    struct router_record record; /* points into the rest */
    struct router_route *routes;
    struct ledger_item *items;
    struct router_entry *entries;
    struct router_mark *marks;
};

void ledger_record_encode(struct buffer *out, const struct router_record *record);
/* Returns NULL, or what is wrong. Call `ledger_record_free` either way. */
const char *ledger_record_decode(struct ledger_record *decoded, bytes text);
void ledger_record_free(struct ledger_record *decoded);

#endif

/* What both of the ledger's formats are made of: routes, and the entries and suspects that refer
 * to them by position. docs/ledger.md describes them. */
#ifndef STORE_LEDGER_ITEMS_H
#define STORE_LEDGER_ITEMS_H

#include "proxy/base/json.h"

#define LEDGER_FORMAT "csimux-ledger"
enum {
    LEDGER_VERSION = 1
};
#define LEDGER_DAMAGED "it is damaged"

json_t *ledger_heading(void);
/* Returns NULL, or why what has this heading cannot be read. */
const char *ledger_check_heading(const json_t *heading);

/* Returns the route's position in `written`, which lists the routes so far. If this one is new, it
 * is added and `*route_json` is set. */
size_t ledger_place_route(const struct router_route *route, struct buffer *written,
                          json_t **route_json);
void ledger_add_item(struct buffer *out, const struct router_entry *entry, size_t route);

struct ledger_item {
    struct router_entry entry; /* points into the rest */
    struct buffer volume, node, attached_to;
};

bool ledger_route_from_json(const json_t *json, struct router_route *route);
/* Call `ledger_item_free` either way. */
bool ledger_item_from_json(const json_t *json, const struct router_route *routes,
                           size_t route_count, struct ledger_item *item);
void ledger_item_free(struct ledger_item *item);

#endif

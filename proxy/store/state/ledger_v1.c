#include "proxy/store/state/ledger_v1.h"

#include "proxy/base/memory.h"
#include "proxy/wire/exact_json.h"

#include <inttypes.h>

enum {
    IN_DOUBT = 1,
    WHOLE_VOLUME = 2,
    MAX_ROUTES = 16 * 1024,
    MAX_LOST_ROUTES = 16, /* in a row, to damaged lines */
    MAX_STANDING = 64 * 1024,
    KEY_SIZE = 40,
};

static const char *const CAUSES[] = {
    [ROUTER_UNPUBLISH_FAILED] = "unpublish-failed",
    [ROUTER_PUBLISH_REFUSED] = "publish-refused",
    [ROUTER_PUBLISH_FENCE_EXPIRED] = "publish-expired",
    [ROUTER_UNPUBLISH_FENCE_EXPIRED] = "unpublish-expired",
    [ROUTER_PUBLISH_UNFINISHED] = "publish-unfinished",
};

/* Adds its ids to the part, but not the item itself. */
static bool read_item(struct ledger_part *part, const json_t *json, struct router_item *item)
{
    uint64_t position, last, renewals;
    *item = (struct router_item){.is = ROUTER_RUN};
    bytes volume = ledger_part_add_id(part, json_array_get(json, 3));
    bytes node = ledger_part_add_id(part, json_array_get(json, 4));
    bytes last_seen_on = ledger_part_add_id(part, json_array_get(json, 5));
    if (!volume.size || !node.data ||
        !exact_to_count(json_array_get(json, 0), MAX_ROUTES, &position) ||
        !exact_to_count(json_array_get(json, 1), INT64_MAX, &item->number) ||
        !exact_to_count(json_array_get(json, 6), INT32_MAX, &last))
        return false;
    struct router_route *route = ledger_part_route(part, position);
    item->route = route;
    enum router_kind kind;
    if (last_seen_on.data) {
        size_t cause;
        if (!exact_to_index(json_array_get(json, 2), CAUSES, COUNT_OF(CAUSES), &cause))
            cause = ROUTER_PUBLISH_REFUSED;
        bool is_detach =
            cause == ROUTER_UNPUBLISH_FAILED || cause == ROUTER_UNPUBLISH_FENCE_EXPIRED;
        kind = is_detach ? ROUTER_UNPUBLISH : ROUTER_PUBLISH;
        item->is = ROUTER_SUSPECT;
        item->cause = (enum router_suspicion)cause;
        item->code = (int)last;
        item->last_seen_on = router_key_of(kind, volume, last_seen_on).node;
    } else {
        if (!route || !exact_to_kind(json_array_get(json, 2), &kind) ||
            !exact_to_count(json_array_get(json, 5), UINT32_MAX, &renewals))
            return false;
        route->renewals = renewals > route->renewals ? (uint32_t)renewals : route->renewals;
        item->in_doubt = last & IN_DOUBT;
        item->whole_volume = last & WHOLE_VOLUME;
    }
    item->key = router_key_of(kind, volume, node);
    return route != NULL;
}

static bool add_item(struct ledger_part *part, const json_t *json)
{
    struct router_item item;
    if (!read_item(part, json, &item))
        return false;
    ledger_part_add_item(part, &item);
    return true;
}

/* Each counts as forgotten, and so makes stale any call that it could have overtaken. */
static bool read_marks(struct router_record *record, const json_t *marks)
{
    static const enum router_kind MARKED[] = {ROUTER_PUBLISH, ROUTER_UNPUBLISH, ROUTER_CREATE};
    for (size_t i = 0; i < json_array_size(marks); i++) {
        uint64_t call, age;
        if (!exact_to_count(json_array_get(json_array_get(marks, i), 0), COUNT_OF(MARKED) - 1,
                            &call) ||
            !exact_to_count(json_array_get(json_array_get(marks, i), 4), record->sequence, &age))
            return false;
        if (record->sequence - age > record->forgotten[MARKED[call]])
            record->forgotten[MARKED[call]] = record->sequence - age;
    }
    return json_is_array(marks);
}

bool ledger_v1_read_record(struct ledger_part *part, const json_t *record)
{
    const json_t *routes = json_object_get(record, "routes"),
                 *items = json_object_get(record, "items");
    bool readable = json_is_array(routes) && json_is_array(items) &&
                    read_marks(&part->record, json_object_get(record, "marks"));
    for (size_t i = 0; readable && i < json_array_size(routes); i++)
        readable = ledger_part_add_route(part, json_array_get(routes, i));
    for (size_t i = json_array_size(items); readable && i--;) /* the newest suspect is first */
        readable = add_item(part, json_array_get(items, i));
    return readable;
}

static const char *key_of(uint64_t front, uint64_t number, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%" PRIx64 ".%" PRIx64, front, number);
    return key;
}

/* One whose line was damaged is all zeroes, so that its entries still fence. */
static bool take_route(struct ledger_part *part, const json_t *line)
{
    const struct router_route lost = {0};
    uint64_t position, count = part->routes.size / sizeof lost;
    if (!exact_to_count(json_object_get(line, "route"), MAX_ROUTES, &position) ||
        position < count || position > count + MAX_LOST_ROUTES)
        return false;
    for (; count < position; count++)
        buffer_add(&part->routes, &lost, sizeof lost);
    return ledger_part_add_route(part, json_object_get(line, "is"));
}

bool ledger_v1_take_line(struct ledger_part *part, json_t *standing, json_t *line)
{
    char key[KEY_SIZE];
    const json_t *strike = json_object_get(line, "strike");
    if (strike) {
        uint64_t front, number;
        bool readable = exact_to_u64(json_array_get(strike, 0), &front) &&
                        exact_to_count(json_array_get(strike, 1), INT64_MAX, &number);
        if (readable)
            json_object_del(standing, key_of(front, number, key));
        return readable;
    }
    if (!json_is_array(line))
        return take_route(part, line);
    struct router_item item;
    bool readable = read_item(part, line, &item) && json_array_size(line) < 16 &&
                    json_object_size(standing) < MAX_STANDING;
    if (readable)
        json_object_set(standing, key_of(item.route->front, item.number, key), line);
    ledger_part_empty(part);
    return readable;
}

void ledger_v1_read_standing(struct ledger_part *part, json_t *standing)
{
    const char *key;
    const json_t *line;
    json_object_foreach (standing, key, line)
        add_item(part, line);
}

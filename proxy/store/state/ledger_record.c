#include "proxy/store/state/ledger_record.h"

#include "proxy/base/memory.h"
#include "proxy/wire/exact_json.h"

enum {
    MAX_TEXT = 128 * 1024, /* twice what is ever written */
    MAX_ROUTES = 1024,
    MAX_ITEMS = 4096,
};
#define MAX_SEQUENCE (UINT64_C(1) << 53)

/* A mark gives its kind as a position here. */
static const enum router_kind MARKED[] = {ROUTER_PUBLISH, ROUTER_UNPUBLISH, ROUTER_CREATE};

static void add_mark(struct buffer *out, const struct router_mark *mark, uint64_t sequence)
{
    size_t kind = 0;
    while (kind + 1 < COUNT_OF(MARKED) && MARKED[kind] != mark->kind)
        kind++;
    exact_add_count(out, '[', kind);
    exact_add_count(out, ',', mark->volume);
    exact_add_count(out, ',', mark->node);
    exact_add_count(out, ',', mark->front);
    exact_add_count(out, ',', sequence - mark->sequence);
    buffer_add_char(out, ']');
}

/* Adds the lists as members, and returns the routes that the items refer to. */
static json_t *add_lists(struct buffer *out, const struct router_record *record)
{
    json_t *routes = json_array();
    struct buffer written = {0};
    buffer_add_text(out, ",\"items\":[");
    for (size_t i = 0; i < record->entry_count; i++) {
        json_t *route;
        size_t position = ledger_place_route(record->entries[i].route, &written, &route);
        if (route)
            json_array_append_new(routes, route);
        buffer_add(out, ",", i > 0);
        ledger_add_item(out, &record->entries[i], position);
    }
    buffer_free(&written);
    buffer_add_text(out, "],\"marks\":[");
    for (size_t i = 0; i < record->mark_count; i++) {
        buffer_add(out, ",", i > 0);
        add_mark(out, &record->marks[i], record->sequence);
    }
    buffer_add_text(out, "],\"forgotten\":");
    for (size_t i = 0; i < COUNT_OF(MARKED); i++)
        exact_add_count(out, i ? ',' : '[', record->forgotten[MARKED[i]]);
    buffer_add_char(out, ']');
    return routes;
}

void ledger_record_encode(struct buffer *out, const struct router_record *record)
{
    struct buffer lists = {0};
    json_t *routes = add_lists(&lists, record), *json = ledger_heading();
    json_object_update_new(json, json_pack("{so sI so so}", "epoch", exact_from_u64(record->epoch),
                                           "sequence", (json_int_t)record->sequence, "active",
                                           exact_from_u64(record->active), "routes", routes));
    if (record->audits)
        json_object_set_new(json, "audits", exact_from_u64(record->audits));
    json_write(out, json);
    out->size--; /* the closing brace */
    buffer_add(out, lists.data, lists.size);
    buffer_add_char(out, '}');
    buffer_free(&lists);
}

static bool read_items(struct ledger_record *decoded, const json_t *routes, const json_t *items)
{
    size_t route_count = json_array_size(routes), count = json_array_size(items);
    if (!json_is_array(routes) || !json_is_array(items) || route_count > MAX_ROUTES ||
        count > MAX_ITEMS)
        return false;
    decoded->routes = memory_allocate(route_count * sizeof *decoded->routes);
    decoded->items = memory_zeroed(count * sizeof *decoded->items);
    decoded->record.entries = decoded->entries = memory_zeroed(count * sizeof *decoded->entries);
    decoded->record.entry_count = count;
    for (size_t i = 0; i < route_count; i++) {
        if (!ledger_route_from_json(json_array_get(routes, i), &decoded->routes[i]))
            return false;
        decoded->routes[i].serial = i;
    }
    for (size_t i = 0; i < count; i++) {
        if (!ledger_item_from_json(json_array_get(items, i), decoded->routes, route_count,
                                   &decoded->items[i]))
            return false;
        decoded->entries[i] = decoded->items[i].entry;
    }
    return true;
}

static bool read_marks(struct ledger_record *decoded, const json_t *marks, const json_t *forgotten)
{
    struct router_record *record = &decoded->record;
    record->mark_count = json_array_size(marks);
    if (!json_is_array(marks) || record->mark_count > ROUTER_MAX_MARKS)
        return false;
    record->marks = decoded->marks = memory_allocate(record->mark_count * sizeof *decoded->marks);
    uint64_t age = record->sequence; /* none is older than the one before it */
    for (size_t i = 0; i < record->mark_count; i++) {
        const json_t *mark = json_array_get(marks, i);
        uint64_t kind, volume, node, front;
        if (!exact_to_count(json_array_get(mark, 0), COUNT_OF(MARKED) - 1, &kind) ||
            !exact_to_count(json_array_get(mark, 1), UINT32_MAX, &volume) ||
            !exact_to_count(json_array_get(mark, 2), UINT32_MAX, &node) ||
            !exact_to_count(json_array_get(mark, 3), UINT32_MAX, &front) ||
            !exact_to_count(json_array_get(mark, 4), age, &age))
            return false;
        decoded->marks[i] = (struct router_mark){record->sequence - age, (uint32_t)front,
                                                 (uint32_t)volume, (uint32_t)node, MARKED[kind]};
    }
    for (size_t i = 0; i < COUNT_OF(MARKED); i++) {
        if (!exact_to_count(json_array_get(forgotten, i), record->sequence,
                            &record->forgotten[MARKED[i]]))
            return false;
    }
    return true;
}

const char *ledger_record_decode(struct ledger_record *decoded, bytes text)
{
    *decoded = (struct ledger_record){0};
    struct router_record *record = &decoded->record;
    json_t *json = text.size <= MAX_TEXT ? json_read(text) : NULL;
    const char *problem = ledger_check_heading(json);
    if (!problem &&
        !(exact_to_u64(json_object_get(json, "epoch"), &record->epoch) && record->epoch &&
          exact_to_count(json_object_get(json, "sequence"), MAX_SEQUENCE, &record->sequence) &&
          exact_to_u64(json_object_get(json, "active"), &record->active) &&
          read_items(decoded, json_object_get(json, "routes"), json_object_get(json, "items")) &&
          read_marks(decoded, json_object_get(json, "marks"), json_object_get(json, "forgotten"))))
        problem = LEDGER_DAMAGED;
    exact_to_u64(json_object_get(json, "audits"), &record->audits); /* absent until the first */
    json_decref(json);
    return problem;
}

void ledger_record_free(struct ledger_record *decoded)
{
    for (size_t i = 0; decoded->items && i < decoded->record.entry_count; i++)
        ledger_item_free(&decoded->items[i]);
    free(decoded->routes);
    free(decoded->items);
    free(decoded->entries);
    free(decoded->marks);
}

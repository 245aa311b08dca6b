#include "proxy/store/state/ledger_journal.h"

#include "proxy/store/state/ledger_v1.h"
#include "proxy/wire/exact_json.h"

#define SYNCED "synced"
enum {
    ITEMS_A_LINE = 4096,
    IDS_A_LINE = 128,
    MAX_LINE = 4 << 20, /* twice the longest that is ever written */
};

static void add_line(struct buffer *out, json_t *line)
{
    json_write(out, line);
    buffer_add_char(out, '\n');
}

static size_t items_for_a_line(const struct router_item *items, size_t left)
{
    size_t count = left < ITEMS_A_LINE ? left : ITEMS_A_LINE;
    while (count < left && items[count].is != ROUTER_ROW)
        count++;
    return count;
}

static json_t *heading_to_json(const struct ledger_file_heading *heading)
{
    json_t *line = ledger_heading();
    json_object_set_new(line, "seat", exact_from_u64(heading->seat));
    if (*heading->record)
        json_object_set_new(line, "record", exact_from_bytes(bytes_of(heading->record)));
    return line;
}

/* An id names only the rows that come before it. */
void ledger_journal_write(struct buffer *out, struct ledger_routes *routes,
                          const struct ledger_file_heading *heading,
                          const struct router_record *record)
{
    if (!record->is_part) {
        routes->count = 0;
        add_line(out, heading_to_json(heading));
    }
    size_t items = 0, ids = 0;
    for (bool owes_active = record->active && !record->is_part;
         owes_active || items < record->item_count || ids < record->id_count; owes_active = false) {
        json_t *line = json_object();
        const struct router_item *next = record->items + items;
        size_t count = items_for_a_line(next, record->item_count - items);
        if (record->active)
            json_object_set_new(line, "active", exact_from_u64(record->active));
        size_t put = ledger_put_items(line, next, count, 0, routes);
        items += put ? put : count; /* no row has that many routes, but this must end */
        if (items == record->item_count) {
            count = record->id_count - ids < IDS_A_LINE ? record->id_count - ids : IDS_A_LINE;
            ledger_put_ids(line, record->ids + ids, count);
            ids += count;
        }
        if (record->is_awaited || !record->is_part)
            json_object_set_new(line, SYNCED, json_true());
        add_line(out, line);
    }
}

/* Returns false at the end of the whole lines. `*line` is NULL if one is not JSON. */
static bool next_line(bytes *rest, json_t **line)
{
    const uint8_t *end = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
    if (!end)
        return false;
    bytes text = {rest->data, (size_t)(end - rest->data)};
    *line = text.size <= MAX_LINE ? json_read(text) : NULL;
    *rest = bytes_after(*rest, text.size + 1);
    return true;
}

/* The next lines may refer to routes that a damaged one had. They still fence, with no proof. */
static void lose_routes(struct ledger_part *part)
{
    part->routes.size = 0;
    for (size_t i = 0; i < ROUTER_MAX_ROUTES; i++)
        buffer_add(&part->routes, &(struct router_route){0}, sizeof(struct router_route));
}

void ledger_journal_read_heading(bytes text, struct ledger_file_heading *heading)
{
    json_t *line = NULL;
    *heading = (struct ledger_file_heading){0};
    next_line(&text, &line);
    exact_to_u64(json_object_get(line, "seat"), &heading->seat);
    if (!exact_to_text(json_object_get(line, "record"), heading->record, sizeof heading->record))
        *heading->record = '\0';
    json_decref(line);
}

/* Blocks that never reached the disk read as NULs, and later ones may have reached it. A sync takes
 * all that came before, so NULs before a synced line have another cause. */
static bytes before_power_cut(bytes text)
{
    static const char mark[] = "\"" SYNCED "\":true";
    const uint8_t *hole = text.size ? memchr(text.data, 0, text.size) : NULL;
    if (!hole)
        return text;
    bytes before = {text.data, (size_t)(hole - text.data)}, rest = bytes_after(text, before.size);
    return memmem(rest.data, rest.size, mark, sizeof mark - 1) ? text : before;
}

static bool is_blank(bytes text)
{
    size_t size = 0;
    while (size < text.size && !text.data[size])
        size++;
    return size == text.size;
}

const char *ledger_journal_read(bytes text, bool (*take)(void *, const struct router_record *),
                                void *context)
{
    json_t *line = NULL;
    bool is_older, has_room = true;
    if (is_blank(text)) /* release 0.2 did not sync a new file */
        return NULL;
    text = before_power_cut(text);
    next_line(&text, &line);
    const char *problem = ledger_check_heading(line, &is_older);
    json_decref(line);
    if (problem)
        return problem;

    struct ledger_part part = {0};
    json_t *standing = json_object();
    while (has_room && next_line(&text, &line)) {
        bool readable =
            is_older ? ledger_v1_take_line(&part, standing, line) : ledger_part_read(&part, line);
        exact_to_u64(json_object_get(line, "active"), &part.record.active);
        if (!readable)
            problem = "some of its lines are damaged";
        if (!is_older && readable)
            has_room = take(context, &part.record);
        else if (!is_older)
            lose_routes(&part);
        ledger_part_empty(&part);
        json_decref(line);
    }
    ledger_v1_read_standing(&part, standing);
    if (!has_room || !take(context, &part.record))
        problem = "it has more rows than csimux ever writes";
    json_decref(standing);
    ledger_part_free(&part);
    return problem;
}

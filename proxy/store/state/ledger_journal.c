#include "proxy/store/state/ledger_journal.h"

#include "proxy/wire/exact_json.h"

#include <inttypes.h>

enum {
    MAX_ROUTES = 64 * 1024,
    KEY_SIZE = 40,
};

static void add_line(struct ledger_journal *journal, json_t *line)
{
    json_write(&journal->unwritten, line);
    buffer_add_char(&journal->unwritten, '\n');
}

void ledger_journal_begin(struct ledger_journal *journal)
{
    ledger_journal_free(journal);
    add_line(journal, ledger_heading());
}

void ledger_journal_enter(void *context, const struct router_entry *entry)
{
    struct ledger_journal *journal = context;
    json_t *route;
    size_t position = ledger_place_route(entry->route, &journal->routes, &route);
    if (route)
        add_line(journal, json_pack("{sI so}", "route", (json_int_t)position, "is", route));
    ledger_add_item(&journal->unwritten, entry, position);
    buffer_add_char(&journal->unwritten, '\n');
}

void ledger_journal_strike(struct ledger_journal *journal, struct router_id id)
{
    buffer_format(&journal->unwritten, "{\"strike\":[\"%016" PRIx64 "\",%" PRIu64 "]}\n", id.front,
                  id.number);
}

void ledger_journal_free(struct ledger_journal *journal)
{
    buffer_free(&journal->unwritten);
    buffer_free(&journal->routes);
}

struct replay {
    struct buffer routes; /* of struct router_route; one whose line was damaged is all zeroes */
    json_t *standing;     /* items by id, oldest first */
};

static size_t route_count(const struct replay *replay)
{
    return replay->routes.size / sizeof(struct router_route);
}

static bool read_item(const struct replay *replay, const json_t *line, struct ledger_item *item)
{
    return ledger_item_from_json(line, (const struct router_route *)replay->routes.data,
                                 route_count(replay), item);
}

static const char *key_of(struct router_id id, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "%" PRIx64 ".%" PRIx64, id.front, id.number);
    return key;
}

static bool take_route(struct replay *replay, const json_t *line)
{
    struct router_route route = {0};
    uint64_t position;
    if (!exact_to_count(json_object_get(line, "route"), MAX_ROUTES, &position) ||
        position < route_count(replay) || position > route_count(replay) + 16)
        return false;
    while (route_count(replay) < position)
        buffer_add(&replay->routes, &route, sizeof route);
    bool readable = ledger_route_from_json(json_object_get(line, "is"), &route);
    route.serial = position;
    if (readable)
        buffer_add(&replay->routes, &route, sizeof route);
    return readable;
}

static bool take_line(struct replay *replay, json_t *line)
{
    char key[KEY_SIZE];
    struct router_id id;
    const json_t *strike = json_object_get(line, "strike");
    if (strike) {
        bool readable = exact_to_u64(json_array_get(strike, 0), &id.front) &&
                        exact_to_count(json_array_get(strike, 1), INT64_MAX, &id.number);
        if (readable)
            json_object_del(replay->standing, key_of(id, key));
        return readable;
    }
    if (!json_is_array(line))
        return take_route(replay, line);
    struct ledger_item item;
    bool readable = read_item(replay, line, &item);
    if (readable)
        json_object_set(replay->standing,
                        key_of((struct router_id){item.entry.route->front, item.entry.number}, key),
                        line);
    ledger_item_free(&item);
    return readable;
}

/* Returns false at the end of the whole lines. `*line` is NULL if one is not JSON. */
static bool next_line(bytes *rest, json_t **line)
{
    const uint8_t *end = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
    if (!end)
        return false;
    *line = json_read((bytes){rest->data, (size_t)(end - rest->data)});
    *rest = bytes_after(*rest, (size_t)(end - rest->data) + 1);
    return true;
}

const char *ledger_journal_replay(bytes text, ledger_visit *visit, void *context)
{
    json_t *line = NULL;
    next_line(&text, &line);
    const char *problem = ledger_check_heading(line), *key;
    json_decref(line);
    if (problem)
        return problem;

    struct replay replay = {.standing = json_object()};
    while (next_line(&text, &line)) {
        if (!take_line(&replay, line))
            problem = "some of its lines are damaged";
        json_decref(line);
    }
    json_object_foreach (replay.standing, key, line) {
        struct ledger_item item;
        if (read_item(&replay, line, &item))
            visit(context, &item.entry);
        ledger_item_free(&item);
    }
    json_decref(replay.standing);
    buffer_free(&replay.routes);
    return problem;
}

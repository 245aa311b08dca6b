#include "proxy/store/state/ledger_part.h"

#include "proxy/base/memory.h"
#include "proxy/wire/exact_json.h"

#include <openssl/evp.h>

#define FORMAT "csimux-ledger"
#define LONGEST_TIMEOUT_MS (UINT64_C(366) * 24 * 3600 * 1000)
enum {
    WORD_SIZE = 6,
    WORD_TEXT = 8,
    SUSPECT_TAG = 3,
    MAX_RUNS = 4 * ROUTER_MAX_RUNS, /* in a row; each costs the router a walk through the others */
    OLDEST = 0xffff, /* an older row passes for that age, which errs towards calls being stale */
};

static const enum router_kind CALLS[] = {ROUTER_PUBLISH, ROUTER_UNPUBLISH, ROUTER_CREATE};

json_t *ledger_heading(void)
{
    return json_pack("{ss si}", "format", FORMAT, "version", LEDGER_VERSION);
}

const char *ledger_check_heading(const json_t *heading, bool *is_older)
{
    int64_t version = json_integer_at(heading, "version");
    *is_older = version < LEDGER_VERSION;
    if (!bytes_are(json_text_at(heading, "format"), FORMAT) || version < 1)
        return LEDGER_DAMAGED;
    return version > LEDGER_VERSION ? "its format is from a later release" : NULL;
}

static json_t *text_to_json(const char *text)
{
    return exact_from_bytes(bytes_of(text));
}

static json_t *seat_to_json(uint64_t seat)
{
    return seat ? exact_from_u64(seat) : NULL;
}

static json_t *route_to_json(const struct router_route *route)
{
    return json_pack("{so so* so sI sI so so so so* so so sb so}", "front",
                     exact_from_u64(route->front), "seat", seat_to_json(route->seat), "front_host",
                     text_to_json(route->front_host), "timeout_ms",
                     (json_int_t)(route->fence_timeout / ROUTER_MILLISECOND), "renewals",
                     (json_int_t)route->renewals, "replica", text_to_json(route->replica), "key",
                     exact_from_u64(route->at.key), "exporter", exact_from_u64(route->at.exporter),
                     "exporter_seat", seat_to_json(route->at.seat), "host",
                     text_to_json(route->at.host), "place", text_to_json(route->at.place),
                     "place_seen", route->place_seen, "process", text_to_json(route->at.process));
}

static size_t position_of(const struct ledger_routes *routes, const struct router_route *route)
{
    size_t position = 0;
    while (position < routes->count && routes->serials[position] != route->serial)
        position++;
    return position;
}

/* Makes `routes` those of as many whole rows as it can hold, and returns their number of items. */
static size_t put_routes(json_t *object, const struct router_item *items, size_t count,
                         struct ledger_routes *routes)
{
    json_t *list = json_array();
    json_object_set_new(object, "routes", list);
    routes->count = 0;
    for (size_t i = 0, row = 0; i < count; i++) {
        row = items[i].is == ROUTER_ROW ? i : row;
        if (!items[i].route || position_of(routes, items[i].route) < routes->count)
            continue;
        if (routes->count == ROUTER_MAX_ROUTES)
            return row;
        routes->serials[routes->count++] = items[i].route->serial;
        json_array_append_new(list, route_to_json(items[i].route));
    }
    return count;
}

static void add_word(struct buffer *out, uint64_t word)
{
    uint8_t *at = buffer_reserve(out, WORD_SIZE);
    for (int i = 0; i < WORD_SIZE; i++)
        at[i] = (uint8_t)(word >> 8 * (WORD_SIZE - 1 - i));
    out->size += WORD_SIZE;
}

static uint64_t bits(uint64_t word, int lowest, int width)
{
    return word >> lowest & ((UINT64_C(1) << width) - 1);
}

static void add_item(struct buffer *out, const struct router_item *item, uint64_t sequence,
                     uint64_t route)
{
    if (item->is == ROUTER_RUN) {
        add_word(out, UINT64_C(1) << 47 | (uint64_t)item->is_final << 46 |
                          (uint64_t)item->let_go << 45 | (uint64_t)item->whole_volume << 44 |
                          (uint64_t)item->in_doubt << 43 | route << 35 |
                          (uint64_t)item->is_relayed << 34 | bits(item->number, 0, 34));
    } else if (item->is == ROUTER_SUSPECT) {
        add_word(out, (uint64_t)SUSPECT_TAG << 45 | (uint64_t)item->cause << 40 | route << 32 |
                          item->last_seen_on);
        add_word(out, bits((uint64_t)item->code, 0, 16) << 32 | bits(item->number, 0, 32));
    } else {
        uint64_t call = 0, age = sequence > item->sequence ? sequence - item->sequence : 0;
        while (call + 1 < COUNT_OF(CALLS) && CALLS[call] != item->key.kind)
            call++;
        add_word(out, call << 45 | (uint64_t)item->lifted << 44 | item->key.volume);
        add_word(out, (uint64_t)item->key.node << 16 | (age < OLDEST ? age : OLDEST));
    }
}

size_t ledger_put_items(json_t *object, const struct router_item *items, size_t count,
                        uint64_t sequence, struct ledger_routes *routes)
{
    size_t known = 0;
    while (known < count &&
           (!items[known].route || position_of(routes, items[known].route) < routes->count))
        known++;
    if (known < count)
        count = put_routes(object, items, count, routes);

    char storage[2][256];
    struct buffer words = BUFFER_IN(storage[0]), text = BUFFER_IN(storage[1]);
    for (size_t i = 0; i < count; i++)
        add_item(&words, &items[i], sequence,
                 items[i].route ? position_of(routes, items[i].route) : 0);
    uint8_t *at = buffer_reserve(&text, words.size / WORD_SIZE * WORD_TEXT + 1);
    size_t size = (size_t)EVP_EncodeBlock(at, words.data, (int)words.size);
    json_object_set_new_nocheck(object, "rows", json_stringn_nocheck((const char *)at, size));
    buffer_free(&words);
    buffer_free(&text);
    return count;
}

void ledger_put_ids(json_t *object, const bytes *ids, size_t count)
{
    if (!count)
        return;
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, exact_from_bytes(ids[i]));
    json_object_set_new_nocheck(object, "ids", list);
}

#define READ_TEXT(key, field) exact_to_text(json_object_get(json, key), field, sizeof(field))

bool ledger_part_add_route(struct ledger_part *part, const json_t *json)
{
    struct router_route route = {.serial = part->routes.size / sizeof route,
                                 .renewals = (uint32_t)json_integer_at(json, "renewals"),
                                 .place_seen = json_is_true(json_object_get(json, "place_seen"))};
    uint64_t timeout;
    if (!(exact_to_count(json_object_get(json, "timeout_ms"), LONGEST_TIMEOUT_MS, &timeout) &&
          exact_to_u64(json_object_get(json, "front"), &route.front) &&
          exact_to_u64(json_object_get(json, "key"), &route.at.key) &&
          exact_to_u64(json_object_get(json, "exporter"), &route.at.exporter) &&
          READ_TEXT("front_host", route.front_host) && READ_TEXT("replica", route.replica) &&
          READ_TEXT("host", route.at.host) && READ_TEXT("place", route.at.place) &&
          READ_TEXT("process", route.at.process)))
        return false;
    exact_to_u64(json_object_get(json, "seat"), &route.seat);
    exact_to_u64(json_object_get(json, "exporter_seat"), &route.at.seat);
    route.fence_timeout = (router_time)timeout * ROUTER_MILLISECOND;
    buffer_add(&part->routes, &route, sizeof route);
    return true;
}

struct router_route *ledger_part_route(const struct ledger_part *part, uint64_t position)
{
    struct router_route *routes = (struct router_route *)part->routes.data;
    return position < part->routes.size / sizeof *routes ? &routes[position] : NULL;
}

void ledger_part_add_item(struct ledger_part *part, const struct router_item *item)
{
    buffer_add(&part->items, item, sizeof *item);
    part->record.items = (const struct router_item *)part->items.data;
    part->record.item_count++;
}

bytes ledger_part_add_id(struct ledger_part *part, const json_t *json)
{
    if (!json_is_string(json))
        return (bytes){0};
    char storage[256];
    struct buffer text = BUFFER_IN(storage);
    exact_to_bytes(json, &text);
    bytes id = {memcpy(memory_allocate(text.size + 1), text.data, text.size), text.size};
    buffer_free(&text);
    buffer_add(&part->ids, &id, sizeof id);
    part->record.ids = (const bytes *)part->ids.data;
    part->record.id_count++;
    return id;
}

static bool take_word(bytes *rest, uint64_t *word)
{
    if (rest->size < WORD_SIZE)
        return false;
    *word = 0;
    for (int i = 0; i < WORD_SIZE; i++)
        *word = *word << 8 | rest->data[i];
    *rest = bytes_after(*rest, WORD_SIZE);
    return true;
}

/* `item` comes with the key of the row before. */
static bool take_item(const struct ledger_part *part, bytes *rest, struct router_item *item)
{
    uint64_t word, second, sequence = part->record.sequence;
    if (!take_word(rest, &word))
        return false;
    if (bits(word, 47, 1)) {
        *item = (struct router_item){ROUTER_RUN,
                                     item->key,
                                     .route = ledger_part_route(part, bits(word, 35, 8)),
                                     .number = bits(word, 0, 34),
                                     .is_relayed = bits(word, 34, 1),
                                     .in_doubt = bits(word, 43, 1),
                                     .whole_volume = bits(word, 44, 1),
                                     .let_go = bits(word, 45, 1),
                                     .is_final = bits(word, 46, 1)};
        return item->route && item->key.kind != ROUTER_READ;
    }
    if (!take_word(rest, &second))
        return false;
    if (bits(word, 45, 2) == SUSPECT_TAG) {
        uint64_t cause = bits(word, 40, 5);
        *item = (struct router_item){ROUTER_SUSPECT,
                                     item->key,
                                     .route = ledger_part_route(part, bits(word, 32, 8)),
                                     .number = bits(second, 0, 32),
                                     .cause =
                                         cause < ROUTER_SUSPICIONS ? cause : ROUTER_PUBLISH_REFUSED,
                                     .code = (int)bits(second, 32, 16),
                                     .last_seen_on = (uint32_t)bits(word, 0, 32)};
        return item->route &&
               (item->key.kind == ROUTER_PUBLISH || item->key.kind == ROUTER_UNPUBLISH);
    }
    uint64_t age = bits(second, 0, 16);
    *item = (struct router_item){ROUTER_ROW,
                                 {CALLS[bits(word, 45, 2)], (uint32_t)bits(second, 16, 32),
                                  bits(word, 0, ROUTER_VOLUME_BITS)},
                                 age < sequence ? sequence - age : 0,
                                 .lifted = bits(word, 44, 1)};
    return true;
}

static bool read_rows(struct ledger_part *part, bytes text)
{
    if (!text.data || text.size % WORD_TEXT)
        return false;
    uint8_t *words = memory_allocate(text.size + 1);
    bytes rest = {words, text.size / WORD_TEXT * WORD_SIZE};
    bool readable = EVP_DecodeBlock(words, text.data, (int)text.size) == (int)rest.size;
    size_t runs = 0;
    for (struct router_item item = {0}; readable && rest.size;) {
        readable = take_item(part, &rest, &item);
        runs = item.is == ROUTER_ROW ? 0 : runs + (item.is == ROUTER_RUN);
        if ((readable &= runs <= MAX_RUNS))
            ledger_part_add_item(part, &item);
    }
    free(words);
    return readable;
}

bool ledger_part_read(struct ledger_part *part, const json_t *object)
{
    const json_t *routes = json_object_get(object, "routes"), *ids = json_object_get(object, "ids");
    if (routes)
        part->routes.size = 0;
    bool readable = json_array_size(routes) <= ROUTER_MAX_ROUTES;
    for (size_t i = 0; readable && i < json_array_size(routes); i++)
        readable = ledger_part_add_route(part, json_array_get(routes, i));
    for (size_t i = 0; readable && i < json_array_size(ids); i++)
        readable = ledger_part_add_id(part, json_array_get(ids, i)).data != NULL;
    return readable && read_rows(part, json_text_at(object, "rows"));
}

void ledger_part_empty(struct ledger_part *part)
{
    for (size_t i = 0; i < part->record.id_count; i++)
        free((void *)part->record.ids[i].data);
    part->record.id_count = part->record.item_count = part->ids.size = part->items.size = 0;
}

void ledger_part_free(struct ledger_part *part)
{
    ledger_part_empty(part);
    buffer_free(&part->routes);
    buffer_free(&part->items);
    buffer_free(&part->ids);
}

#include "proxy/store/state/ledger_items.h"

#include "proxy/base/memory.h"
#include "proxy/wire/exact_json.h"

enum {
    IN_DOUBT = 1,
    WHOLE_VOLUME = 2,
};
#define LONGEST_TIMEOUT_MS (UINT64_C(366) * 24 * 3600 * 1000)

static const char *const CAUSES[] = {
    [ROUTER_UNPUBLISH_FAILED] = "unpublish-failed",
    [ROUTER_PUBLISH_REFUSED] = "publish-refused",
    [ROUTER_PUBLISH_FENCE_EXPIRED] = "publish-expired",
    [ROUTER_UNPUBLISH_FENCE_EXPIRED] = "unpublish-expired",
    [ROUTER_PUBLISH_UNFINISHED] = "publish-unfinished",
};

json_t *ledger_heading(void)
{
    return json_pack("{ss si}", "format", LEDGER_FORMAT, "version", LEDGER_VERSION);
}

const char *ledger_check_heading(const json_t *heading)
{
    int64_t version = json_integer_at(heading, "version");
    if (!bytes_are(json_text_at(heading, "format"), LEDGER_FORMAT) || version < 1)
        return LEDGER_DAMAGED;
    return version > LEDGER_VERSION ? "its format is from a later release" : NULL;
}

static json_t *text_to_json(const char *text)
{
    return exact_from_bytes(bytes_of(text));
}

static json_t *route_to_json(const struct router_route *route)
{
    return json_pack("{so so sI so so so so so sb so}", "front", exact_from_u64(route->front),
                     "front_host", text_to_json(route->front_host), "timeout_ms",
                     (json_int_t)(route->fence_timeout / ROUTER_MILLISECOND), "replica",
                     text_to_json(route->replica), "key", exact_from_u64(route->at.key), "exporter",
                     exact_from_u64(route->at.exporter), "host", text_to_json(route->at.host),
                     "place", text_to_json(route->at.place), "place_seen", route->place_seen,
                     "process", text_to_json(route->at.process));
}

#define READ_TEXT(key, field) exact_to_text(json_object_get(json, key), field, sizeof(field))

bool ledger_route_from_json(const json_t *json, struct router_route *route)
{
    *route = (struct router_route){.place_seen = json_is_true(json_object_get(json, "place_seen"))};
    uint64_t timeout;
    if (!exact_to_count(json_object_get(json, "timeout_ms"), LONGEST_TIMEOUT_MS, &timeout))
        return false;
    route->fence_timeout = (router_time)timeout * ROUTER_MILLISECOND;
    return exact_to_u64(json_object_get(json, "front"), &route->front) &&
           exact_to_u64(json_object_get(json, "key"), &route->at.key) &&
           exact_to_u64(json_object_get(json, "exporter"), &route->at.exporter) &&
           READ_TEXT("front_host", route->front_host) && READ_TEXT("replica", route->replica) &&
           READ_TEXT("host", route->at.host) && READ_TEXT("place", route->at.place) &&
           READ_TEXT("process", route->at.process);
}

size_t ledger_place_route(const struct router_route *route, struct buffer *written,
                          json_t **route_json)
{
    size_t count = written->size / sizeof route->serial, position = 0;
    while (position < count && ((const uint64_t *)written->data)[position] != route->serial)
        position++;
    *route_json = position < count ? NULL : route_to_json(route);
    if (*route_json)
        buffer_add(written, &route->serial, sizeof route->serial);
    return position;
}

void ledger_add_item(struct buffer *out, const struct router_entry *entry, size_t route)
{
    exact_add_count(out, '[', route);
    exact_add_count(out, ',', entry->number);
    exact_add_bytes(out, ',',
                    bytes_of(entry->is_suspect ? CAUSES[entry->cause] : exact_kind(entry->kind)));
    exact_add_bytes(out, ',', entry->volume);
    exact_add_bytes(out, ',', entry->node);
    if (entry->is_suspect) {
        exact_add_bytes(out, ',', entry->attached_to);
        exact_add_count(out, ',', (uint64_t)entry->code);
    } else {
        exact_add_count(out, ',', entry->renewals);
        exact_add_count(out, ',', entry->in_doubt * IN_DOUBT + entry->whole_volume * WHOLE_VOLUME);
    }
    buffer_add_char(out, ']');
}

static bool read_kind_and_rest(const json_t *json, struct ledger_item *item)
{
    struct router_entry *entry = &item->entry;
    uint64_t renewals, last;
    size_t cause;
    if (!exact_to_count(json_array_get(json, 6), INT32_MAX, &last))
        return false;
    if (json_is_string(json_array_get(json, 5))) {
        /* A later release's cause must not make the whole ledger unreadable. */
        bool known = exact_to_index(json_array_get(json, 2), CAUSES, COUNT_OF(CAUSES), &cause);
        entry->is_suspect = true;
        entry->cause = known ? (enum router_suspicion)cause : ROUTER_PUBLISH_REFUSED;
        entry->code = (int)last;
        return exact_to_bytes(json_array_get(json, 5), &item->attached_to);
    }
    if (!exact_to_count(json_array_get(json, 5), UINT32_MAX, &renewals))
        return false;
    entry->renewals = (uint32_t)renewals;
    entry->in_doubt = last & IN_DOUBT;
    entry->whole_volume = last & WHOLE_VOLUME;
    return exact_to_kind(json_array_get(json, 2), &entry->kind);
}

bool ledger_item_from_json(const json_t *json, const struct router_route *routes,
                           size_t route_count, struct ledger_item *item)
{
    *item = (struct ledger_item){0};
    uint64_t route;
    if (!route_count || !exact_to_count(json_array_get(json, 0), route_count - 1, &route) ||
        !exact_to_count(json_array_get(json, 1), INT64_MAX, &item->entry.number) ||
        !exact_to_bytes(json_array_get(json, 3), &item->volume) || !item->volume.size ||
        !exact_to_bytes(json_array_get(json, 4), &item->node) || !read_kind_and_rest(json, item))
        return false;
    item->entry.route = &routes[route];
    item->entry.volume = buffer_bytes(&item->volume);
    item->entry.node = buffer_bytes(&item->node);
    item->entry.attached_to = buffer_bytes(&item->attached_to);
    return true;
}

void ledger_item_free(struct ledger_item *item)
{
    buffer_free(&item->volume);
    buffer_free(&item->node);
    buffer_free(&item->attached_to);
}

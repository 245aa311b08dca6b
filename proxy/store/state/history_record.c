#include "proxy/store/state/history_record.h"

#include "proxy/wire/exact_json.h"

#define FORMAT "csimux-history"
enum {
    VERSION = 1,
    LARGEST_COUNT = 1000000000
};

json_t *history_record_new(void)
{
    return json_pack("{ss si s{}}", "format", FORMAT, "version", VERSION, "volumes");
}

json_t *history_record_decode(bytes text)
{
    json_t *read = text.size <= HISTORY_MAX_SIZE ? json_read(text) : NULL,
           *record = history_record_new();
    bool is_ours = bytes_are(json_text_at(read, "format"), FORMAT);
    if (is_ours && json_integer_at(read, "version") > VERSION) {
        json_decref(record);
        record = NULL;
    } else if (is_ours) {
        history_record_merge(record, read);
    }
    json_decref(read);
    return record;
}

static json_t *volumes_of(const json_t *record)
{
    return json_object_get(record, "volumes");
}

static size_t size_of(json_t *value)
{
    struct buffer text = {0};
    json_write(&text, json_incref(value));
    size_t size = text.size;
    buffer_free(&text);
    return size;
}

static bool is_orphan(const json_t *entry)
{
    return json_is_object(json_object_get(entry, "orphan"));
}

void history_record_encode(struct buffer *out, json_t *record, size_t room)
{
    json_t *audit = json_object_get(record, "audit");
    if (audit && size_of(audit) > room / 2)
        json_object_del(record, "audit");
    json_t *volumes = volumes_of(record), *entry;
    const char *id;
    void *next;
    size_t size = size_of(record), orphans = 0;
    json_object_foreach (volumes, id, entry)
        orphans += is_orphan(entry);
    for (size_t spared = HISTORY_MAX_ORPHANS; size > room && json_object_size(volumes);
         spared = 0) {
        json_object_foreach_safe(volumes, next, id, entry)
        {
            if (size <= room || (is_orphan(entry) && orphans <= spared))
                continue;
            orphans -= is_orphan(entry);
            size -= strlen(id) + size_of(entry);
            json_object_del(volumes, id);
        }
    }
    json_write(out, json_incref(record));
}

json_t *history_record_find(const json_t *record, bytes volume)
{
    json_t *key = exact_from_bytes(volume),
           *entry = json_object_get(volumes_of(record), json_string_value(key));
    json_decref(key);
    return entry;
}

static json_t *touch(json_t *volumes, const char *key)
{
    json_t *entry = json_incref(json_object_get(volumes, key));
    json_object_del(volumes, key);
    if (json_object_size(volumes) == HISTORY_MAX_VOLUMES) {
        void *oldest = json_object_iter(volumes);
        for (int spared = 0;
             spared < HISTORY_MAX_ORPHANS && is_orphan(json_object_iter_value(oldest)); spared++)
            oldest = json_object_iter_next(volumes, oldest);
        json_object_del(volumes, json_object_iter_key(oldest));
    }
    entry = entry ? entry : json_pack("{s[]}", "events");
    json_object_set_new(volumes, key, entry);
    return entry;
}

json_t *history_record_touch(json_t *record, bytes volume)
{
    json_t *key = exact_from_bytes(volume),
           *entry = touch(volumes_of(record), json_string_value(key));
    json_decref(key);
    return entry;
}

static bool is_like(const json_t *one, const json_t *other)
{
    return bytes_same(json_text_at(one, "text"), json_text_at(other, "text")) &&
           bytes_same(json_text_at(one, "node"), json_text_at(other, "node"));
}

static int64_t count_of(const json_t *event)
{
    int64_t count = json_integer_at(event, "count");
    return count < 1 ? 1 : count < LARGEST_COUNT ? count : LARGEST_COUNT;
}

void history_entry_add(json_t *entry, json_t *event)
{
    json_t *events = json_object_get(entry, "events");
    for (size_t i = json_array_size(events); i--;) {
        json_t *old = json_array_get(events, i);
        if (!is_like(old, event))
            continue;
        json_object_set_new(event, "count", json_integer(count_of(old) + count_of(event)));
        json_array_remove(events, i);
    }
    size_t at = json_array_size(events);
    while (at &&
           json_integer_at(json_array_get(events, at - 1), "time") > json_integer_at(event, "time"))
        at--;
    json_array_insert_new(events, at, event);
    if (json_array_size(events) > HISTORY_MAX_EVENTS)
        json_array_remove(events, 0);
}

void history_entry_merge(json_t *entry, const json_t *news)
{
    static const char *const members[] = {"name", "claim_name", "orphan"};
    for (size_t i = 0; i < sizeof members / sizeof *members; i++)
        json_object_set(entry, members[i], json_object_get(news, members[i]));
    const json_t *events = json_object_get(news, "events");
    for (size_t i = 0; i < json_array_size(events); i++) {
        if (json_is_object(json_array_get(events, i)))
            history_entry_add(entry, json_copy(json_array_get(events, i)));
    }
}

void history_record_merge(json_t *record, const json_t *news)
{
    const char *id;
    json_t *entry;
    json_object_foreach (volumes_of(news), id, entry)
        history_entry_merge(touch(volumes_of(record), id), entry);
    if (json_is_object(json_object_get(news, "audit")))
        json_object_set(record, "audit", json_object_get(news, "audit"));
}

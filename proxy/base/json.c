#include "proxy/base/json.h"

#include "proxy/base/text.h"

json_t *json_from_text(bytes text, size_t limit)
{
    char storage[256];
    struct buffer valid = BUFFER_IN(storage);
    text_add_utf8(&valid, text, limit);
    json_t *value = json_stringn((const char *)valid.data, valid.size);
    buffer_free(&valid);
    return value;
}

json_t *json_from_time(int64_t wall_time)
{
    char storage[64];
    struct buffer text = BUFFER_IN(storage);
    text_add_time(&text, wall_time);
    json_t *value = wall_time ? json_string(buffer_text(&text)) : json_null();
    buffer_free(&text);
    return value;
}

json_t *json_from_seconds(int64_t seconds)
{
    return json_from_time(seconds > 0 && seconds <= UINT32_MAX ? seconds * ROUTER_SECOND : 0);
}

bytes json_text_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return (bytes){(const uint8_t *)json_string_value(value), json_string_length(value)};
}

int64_t json_integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

json_t *json_read(bytes text)
{
    return json_loadb(text.size ? (const char *)text.data : "", text.size,
                      JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
}

/* jansson leaves '<' and DEL bare, which a page or a terminal could act on. */
static void add_escaped(struct buffer *out, const char *json)
{
    for (size_t plain; json[plain = strcspn(json, "<\x7f")]; json += plain + 1) {
        buffer_add(out, json, plain);
        buffer_add_text(out, json[plain] == '<' ? "\\u003C" : "\\u007F");
    }
    buffer_add_text(out, json);
}

void json_write(struct buffer *out, json_t *value)
{
    char *json = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
                                       JSON_REAL_PRECISION(15));
    add_escaped(out, json);
    free(json);
    json_decref(value);
}

#include "proxy/wire/exact_json.h"

#include "proxy/base/text.h"
#include "proxy/wire/grpc.h"

#include <inttypes.h>

static const char *const KINDS[ROUTER_KINDS] = {
    [ROUTER_PUBLISH] = "publish", [ROUTER_UNPUBLISH] = "unpublish", [ROUTER_CREATE] = "create"};

static bytes string_of(const json_t *value)
{
    return (bytes){(const uint8_t *)json_string_value(value), json_string_length(value)};
}

json_t *exact_from_bytes(bytes value)
{
    char storage[256];
    struct buffer encoded = BUFFER_IN(storage);
    grpc_encode_message(&encoded, value, false);
    json_t *string = json_stringn_nocheck((const char *)encoded.data, encoded.size);
    buffer_free(&encoded);
    return string;
}

bool exact_to_bytes(const json_t *value, struct buffer *out)
{
    grpc_decode_message(out, string_of(value));
    return json_is_string(value);
}

bool exact_to_text(const json_t *value, char *out, size_t size)
{
    struct buffer text = {0};
    bool fits =
        exact_to_bytes(value, &text) && text.size < size && strlen(buffer_text(&text)) == text.size;
    snprintf(out, size, "%s", fits ? buffer_text(&text) : "");
    buffer_free(&text);
    return fits;
}

json_t *exact_from_u64(uint64_t value)
{
    return json_sprintf("%016" PRIx64, value);
}

bool exact_to_u64(const json_t *value, uint64_t *out)
{
    return text_to_hex(string_of(value), out);
}

bool exact_to_count(const json_t *value, uint64_t max, uint64_t *out)
{
    *out = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0 && *out <= max;
}

const char *exact_kind(enum router_kind kind)
{
    return KINDS[kind];
}

json_t *exact_from_kind(enum router_kind kind)
{
    return json_string_nocheck(KINDS[kind]);
}

void exact_add_count(struct buffer *out, char before, uint64_t count)
{
    char text[21], *start = text + sizeof text;
    do
        *--start = (char)('0' + count % 10);
    while (count /= 10);
    *--start = before;
    buffer_add(out, start, (size_t)(text + sizeof text - start));
}

void exact_add_bytes(struct buffer *out, char before, bytes value)
{
    static const char DIGITS[] = "0123456789ABCDEF";
    uint8_t *at = buffer_reserve(out, 3 * value.size + 3);
    *at++ = (uint8_t)before;
    *at++ = '"';
    for (size_t i = 0; i < value.size; i++) {
        uint8_t byte = value.data[i];
        if (byte >= ' ' && byte <= '~' && byte != '%' && byte != '"' && byte != '\\' &&
            byte != '<') {
            *at++ = byte;
            continue;
        }
        *at++ = '%';
        *at++ = (uint8_t)DIGITS[byte >> 4];
        *at++ = (uint8_t)DIGITS[byte & 15];
    }
    *at++ = '"';
    out->size = (size_t)(at - out->data);
}

bool exact_to_index(const json_t *value, const char *const *words, size_t count, size_t *out)
{
    for (*out = 0; *out < count; ++*out) {
        if (words[*out] && bytes_are(string_of(value), words[*out]))
            return true;
    }
    return false;
}

bool exact_to_kind(const json_t *value, enum router_kind *out)
{
    size_t index;
    bool known = exact_to_index(value, KINDS, ROUTER_KINDS, &index);
    *out = known ? (enum router_kind)index : ROUTER_OPAQUE;
    return known;
}

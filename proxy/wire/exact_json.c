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

json_t *exact_from_kind(enum router_kind kind)
{
    return json_string_nocheck(KINDS[kind]);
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

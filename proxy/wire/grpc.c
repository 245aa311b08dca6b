#include "proxy/wire/grpc.h"

#include "proxy/base/text.h"

#define LARGEST_TIMEOUT_VALUE 99999999

const char *grpc_code_name(int code)
{
    static const char *const names[GRPC_CODES] = {
        [GRPC_OK] = "OK",
        [GRPC_CANCELLED] = "CANCELLED",
        [GRPC_UNKNOWN] = "UNKNOWN",
        [GRPC_INVALID_ARGUMENT] = "INVALID_ARGUMENT",
        [GRPC_DEADLINE_EXCEEDED] = "DEADLINE_EXCEEDED",
        [GRPC_NOT_FOUND] = "NOT_FOUND",
        [GRPC_ALREADY_EXISTS] = "ALREADY_EXISTS",
        [GRPC_PERMISSION_DENIED] = "PERMISSION_DENIED",
        [GRPC_RESOURCE_EXHAUSTED] = "RESOURCE_EXHAUSTED",
        [GRPC_FAILED_PRECONDITION] = "FAILED_PRECONDITION",
        [GRPC_ABORTED] = "ABORTED",
        [GRPC_OUT_OF_RANGE] = "OUT_OF_RANGE",
        [GRPC_UNIMPLEMENTED] = "UNIMPLEMENTED",
        [GRPC_INTERNAL] = "INTERNAL",
        [GRPC_UNAVAILABLE] = "UNAVAILABLE",
        [GRPC_DATA_LOSS] = "DATA_LOSS",
        [GRPC_UNAUTHENTICATED] = "UNAUTHENTICATED",
    };
    return names[code >= 0 && code < GRPC_CODES ? code : GRPC_UNKNOWN];
}

bool grpc_is_content_type(bytes value)
{
    if (!bytes_begin(value, GRPC_CONTENT_TYPE))
        return false;
    bytes rest = bytes_after(value, strlen(GRPC_CONTENT_TYPE));
    return rest.size == 0 || rest.data[0] == '+' || rest.data[0] == ';';
}

static const struct {
    uint8_t letter;
    router_time length;
} timeout_units[] = {
    {'u', 1},
    {'m', ROUTER_MILLISECOND},
    {'S', ROUTER_SECOND},
    {'M', 60 * ROUTER_SECOND},
    {'H', 3600 * ROUTER_SECOND},
    {0, 0},
};

bool grpc_parse_timeout(bytes value, router_time *timeout)
{
    /* The protocol allows eight digits; some clients send nine. */
    uint64_t number;
    if (value.size < 2 || !text_to_number((bytes){value.data, value.size - 1}, 1000000000, &number))
        return false;
    uint8_t letter = value.data[value.size - 1];
    if (letter == 'n') {
        *timeout = (router_time)(number + 999) / 1000;
        return true;
    }
    for (size_t i = 0; timeout_units[i].letter; i++) {
        if (timeout_units[i].letter == letter) {
            *timeout = (router_time)number * timeout_units[i].length;
            return true;
        }
    }
    return false;
}

bytes grpc_format_timeout(router_time timeout, uint8_t storage[GRPC_TIMEOUT_SIZE])
{
    router_time number = timeout > 0 ? timeout : 1;
    size_t unit = 0;
    while (number > LARGEST_TIMEOUT_VALUE && timeout_units[unit + 1].letter) {
        unit++;
        number = (timeout - 1) / timeout_units[unit].length + 1;
    }
    if (number > LARGEST_TIMEOUT_VALUE)
        number = LARGEST_TIMEOUT_VALUE;

    size_t start = GRPC_TIMEOUT_SIZE - 1;
    storage[start] = timeout_units[unit].letter;
    for (; number; number /= 10)
        storage[--start] = (uint8_t)('0' + number % 10);
    return (bytes){storage + start, GRPC_TIMEOUT_SIZE - start};
}

void grpc_encode_message(struct buffer *out, bytes text, bool encoded)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        /* gRPC permits a space at either end, but strict HTTP/2 clients reset the stream. */
        bool outer_space = byte == ' ' && (i == 0 || i == text.size - 1);
        if (byte < ' ' || byte > '~' || outer_space || (byte == '%' && !encoded))
            buffer_format(out, "%%%02X", byte);
        else
            buffer_add_char(out, (char)byte);
    }
}

void grpc_decode_message(struct buffer *out, bytes value)
{
    for (size_t i = 0; i < value.size; i++) {
        bool has_two_more = value.data[i] == '%' && value.size - i > 2;
        int high = has_two_more ? text_hex_digit(value.data[i + 1]) : -1;
        int low = has_two_more ? text_hex_digit(value.data[i + 2]) : -1;
        if (high < 0 || low < 0) {
            buffer_add_char(out, (char)value.data[i]);
            continue;
        }
        buffer_add_char(out, (char)(high * 16 + low));
        i += 2;
    }
}

void grpc_framing_feed(struct grpc_framing *framing, bytes data)
{
    while (data.size) {
        size_t taken = 1;
        if (framing->partial == 0) {
            framing->flags |= data.data[0];
            framing->length = 0;
        } else if (framing->partial < GRPC_PREFIX_SIZE) {
            framing->length = framing->length << 8 | data.data[0];
        } else {
            uint64_t missing = GRPC_PREFIX_SIZE + (uint64_t)framing->length - framing->partial;
            taken = missing < data.size ? (size_t)missing : data.size;
        }
        framing->partial += taken;
        data = bytes_after(data, taken);

        if (framing->partial == GRPC_PREFIX_SIZE && framing->length > framing->longest)
            framing->longest = framing->length;
        if (framing->partial == GRPC_PREFIX_SIZE + (uint64_t)framing->length) {
            framing->messages++;
            framing->partial = 0;
        }
    }
}

void grpc_add_prefix(struct buffer *out, size_t message_size)
{
    const uint8_t prefix[GRPC_PREFIX_SIZE] = {0, (uint8_t)(message_size >> 24),
                                              (uint8_t)(message_size >> 16),
                                              (uint8_t)(message_size >> 8), (uint8_t)message_size};
    buffer_add(out, prefix, sizeof prefix);
}

bool grpc_single_message(bytes body, bytes *message)
{
    struct grpc_framing framing = {0};
    grpc_framing_feed(&framing, body);
    if (framing.messages != 1 || framing.partial || framing.flags)
        return false;
    *message = bytes_after(body, GRPC_PREFIX_SIZE);
    return true;
}

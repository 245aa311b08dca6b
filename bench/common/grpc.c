#include "bench/common/grpc.h"

#include "bench/common/program.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

const char *grpc_status_name(enum grpc_status status)
{
    static const char *const names[GRPC_STATUS_COUNT] = {"OK",
                                                         "CANCELLED",
                                                         "UNKNOWN",
                                                         "INVALID_ARGUMENT",
                                                         "DEADLINE_EXCEEDED",
                                                         "NOT_FOUND",
                                                         "ALREADY_EXISTS",
                                                         "PERMISSION_DENIED",
                                                         "RESOURCE_EXHAUSTED",
                                                         "FAILED_PRECONDITION",
                                                         "ABORTED",
                                                         "OUT_OF_RANGE",
                                                         "UNIMPLEMENTED",
                                                         "INTERNAL",
                                                         "UNAVAILABLE",
                                                         "DATA_LOSS",
                                                         "UNAUTHENTICATED"};
    return names[status];
}

struct grpc_body grpc_body_pack(const ProtobufCMessage *message)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    uint8_t *bytes = must(malloc(GRPC_PREFIX_BYTES + length));
    uint32_t wire_length = htonl((uint32_t)length);
    bytes[0] = 0;
    memcpy(bytes + 1, &wire_length, sizeof wire_length);
    protobuf_c_message_pack(message, bytes + GRPC_PREFIX_BYTES);
    return (struct grpc_body){.bytes = bytes, .length = GRPC_PREFIX_BYTES + length};
}

bool grpc_is_one_message(const uint8_t *prefix, size_t length)
{
    if (length < GRPC_PREFIX_BYTES)
        return false;
    uint32_t wire_length;
    memcpy(&wire_length, prefix + 1, sizeof wire_length);
    return ntohl(wire_length) == length - GRPC_PREFIX_BYTES;
}

ssize_t grpc_body_read(struct grpc_body *body, uint8_t *out, size_t room, uint32_t *flags)
{
    size_t length = body->length - body->sent;
    if (length > room)
        length = room;
    else
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    memcpy(out, body->bytes + body->sent, length);
    body->sent += length;
    return (ssize_t)length;
}

nghttp2_nv lasting_header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE};
}

bool header_is(const uint8_t *bytes, size_t length, const char *text)
{
    return length == strlen(text) && memcmp(bytes, text, length) == 0;
}

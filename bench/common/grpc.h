// gRPC's status codes and message framing.
#pragma once

#include <nghttp2/nghttp2.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

enum grpc_status {
    GRPC_OK = 0,
    GRPC_UNKNOWN = 2,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_NOT_FOUND = 5,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_ABORTED = 10,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_STATUS_COUNT = 17,
};

enum {
    GRPC_PREFIX_BYTES = 5
};

// One framed message. Its owner frees `bytes`.
struct grpc_body {
    uint8_t *bytes;
    size_t length;
    size_t sent;
};

const char *grpc_status_name(enum grpc_status status);

struct grpc_body grpc_body_pack(const ProtobufCMessage *message);

// Whether `length` bytes that begin with `prefix` are exactly one message.
bool grpc_is_one_message(const uint8_t *prefix, size_t length);

// The heart of an nghttp2 data provider: copies the next piece, and flags the last.
ssize_t grpc_body_read(struct grpc_body *body, uint8_t *out, size_t room, uint32_t *flags);

// A header whose name and value outlive the stream.
nghttp2_nv lasting_header(const char *name, const char *value);

bool header_is(const uint8_t *bytes, size_t length, const char *text);

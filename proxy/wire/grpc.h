/* gRPC's own encodings: status codes, timeouts, status messages and message framing. */
#ifndef PROXY_WIRE_GRPC_H
#define PROXY_WIRE_GRPC_H

#include "proxy/base/buffer.h"

enum {
    GRPC_OK,
    GRPC_CANCELLED,
    GRPC_UNKNOWN,
    GRPC_INVALID_ARGUMENT,
    GRPC_DEADLINE_EXCEEDED,
    GRPC_NOT_FOUND,
    GRPC_ALREADY_EXISTS,
    GRPC_PERMISSION_DENIED,
    GRPC_RESOURCE_EXHAUSTED,
    GRPC_FAILED_PRECONDITION,
    GRPC_ABORTED,
    GRPC_OUT_OF_RANGE,
    GRPC_UNIMPLEMENTED,
    GRPC_INTERNAL,
    GRPC_UNAVAILABLE,
    GRPC_DATA_LOSS,
    GRPC_UNAUTHENTICATED,
    GRPC_CODES,
};
enum {
    GRPC_PREFIX_SIZE = 5,
    GRPC_TIMEOUT_SIZE = 9
};

#define GRPC_CONTENT_TYPE "application/grpc"

const char *grpc_code_name(int code); /* UNKNOWN for a code that gRPC does not define */
bool grpc_is_content_type(bytes value);

/* Nearly every request and reply has this field, so it is implied rather than stored. */
static inline bool grpc_is_plain_type(bytes name, bytes value)
{
    return bytes_are(name, "content-type") && bytes_are(value, GRPC_CONTENT_TYPE);
}

/* Both round up, so that a replica's clock never runs out before the caller's. */
bool grpc_parse_timeout(bytes value, router_time *timeout);
bytes grpc_format_timeout(router_time timeout, uint8_t storage[GRPC_TIMEOUT_SIZE]);

/* Percent-encodes what a header value cannot hold. With `encoded`, a % is left as it is. */
void grpc_encode_message(struct buffer *out, bytes text, bool encoded);
void grpc_decode_message(struct buffer *out, bytes value);

/* Follows the message boundaries of a stream, however it is split. Starts as all zeroes. */
struct grpc_framing {
    uint64_t messages; /* whole ones */
    uint64_t partial;  /* bytes seen of the next one, its prefix included */
    uint32_t length;   /* of that one, once its prefix is whole */
    uint32_t longest;  /* the largest length declared so far */
    uint8_t flags;     /* every flag byte so far, ORed: 1 means compressed */
};
void grpc_framing_feed(struct grpc_framing *framing, bytes data);

void grpc_add_prefix(struct buffer *out, size_t message_size);
/* Whether `body` is exactly one uncompressed message. */
bool grpc_single_message(bytes body, bytes *message);

#endif

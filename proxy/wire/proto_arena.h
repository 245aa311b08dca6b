/* Unpacking and packing protobuf messages. protobuf-c needs some 60 bytes for each field, so a
 * message of tiny fields would swell thirty times over. An arena stops it at a bound. */
#ifndef WIRE_PROTO_ARENA_H
#define WIRE_PROTO_ARENA_H

#include "proxy/base/buffer.h"

#include <protobuf-c/protobuf-c.h>
#include <stdalign.h>

struct arena {
    ProtobufCAllocator allocator;
    size_t used, allowance;
    bool exhausted;
    struct buffer spills; /* pointers to what did not fit in `first` */
    alignas(max_align_t) uint8_t first[2048];
};

/* Takes at most the message's size and `slack` more. Call `arena_free` even if it returns NULL. */
void *arena_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, bytes message,
                   size_t slack);
void arena_free(struct arena *arena);
void proto_add(struct buffer *out, const ProtobufCMessage *message);

static inline bytes from_field(ProtobufCBinaryData field)
{
    return (bytes){field.data, field.len};
}

static inline ProtobufCBinaryData to_field(bytes value)
{
    return (ProtobufCBinaryData){value.size, (uint8_t *)value.data};
}

#endif

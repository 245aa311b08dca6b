#include "proxy/wire/proto_arena.h"

#include "proxy/base/memory.h"

#include <stdlib.h>

static void *arena_allocate(void *context, size_t size)
{
    struct arena *arena = context;
    size = (size + alignof(max_align_t)) & ~(alignof(max_align_t) - 1);
    if (size > arena->allowance - arena->used) {
        arena->exhausted = true;
        return NULL;
    }
    arena->used += size;
    if (arena->used <= sizeof arena->first)
        return arena->first + arena->used - size;
    void *memory = memory_allocate(size);
    buffer_add(&arena->spills, &memory, sizeof memory);
    return memory;
}

static void arena_ignore_free(void *context, void *memory)
{
}

void *arena_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, bytes message,
                   size_t slack)
{
    arena->allocator = (ProtobufCAllocator){arena_allocate, arena_ignore_free, arena};
    arena->used = 0;
    arena->allowance = message.size + slack;
    arena->exhausted = false;
    arena->spills = (struct buffer){0};
    return protobuf_c_message_unpack(type, &arena->allocator, message.size, message.data);
}

void arena_free(struct arena *arena)
{
    for (size_t i = 0; i < arena->spills.size / sizeof(void *); i++)
        free(((void **)arena->spills.data)[i]);
    buffer_free(&arena->spills);
}

void proto_add(struct buffer *out, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    out->size += protobuf_c_message_pack(message, buffer_reserve(out, size));
}

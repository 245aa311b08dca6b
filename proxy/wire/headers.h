/* A list of HTTP/2 header fields, packed into a buffer. */
#ifndef PROXY_WIRE_HEADERS_H
#define PROXY_WIRE_HEADERS_H

#include "proxy/base/buffer.h"

#include <nghttp2/nghttp2.h>

enum {
    HEADER_OVERHEAD = 32,        /* what HTTP/2 adds to each field when it measures a list */
    MAX_HEADER_SIZE = 64 * 1024, /* one header block, measured in that way */
};

struct header {
    bytes name, value;
    bool sensitive; /* must stay out of compression tables */
};

void headers_add(struct buffer *list, struct header header);
void headers_add_text(struct buffer *list, const char *name, const char *value);
/* `*position` starts at 0. The header points into the list. */
bool headers_next(const struct buffer *list, size_t *position, struct header *header);
/* The first value; `data` is NULL if there is none. */
bytes headers_find(const struct buffer *list, const char *name);

/* Whether a peer could not object to the field. */
bool header_is_valid(struct header header);
/* Whether the field describes one connection, and so is never passed on. */
bool header_is_hop_by_hop(bytes name);

/* A block being put together for nghttp2, which copies it on submission. */
struct header_block {
    struct buffer fields; /* of nghttp2_nv */
    nghttp2_nv storage[24];
};

void header_block_init(struct header_block *block);
void header_block_add_field(struct header_block *block, bytes name, bytes value, uint8_t flags);

static inline void header_block_add(struct header_block *block, const char *name, bytes value)
{
    header_block_add_field(block, bytes_of(name), value, NGHTTP2_NV_FLAG_NO_COPY_NAME);
}

/* Uncopied, so both must outlast the session. */
static inline void header_block_add_lasting(struct header_block *block, const char *name,
                                            bytes value)
{
    header_block_add_field(block, bytes_of(name), value,
                           NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE);
}

void header_block_add_list(struct header_block *block, const struct buffer *list);
void header_block_free(struct header_block *block);

/* The two arguments that nghttp2 takes for a block. */
#define HEADER_BLOCK_ARGUMENTS(block)                                                              \
    (const nghttp2_nv *)(block).fields.data, (block).fields.size / sizeof(nghttp2_nv)

#endif

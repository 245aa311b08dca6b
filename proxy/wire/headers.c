#include "proxy/wire/headers.h"

struct packed_header {
    uint32_t name_size : 31, sensitive : 1;
    uint32_t value_size;
};

void headers_add(struct buffer *list, struct header header)
{
    struct packed_header packed = {(uint32_t)header.name.size, header.sensitive,
                                   (uint32_t)header.value.size};
    size_t size = sizeof packed + header.name.size + header.value.size;
    uint8_t *at = mempcpy(buffer_reserve(list, size), &packed, sizeof packed);
    at = mempcpy(at, header.name.data, header.name.size);
    if (header.value.size)
        memcpy(at, header.value.data, header.value.size);
    list->size += size;
}

void headers_add_text(struct buffer *list, const char *name, const char *value)
{
    headers_add(list, (struct header){bytes_of(name), bytes_of(value), false});
}

bool headers_next(const struct buffer *list, size_t *position, struct header *header)
{
    if (*position == list->size)
        return false;
    struct packed_header packed;
    memcpy(&packed, list->data + *position, sizeof packed);
    const uint8_t *name = list->data + *position + sizeof packed;
    *header = (struct header){
        {name, packed.name_size}, {name + packed.name_size, packed.value_size}, packed.sensitive};
    *position += sizeof packed + packed.name_size + packed.value_size;
    return true;
}

bytes headers_find(const struct buffer *list, const char *name)
{
    struct header header;
    for (size_t position = 0; headers_next(list, &position, &header);) {
        if (bytes_are(header.name, name))
            return header.value;
    }
    return (bytes){0};
}

bool header_is_valid(struct header header)
{
    return nghttp2_check_header_name(header.name.data, header.name.size) &&
           nghttp2_check_header_value(header.value.data, header.value.size);
}

bool header_is_hop_by_hop(bytes name)
{
    return bytes_are(name, "te") || bytes_are(name, "host") || bytes_are(name, "content-length") ||
           bytes_are(name, "connection") || bytes_are(name, "keep-alive") ||
           bytes_are(name, "proxy-connection") || bytes_are(name, "transfer-encoding") ||
           bytes_are(name, "upgrade");
}

void header_block_init(struct header_block *block)
{
    block->fields = BUFFER_IN(block->storage);
}

void header_block_add_field(struct header_block *block, bytes name, bytes value, uint8_t flags)
{
    *(nghttp2_nv *)buffer_reserve(&block->fields, sizeof(nghttp2_nv)) =
        (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value.data, name.size, value.size, flags};
    block->fields.size += sizeof(nghttp2_nv);
}

void header_block_add_list(struct header_block *block, const struct buffer *list)
{
    struct header header;
    for (size_t position = 0; headers_next(list, &position, &header);)
        header_block_add_field(block, header.name, header.value,
                               header.sensitive ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE);
}

void header_block_free(struct header_block *block)
{
    buffer_free(&block->fields);
}

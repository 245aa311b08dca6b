#include "proxy/wire/csi_volumes.h"

#include "proto/fields.pb-c.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/proto_arena.h"

enum {
    SLACK = 32 << 20, /* a driver may put all of its volumes on one page */
    PUBLISH_UNPUBLISH_VOLUME = 2,
    LIST_VOLUMES = 3,
    LIST_VOLUMES_PUBLISHED_NODES = 10,
    GET_VOLUME = 12,
};

struct csi_reporting csi_read_reporting(bytes message)
{
    struct arena arena;
    struct csi_reporting can = {0};
    const Csimux__Capabilities *all =
        arena_unpack(&arena, &csimux__capabilities__descriptor, message, SLACK);
    for (size_t i = 0; all && i < all->n_each; i++) {
        uint64_t type = all->each[i]->rpc ? all->each[i]->rpc->type : 0;
        can.attaches |= type == PUBLISH_UNPUBLISH_VOLUME;
        can.list |= type == LIST_VOLUMES;
        can.published_nodes |= type == LIST_VOLUMES_PUBLISHED_NODES;
        can.get |= type == GET_VOLUME;
    }
    arena_free(&arena);
    return can;
}

static void visit_entry(const Csimux__VolumeEntry *entry, csi_visit_attachment *visit,
                        void *context)
{
    bytes volume = entry->volume ? from_field(entry->volume->id) : (bytes){0};
    size_t count = entry->status ? entry->status->n_nodes : 0;
    for (size_t i = 0; i < count; i++)
        visit(context, volume, from_field(entry->status->nodes[i]));
    if (!count)
        visit(context, volume, (bytes){0});
}

bool csi_read_volume_page(bytes message, csi_visit_attachment *visit, void *context,
                          struct buffer *token)
{
    struct arena arena;
    const Csimux__VolumePage *page =
        arena_unpack(&arena, &csimux__volume_page__descriptor, message, SLACK);
    bool readable = page != NULL;
    for (size_t i = 0; readable && i < page->n_entries; i++)
        readable = page->entries[i]->volume && page->entries[i]->volume->id.len;
    for (size_t i = 0; readable && i < page->n_entries; i++)
        visit_entry(page->entries[i], visit, context);
    if (readable)
        buffer_add(token, page->next_token.data, page->next_token.len);
    arena_free(&arena);
    return readable;
}

bool csi_read_volume(bytes message, csi_visit_attachment *visit, void *context)
{
    struct arena arena;
    const Csimux__VolumeEntry *entry =
        arena_unpack(&arena, &csimux__volume_entry__descriptor, message, SLACK);
    if (entry)
        visit_entry(entry, visit, context);
    arena_free(&arena);
    return entry != NULL;
}

static void add_framed(struct buffer *out, const ProtobufCMessage *message)
{
    grpc_add_prefix(out, protobuf_c_message_get_packed_size(message));
    proto_add(out, message);
}

void csi_write_list_volumes(struct buffer *out, int32_t page_size, bytes token)
{
    Csimux__ListVolumes request = CSIMUX__LIST_VOLUMES__INIT;
    request.page_size = page_size;
    request.token = to_field(token);
    add_framed(out, &request.base);
}

void csi_write_get_volume(struct buffer *out, bytes volume)
{
    Csimux__FirstKey request = CSIMUX__FIRST_KEY__INIT;
    request.key = to_field(volume);
    add_framed(out, &request.base);
}

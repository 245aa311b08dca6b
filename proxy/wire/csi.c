#include "proxy/wire/csi.h"

#include "proto/fields.pb-c.h"
#include "proxy/base/memory.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"
#include "proxy/wire/proto_arena.h"

#include <openssl/sha.h>
#include <stdlib.h>

enum {
    VOLUME_IDS,
    VOLUME_NAMES = ROUTER_VOLUME_NAMES,
    SNAPSHOT_IDS,
    GROUP_IDS,
    GROUP_NAMES,
    SNAPSHOT_NAMES
};

#define HEALTH_PREFIX "/grpc.health.v1.Health/"
#define PATH(text) .path = {(const uint8_t *)(text), sizeof(text) - 1}
#define METHOD(service, method, router_kind)                                                       \
    .name = (#method), PATH("/csi.v1." #service "/" #method), .kind = (router_kind)

const struct csi_method csi_methods[CSI_METHODS] = {
    [CSI_PLUGIN_INFO] = {METHOD(Identity, GetPluginInfo, ROUTER_READ)},
    [CSI_PLUGIN_CAPABILITIES] = {METHOD(Identity, GetPluginCapabilities, ROUTER_READ)},
    [CSI_CONTROLLER_CAPABILITIES] = {METHOD(Controller, ControllerGetCapabilities, ROUTER_READ)},
    [CSI_GROUP_CAPABILITIES] = {METHOD(GroupController, GroupControllerGetCapabilities,
                                       ROUTER_READ)},
    [CSI_PROBE] = {METHOD(Identity, Probe, ROUTER_READ)},
    [CSI_HEALTH_CHECK] = {.name = "HealthCheck", PATH(HEALTH_PREFIX "Check")},
    [CSI_PUBLISH] = {METHOD(Controller, ControllerPublishVolume, ROUTER_PUBLISH)},
    [CSI_UNPUBLISH] = {METHOD(Controller, ControllerUnpublishVolume, ROUTER_UNPUBLISH)},
    [CSI_NODE] = {.name = "Node", PATH("/csi.v1.Node/"), .kind = ROUTER_OPAQUE},
    [CSI_OTHER] = {.name = "other", PATH("/"), .kind = ROUTER_OPAQUE, .streams = true},
    [CSI_GET_VOLUME] = {METHOD(Controller, ControllerGetVolume, ROUTER_READ)},
    [CSI_LIST_VOLUMES] = {METHOD(Controller, ListVolumes, ROUTER_READ)},
    {METHOD(Controller, CreateVolume, ROUTER_CREATE), .key_space = VOLUME_NAMES},
    {METHOD(Controller, DeleteVolume, ROUTER_DELETE)},
    {METHOD(Controller, ControllerExpandVolume, ROUTER_MUTATE)},
    {METHOD(Controller, ControllerModifyVolume, ROUTER_MUTATE)},
    {METHOD(Controller, CreateSnapshot, ROUTER_MUTATE), .key_space = SNAPSHOT_NAMES},
    {METHOD(Controller, DeleteSnapshot, ROUTER_MUTATE), .key_space = SNAPSHOT_IDS},
    {METHOD(Controller, ValidateVolumeCapabilities, ROUTER_READ)},
    {METHOD(Controller, ListSnapshots, ROUTER_READ)},
    {METHOD(Controller, GetSnapshot, ROUTER_READ)},
    {METHOD(Controller, GetCapacity, ROUTER_READ)},
    {METHOD(Controller, ControllerGetVolumeHealth, ROUTER_READ)},
    {METHOD(Controller, ControllerListVolumeHealth, ROUTER_READ)},
    {METHOD(GroupController, CreateVolumeGroupSnapshot, ROUTER_MUTATE), .key_space = GROUP_NAMES},
    {METHOD(GroupController, DeleteVolumeGroupSnapshot, ROUTER_MUTATE), .key_space = GROUP_IDS},
    {METHOD(GroupController, GetVolumeGroupSnapshot, ROUTER_READ)},
    {METHOD(SnapshotMetadata, GetMetadataAllocated, ROUTER_READ), .streams = true},
    {METHOD(SnapshotMetadata, GetMetadataDelta, ROUTER_READ), .streams = true},
    [CSI_CONTROL] = {.name = "Control", PATH(CSI_CONTROL_PREFIX)},
    [CSI_HEALTH_WATCH] = {.name = "HealthWatch", PATH(HEALTH_PREFIX "Watch"), .streams = true},
    [CSI_HEALTH_LIST] = {.name = "HealthList", PATH(HEALTH_PREFIX "List")},
    [CSI_HEALTH_OTHER] = {.name = "Health", PATH(HEALTH_PREFIX)},
};

const struct csi_method *csi_find_method(bytes path)
{
    for (size_t i = 0; i < CSI_METHODS; i++) {
        if (bytes_same(path, csi_methods[i].path))
            return &csi_methods[i];
    }
    if (bytes_begin(path, CSI_CONTROL_PREFIX))
        return &csi_methods[CSI_CONTROL];
    if (bytes_begin(path, HEALTH_PREFIX))
        return &csi_methods[CSI_HEALTH_OTHER];
    return &csi_methods[bytes_begin(path, "/csi.v1.Node/") ? CSI_NODE : CSI_OTHER];
}

static void *unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, bytes message)
{
    enum {
        SLACK = 4 << 20 /* some 50,000 fields */
    };
    return arena_unpack(arena, type, message, SLACK);
}

struct numbered_pair {
    Csimux__Pair *pair;
    size_t position;
};

/* Entries with one key keep their order, since the driver takes the last. */
static int compare_pairs(const void *left, const void *right)
{
    const struct numbered_pair *a = left, *b = right;
    ProtobufCBinaryData a_key = a->pair->key, b_key = b->pair->key;
    if (a_key.len != b_key.len)
        return a_key.len < b_key.len ? -1 : 1;
    int order = a_key.len ? memcmp(a_key.data, b_key.data, a_key.len) : 0;
    if (order)
        return order;
    return a->position < b->position ? -1 : 1;
}

/* Go writes a map in another order each time. */
static void sort_map(Csimux__Pair **pairs, size_t count)
{
    if (count < 2)
        return;
    struct numbered_pair *sorted = memory_allocate(count * sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct numbered_pair){pairs[i], i};
    qsort(sorted, count, sizeof *sorted, compare_pairs);
    for (size_t i = 0; i < count; i++)
        pairs[i] = sorted[i].pair;
    free(sorted);
}

/* Takes the ids out of their message. */
static bool take_ids(struct buffer *out, struct csi_keys *keys, ProtobufCBinaryData *volume,
                     ProtobufCBinaryData *node)
{
    if (!volume->len)
        return false;
    buffer_add(out, volume->data, volume->len);
    buffer_add(out, node->data, node->len);
    keys->volume_size = volume->len;
    keys->node_size = node->len;
    *volume = *node = (ProtobufCBinaryData){0};
    return true;
}

enum {
    LONGEST_FINGERPRINT = 16 * 1024
};

static void add_fingerprint(struct buffer *out, const ProtobufCMessage *rest)
{
    size_t size = protobuf_c_message_get_packed_size(rest);
    buffer_add(out, &size, sizeof size); /* so that what is appended next cannot pass for it */
    if (size > LONGEST_FINGERPRINT) {    /* or a large request would take twice its room */
        struct buffer packed = {0};
        proto_add(&packed, rest);
        if (!SHA256(packed.data, packed.size, buffer_reserve(out, SHA256_DIGEST_LENGTH)))
            memory_exhausted();
        out->size += SHA256_DIGEST_LENGTH;
        buffer_free(&packed);
    } else if (size) {
        proto_add(out, rest);
    }
}

static bool is_multi_node(bytes capability)
{
    enum {
        MULTI_NODE_READER_ONLY = 3,
        MULTI_NODE_MULTI_WRITER = 5
    };
    struct arena arena;
    const Csimux__Capability *read = unpack(&arena, &csimux__capability__descriptor, capability);
    uint64_t mode = read && read->access ? read->access->mode : 0;
    arena_free(&arena);
    return mode >= MULTI_NODE_READER_ONLY && mode <= MULTI_NODE_MULTI_WRITER;
}

/* GCE's driver has it so in the volume's context, and reads it as Go reads a boolean. */
static bool is_forced(const Csimux__Publish *request)
{
    bool forced = false;
    for (size_t i = 0; i < request->n_context; i++) {
        bytes value = from_field(request->context[i]->value);
        if (bytes_are(from_field(request->context[i]->key), "force-attach"))
            forced = bytes_begin(value, "t") || bytes_begin(value, "T") || bytes_are(value, "1");
    }
    return forced;
}

static void sort_topologies(Csimux__Create__Topology **topologies, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sort_map(topologies[i]->segments, topologies[i]->n_segments);
}

static void read_create(struct arena *arena, bytes message, struct buffer *out,
                        struct csi_keys *keys)
{
    ProtobufCBinaryData no_node = {0};
    Csimux__Create *request = unpack(arena, &csimux__create__descriptor, message);
    if (!request) { /* a more lenient driver may run it, so it must still be queued */
        arena_free(arena);
        Csimux__FirstKey *name = unpack(arena, &csimux__first_key__descriptor, message);
        if (name && take_ids(out, keys, &name->key, &no_node))
            add_fingerprint(out, &name->base);
    } else if (take_ids(out, keys, &request->name, &no_node)) {
        sort_map(request->parameters, request->n_parameters);
        sort_map(request->secrets, request->n_secrets);
        sort_map(request->mutable_parameters, request->n_mutable_parameters);
        for (size_t i = 0; i < request->n_requirement; i++) {
            sort_topologies(request->requirement[i]->requisite,
                            request->requirement[i]->n_requisite);
            sort_topologies(request->requirement[i]->preferred,
                            request->requirement[i]->n_preferred);
        }
        add_fingerprint(out, &request->base);
    }
}

static void read_unpublish(struct arena *arena, bytes message, struct buffer *out,
                           struct csi_keys *keys)
{
    Csimux__Unpublish *request = unpack(arena, &csimux__unpublish__descriptor, message);
    if (!request || !take_ids(out, keys, &request->volume, &request->node))
        return;
    sort_map(request->secrets, request->n_secrets);
    add_fingerprint(out, &request->base);
}

static void read_publish(struct arena *arena, bytes message, struct buffer *out,
                         struct csi_keys *keys)
{
    Csimux__Publish *request = unpack(arena, &csimux__publish__descriptor, message);
    if (!request) { /* a more lenient driver may run it, so it must still be queued */
        arena_free(arena);
        Csimux__TwoKeys *ids = unpack(arena, &csimux__two_keys__descriptor, message);
        if (ids && take_ids(out, keys, &ids->first, &ids->second))
            add_fingerprint(out, &ids->base);
    } else if (take_ids(out, keys, &request->volume, &request->node)) {
        keys->multi_node =
            request->n_capability == 1 && is_multi_node(from_field(request->capability[0]));
        keys->takes = is_forced(request);
        sort_map(request->secrets, request->n_secrets);
        sort_map(request->context, request->n_context);
        add_fingerprint(out, &request->base);
    }
}

enum csi_keys_result csi_read_keys(const struct csi_method *method, bytes message,
                                   struct buffer *out, struct csi_keys *keys)
{
    struct arena arena;
    ProtobufCBinaryData no_node = {0};
    *keys = (struct csi_keys){0};
    if (method->kind == ROUTER_UNPUBLISH) {
        read_unpublish(&arena, message, out, keys);
    } else if (method->kind == ROUTER_PUBLISH) {
        read_publish(&arena, message, out, keys);
    } else if (method->kind == ROUTER_CREATE) {
        read_create(&arena, message, out, keys);
    } else if (method->key_space == SNAPSHOT_NAMES) { /* the first field is its source volume */
        Csimux__TwoKeys *two = unpack(&arena, &csimux__two_keys__descriptor, message);
        if (two)
            take_ids(out, keys, &two->second, &no_node);
    } else {
        Csimux__FirstKey *one = unpack(&arena, &csimux__first_key__descriptor, message);
        if (one)
            take_ids(out, keys, &one->key, &no_node);
    }
    arena_free(&arena);
    if (arena.exhausted)
        return CSI_KEYS_TOO_MANY_FIELDS;
    return keys->volume_size ? CSI_KEYS_READ : CSI_KEYS_UNREADABLE;
}

void csi_read_created(bytes message, struct buffer *volume)
{
    struct arena arena;
    const Csimux__CreateReply *reply = unpack(&arena, &csimux__create_reply__descriptor, message);
    if (reply && reply->volume)
        buffer_add(volume, reply->volume->id.data, reply->volume->id.len);
    arena_free(&arena);
}

void csi_read_publish_secrets(bytes message, struct buffer *secrets)
{
    struct arena arena;
    const Csimux__Publish *request = unpack(&arena, &csimux__publish__descriptor, message);
    for (size_t i = 0; request && i < request->n_secrets; i++)
        headers_add(secrets, (struct header){from_field(request->secrets[i]->key),
                                             from_field(request->secrets[i]->value), true});
    arena_free(&arena);
}

bool csi_read_probe(bytes message, bool *ready)
{
    struct arena arena;
    const Csimux__ProbeReply *reply = unpack(&arena, &csimux__probe_reply__descriptor, message);
    *ready = reply && (!reply->ready || reply->ready->value);
    arena_free(&arena);
    return reply != NULL;
}

bool csi_read_plugin_info(bytes message, struct buffer *name, struct buffer *version)
{
    struct arena arena;
    const Csimux__PluginInfo *info = unpack(&arena, &csimux__plugin_info__descriptor, message);
    if (info) {
        buffer_add(name, info->name.data, info->name.len);
        buffer_add(version, info->version.data, info->version.len);
    }
    arena_free(&arena);
    return info != NULL;
}

void csi_write_unpublish(struct buffer *out, bytes volume, bytes node, const struct buffer *secrets)
{
    /* Messages that follow one another merge, so each secret can be packed on its own. */
    struct buffer message = {0};
    Csimux__Unpublish request = CSIMUX__UNPUBLISH__INIT;
    request.volume = to_field(volume);
    request.node = to_field(node);
    proto_add(&message, &request.base);

    struct header entry;
    for (size_t position = 0; headers_next(secrets, &position, &entry);) {
        Csimux__Pair secret = CSIMUX__PAIR__INIT, *only = &secret;
        secret.key = to_field(entry.name);
        secret.value = to_field(entry.value);
        Csimux__Unpublish part = CSIMUX__UNPUBLISH__INIT;
        part.n_secrets = 1;
        part.secrets = &only;
        proto_add(&message, &part.base);
    }
    grpc_add_prefix(out, message.size);
    buffer_add(out, message.data, message.size);
    buffer_free(&message);
}

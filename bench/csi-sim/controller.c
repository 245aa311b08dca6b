#include "bench/common/program.h"
#include "bench/csi-sim/plugin.h"
#include "bench/csi-sim/records.h"
#include "proto/csi.pb-c.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_CAPACITY_BYTES = 1 << 30,
    MAX_PAGE_ENTRIES = 500,
    TOKEN_BYTES = 32
};

static struct change to_publish(const struct plugin *plugin, const void *message)
{
    const Csi__V1__ControllerPublishVolumeRequest *request = message;
    return (struct change){plugin->driver->takes ? CLOUD_TAKE : CLOUD_ATTACH, request->volume_id,
                           .node = request->node_id};
}

static struct change to_unpublish(const struct plugin *plugin, const void *message)
{
    const Csi__V1__ControllerUnpublishVolumeRequest *request = message;
    return (struct change){CLOUD_DETACH, request->volume_id, .node = request->node_id};
}

// A volume's id is its name, which makes creating it idempotent.
static struct change to_create(const struct plugin *plugin, const void *message)
{
    const Csi__V1__CreateVolumeRequest *request = message;
    return (struct change){CLOUD_CREATE, request->name, .node = ""};
}

static struct change to_delete(const struct plugin *plugin, const void *message)
{
    const Csi__V1__DeleteVolumeRequest *request = message;
    return (struct change){CLOUD_DELETE, request->volume_id, .node = ""};
}

static void say_published(struct plugin *plugin, const void *request, struct answer *answer)
{
    Csi__V1__ControllerPublishVolumeResponse published =
        CSI__V1__CONTROLLER_PUBLISH_VOLUME_RESPONSE__INIT;
    Csi__V1__ControllerPublishVolumeResponse__PublishContextEntry context =
        CSI__V1__CONTROLLER_PUBLISH_VOLUME_RESPONSE__PUBLISH_CONTEXT_ENTRY__INIT;
    context.key = "replica";
    context.value = (char *)plugin->replica;
    published.n_publish_context = 1;
    published.publish_context =
        (Csi__V1__ControllerPublishVolumeResponse__PublishContextEntry *[]){&context};
    answer_ok(answer, &published.base);
}

static void say_unpublished(struct plugin *plugin, const void *request, struct answer *answer)
{
    Csi__V1__ControllerUnpublishVolumeResponse response =
        CSI__V1__CONTROLLER_UNPUBLISH_VOLUME_RESPONSE__INIT;
    answer_ok(answer, &response.base);
}

static void say_created(struct plugin *plugin, const void *message, struct answer *answer)
{
    const Csi__V1__CreateVolumeRequest *request = message;
    const Csi__V1__CapacityRange *range = request->capacity_range;
    Csi__V1__Volume volume = CSI__V1__VOLUME__INIT;
    Csi__V1__CreateVolumeResponse response = CSI__V1__CREATE_VOLUME_RESPONSE__INIT;
    volume.volume_id = request->name;
    volume.capacity_bytes = DEFAULT_CAPACITY_BYTES;
    if (range && (range->required_bytes || range->limit_bytes))
        volume.capacity_bytes = range->required_bytes ? range->required_bytes : range->limit_bytes;
    response.volume = &volume;
    answer_ok(answer, &response.base);
}

static void say_deleted(struct plugin *plugin, const void *request, struct answer *answer)
{
    Csi__V1__DeleteVolumeResponse response = CSI__V1__DELETE_VOLUME_RESPONSE__INIT;
    answer_ok(answer, &response.base);
}

static bool find_volume(struct plugin *plugin, const char *id, struct cloud_volume *volume,
                        struct answer *answer)
{
    if (!require_id(answer, "volume_id", id))
        return false;
    *volume = plugin_look_at(plugin, id);
    if (volume->deleted)
        answer_error(answer, GRPC_NOT_FOUND, "the volume was deleted");
    return !volume->deleted;
}

// A volume as the reads report it. It points into itself, so it is filled in place.
struct listing {
    Csi__V1__Volume volume;
    Csi__V1__VolumeStatus status;
    char *node;
};

static void fill_listing(struct listing *listing, const struct cloud_volume *volume)
{
    *listing =
        (struct listing){CSI__V1__VOLUME__INIT, CSI__V1__VOLUME_STATUS__INIT, (char *)volume->node};
    listing->volume.volume_id = (char *)volume->id;
    listing->status.n_published_node_ids = volume->node ? 1 : 0;
    listing->status.published_node_ids = &listing->node;
}

static void get_volume(struct plugin *plugin, const void *message, struct answer *answer)
{
    const Csi__V1__ControllerGetVolumeRequest *request = message;
    struct cloud_volume volume;
    if (!plugin->driver->has_get) {
        answer_error(answer, GRPC_UNIMPLEMENTED, "this driver cannot get a volume");
        return;
    }
    if (!find_volume(plugin, request->volume_id, &volume, answer))
        return;
    struct listing listing;
    fill_listing(&listing, &volume);
    Csi__V1__ControllerGetVolumeResponse response = CSI__V1__CONTROLLER_GET_VOLUME_RESPONSE__INIT;
    response.volume = &listing.volume;
    response.status = &listing.status;
    answer_ok(answer, &response.base);
}

// A token is a cursor into the cloud. With OWN_TOKENS, a dash and the listing's number follow.
static void write_token(const struct plugin *plugin, uint32_t cursor, char token[TOKEN_BYTES])
{
    if (plugin->driver->paging == OWN_TOKENS)
        snprintf(token, TOKEN_BYTES, "%" PRIu32 "-%" PRId64, cursor, plugin->listing);
    else
        snprintf(token, TOKEN_BYTES, "%" PRIu32, cursor);
}

static bool read_token(struct plugin *plugin, const char *token, uint32_t *cursor)
{
    char *end;
    *cursor = (uint32_t)strtoul(token, &end, 10);
    if (!*token) {
        plugin->listing = now_ns();
        return true;
    }
    if (plugin->driver->paging == SHARED_TOKENS)
        return !*end;
    char own[TOKEN_BYTES];
    write_token(plugin, *cursor, own);
    return plugin->driver->paging == OWN_TOKENS && strcmp(token, own) == 0;
}

static void list_volumes(struct plugin *plugin, const void *message, struct answer *answer)
{
    // Room for a whole cloud, which ONE_PAGE needs. Memory that is never touched costs nothing.
    static struct listing listings[CLOUD_MAX_NAMES];
    static Csi__V1__ListVolumesResponse__Entry entries[CLOUD_MAX_NAMES];
    static Csi__V1__ListVolumesResponse__Entry *page[CLOUD_MAX_NAMES];

    const Csi__V1__ListVolumesRequest *request = message;
    const struct driver *driver = plugin->driver;
    if (driver->paging == NO_LIST) {
        answer_error(answer, GRPC_UNIMPLEMENTED, "this driver cannot list volumes");
        return;
    }
    uint32_t cursor;
    if (!read_token(plugin, request->starting_token, &cursor)) {
        answer_error(answer, GRPC_ABORTED, "starting_token is not one of ours");
        return;
    }
    size_t limit = request->max_entries > 0 && request->max_entries < MAX_PAGE_ENTRIES
                       ? (size_t)request->max_entries
                       : MAX_PAGE_ENTRIES;
    if (driver->paging == ONE_PAGE)
        limit = CLOUD_MAX_NAMES;

    Csi__V1__ListVolumesResponse response = CSI__V1__LIST_VOLUMES_RESPONSE__INIT;
    response.entries = page;
    char token[TOKEN_BYTES];
    struct cloud_volume volume;
    while (cloud_next_volume(plugin->cloud, &cursor, &volume)) {
        journal_catch_up(plugin->journal, plugin->cloud, volume.id);
        if (volume.deleted)
            continue;
        if (response.n_entries == limit) {
            write_token(plugin, cursor - 1, token);
            response.next_token = token;
            break;
        }
        size_t i = response.n_entries++;
        fill_listing(&listings[i], &volume);
        csi__v1__list_volumes_response__entry__init(&entries[i]);
        entries[i].volume = &listings[i].volume;
        entries[i].status = driver->lists_nodes ? &listings[i].status : NULL;
        page[i] = &entries[i];
    }
    answer_ok(answer, &response.base);
}

static void validate(struct plugin *plugin, const void *message, struct answer *answer)
{
    const Csi__V1__ValidateVolumeCapabilitiesRequest *request = message;
    struct cloud_volume volume;
    if (!find_volume(plugin, request->volume_id, &volume, answer))
        return;
    Csi__V1__ValidateVolumeCapabilitiesResponse response =
        CSI__V1__VALIDATE_VOLUME_CAPABILITIES_RESPONSE__INIT;
    Csi__V1__ValidateVolumeCapabilitiesResponse__Confirmed confirmed =
        CSI__V1__VALIDATE_VOLUME_CAPABILITIES_RESPONSE__CONFIRMED__INIT;
    confirmed.n_volume_capabilities = request->n_volume_capabilities;
    confirmed.volume_capabilities = request->volume_capabilities;
    response.confirmed = &confirmed;
    for (size_t i = 0; i < request->n_volume_capabilities; i++) {
        const Csi__V1__VolumeCapability__AccessMode *access =
            request->volume_capabilities[i]->access_mode;
        if (access &&
            access->mode >= CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__MODE__MULTI_NODE_READER_ONLY &&
            access->mode <=
                CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__MODE__MULTI_NODE_MULTI_WRITER) {
            response.confirmed = NULL;
            response.message = "a volume attaches to one node at a time";
        }
    }
    answer_ok(answer, &response.base);
}

static void get_capabilities(struct plugin *plugin, const void *request, struct answer *answer)
{
#define CAPABILITY(name) CSI__V1__CONTROLLER_SERVICE_CAPABILITY__RPC__TYPE__##name
    Csi__V1__ControllerServiceCapability__RPC__Type types[5] = {
        CAPABILITY(CREATE_DELETE_VOLUME), CAPABILITY(PUBLISH_UNPUBLISH_VOLUME)};
    size_t count = 2;
    if (plugin->driver->paging != NO_LIST)
        types[count++] = CAPABILITY(LIST_VOLUMES);
    if (plugin->driver->lists_nodes)
        types[count++] = CAPABILITY(LIST_VOLUMES_PUBLISHED_NODES);
    if (plugin->driver->has_get)
        types[count++] = CAPABILITY(GET_VOLUME);

    Csi__V1__ControllerServiceCapability__RPC rpcs[COUNT_OF(types)];
    Csi__V1__ControllerServiceCapability capabilities[COUNT_OF(types)];
    Csi__V1__ControllerServiceCapability *list[COUNT_OF(types)];
    for (size_t i = 0; i < count; i++) {
        csi__v1__controller_service_capability__rpc__init(&rpcs[i]);
        csi__v1__controller_service_capability__init(&capabilities[i]);
        rpcs[i].type = types[i];
        capabilities[i].rpc = &rpcs[i];
        list[i] = &capabilities[i];
    }
    Csi__V1__ControllerGetCapabilitiesResponse response =
        CSI__V1__CONTROLLER_GET_CAPABILITIES_RESPONSE__INIT;
    response.n_capabilities = count;
    response.capabilities = list;
    answer_ok(answer, &response.base);
}

struct method controller_methods[] = {
    {"/csi.v1.Controller/ControllerGetVolume", &csi__v1__controller_get_volume_request__descriptor,
     .run = get_volume},
    {"/csi.v1.Controller/ControllerPublishVolume",
     &csi__v1__controller_publish_volume_request__descriptor, .run = say_published,
     .change = to_publish},
    {"/csi.v1.Controller/ControllerUnpublishVolume",
     &csi__v1__controller_unpublish_volume_request__descriptor, .run = say_unpublished,
     .change = to_unpublish},
    {"/csi.v1.Controller/CreateVolume", &csi__v1__create_volume_request__descriptor,
     .run = say_created, .change = to_create},
    {"/csi.v1.Controller/DeleteVolume", &csi__v1__delete_volume_request__descriptor,
     .run = say_deleted, .change = to_delete},
    {"/csi.v1.Controller/ListVolumes", &csi__v1__list_volumes_request__descriptor,
     .run = list_volumes},
    {"/csi.v1.Controller/ValidateVolumeCapabilities",
     &csi__v1__validate_volume_capabilities_request__descriptor, .run = validate},
    {"/csi.v1.Controller/ControllerGetCapabilities",
     &csi__v1__controller_get_capabilities_request__descriptor, .run = get_capabilities},
    {0},
};

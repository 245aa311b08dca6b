#include "bench/common/program.h"
#include "bench/csi-sim/plugin.h"
#include "bench/csi-sim/records.h"
#include "proto/csi.pb-c.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    DEFAULT_CAPACITY_BYTES = 1 << 30,
    MAX_PAGE_ENTRIES = 500
};

// Changes the cloud, and answers with `response` or with the cloud's refusal.
static void apply(struct plugin *plugin, enum cloud_operation operation, const char *id,
                  const char *node, const ProtobufCMessage *response, struct answer *answer)
{
    if (!require_id(answer, operation == CLOUD_CREATE ? "name" : "volume_id", id) ||
        ((*node || operation == CLOUD_ATTACH) && !require_id(answer, "node_id", node)))
        return;

    struct cloud_volume after;
    enum grpc_status status = cloud_apply(plugin->cloud, operation, id, node, &after);
    if (plugin->journal)
        journal_write(plugin->journal, plugin->replica, operation, node, status, &after);

    if (status == GRPC_OK)
        answer_ok(answer, response);
    else if (status == GRPC_FAILED_PRECONDITION)
        answer_error(answer, status, "the volume is attached to %s", after.node);
    else if (status == GRPC_NOT_FOUND)
        answer_error(answer, status, "the volume was deleted");
    else
        answer_error(answer, status, "the cloud is full");
}

static void publish(struct plugin *plugin, const void *message, struct answer *answer)
{
    const Csi__V1__ControllerPublishVolumeRequest *request = message;
    Csi__V1__ControllerPublishVolumeResponse response =
        CSI__V1__CONTROLLER_PUBLISH_VOLUME_RESPONSE__INIT;
    Csi__V1__ControllerPublishVolumeResponse__PublishContextEntry context =
        CSI__V1__CONTROLLER_PUBLISH_VOLUME_RESPONSE__PUBLISH_CONTEXT_ENTRY__INIT;
    context.key = "replica";
    context.value = (char *)plugin->replica;
    response.n_publish_context = 1;
    response.publish_context =
        (Csi__V1__ControllerPublishVolumeResponse__PublishContextEntry *[]){&context};
    apply(plugin, CLOUD_ATTACH, request->volume_id, request->node_id, &response.base, answer);
}

static void unpublish(struct plugin *plugin, const void *message, struct answer *answer)
{
    const Csi__V1__ControllerUnpublishVolumeRequest *request = message;
    Csi__V1__ControllerUnpublishVolumeResponse response =
        CSI__V1__CONTROLLER_UNPUBLISH_VOLUME_RESPONSE__INIT;
    apply(plugin, CLOUD_DETACH, request->volume_id, request->node_id, &response.base, answer);
}

// A volume's id is its name, which makes creating it idempotent.
static void create_volume(struct plugin *plugin, const void *message, struct answer *answer)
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
    apply(plugin, CLOUD_CREATE, request->name, "", &response.base, answer);
}

static void delete_volume(struct plugin *plugin, const void *message, struct answer *answer)
{
    const Csi__V1__DeleteVolumeRequest *request = message;
    Csi__V1__DeleteVolumeResponse response = CSI__V1__DELETE_VOLUME_RESPONSE__INIT;
    apply(plugin, CLOUD_DELETE, request->volume_id, "", &response.base, answer);
}

static bool find_volume(struct plugin *plugin, const char *id, struct cloud_volume *volume,
                        struct answer *answer)
{
    if (!require_id(answer, "volume_id", id))
        return false;
    *volume = cloud_find_volume(plugin->cloud, id);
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
    if (!find_volume(plugin, request->volume_id, &volume, answer))
        return;
    struct listing listing;
    fill_listing(&listing, &volume);
    Csi__V1__ControllerGetVolumeResponse response = CSI__V1__CONTROLLER_GET_VOLUME_RESPONSE__INIT;
    response.volume = &listing.volume;
    response.status = &listing.status;
    answer_ok(answer, &response.base);
}

static void list_volumes(struct plugin *plugin, const void *message, struct answer *answer)
{
    static struct listing listings[MAX_PAGE_ENTRIES];
    static Csi__V1__ListVolumesResponse__Entry entries[MAX_PAGE_ENTRIES];
    static Csi__V1__ListVolumesResponse__Entry *page[MAX_PAGE_ENTRIES];

    const Csi__V1__ListVolumesRequest *request = message;
    char *end;
    uint32_t cursor = (uint32_t)strtoul(request->starting_token, &end, 10);
    if (*end) {
        answer_error(answer, GRPC_ABORTED, "starting_token is not one of ours");
        return;
    }
    size_t limit = request->max_entries > 0 && request->max_entries < MAX_PAGE_ENTRIES
                       ? (size_t)request->max_entries
                       : MAX_PAGE_ENTRIES;

    Csi__V1__ListVolumesResponse response = CSI__V1__LIST_VOLUMES_RESPONSE__INIT;
    response.entries = page;
    char token[16];
    struct cloud_volume volume;
    while (cloud_next_volume(plugin->cloud, &cursor, &volume)) {
        if (volume.deleted)
            continue;
        if (response.n_entries == limit) {
            snprintf(token, sizeof token, "%" PRIu32, cursor - 1);
            response.next_token = token;
            break;
        }
        size_t i = response.n_entries++;
        fill_listing(&listings[i], &volume);
        csi__v1__list_volumes_response__entry__init(&entries[i]);
        entries[i].volume = &listings[i].volume;
        entries[i].status = &listings[i].status;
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
    static const Csi__V1__ControllerServiceCapability__RPC__Type types[] = {
        CAPABILITY(CREATE_DELETE_VOLUME), CAPABILITY(PUBLISH_UNPUBLISH_VOLUME),
        CAPABILITY(LIST_VOLUMES), CAPABILITY(LIST_VOLUMES_PUBLISHED_NODES), CAPABILITY(GET_VOLUME)};
    Csi__V1__ControllerServiceCapability__RPC rpcs[COUNT_OF(types)];
    Csi__V1__ControllerServiceCapability capabilities[COUNT_OF(types)];
    Csi__V1__ControllerServiceCapability *list[COUNT_OF(types)];
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        csi__v1__controller_service_capability__rpc__init(&rpcs[i]);
        csi__v1__controller_service_capability__init(&capabilities[i]);
        rpcs[i].type = types[i];
        capabilities[i].rpc = &rpcs[i];
        list[i] = &capabilities[i];
    }
    Csi__V1__ControllerGetCapabilitiesResponse response =
        CSI__V1__CONTROLLER_GET_CAPABILITIES_RESPONSE__INIT;
    response.n_capabilities = COUNT_OF(types);
    response.capabilities = list;
    answer_ok(answer, &response.base);
}

struct method controller_methods[] = {
    {"/csi.v1.Controller/ControllerGetVolume", &csi__v1__controller_get_volume_request__descriptor,
     .run = get_volume},
    {"/csi.v1.Controller/ControllerPublishVolume",
     &csi__v1__controller_publish_volume_request__descriptor, .run = publish, .mutates = true},
    {"/csi.v1.Controller/ControllerUnpublishVolume",
     &csi__v1__controller_unpublish_volume_request__descriptor, .run = unpublish, .mutates = true},
    {"/csi.v1.Controller/CreateVolume", &csi__v1__create_volume_request__descriptor,
     .run = create_volume, .mutates = true},
    {"/csi.v1.Controller/DeleteVolume", &csi__v1__delete_volume_request__descriptor,
     .run = delete_volume, .mutates = true},
    {"/csi.v1.Controller/ListVolumes", &csi__v1__list_volumes_request__descriptor,
     .run = list_volumes},
    {"/csi.v1.Controller/ValidateVolumeCapabilities",
     &csi__v1__validate_volume_capabilities_request__descriptor, .run = validate},
    {"/csi.v1.Controller/ControllerGetCapabilities",
     &csi__v1__controller_get_capabilities_request__descriptor, .run = get_capabilities},
    {0},
};

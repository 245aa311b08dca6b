#include "bench/load/requests.h"

#include "proto/csi.pb-c.h"

#include <string.h>

// protobuf-c gives every map an entry type of its own, all with this layout.
typedef Csi__V1__ControllerPublishVolumeRequest__SecretsEntry map_entry;

struct secret_map {
    map_entry entries[MAX_SECRETS];
    map_entry *pointers[MAX_SECRETS];
};

static void *fill_secrets(struct secret_map *map, const struct strings *secrets)
{
    for (size_t i = 0; i < secrets->count; i++) {
        map_entry *entry = map->pointers[i] = &map->entries[i];
        csi__v1__controller_publish_volume_request__secrets_entry__init(entry);
        entry->key = secrets->items[i];
        entry->value = entry->key + strlen(entry->key) + 1;
    }
    return map->pointers;
}

struct request request_probe(void)
{
    Csi__V1__ProbeRequest message = CSI__V1__PROBE_REQUEST__INIT;
    return (struct request){"/csi.v1.Identity/Probe", grpc_body_pack(&message.base)};
}

struct request request_list(void)
{
    Csi__V1__ListVolumesRequest message = CSI__V1__LIST_VOLUMES_REQUEST__INIT;
    message.max_entries = 1;
    return (struct request){"/csi.v1.Controller/ListVolumes", grpc_body_pack(&message.base)};
}

struct request request_get(char *volume)
{
    Csi__V1__ControllerGetVolumeRequest message = CSI__V1__CONTROLLER_GET_VOLUME_REQUEST__INIT;
    message.volume_id = volume;
    return (struct request){"/csi.v1.Controller/ControllerGetVolume",
                            grpc_body_pack(&message.base)};
}

// A single-node writable mount. It points into itself, so it is filled in place.
struct capability {
    Csi__V1__VolumeCapability message;
    Csi__V1__VolumeCapability__MountVolume mount;
    Csi__V1__VolumeCapability__AccessMode access;
};

static Csi__V1__VolumeCapability *fill_capability(struct capability *capability)
{
    *capability = (struct capability){CSI__V1__VOLUME_CAPABILITY__INIT,
                                      CSI__V1__VOLUME_CAPABILITY__MOUNT_VOLUME__INIT,
                                      CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__INIT};
    capability->access.mode = CSI__V1__VOLUME_CAPABILITY__ACCESS_MODE__MODE__SINGLE_NODE_WRITER;
    capability->message.access_type_case = CSI__V1__VOLUME_CAPABILITY__ACCESS_TYPE_MOUNT;
    capability->message.mount = &capability->mount;
    capability->message.access_mode = &capability->access;
    return &capability->message;
}

struct request request_create(char *name, const struct strings *secrets)
{
    struct capability capability;
    struct secret_map map;
    Csi__V1__CreateVolumeRequest message = CSI__V1__CREATE_VOLUME_REQUEST__INIT;
    message.name = name;
    message.n_volume_capabilities = 1;
    message.volume_capabilities = (Csi__V1__VolumeCapability *[]){fill_capability(&capability)};
    message.n_secrets = secrets->count;
    message.secrets = fill_secrets(&map, secrets);
    return (struct request){"/csi.v1.Controller/CreateVolume", grpc_body_pack(&message.base)};
}

struct request request_attach(char *volume, char *node, const struct strings *secrets)
{
    struct capability capability;
    struct secret_map map;
    Csi__V1__ControllerPublishVolumeRequest message =
        CSI__V1__CONTROLLER_PUBLISH_VOLUME_REQUEST__INIT;
    message.volume_id = volume;
    message.node_id = node;
    message.volume_capability = fill_capability(&capability);
    message.n_secrets = secrets->count;
    message.secrets = fill_secrets(&map, secrets);
    return (struct request){"/csi.v1.Controller/ControllerPublishVolume",
                            grpc_body_pack(&message.base)};
}

struct request request_detach(char *volume, char *node, const struct strings *secrets)
{
    struct secret_map map;
    Csi__V1__ControllerUnpublishVolumeRequest message =
        CSI__V1__CONTROLLER_UNPUBLISH_VOLUME_REQUEST__INIT;
    message.volume_id = volume;
    message.node_id = node;
    message.n_secrets = secrets->count;
    message.secrets = fill_secrets(&map, secrets);
    return (struct request){"/csi.v1.Controller/ControllerUnpublishVolume",
                            grpc_body_pack(&message.base)};
}

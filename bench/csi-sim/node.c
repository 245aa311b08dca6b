// Enough of a node plugin for an orchestrator to start a workload. A "mount" is an empty directory.
#include "bench/csi-sim/plugin.h"
#include "proto/csi.pb-c.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Where Nomad believes that a plugin sees its mounts, even when the plugin has no container.
#define TARGET_PREFIX "/local/csi/"

static bool make_directories(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0755); // a failure that matters shows in the last one
        *slash = '/';
    }
    return mkdir(path, 0755) == 0 || errno == EEXIST;
}

static bool remove_directory(char *path)
{
    return rmdir(path) == 0 || errno == ENOENT;
}

// Applies `change` to the target's place under --target-root, and answers.
static void change_target(const struct plugin *plugin, const char *target, bool (*change)(char *),
                          const ProtobufCMessage *response, struct answer *answer)
{
    char path[PATH_MAX];
    if (plugin->target_root &&
        (strncmp(target, TARGET_PREFIX, strlen(TARGET_PREFIX)) != 0 || strstr(target, "/..") ||
         snprintf(path, sizeof path, "%s/%s", plugin->target_root,
                  target + strlen(TARGET_PREFIX)) >= (int)sizeof path))
        answer_error(answer, GRPC_INVALID_ARGUMENT, "target_path must lie under " TARGET_PREFIX);
    else if (plugin->target_root && !change(path))
        answer_error(answer, GRPC_INTERNAL, "%s: %s", strerror(errno), path);
    else
        answer_ok(answer, response);
}

static void publish(struct plugin *plugin, const void *message, struct answer *answer)
{
    const Csi__V1__NodePublishVolumeRequest *request = message;
    Csi__V1__NodePublishVolumeResponse response = CSI__V1__NODE_PUBLISH_VOLUME_RESPONSE__INIT;
    struct cloud_volume volume = cloud_find_volume(plugin->cloud, request->volume_id);
    if (plugin->check_attachment && !cloud_is_on(&volume, plugin->node_id))
        answer_error(answer, GRPC_FAILED_PRECONDITION, "the volume is not attached to %s",
                     plugin->node_id);
    else
        change_target(plugin, request->target_path, make_directories, &response.base, answer);
}

static void unpublish(struct plugin *plugin, const void *message, struct answer *answer)
{
    const Csi__V1__NodeUnpublishVolumeRequest *request = message;
    Csi__V1__NodeUnpublishVolumeResponse response = CSI__V1__NODE_UNPUBLISH_VOLUME_RESPONSE__INIT;
    change_target(plugin, request->target_path, remove_directory, &response.base, answer);
}

static void get_info(struct plugin *plugin, const void *request, struct answer *answer)
{
    Csi__V1__NodeGetInfoResponse response = CSI__V1__NODE_GET_INFO_RESPONSE__INIT;
    response.node_id = (char *)plugin->node_id;
    answer_ok(answer, &response.base);
}

static void get_capabilities(struct plugin *plugin, const void *request, struct answer *answer)
{
    Csi__V1__NodeGetCapabilitiesResponse response = CSI__V1__NODE_GET_CAPABILITIES_RESPONSE__INIT;
    answer_ok(answer, &response.base);
}

struct method node_methods[] = {
    {"/csi.v1.Node/NodePublishVolume", &csi__v1__node_publish_volume_request__descriptor,
     .run = publish},
    {"/csi.v1.Node/NodeUnpublishVolume", &csi__v1__node_unpublish_volume_request__descriptor,
     .run = unpublish},
    {"/csi.v1.Node/NodeGetInfo", &csi__v1__node_get_info_request__descriptor, .run = get_info},
    {"/csi.v1.Node/NodeGetCapabilities", &csi__v1__node_get_capabilities_request__descriptor,
     .run = get_capabilities},
    {0},
};

#include "bench/csi-sim/drivers.h"

#include "bench/common/program.h"

#include <stdio.h>
#include <string.h>

const struct driver unknown_driver = {.plugin = "sim.csimux.test",
                                      .paging = SHARED_TOKENS,
                                      .lists_nodes = true,
                                      .has_get = true,
                                      .no_node = NO_NODE_DETACHES,
                                      .shortcut = READS_VOLUME,
                                      .everyday = GRPC_INTERNAL,
                                      .refusal = GRPC_FAILED_PRECONDITION,
                                      .before_holder = "the volume is attached to ",
                                      .after_holder = ""};

#define AZURE                                                                                      \
    .plugin = "disk.csi.azure.com", .no_node = NO_NODE_IS_REFUSED, .shortcut = READS_NODE_LIST,    \
    .everyday = GRPC_INTERNAL, .forces_after_seconds = 240

// The codes are the real drivers'. The words are not, so that nothing comes to depend on them.
static const struct driver drivers[] = {
    {"ebs", "ebs.csi.aws.com", NO_LIST, .no_node = NO_NODE_IS_REFUSED, .locks = true,
     .ordered = true, .everyday = GRPC_INTERNAL, .gives_up_seconds = 1200, .refusal = GRPC_INTERNAL,
     .before_holder = "the cloud would not attach a volume that is in use"},
    {"gce", "pd.csi.storage.gke.io", OWN_TOKENS, .lists_nodes = true, .no_node = NO_NODE_IS_REFUSED,
     .shortcut = READS_VOLUME, .locks = true, .everyday = GRPC_INTERNAL, .gives_up_seconds = 360,
     .refusal = GRPC_INVALID_ARGUMENT, .before_holder = "the cloud says: instance '",
     .after_holder = "' has this disk"},
    {"azure", AZURE, .paging = NO_LIST, .takes = true},
    {"azure-listing", AZURE, .paging = SHARED_TOKENS, .lists_nodes = true, .takes = true},
    {"azure-stuck", AZURE, .paging = NO_LIST, .refusal = GRPC_INTERNAL,
     .before_holder = "taking the disk from node ", .after_holder = " failed"},
    {"cinder", "cinder.csi.openstack.org", SHARED_TOKENS, .lists_nodes = true, .has_get = true,
     .no_node = NO_NODE_DOES_NOTHING, .ordered = true, .everyday = GRPC_INTERNAL,
     .gives_up_seconds = 50, .refusal = GRPC_INTERNAL,
     .before_holder = "the cloud says: another server (", .after_holder = ") has this volume"},
    {"digitalocean", "dobs.csi.digitalocean.com", SHARED_TOKENS, .lists_nodes = true,
     .no_node = NO_NODE_IS_REFUSED, .shortcut = READS_VOLUME, .ordered = true,
     .busy_node = GRPC_ABORTED, .everyday = GRPC_UNKNOWN, .refusal = GRPC_FAILED_PRECONDITION,
     .before_holder = "droplet ", .after_holder = " holds the volume"},
    {"hetzner", "csi.hetzner.cloud", ONE_PAGE, .no_node = NO_NODE_DETACHES,
     .shortcut = READS_VOLUME, .blindness = BLIND_IF_HELD_THERE, .ordered = true,
     .busy_node = GRPC_UNAVAILABLE, .everyday = GRPC_INTERNAL, .refusal = GRPC_FAILED_PRECONDITION,
     .before_holder = "some server holds the volume"},
    {"linode", "linodebs.csi.linode.com", SHARED_TOKENS, .lists_nodes = true,
     .no_node = NO_NODE_DETACHES, .shortcut = READS_VOLUME,
     .blindness = BLIND_UNLESS_HELD_ELSEWHERE, .everyday = GRPC_INTERNAL, .gives_up_seconds = 300,
     .refusal = GRPC_FAILED_PRECONDITION, .before_holder = "some instance holds the volume"},
};

const struct driver *driver_find(const char *name)
{
    char names[256] = "";
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        if (strcmp(name, drivers[i].name) == 0)
            return &drivers[i];
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, " %s", drivers[i].name);
    }
    die(EXIT_USAGE, "--like '%s': want one of%s", name, names);
}

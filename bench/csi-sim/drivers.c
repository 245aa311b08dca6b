#include "bench/csi-sim/drivers.h"

#include "bench/common/program.h"

#include <stdio.h>
#include <string.h>

const struct driver ideal_driver = {.paging = SHARED_TOKENS,
                                    .lists_nodes = true,
                                    .has_get = true,
                                    .no_node = NO_NODE_DETACHES,
                                    .refusal = GRPC_FAILED_PRECONDITION,
                                    .before_holder = "the volume is attached to ",
                                    .after_holder = ""};

// The codes are the real drivers'. The words are not, so that nothing comes to depend on them.
static const struct driver drivers[] = {
    {"ebs", NO_LIST, .no_node = NO_NODE_IS_REFUSED, .refusal = GRPC_INTERNAL,
     .before_holder = "the cloud would not attach a volume that is in use"},
    {"gce", OWN_TOKENS, .lists_nodes = true, .no_node = NO_NODE_IS_REFUSED,
     .refusal = GRPC_INVALID_ARGUMENT, .before_holder = "the cloud says: instance '",
     .after_holder = "' has this disk"},
    {"azure", NO_LIST, .no_node = NO_NODE_IS_REFUSED, .takes = true},
    {"azure-listing", SHARED_TOKENS, .lists_nodes = true, .no_node = NO_NODE_IS_REFUSED,
     .takes = true},
    {"azure-stuck", NO_LIST, .no_node = NO_NODE_IS_REFUSED, .refusal = GRPC_INTERNAL,
     .before_holder = "taking the disk from node ", .after_holder = " failed"},
    {"cinder", SHARED_TOKENS, .lists_nodes = true, .has_get = true, .no_node = NO_NODE_DOES_NOTHING,
     .refusal = GRPC_INTERNAL, .before_holder = "the cloud says: another server (",
     .after_holder = ") has this volume"},
    {"digitalocean", SHARED_TOKENS, .lists_nodes = true, .no_node = NO_NODE_IS_REFUSED,
     .refusal = GRPC_FAILED_PRECONDITION, .before_holder = "droplet ",
     .after_holder = " holds the volume"},
    {"hetzner", ONE_PAGE, .no_node = NO_NODE_DETACHES, .detaches_blindly = true,
     .refusal = GRPC_FAILED_PRECONDITION, .before_holder = "some server holds the volume"},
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

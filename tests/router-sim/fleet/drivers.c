/* The kinds of driver, as their source and their clouds behave. Nothing here is taken from the
 * router's table, which has only the plugin's name to go by. */
#include "tests/router-sim/fleet/fleet.h"

const struct driver DRIVERS[DRIVER_KINDS] = {
    [LIKE_GCE] = {"pd.csi.storage.gke.io", .locking = LOCK_ABORTS},
    [LIKE_EBS] = {"ebs.csi.aws.com", .locking = LOCK_ABORTS, .keeps_order = true},
    [LIKE_DIGITALOCEAN] = {"dobs.csi.digitalocean.com", .keeps_order = true,
                           .busy_node = ROUTER_ABORTED},
    [LIKE_HETZNER] = {"csi.hetzner.cloud", .keeps_order = true, .busy_node = ROUTER_UNAVAILABLE,
                      .detaches_from_any = true},
    [LIKE_LINODE] = {"linodebs.csi.linode.com", .detaches_from_any = true, .does_not_look = true},
    [LIKE_AZURE] = {"disk.csi.azure.com", .locking = LOCK_WAITS, .takes = true,
                    .writes_lists = true},
};

/* What is known of drivers, by plugin name. One that is not listed has no trait. */
#include "routing/base/base.h"

#define MINUTE (60 * ROUTER_SECOND)
#define USUAL_CALL_TIMEOUT (2 * MINUTE)

/* Each timeout is no shorter than what the driver's makers give its attacher. */
static const struct {
    char plugin[32];
    struct router_traits traits;
} DRIVERS[] = {
    {"ebs.csi.aws.com", {.ordered = true, .call_timeout = 6 * MINUTE}},
    {"pd.csi.storage.gke.io", {.call_timeout = 6 * MINUTE}},
    {"disk.csi.azure.com", {.whole_node = true, .sticky = true, .call_timeout = 20 * MINUTE}},
    {"cinder.csi.openstack.org", {.ordered = true, .call_timeout = 3 * MINUTE}},
    {"dobs.csi.digitalocean.com", {.ordered = true, .one_per_node = true}},
    {"csi.hetzner.cloud", {.ordered = true, .whole_volume = true, .one_per_node = true}},
    {"linodebs.csi.linode.com", {.whole_volume = true}},
    {"csi.vsphere.vmware.com", {.call_timeout = 5 * MINUTE}},
};

struct router_traits traits_of(const struct router_config *config, struct router_bytes plugin)
{
    struct router_traits row = {0};
    for (size_t i = 0; i < sizeof DRIVERS / sizeof *DRIVERS; i++) {
        if (bytes_equal(plugin, bytes_in(DRIVERS[i].plugin)))
            row = DRIVERS[i].traits;
    }
    struct router_traits traits = config->has_traits ? config->traits : row;
    traits.call_timeout = config->call_timeout ? config->call_timeout
                          : row.call_timeout   ? row.call_timeout
                                               : USUAL_CALL_TIMEOUT;
    if (config->fence_scope != ROUTER_SCOPE_BY_PLUGIN)
        traits.whole_volume = config->fence_scope == ROUTER_SCOPE_VOLUME;
    traits.whole_volume = (traits.whole_volume || traits.whole_node) && SAFEGUARD(whole_volume);
    traits.whole_node &= SAFEGUARD(whole_node);
    traits.ordered = SAFEGUARD(only_some_keep_order) ? traits.ordered && SAFEGUARD(ordered) : true;
    traits.one_per_node &= SAFEGUARD(one_per_node);
    traits.sticky &= SAFEGUARD(sticky);
    return traits;
}

/* What is known of drivers, by plugin name. One that is not listed has no trait. */
#include "routing/base/base.h"

static const struct {
    char plugin[32];
    struct traits traits;
} DRIVERS[] = {
    {"csi.hetzner.cloud", {.whole_volume = true}},
    {"disk.csi.azure.com", {.whole_volume = true}},
};

struct traits traits_of(const struct router_config *config, struct router_bytes plugin)
{
    struct traits traits = {0};
    for (size_t i = 0; i < sizeof DRIVERS / sizeof *DRIVERS; i++) {
        if (bytes_equal(plugin, bytes_in(DRIVERS[i].plugin)))
            traits = DRIVERS[i].traits;
    }
    if (config->fence_scope != ROUTER_SCOPE_BY_PLUGIN)
        traits.whole_volume = config->fence_scope == ROUTER_SCOPE_VOLUME;
    return traits;
}

#include "bench/csi-sim/plugin.h"
#include "proto/csi.pb-c.h"

static void probe(struct plugin *plugin, const void *request, struct answer *answer)
{
    Csi__V1__BoolValue ready = CSI__V1__BOOL_VALUE__INIT;
    Csi__V1__ProbeResponse response = CSI__V1__PROBE_RESPONSE__INIT;
    ready.value = plugin->ready;
    response.ready = &ready;
    answer_ok(answer, &response.base);
}

static void get_info(struct plugin *plugin, const void *request, struct answer *answer)
{
    Csi__V1__GetPluginInfoResponse response = CSI__V1__GET_PLUGIN_INFO_RESPONSE__INIT;
    response.name = (char *)plugin->name;
    response.vendor_version = CSIMUX_VERSION;
    answer_ok(answer, &response.base);
}

// A node plugin says this too: it is how Nomad learns that volumes need a controller.
static void get_capabilities(struct plugin *plugin, const void *request, struct answer *answer)
{
    Csi__V1__PluginCapability__Service service = CSI__V1__PLUGIN_CAPABILITY__SERVICE__INIT;
    Csi__V1__PluginCapability capability = CSI__V1__PLUGIN_CAPABILITY__INIT;
    Csi__V1__GetPluginCapabilitiesResponse response =
        CSI__V1__GET_PLUGIN_CAPABILITIES_RESPONSE__INIT;
    service.type = CSI__V1__PLUGIN_CAPABILITY__SERVICE__TYPE__CONTROLLER_SERVICE;
    capability.service = &service;
    response.n_capabilities = 1;
    response.capabilities = (Csi__V1__PluginCapability *[]){&capability};
    answer_ok(answer, &response.base);
}

struct method identity_methods[] = {
    {"/csi.v1.Identity/Probe", &csi__v1__probe_request__descriptor, .run = probe},
    {"/csi.v1.Identity/GetPluginInfo", &csi__v1__get_plugin_info_request__descriptor,
     .run = get_info},
    {"/csi.v1.Identity/GetPluginCapabilities",
     &csi__v1__get_plugin_capabilities_request__descriptor, .run = get_capabilities},
    {0},
};

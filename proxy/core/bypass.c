#include "proxy/core/bypass.h"

#include "proxy/wire/csi_volumes.h"
#include "proxy/wire/grpc.h"

static bool is_under_nomad(const struct core *core)
{
    return core->options->orchestrator.kind == ORCHESTRATOR_NOMAD;
}

void bypass_watch(struct core *core)
{
    bool has_restarted = core->served.identity.answers[CSI_PLUGIN_INFO] != NULL;
    core->clients.sidecar_left_at =
        has_restarted && !is_under_nomad(core) ? ROUTER_NEVER : core->started;
}

static bool driver_attaches(const struct core *core)
{
    const struct reply *answer = core->served.identity.answers[CSI_CONTROLLER_CAPABILITIES];
    bytes message;
    return answer && grpc_single_message(buffer_bytes(&answer->body), &message) &&
           csi_read_reporting(message).attaches;
}

static enum router_bypass judge(const struct core *core)
{
    const struct clients *clients = &core->clients;
    if (!core->options->orchestrator.kind || !options_have_unix_listener(core->options) ||
        clients_are_draining(clients))
        return ROUTER_NOT_BYPASSED;
    struct router_setting setting = {
        .sidecar_seen_at = clients->sidecar_count ? ROUTER_NEVER : clients->sidecar_left_at,
        .driver_attaches = driver_attaches(core)};
    return router_bypass(core->router, loop_now(), &setting);
}

const char *bypass_sign(const struct core *core)
{
    static const char *const names[] = {
        [ROUTER_NO_SIDECAR] = "no_sidecar", [ROUTER_NO_CALLS] = "no_calls"};
    return names[judge(core)];
}

const char *bypass_advice(const struct core *core)
{
    enum router_bypass sign = judge(core);
    if (sign == ROUTER_NOT_BYPASSED)
        return NULL;
    if (is_under_nomad(core))
        return sign == ROUTER_NO_SIDECAR
                   ? "csimux is bypassed: Nomad has stopped calling it, or never has (the "
                     "csi_plugin block belongs in csimux's task, not the driver's)"
                   : "csimux is bypassed: a volume was attached with no call through any front "
                     "(stop the plugin's controllers that have no csimux)";
    return sign == ROUTER_NO_SIDECAR
               ? "csimux is bypassed: no sidecar is connected (see that they run, and dial "
                 "csimux's socket; if an upgrade has undone that, add csimux again)"
               : "csimux is bypassed: a volume was attached with no call through any front (find "
                 "the attacher that holds the lease, and put csimux between it and its driver)";
}

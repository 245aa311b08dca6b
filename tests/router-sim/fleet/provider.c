/* The storage provider, which does whatever reaches it. */
#include "tests/router-sim/fleet/fleet.h"

static int refusal_of(struct operation operation)
{
    if (chance(3))
        return ROUTER_UNAVAILABLE;
    if (operation.kind != ROUTER_PUBLISH || fleet.multi_attach)
        return ROUTER_OK;
    for (int node = 0; node < MAX_NODES; node++) {
        if (node != operation.node && fleet.attachments[operation.volume][node].attached)
            return ROUTER_FAILED_PRECONDITION;
    }
    return ROUTER_OK;
}

int provider_carry_out(struct work *work)
{
    work->carried_out = sim.now;
    struct operation operation = work->request.operation;
    struct attachment *attachment = attachment_of(operation);
    bool attaches = operation.kind == ROUTER_PUBLISH;
    int code = refusal_of(operation);
    bool changes = code == ROUTER_OK && attachment->attached != attaches;
    trace("%s carries out call %d: v%d %s %s n%d", name_of(work->socket->process),
          work->request.order, operation.volume, changes ? "is now" : "stays",
          attachment->attached != changes ? "attached to" : "detached from", operation.node);
    if (changes) {
        attachment->attached = attaches;
        attachment->changed_by = work;
        promise_check(attachment);
    }
    return code;
}

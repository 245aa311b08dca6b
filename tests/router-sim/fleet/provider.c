/* The storage provider, which does whatever reaches it. */
#include "tests/router-sim/fleet/csimux.h"

static int refusal_of(struct work *work)
{
    struct operation operation = work->request.operation;
    if (chance(fleet.has_claims && adds(operation) ? 15 : 3))
        return ROUTER_UNAVAILABLE;
    if (operation.kind != ROUTER_PUBLISH || fleet.multi_attach || fleet.reaches_moved_disks)
        return ROUTER_OK;
    for (int node = 0; node < MAX_NODES; node++) {
        if (node != operation.node && fleet.attachments[operation.volume][node].attached) {
            work->holder = name_of_node(node);
            return fleet.refusals_are_internal ? ROUTER_INTERNAL : ROUTER_FAILED_PRECONDITION;
        }
    }
    return ROUTER_OK;
}

static void change(struct attachment *attachment, bool attached, const struct work *work)
{
    if (attachment->attached == attached)
        return;
    attachment->attached = attached;
    attachment->changed_by = work;
    promise_check(attachment);
}

int provider_carry_out(struct work *work)
{
    work->carried_out = sim.now;
    check_not_vouched_for(work);
    struct operation operation = work->request.operation;
    int code = refusal_of(work);
    if (!is_attachment(operation) && !is_provisioning(operation))
        return code;
    struct attachment *attachment = attachment_of(operation);
    activity_of(operation)->refused |= code != ROUTER_OK;
    bool changes = code == ROUTER_OK && attachment->attached != adds(operation);
    bool after = attachment->attached != changes;
    if (is_provisioning(operation))
        trace("%s carries out call %d: d%d %s %s", name_of(work->socket->process),
              work->request.order, operation.volume, changes ? "is now" : "stays",
              after ? "there" : "gone");
    else if (operation.node == ALL_NODES)
        trace("%s carries out call %d: v%d %s", name_of(work->socket->process), work->request.order,
              operation.volume,
              code == ROUTER_OK ? "is detached from every node" : "stays as it is");
    else
        trace("%s carries out call %d: v%d %s %s n%d", name_of(work->socket->process),
              work->request.order, operation.volume, changes ? "is now" : "stays",
              after ? "attached to" : "detached from", operation.node);
    if (code != ROUTER_OK)
        return code;
    change(attachment, after, work);
    bool ignores_node = operation.node == ALL_NODES || fleet.reaches_moved_disks ||
                        (fleet.repairs_ignore_node && fronts_attempt(work)->call->is_repair);
    for (int node = 0; node < MAX_NODES; node++) {
        if (ignores_node && !is_provisioning(operation) && node != operation.node)
            change(&fleet.attachments[operation.volume][node], false, work);
    }
    return code;
}

/* The storage provider. It knows no queues or fences: it does what reaches it, when it does. */
#include "tests/router-sim/one-front/world.h"

static void set_attached(const struct stream *stream, int node, bool attached)
{
    struct attachment *attachment = &world.attachments[stream->call->volume][node];
    if (attachment->attached == attached)
        return;
    attachment->attached = attached;
    attachment->changed_by = stream;
    trace("provider: v%d is %s n%d", stream->call->volume,
          attached ? "attached to" : "detached from", node);
}

int provider_apply(const struct stream *stream)
{
    const struct call *call = stream->call;
    if (world.all_fail || call->volume == world.bad_volume ||
        during(stream->replica->failing_until))
        return ROUTER_INTERNAL;
    if (chance(4))
        return ROUTER_UNAVAILABLE;

    if (call->kind == ROUTER_PUBLISH) {
        for (int node = 0; node < MAX_NODES && !world.multi_attach; node++) {
            if (node != call->node && world.attachments[call->volume][node].attached)
                return ROUTER_FAILED_PRECONDITION;
        }
        set_attached(stream, call->node, true);
    } else if (call->kind == ROUTER_UNPUBLISH) {
        for (int node = 0; node < MAX_NODES; node++) {
            if (names_node(call, node))
                set_attached(stream, node, false);
        }
    }
    return ROUTER_OK;
}

/* A careful operator, who runs `unfence` only for a volume on which nothing can still run, and
 * keeps the orchestrator off it meanwhile. */
#include "tests/router-sim/fleet/csimux.h"

static bool is_on_the_wire(struct operation operation)
{
    for (const struct process *process = fleet.processes; process; process = process->older) {
        const struct socket *socket = LIST_FIRST(&process->sockets);
        for (; socket; socket = LIST_NEXT(socket, in_process)) {
            if (socket_awaits_call_on(socket, operation))
                return true;
        }
    }
    return false;
}

void operator_unfence(struct process *front)
{
    struct operation operation = {.kind = ROUTER_PUBLISH, .volume = random_below(MAX_VOLUMES)};
    struct activity *activity = activity_of(operation);
    if (fleet.has_claims) /* a repair could begin at any moment */
        return;
    if (activity->requests || activity->works || activity->unfencing || is_on_the_wire(operation))
        return;
    struct csimux *csimux = front->state;
    trace("the operator tells %s to unfence v%d", name_of(front), operation.volume);
    activity->unfencing = true;
    router_unfence(csimux->router, sim.now, request_for(operation).volume, (struct router_bytes){0},
                   activity);
    csimux_rearm(csimux);
}

void operator_hear(void *context, void *activity, size_t lifted, const char *problem)
{
    trace("the operator hears that %zu were lifted%s", lifted, problem ? ", with a problem" : "");
    ((struct activity *)activity)->unfencing = false;
}

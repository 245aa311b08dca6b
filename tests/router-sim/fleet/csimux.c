/* The life of a front or an exporter, and its router's clock and notices. */
#include "tests/router-sim/fleet/csimux.h"

void csimux_rearm(struct csimux *csimux)
{
    task_run_by(&csimux->tick, router_next_tick(csimux->router));
}

static void tick(void *subject)
{
    struct csimux *csimux = subject;
    router_tick(csimux->router, sim.now);
    csimux_rearm(csimux);
}

static void *allocate(void *context, size_t size)
{
    return counted_allocate(&((struct csimux *)context)->allocations, size);
}

static void release(void *context, void *memory)
{
    counted_release(&((struct csimux *)context)->allocations, memory);
}

static void on_call_ended(void *context, const struct router_call_view *view, int code)
{
    const struct csimux *csimux = context;
    const struct caller *call = view->request;
    trace_detail("%s is done with call %d: %s", name_of(csimux->process), call->request.order,
                 word_for_code(code));
}

static void on_replica_released(void *context, void *link)
{
    ((struct link *)link)->handle = NULL;
}

static void on_replica_changed(void *context, const struct router_replica_view *view,
                               enum router_state before)
{
    const struct csimux *csimux = context;
    const char *name = ((const struct link *)view->user)->target->name;
    if (before == ROUTER_LIVE && view->state != ROUTER_LIVE)
        csimux_trace(csimux, "finds %s %s", name, STATE_WORDS[view->state]);
    trace_detail("%s: %s is %s: %s", name_of(csimux->process), name, STATE_WORDS[view->state],
                 view->reason);
}

static void on_active_changed(void *context, void *link, enum router_switch why)
{
    const struct csimux *csimux = context;
    trace_detail("%s: active: %s (%s)", name_of(csimux->process),
                 link ? ((const struct link *)link)->target->name : "none", SWITCH_WORDS[why]);
}

static void on_fence_changed(void *context, const struct router_fence_view *fence,
                             enum router_fence_change change)
{
    struct csimux *csimux = context;
    csimux_trace(csimux, "fence %s: %s %.*s %.*s on %s", FENCE_WORDS[change],
                 KIND_WORDS[fence->kind], BYTES_ARGS(fence->volume), BYTES_ARGS(fence->node),
                 ((const struct link *)fence->replica)->target->name);
    sim.sightings[SAW_FENCE_LIFTED] += change == ROUTER_FENCE_LIFTED;
    if (change == ROUTER_FENCE_EXPIRED)
        csimux->expiring_fence_set = fence->since;
}

static void on_suspect_added(void *context, const struct router_suspect_view *suspect)
{
    const struct csimux *csimux = context;
    trace_detail("%s: suspect: %s %.*s %.*s", name_of(csimux->process),
                 SUSPICION_WORDS[suspect->cause], BYTES_ARGS(suspect->volume),
                 BYTES_ARGS(suspect->node));
}

static void *start(struct process *process)
{
    struct csimux *csimux = fleet_allocate(sizeof *csimux);
    csimux->process = process;
    csimux->config = is_front(csimux) ? &fleet.front_config : &fleet.exporter_config;
    csimux->expiring_fence_set = ROUTER_NEVER;
    task_init(&csimux->tick, process, tick, csimux);

    struct router_config config = *csimux->config;
    config.seed = (uint64_t)random_between(0, INT32_MAX);
    const struct router_actions actions = {
        .context = csimux,
        .allocate = allocate,
        .release = release,
        .send = attempt_send,
        .cancel = attempt_withdraw,
        .answer = caller_answer,
        .fail = caller_fail,
        .call_ended = on_call_ended,
        .dial = link_dial,
        .retire = link_retire,
        .ping = channel_ping,
        .probe = heartbeat_request,
        .replica_released = on_replica_released,
        .replica_changed = on_replica_changed,
        .active_changed = on_active_changed,
        .fence_changed = on_fence_changed,
        .suspect_added = on_suspect_added,
    };
    csimux->router = router_new(&config, &actions);

    csimux->link_count = is_front(csimux) ? fleet.backend_count : 1;
    for (int i = 0; i < csimux->link_count; i++) {
        struct link *link = &csimux->links[i];
        link_start(link, csimux, is_front(csimux) ? fleet.backends[i] : process->service->replica);
        link->handle = router_replica_add(csimux->router, sim.now, link->target->name, i, link);
    }
    csimux_rearm(csimux);
    return csimux;
}

static void shut_down(struct process *process)
{
    struct csimux *csimux = process->state;
    csimux->shutting_down = true;
    router_shut_down(csimux->router, sim.now);
}

/* Nobody hears this router's end. It is freed to show that it could have been at any moment. */
static void killed(struct process *process)
{
    struct csimux *csimux = process->state;
    csimux->shutting_down = true;
    router_free(csimux->router, sim.now);
    csimux->router = NULL;
    check_life_over(csimux);
}

bool csimux_is_at_rest(const struct process *process)
{
    const struct csimux *csimux = process->state;
    const struct router_stats *stats = router_stats(csimux->router);
    return !stats->calls && !stats->fences && stats->live == (size_t)csimux->link_count &&
           LIST_EMPTY(&csimux->waiting);
}

const struct program CSIMUX = {
    .start = start, .serve = callers_serve, .shut_down = shut_down, .killed = killed};

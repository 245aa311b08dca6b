/* The life of a front or an exporter, and its router's clock and notices. */
#include "tests/router-sim/fleet/watch.h"
#include "tests/router-sim/mutant.h"

#include <string.h>

void csimux_rearm(struct csimux *csimux)
{
    watch_step(csimux);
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
    struct caller *call = view->request;
    watch_call_ended(view, code);
    call->csimux->idle_requests = 0;
    trace_detail("%s is done with call %d: %s", name_of(csimux->process), call->request.order,
                 word_for_code(code));
    request_hold(call, false);
}

static void on_replica_changed(void *context, const struct router_replica_view *view,
                               enum router_state before)
{
    const struct csimux *csimux = context;
    const char *name = ((const struct link *)view->user)->target->name;
    health_note_state(view->user, view->state, before);
    bool is_set_aside = strstr(view->reason, "stale") != NULL;
    ((struct link *)view->user)->is_set_aside = is_set_aside;
    sim.sightings[SAW_SET_ASIDE] += is_set_aside;
    if (before == ROUTER_LIVE && view->state != ROUTER_LIVE)
        csimux_trace(csimux, "finds %s %s", name, STATE_WORDS[view->state]);
    trace_detail("%s: %s is %s: %s", name_of(csimux->process), name, STATE_WORDS[view->state],
                 view->reason);
}

static void on_demotion_changed(void *context, const struct router_replica_view *view)
{
    const struct csimux *csimux = context;
    struct link *link = view->user;
    link->demoted = view->demotion.until != 0;
    csimux_trace(csimux, "%s %s", link->demoted ? "demotes" : "restores", link->target->name);
    fleet.demoted_until = latest(fleet.demoted_until, latest(sim.now, view->demotion.until));
    sim.sightings[SAW_DEMOTION] += link->demoted;
    link->csimux->choice_changed = sim.now;
    if (link->demoted)
        check_demotion(link);
}

static void on_active_changed(void *context, void *link, enum router_switch why)
{
    struct csimux *csimux = context;
    trace_detail("%s: active: %s (%s)", name_of(csimux->process),
                 link ? ((const struct link *)link)->target->name : "none", SWITCH_WORDS[why]);
    check_switch(csimux, link);
    csimux->active = link;
}

static void on_fence_changed(void *context, const struct router_fence_view *fence,
                             enum router_fence_change change)
{
    struct csimux *csimux = context;
    static const char *const PROOF_WORDS[ROUTER_PROOFS] = {
        " by its answer",    " by its end",       " by its exporter", " by the same call",
        " by its pod's end", " by another front", " by the operator", " by the driver being awake",
        " by its time"};
    int proof = change == ROUTER_FENCE_LIFTED || change == ROUTER_FENCE_LET_GO
                    ? __builtin_ctz(fence->proofs)
                    : -1;
    csimux_trace(csimux, "fence %s%s: " ID_FORMAT " %s %.*s %.*s on %s", FENCE_WORDS[change],
                 proof < 0 ? "" : PROOF_WORDS[proof], ID_ARGS(fence->id), KIND_WORDS[fence->kind],
                 NAME_ARGS(fence->volume), NAME_ARGS(fence->node), fence->route->replica);
    watch_fence(csimux, fence, change);
    if (change == ROUTER_FENCE_LIFTED && proof == ROUTER_PROOF_SETTLED)
        check_settled(csimux, fence);
    if (proof >= 0 && proof != ROUTER_PROOF_OPERATOR && proof != ROUTER_PROOF_FRONT)
        history_of(fence->id)->is_said_let_go = true;
    if (proof >= 0)
        sim.sightings[SAW_FENCE_LIFTED + proof]++;
    else if (change == ROUTER_FENCE_SET)
        history_of(fence->id)->fenced |= fence->id.front == csimux->config->life;
    else if (change == ROUTER_FENCE_EXPIRED && !csimux->shutting_down)
        check_fence_expired(csimux, fence);
}

static void on_created(void *context, struct router_bytes name, struct router_bytes volume,
                       bool was_heard)
{
}

static void on_suspect_added(void *context, const struct router_suspect_view *suspect)
{
    struct csimux *csimux = context;
    csimux->suspects_changed = true;
    trace_detail("%s: suspect: %s %.*s %.*s", name_of(csimux->process),
                 SUSPICION_WORDS[suspect->cause], NAME_ARGS(suspect->volume),
                 BYTES_ARGS(suspect->node));
}

static void on_store_changed(void *context, const char *problem)
{
    const struct csimux *csimux = context;
    csimux_trace(csimux, "finds the store %s", problem ? "unusable" : "usable again");
}

static void on_record_lost(void *context)
{
    struct csimux *csimux = context;
    csimux->found_record_lost = sim.now;
    csimux_trace(csimux, "finds the record %s", "lost");
}

static bool was_stopped(void *context)
{
    struct process *process = ((struct csimux *)context)->process;
    bool signalled = process->was_signalled;
    process->was_signalled = false;
    return signalled;
}

static void share(void *subject)
{
    struct csimux *csimux = subject;
    csimux->config->home = ROUTER_IN_STORE; /* for the checks, which see the router act on it */
    csimux->shared_at = sim.now;
    if (router_share(csimux->router, sim.now)) {
        csimux_trace(csimux, "moves its ledger to the %s", "store");
        fleet.has_shared = true;
        sim.sightings[SAW_LATE_SHARING]++;
    } else {
        csimux->config->home = ROUTER_IN_FILE;
        task_run_by(&csimux->share, sim.now + MS);
    }
    csimux_rearm(csimux);
}

static const struct service *target_of(const struct service *service, int link)
{
    if (service->replica)
        return service->replica;
    return fleet.backends[fleet.small ? service - fleet.services : link];
}

static void *start(struct process *process)
{
    struct csimux *csimux = fleet_allocate(sizeof *csimux);
    csimux->process = process;
    csimux->first_saw_record = ROUTER_NEVER;
    TAILQ_INIT(&csimux->calls);
    TAILQ_INIT(&csimux->held);
    task_init(&csimux->tick, process, tick, csimux);

    struct router_config config = is_front(csimux) ? fleet.front_config : fleet.exporter_config;
    config.seed = (uint64_t)random_between(0, INT32_MAX);
    config.life = config.seed << 16 | process->number;
    if (fleet.shares_late && is_front(csimux) && !file_says_shared(process->service)) {
        config.home = ROUTER_IN_FILE;
        config.may_have_peers = true;
        task_init(&csimux->share, process, share, csimux);
        task_run_by(&csimux->share,
                    sim.now + random_between(0, fleet.has_shared ? 0 : 15 * SECOND));
    }
    csimux->config = memcpy(fleet_allocate(sizeof config), &config, sizeof config);
    struct router_actions actions = {
        .context = csimux,
        .memory = {allocate, release},
        .replicas = {.dial = link_dial,
                     .retire = link_retire,
                     .ping = channel_ping,
                     .probe = heartbeat_request,
                     .has_successor = link_has_successor,
                     .replica_released = link_release,
                     .replica_changed = on_replica_changed,
                     .demotion_changed = on_demotion_changed,
                     .active_changed = on_active_changed},
        .ledger = {.read_record = ledger_read,
                   .write_record = ledger_write,
                   .was_stopped = was_stopped,
                   .ask_exporter = exporter_ask,
                   .ask_place = place_ask,
                   .look_for_process = process_look_for,
                   .unfenced = operator_hear,
                   .fence_changed = on_fence_changed,
                   .suspect_added = on_suspect_added,
                   .store_changed = on_store_changed,
                   .record_lost = on_record_lost},
        .calls = {.send = attempt_send,
                  .cancel = attempt_withdraw,
                  .interrupt = attempt_interrupt,
                  .answer = caller_answer,
                  .fail = caller_fail,
                  .call_ended = on_call_ended,
                  .created = on_created,
                  .make_detach = request_make_detach},
    };
    mutate_actions(&actions);
    csimux->router = router_new(&config, &actions);

    csimux->link_count = is_front(csimux) && !fleet.small ? fleet.backend_count : 1;
    for (int i = 0; i < csimux->link_count; i++) {
        struct link *link = &csimux->links[i];
        link_start(link, csimux, target_of(process->service, i));
        link_list(link, (unsigned)i);
    }
    file_restore(csimux);
    suspects_note_start(csimux);
    if (audits(csimux))
        auditor_start(csimux);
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
    csimux->died = sim.now;
    if (audits(csimux)) {
        auditor_save_leads(csimux);
        auditor_lose_latest_leads(csimux);
    }
    router_free(csimux->router, sim.now);
    csimux->router = NULL;
    check_life_over(csimux);
}

bool csimux_is_at_rest(const struct process *process)
{
    const struct csimux *csimux = process->state;
    const struct router_stats *stats = router_stats(csimux->router);
    return !stats->calls && !stats->fences && stats->live == (size_t)csimux->link_count &&
           LIST_EMPTY(&csimux->waiting) && !csimux->holds && !file_has_entries(csimux) &&
           has_failed_back(csimux) && csimux_plugin(process) == fleet.driver->plugin &&
           (!is_front(csimux) || csimux->config->home == fleet.front_config.home);
}

const char *csimux_plugin(const struct process *process)
{
    struct router_bytes served = router_plugin(((const struct csimux *)process->state)->router);
    if (!served.data)
        return NULL;
    return served.data[0] == (uint8_t)FOREIGN_PLUGIN[0] ? FOREIGN_PLUGIN : fleet.driver->plugin;
}

const struct program CSIMUX = {
    .start = start, .serve = callers_serve, .shut_down = shut_down, .killed = killed};

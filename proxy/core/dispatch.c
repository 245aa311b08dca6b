#include "proxy/core/dispatch.h"

#include "proxy/base/memory.h"
#include "proxy/base/random.h"
#include "proxy/core/auditor.h"
#include "proxy/core/bypass.h"
#include "proxy/core/clients/answer.h"
#include "proxy/core/clients/grpc_health.h"
#include "proxy/core/clients/hang_up.h"
#include "proxy/core/clients/shedding.h"
#include "proxy/core/control.h"
#include "proxy/core/event_log.h"
#include "proxy/core/look.h"
#include "proxy/core/replicas/attempt.h"
#include "proxy/core/why.h"
#include "proxy/core/wording.h"
#include "proxy/net/locality.h"
#include "proxy/store/orchestrator/place.h"
#include "proxy/wire/nomad_words.h"

/* A tick that comes too early costs less than moving the timer in each pass. */
static void schedule_tick(void *context)
{
    struct core *core = context;
    leads_saver_before_wait(&core->auditor.leads);
    history_before_wait(&core->history);
    router_time next = router_next_tick(core->router);
    if (next < core->tick_at) {
        core->tick_at = next;
        loop_set_timer(core->tick, next - loop_now());
    }
}

static void on_tick(evutil_socket_t fd, short events, void *context)
{
    struct core *core = context;
    loop_refresh_clock();
    core->tick_at = ROUTER_NEVER;
    router_tick(core->router, loop_now());
}

static void offer_identity(void *context, const struct replica *replica)
{
    struct core *core = context;
    struct router_replica_view view = replica_view(replica);
    served_identity_offer(&core->served, &replica->identity, &view);
}

static bool answer_own(void *context, struct client_stream *stream)
{
    struct core *core = context;
    if (csi_is(stream->method, CSI_CONTROL)) {
        control_answer(core, stream);
        return true;
    }
    if (csi_is_health(stream->method)) {
        grpc_health_answer(stream);
        return true;
    }
    struct reply *reply = served_identity_answer(&core->served, stream->method);
    if (reply)
        answer_locally(stream, reply);
    return reply != NULL;
}

static void review_health(void *context)
{
    struct core *core = context;
    grpc_health_review(&core->clients);
}

static void describe_replicas(void *core, struct buffer *out)
{
    wording_replicas(out, core);
}

/* With several replicas, a front cannot know which of them a call will reach. */
static struct router_location locate_replica(void *context)
{
    const struct core *core = context;
    const struct replica *only = LIST_FIRST(&core->replicas.all);
    struct router_location location = {0};
    if (only && only->handle && !LIST_NEXT(only, in_replicas))
        location = *replica_view(only).location;
    memcpy(location.host, core->replicas.here.host, sizeof location.host);
    location.exporter = router_exporter_life(core->router);
    location.seat = router_exporter_seat(core->router);
    return location;
}

static struct home *home_of(struct core *core)
{
    return &core->home;
}

static void catch_up(void *core)
{
    home_catch_up(home_of(core));
}

static void *allocate(void *context, size_t size)
{
    return memory_allocate(size);
}

static void release(void *context, void *memory)
{
    free(memory);
}

static void *send_attempt(void *context, struct router_attempt *handle, void *replica,
                          void *request)
{
    return attempt_send(handle, replica, request);
}

static void cancel_attempt(void *context, void *attempt)
{
    const struct core *core = context;
    attempt_release(attempt, core->shutting_down);
}

static void interrupt_attempt(void *context, void *attempt)
{
    attempt_interrupt(attempt);
}

static void answer_caller(void *context, void *caller, void *attempt)
{
    if (attempt_request(attempt)->is_own)
        driver_query_answered(caller, attempt_reply(attempt));
    else
        answer_with(caller, attempt_reply(attempt));
}

static void fail_caller(void *core, void *caller, const struct router_failure *failure)
{
    struct client_stream *stream = caller;
    struct request *request = failure->call.request;
    request->failure = wording_cause(failure->cause);
    if (request->is_own) {
        driver_query_failed(caller, request->failure);
        return;
    }

    struct buffer text = {0};
    wording_failure(&text, core, failure);
    if (!stream->is_front)
        wording_pointer(&text, failure);
    enum nomad_advice advice = NOMAD_NO_ADVICE;
    if (failure->code == GRPC_ABORTED)
        advice = NOMAD_TRY_LATER;
    else if (failure->never_ran && !failure->objection) /* which any front would have */
        advice = NOMAD_TRY_ANOTHER;
    nomad_words_add(&text, stream->is_front ? NOMAD_NO_ADVICE : advice);
    answer_with_error(stream, failure->code, buffer_text(&text), failure->outcome,
                      failure->cause == ROUTER_FENCED ? &failure->fence : NULL);
    buffer_free(&text);
}

static void end_call(void *core, const struct router_call_view *call, int code)
{
    event_log_call_ended(core, call, code);
    request_drop(call->request);
}

static void make_detach(void *context, struct router_request *routed, void *publish)
{
    struct core *core = context;
    auditor_make_detach(&core->auditor, routed, publish);
}

static void read_record(void *core)
{
    home_read(home_of(core));
}

static void write_record(void *core, const struct router_record *record)
{
    home_write(home_of(core), record);
}

static bool was_stopped(void *context)
{
    return loop_was_stopped();
}

static void ask_exporter(void *context, void *replica, uint64_t life,
                         const struct router_question *questions, size_t count)
{
    replica_ask_to_vouch(replica, life, questions, count);
}

static void ask_place(void *core, const char *place)
{
    home_ask_place(home_of(core), place);
}

static enum router_place look_for_process(void *context, const char *process, bool was_here)
{
    return locality_look_for(process, was_here);
}

static void dial(void *context, void *replica)
{
    replica_dial(replica);
}

static void *retire(void *context, void *replica, struct router_channel *handle)
{
    return replica_retire(replica, handle);
}

static void ping(void *context, void *channel)
{
    channel_ping(channel);
}

static void probe(void *context, void *replica, enum router_heartbeat what)
{
    replica_probe(replica, what);
}

static bool has_successor(void *context, void *replica)
{
    return replica_has_successor(replica);
}

static void release_replica(void *context, void *replica)
{
    replica_release(replica);
}

/* There is an active replica exactly while some replica takes calls. */
static void change_active(void *context, void *replica, enum router_switch why)
{
    struct core *core = context;
    review_health(core);
    hang_up_review(&core->clients, replica != NULL);
    event_log_active_changed(core, replica, why);
    if (replica)
        offer_identity(core, replica);
}

static void on_shared(void *core)
{
    auditor_begin(core);
}

static struct router *start_router(struct core *core)
{
    const struct router_actions actions = {
        .context = core,
        .memory = {allocate, release},
        .replicas = {.dial = dial,
                     .retire = retire,
                     .ping = ping,
                     .probe = probe,
                     .has_successor = has_successor,
                     .replica_released = release_replica,
                     .replica_changed = event_log_replica_changed,
                     .demotion_changed = event_log_demotion_changed,
                     .active_changed = change_active},
        .ledger = {.read_record = read_record,
                   .write_record = write_record,
                   .was_stopped = was_stopped,
                   .ask_exporter = ask_exporter,
                   .ask_place = ask_place,
                   .look_for_process = look_for_process,
                   .unfenced = control_unfenced,
                   .fence_changed = event_log_fence_changed,
                   .suspect_added = event_log_suspect_added,
                   .store_changed = event_log_store_changed,
                   .record_lost = event_log_record_lost},
        .calls = {.send = send_attempt,
                  .cancel = cancel_attempt,
                  .interrupt = interrupt_attempt,
                  .answer = answer_caller,
                  .fail = fail_caller,
                  .call_ended = end_call,
                  .created = event_log_created,
                  .make_detach = make_detach},
    };
    struct router_config config = core->options->router;
    router_config_complete(&config);
    config.seed = config.life = core->life;
    core->home = (struct home){.shared = on_shared, .context = core};
    home_configure(&core->home, core->options, &config);
    locality_host(config.host);
    return router_new(&config, &actions);
}

struct core *dispatch_start(const struct options *options, size_t max_clients, size_t max_overflow)
{
    static const struct client_hooks client_hooks = {answer_own, describe_replicas, locate_replica,
                                                     review_health};
    static const struct replica_hooks replica_hooks = {offer_identity};
    struct core *core = memory_zeroed(sizeof *core);
    core->options = options;
    core->life = random_id();
    core->started = loop_now();
    core->transport.max_buffered = options->max_buffered;
    core->router = start_router(core);
    core->tick = loop_new_timer(on_tick, core);
    core->tick_at = ROUTER_NEVER;
    loop_around_events(schedule_tick, catch_up, core);

    core->replicas = (struct replicas){.options = options,
                                       .transport = &core->transport,
                                       .router = core->router,
                                       .hooks = &replica_hooks,
                                       .context = core};
    locality_host(core->replicas.here.host);
    place_of_this_process(core->replicas.here.place);
    core->clients = (struct clients){.options = options,
                                     .transport = &core->transport,
                                     .router = core->router,
                                     .hooks = &client_hooks,
                                     .context = core,
                                     .max_admitted = max_clients,
                                     .max_overflow = max_overflow,
                                     .shed.run = shedding_run};
    clients_start(&core->clients);
    served_identity_start(&core->served, core->router, options->state_dir);
    bypass_watch(core);
    core->queries =
        (struct driver_queries){.router = core->router, .identity = &core->served.identity};
    return core;
}

void dispatch_shut_down(struct core *core)
{
    core->shutting_down = core->queries.are_over = true;
    router_shut_down(core->router, loop_now());
}

void dispatch_stop(struct core *core)
{
    loop_around_events(NULL, NULL, NULL);
    discovery_stop(&core->discovery);
    dispatch_shut_down(core);
    home_stop(&core->home);
    core->auditor.orchestrator = NULL; /* it has closed, and what follows can end a repair */
    driver_queries_stop(&core->queries);
    looks_free(core);
    whys_free(core);
    auditor_stop(core);
    clients_stop(&core->clients);
    router_free(core->router, loop_now());
    history_stop(&core->history);
    hang_up_stop(&core->clients);
    auditor_free(&core->auditor);
    loop_run_deferred();
    served_identity_stop(&core->served);
    home_free(&core->home);
    event_free(core->tick);
    tls_unload(&core->transport.tls);
    free(core);
}

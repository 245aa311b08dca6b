#include "proxy/core/dispatch.h"

#include "proxy/base/memory.h"
#include "proxy/core/event_log.h"
#include "proxy/core/replicas/attempt.h"
#include "proxy/core/wording.h"
#include "proxy/store/identity_file.h"

#include <unistd.h>

static struct {
    const struct options *options;
    struct router *router;
    struct event *tick;
    router_time tick_at;
    struct identity served;
    struct deferred save;
    bool shutting_down;
} driver;

/* Follows every event. A tick that comes too early costs less than moving the timer each call. */
static void schedule_tick(void)
{
    router_time next = router_next_tick(driver.router);
    if (next < driver.tick_at) {
        driver.tick_at = next;
        loop_set_timer(driver.tick, next - loop_now());
    }
}

static void on_tick(evutil_socket_t fd, short events, void *argument)
{
    loop_refresh_clock();
    driver.tick_at = ROUTER_NEVER;
    router_tick(driver.router, loop_now());
    schedule_tick();
}

static void *allocate(void *context, size_t size)
{
    return memory_allocate(size);
}

static void release(void *context, void *memory)
{
    memory_recycle(memory);
}

static void *send_attempt(void *context, struct router_attempt *attempt, void *link, void *request,
                          router_time deadline)
{
    return forward_start(attempt, link, request, deadline);
}

static void cancel_attempt(void *context, void *forward)
{
    forward_cancel(forward, driver.shutting_down);
}

static void answer_caller(void *context, void *stream, void *forward)
{
    answer_with(stream, forward_reply(forward));
}

static void fail_caller(void *context, void *caller, const struct router_failure *failure)
{
    struct client_stream *stream = caller;
    struct request *request = failure->call.request;
    request->failure = wording_cause(failure->cause);
    enum exporter_outcome outcome = RELAY_UNKNOWN;
    if (failure->never_ran)
        outcome = RELAY_NOT_RUN;
    else if (failure->cause == ROUTER_CALL_LOST)
        outcome = RELAY_LOST;

    struct buffer text = {0};
    wording_failure(&text, failure);
    explain_whether_it_ran(&text, failure->never_ran && !stream->relayed);
    answer_with_error(stream, failure->code, buffer_text(&text), outcome);
    buffer_free(&text);
}

static void end_call(void *context, const struct router_call_view *call, int code)
{
    event_log_call_ended(call, code);
    request_drop(call->request);
}

static void probe_replica(void *context, void *link)
{
    link_probe(link);
}

static void release_replica(void *context, void *link)
{
    link_release(link);
}

static void change_active(void *context, void *link, enum router_switch why)
{
    event_log_active_changed(link, why);
    if (link)
        driver_offer_identity(link);
}

static void save_identity(struct deferred *deferred)
{
    identity_file_save(driver.options->state_dir, &driver.served);
}

void driver_start(const struct options *options)
{
    static const struct router_actions actions = {
        .allocate = allocate,
        .release = release,
        .send = send_attempt,
        .cancel = cancel_attempt,
        .answer = answer_caller,
        .fail = fail_caller,
        .call_ended = end_call,
        .probe = probe_replica,
        .replica_released = release_replica,
        .replica_changed = event_log_replica_changed,
        .active_changed = change_active,
        .fence_changed = event_log_fence_changed,
        .suspect_added = event_log_suspect_added,
    };
    struct router_config config = options->router;
    config.replay_pause = 10 * ROUTER_MILLISECOND;
    config.start_grace =
        config.probe_timeout < ROUTER_SECOND ? config.probe_timeout : ROUTER_SECOND;
    config.seed = (uint64_t)loop_now() ^ (uint64_t)getpid() << 32;
    driver.options = options;
    driver.router = router_new(&config, &actions);
    driver.tick = loop_new_timer(on_tick, NULL);
    driver.tick_at = ROUTER_NEVER;
    driver.save.run = save_identity;
    explain_start(options);

    if (options->state_dir)
        identity_file_load(options->state_dir, &driver.served);
    if (driver.served.answers[CSI_PLUGIN_INFO])
        router_pin_plugin(driver.router, buffer_bytes(&driver.served.name));
}

void driver_shut_down(void)
{
    driver.shutting_down = true;
    router_shut_down(driver.router, loop_now());
}

void driver_stop(void)
{
    router_free(driver.router, loop_now());
    loop_run_deferred();
    event_free(driver.tick);
    identity_clear(&driver.served);
    memset(&driver, 0, sizeof driver);
}

const struct router *driver_router(void)
{
    return driver.router;
}

struct router_replica_view driver_view(const struct link *link)
{
    struct router_replica_view view;
    router_replica_view(driver.router, link->replica, &view);
    return view;
}

router_time driver_silence_time(void)
{
    const struct router_config *config = &driver.options->router;
    return config->probe_timeout < ROUTER_NEVER / config->probe_fall
               ? config->probe_timeout * config->probe_fall
               : ROUTER_NEVER;
}

bool driver_answer_locally(struct client_stream *stream)
{
    static const uint8_t probe[2][4] = {{0x0a, 0}, {0x0a, 2, 0x08, 1}}; /* ready: false, true */
    static const uint8_t health[2][2] = {{0x08, 2}, {0x08, 1}};         /* NOT_SERVING, SERVING */
    size_t method = csi_index(stream->method);
    bool live = router_stats(driver.router)->live > 0;
    if (method >= IDENTITY_METHODS) {
        struct reply *reply = reply_new_message(
            method == CSI_PROBE ? (bytes){probe[live], live ? 4 : 2} : (bytes){health[live], 2});
        answer_locally(stream, reply);
        reply_drop(reply);
        return true;
    }

    bytes name = buffer_bytes(&driver.served.name);
    if (!driver.served.answers[method] || !bytes_same(name, router_plugin(driver.router)) ||
        router_plugin_in_question(driver.router, loop_now()))
        return false;
    router_pin_plugin(driver.router, name);
    answer_locally(stream, driver.served.answers[method]);
    return true;
}

void driver_submit(struct client_stream *stream, const struct router_request *request)
{
    struct request *held = request_hold(request->user);
    if (!router_submit(driver.router, loop_now(), request, stream, &stream->caller)) {
        request_drop(held);
        client_stream_stop_reading(stream);
    }
    if (request->deadline <= loop_now())
        router_tick(driver.router, loop_now()); /* ends it before it is written */
    schedule_tick();
}

void driver_caller_left(struct client_stream *stream, bool cancelled)
{
    router_caller_left(driver.router, loop_now(), stream->caller, cancelled);
    schedule_tick();
}

void driver_write_report(struct buffer *list, enum exporter_outcome outcome)
{
    enum router_state state = router_best_state(driver.router);
    struct buffer reason = {0};
    if (state != ROUTER_LIVE)
        wording_replicas(&reason);
    exporter_write(list, state, buffer_text(&reason), outcome);
    buffer_free(&reason);
}

void driver_add_replica(struct link *link, unsigned order)
{
    link->replica = router_replica_add(driver.router, loop_now(), link->endpoint.name, order, link);
    schedule_tick();
}

void driver_keep_replica(struct link *link, unsigned order)
{
    router_replica_keep(driver.router, loop_now(), link->replica, order);
    schedule_tick();
}

void driver_remove_replica(struct link *link, bool blank)
{
    router_replica_remove(driver.router, loop_now(), link->replica, blank);
    schedule_tick();
}

void driver_replica_identified(struct link *link)
{
    router_replica_identified(driver.router, loop_now(), link->replica,
                              buffer_bytes(&link->identity.name));
    schedule_tick();
}

/* During a rolling upgrade the replicas differ, and the active one's answers are the true ones. */
void driver_offer_identity(const struct link *link)
{
    struct router_replica_view view = driver_view(link);
    if (!view.foreign && identity_merge(&driver.served, &link->identity, view.active) &&
        driver.options->state_dir)
        loop_defer(&driver.save);
}

void driver_replica_heard(struct link *link)
{
    router_replica_heard(link->replica);
}

void driver_replica_probed(struct link *link, enum router_probe_result result, const char *reason)
{
    router_replica_probed(driver.router, loop_now(), link->replica, result, reason);
    schedule_tick();
}

void driver_replica_reported(struct link *link, enum router_state state, const char *reason)
{
    router_replica_reported(driver.router, loop_now(), link->replica, state, reason);
    schedule_tick();
}

void driver_replica_down(struct link *link, const char *reason)
{
    router_replica_down(driver.router, loop_now(), link->replica, reason);
    schedule_tick();
}

void driver_attempt_written(struct router_attempt *attempt)
{
    router_attempt_written(driver.router, loop_now(), attempt);
    schedule_tick();
}

struct client_stream *driver_attempt_answering(struct router_attempt *attempt)
{
    return router_attempt_answering(attempt);
}

void driver_attempt_ended(struct router_attempt *attempt, enum replica_stream_end end, int code)
{
    if (end == STREAM_ANSWERED)
        router_attempt_answered(driver.router, loop_now(), attempt, code);
    else if (end == STREAM_REFUSED)
        router_attempt_refused(driver.router, loop_now(), attempt);
    else
        router_attempt_lost(driver.router, loop_now(), attempt);
    schedule_tick();
}

void driver_attempt_broken(struct router_attempt *attempt)
{
    router_attempt_broken(driver.router, loop_now(), attempt);
    /* Servers reset a stream at its deadline. Let ours pass too, before a replay is written. */
    router_tick(driver.router, loop_now());
    schedule_tick();
}

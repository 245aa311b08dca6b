/* The router's actions: each is traced, checked, and then carried out in the world. */
#include "tests/router-sim/one-front/world.h"

static void *on_allocate(void *context, size_t size)
{
    return counted_allocate(&world.allocations, size);
}

static void on_release(void *context, void *memory)
{
    counted_release(&world.allocations, memory);
}

static void *on_send(void *context, struct router_attempt *attempt, void *to, void *request)
{
    (void)context;
    struct call *call = request;
    struct replica *replica = to;
    trace("  send %s to %s as attempt %d", call->label, replica->name, world.stream_count);
    check_send(call, replica);
    sim.sightings[SAW_LAST_RESORT] += replica->state != ROUTER_LIVE;
    sim.sightings[SAW_REPLAY] += call->may_have_run > 0;
    world.has_mutated |= call->kind != ROUTER_READ;
    if (!world.served_plugin)
        world.served_plugin = replica->told_plugin;
    if (is_attachment(call) && call->node != ALL_NODES)
        world.last_for_node[call->node] = replica;
    return stream_open(call, replica, attempt);
}

static void on_cancel(void *context, void *cancelled)
{
    (void)context;
    struct stream *stream = cancelled;
    trace("  cancel attempt %d", stream->id);
    stream->excuse = check_cancel(stream);
    stream_let_go(stream);
    if (!stream->written) {
        sim.sightings[SAW_UNWRITTEN_CANCEL]++;
        stream_stop(stream);
    }
}

static void on_interrupt(void *context, void *interrupted)
{
    struct stream *stream = interrupted;
    trace("  interrupt attempt %d", stream->id);
    check_interrupt(stream);
    stream->broken = true;
}

static void note_promise(const struct caller *caller)
{
    for (int node = 0; node < MAX_NODES; node++) {
        struct attachment *attachment = &world.attachments[caller->own.volume][node];
        if (names_node(&caller->own, node) &&
            (!attachment->promised_to || attachment->promised_to->own.id < caller->own.id))
            attachment->promised_to = caller;
    }
}

static void on_answer(void *context, void *to, void *from)
{
    (void)context;
    struct caller *caller = to;
    const struct stream *stream = from;
    trace("  answer caller %d: %s", caller->own.id, word_for_code(stream->code));
    check_answer(caller, stream);
    caller_done(caller);
    sim.sightings[SAW_OK] += stream->code == ROUTER_OK;
    if (stream->code == ROUTER_OK && is_attachment(&caller->own))
        note_promise(caller);
}

static void on_fail(void *context, void *to, const struct router_failure *failure)
{
    (void)context;
    struct caller *caller = to;
    trace("  fail caller %d: %s, %s%s", caller->own.id, word_for_code(failure->code),
          CAUSE_WORDS[failure->cause], failure->never_ran ? ", never ran" : "");
    if (caller == world.arriving && caller->call != failure->call.request) {
        caller->call = failure->call.request; /* it joined a call that fails in the same step */
        caller->call->waiting++;
    }
    check_failure(caller, failure);
    caller_done(caller);
    sim.sightings[SAW_OVERLOAD] += failure->cause == ROUTER_OVERLOADED;
    sim.sightings[SAW_FENCED_CALL] += failure->cause == ROUTER_FENCED;
}

static void on_call_ended(void *context, const struct router_call_view *view, int code)
{
    (void)context;
    struct call *call = view->request;
    trace("  %s ends: %s", call->label, word_for_code(code));
    check_call_ended(call);
    call->open = false;
    const struct call **failed = &world.unsettled[call->volume][call->node];
    if (call->kind == ROUTER_UNPUBLISH && code != ROUTER_OK &&
        (!*failed || (*failed)->id < call->id))
        *failed = call;
}

/* Connections that go away or stay half open, and successors, are the fleet's to play. */
static void on_dial(void *context, void *replica)
{
    router_replica_connected(((struct replica *)replica)->handle, true);
}

static void on_probe(void *context, void *replica, enum router_heartbeat what)
{
    (void)context;
    replica_probe(replica, what);
}

static bool has_no_successor(void *context, void *replica)
{
    return false;
}

static void on_replica_released(void *context, void *released)
{
    (void)context;
    struct replica *replica = released;
    trace("  release %s", replica->name);
    replica->handle = NULL;
    FOREACH_CALLER (caller) {
        if (caller->own.failed_on == replica) /* if it is listed again, it is another */
            caller->own.failed_on = NULL;
    }
    replica_stop_heartbeats(replica);
}

static void on_replica_changed(void *context, const struct router_replica_view *view,
                               enum router_state before)
{
    (void)context;
    struct replica *replica = view->user;
    trace("  %s is %s: %s", replica->name, STATE_WORDS[view->state], view->reason);
    replica->state = view->state;
    if (before != ROUTER_LIVE)
        replica->live_since = sim.now;
    sim.sightings[SAW_FOREIGN] += view->foreign && view->state == ROUTER_UNREADY;

    struct stream *stream;
    TAILQ_FOREACH (stream, &world.held, in_held) {
        if (stream->replica == replica && view->state != ROUTER_DOWN)
            stream->silenced = view->state == ROUTER_SILENT;
    }
}

static void on_demotion_changed(void *context, const struct router_replica_view *view)
{
    struct replica *replica = view->user;
    replica->demoted = view->demotion.until != 0;
    trace("  %s is %s", replica->name, replica->demoted ? "demoted" : "restored");
    if (!replica->demoted)
        return;
    check_demotion(replica);
    sim.sightings[SAW_DEMOTION]++;
}

static void on_active_changed(void *context, void *chosen, enum router_switch why)
{
    (void)context;
    struct replica *replica = chosen;
    trace("  active: %s (%s)", replica ? replica->name : "none", SWITCH_WORDS[why]);
    check_switch(replica);
    world.active = replica;
    sim.sightings[SAW_FAILOVER] += replica && why == ROUTER_FAILOVER;
    sim.sightings[SAW_FAILBACK] += why == ROUTER_FAILBACK;
}

static void on_fence_changed(void *context, const struct router_fence_view *fence,
                             enum router_fence_change change)
{
    (void)context;
    trace("  fence %s: %s %.*s %.*s on %s", FENCE_WORDS[change], KIND_WORDS[fence->kind],
          BYTES_ARGS(fence->volume), BYTES_ARGS(fence->node),
          ((const struct replica *)fence->replica)->name);
    sim.sightings[SAW_FENCE_LIFTED] += change == ROUTER_FENCE_LIFTED;
    sim.sightings[SAW_FENCE_EXPIRED] += change == ROUTER_FENCE_EXPIRED && !world.shutting_down;

    struct stream *stream = change == ROUTER_FENCE_SET ? check_fence_set(fence) : NULL;
    if (stream) {
        stream->fenced = stream->call->was_fenced = true;
        stream->fenced_at = sim.now;
        stream->call->current = NULL;
    }
}

static void on_suspect_added(void *context, const struct router_suspect_view *suspect)
{
    (void)context;
    trace("  suspect: %s %.*s %.*s", SUSPICION_WORDS[suspect->cause], BYTES_ARGS(suspect->volume),
          BYTES_ARGS(suspect->node));
}

const struct router_actions ACTIONS = {
    .allocate = on_allocate,
    .release = on_release,
    .send = on_send,
    .cancel = on_cancel,
    .interrupt = on_interrupt,
    .answer = on_answer,
    .fail = on_fail,
    .call_ended = on_call_ended,
    .dial = on_dial,
    .probe = on_probe,
    .has_successor = has_no_successor,
    .replica_released = on_replica_released,
    .replica_changed = on_replica_changed,
    .demotion_changed = on_demotion_changed,
    .active_changed = on_active_changed,
    .fence_changed = on_fence_changed,
    .suspect_added = on_suspect_added,
};

#include "tests/unit/router_rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    REPLICAS = 4,
    MAX_CALLERS = 12000,
    MAX_STREAMS = 12000,
    TEXT_SIZE = 8192,
    MAX_DETACHES = 512,
    ID_SIZE = 16,
};

struct stream {
    struct router_attempt *handle;
    struct rig_replica *replica;
    int call, code;
    bool written;
};

struct rig rig;

static struct {
    struct rig_replica replicas[REPLICAS];
    struct router_caller *callers[MAX_CALLERS]; /* a slot's address stands for its caller */
    struct stream streams[MAX_STREAMS];
    struct {
        char volume[ID_SIZE], node[ID_SIZE];
    } detaches[MAX_DETACHES];
    int caller_count, stream_count, first_unwritten, detach_count;
    size_t allocations;
    char trace[TEXT_SIZE];
} script;

static char *next_entry(char *text)
{
    size_t length = strlen(text);
    assert_true(length < TEXT_SIZE / 2);
    return stpcpy(text + length, length ? "; " : "");
}

#define append(text, ...) snprintf(next_entry(text), TEXT_SIZE / 4, __VA_ARGS__)
#define note(topic, ...) ((void)((rig.watching & (topic)) && append(script.trace, __VA_ARGS__)))

static int number_of(void *caller)
{
    return (int)((struct router_caller **)caller - script.callers);
}

static const char *name_of(const void *replica)
{
    return replica ? ((const struct rig_replica *)replica)->name : "none";
}

static void *rig_allocate(void *context, size_t size)
{
    (void)context;
    script.allocations++;
    void *memory = malloc(size);
    assert_non_null(memory);
    return memory;
}

static void rig_release(void *context, void *memory)
{
    (void)context;
    script.allocations--;
    free(memory);
}

static void *note_send(void *context, struct router_attempt *attempt, void *replica, void *request)
{
    (void)context;
    assert_true(script.stream_count < MAX_STREAMS);
    struct stream *stream = &script.streams[script.stream_count++];
    *stream = (struct stream){.handle = attempt, .replica = replica, .call = number_of(request)};
    rig.sent_to = *name_of(replica);
    note(RIG_CALLS, "send %d to %s", stream->call, name_of(replica));
    return stream;
}

static void note_cancel(void *context, void *cancelled)
{
    (void)context;
    struct stream *stream = cancelled;
    stream->handle = NULL;
    note(RIG_CALLS, "cancel %d on %s", stream->call, name_of(stream->replica));
}

static void note_interrupt(void *context, void *interrupted)
{
    const struct stream *stream = interrupted;
    note(RIG_CALLS, "interrupt %d on %s", stream->call, name_of(stream->replica));
}

static void note_answer(void *context, void *caller, void *stream)
{
    (void)context;
    note(RIG_CALLS, "answer %d %s", number_of(caller),
         word_for_code(((struct stream *)stream)->code));
}

static void note_fail(void *context, void *caller, const struct router_failure *failure)
{
    (void)context;
    note(RIG_CALLS, "fail %d %s %s%s", number_of(caller), word_for_code(failure->code),
         CAUSE_WORDS[failure->cause], failure->never_ran ? " never-ran" : "");
}

static void ignore_call_ended(void *context, const struct router_call_view *call, int code)
{
    (void)context, (void)call, (void)code;
}

static struct router_bytes copy_id(char copy[ID_SIZE], struct router_bytes id)
{
    assert_true(id.size < ID_SIZE);
    if (id.size)
        memcpy(copy, id.data, id.size);
    return bytes_of_text(copy);
}

static void note_detach(void *context, struct router_request *request, void *publish)
{
    int call, at = script.detach_count++;
    assert_true(at < MAX_DETACHES);
    request->user = rig_own_request(&call);
    request->volume = copy_id(script.detaches[at].volume, request->volume);
    request->node = copy_id(script.detaches[at].node, request->node);
    note(RIG_CALLS, "make %d, a detach from '%.*s' for %d", call, BYTES_ARGS(request->node),
         number_of(publish));
}

static enum router_place look_for_process(void *context, const char *process, bool was_here)
{
    return rig.process;
}

static void count_lifted(void *context, void *count, size_t lifted, const char *problem)
{
    assert_null(problem);
    *(size_t *)count = lifted;
}

static void note_dial(void *context, void *dialled)
{
    (void)context;
    struct rig_replica *replica = dialled;
    note(RIG_CHANNELS, "dial %s", replica->name);
    replica->has_successor = false;
    if (replica->manner != RIG_FROZEN || !rig.over_network)
        router_replica_connected(replica->handle, !rig.over_network);
}

static void *note_retire(void *context, void *owner, struct router_channel *handle)
{
    struct rig_replica *replica = owner;
    note(RIG_CHANNELS, "retire %s", replica->name);
    replica->retired = handle;
    return replica;
}

static void note_ping(void *context, void *replica)
{
    note(RIG_CHANNELS, "ping %s", name_of(replica));
}

static void note_probe(void *context, void *probed, enum router_heartbeat what)
{
    struct rig_replica *replica = probed;
    if (what == ROUTER_ASK_ALIVE) {
        replica->nudged = true;
        replica->cheap_calls++;
        return;
    }
    replica->fresh_starts += what == ROUTER_ASK_READY_AFRESH;
    replica->probed = true;
    replica->probed_at = rig.now;
    replica->probes++;
}

static bool has_successor(void *context, void *replica)
{
    return ((const struct rig_replica *)replica)->has_successor;
}

static void note_released(void *context, void *released)
{
    (void)context;
    struct rig_replica *replica = released;
    replica->handle = NULL;
    note(RIG_STATES, "release %s", replica->name);
}

static void note_state(void *context, const struct router_replica_view *view,
                       enum router_state before)
{
    (void)context;
    assert_true(!view->last_resort ||
                (view->state == ROUTER_UNREADY && !router_stats(rig.router)->live));
    if (view->state != before)
        note(RIG_STATES, "%s %s%s", name_of(view->user), STATE_WORDS[view->state],
             view->foreign ? " foreign" : "");
}

static void note_demotion(void *context, const struct router_replica_view *view)
{
    if (view->demotion.until)
        note(RIG_DEMOTIONS, "%s demoted for %ds", name_of(view->user),
             (int)((view->demotion.until - rig.now) / ROUTER_SECOND));
    else
        note(RIG_DEMOTIONS, "%s restored", name_of(view->user));
}

static void note_active(void *context, void *replica, enum router_switch why)
{
    (void)context;
    note(RIG_ACTIVE, "%s: %s", SWITCH_WORDS[why], name_of(replica));
}

static void note_fence(void *context, const struct router_fence_view *fence,
                       enum router_fence_change change)
{
    (void)context;
    if (change == ROUTER_FENCE_LIFTED || change == ROUTER_FENCE_LET_GO)
        rig.proof = (enum router_proof)__builtin_ctz(fence->proofs);
    note(RIG_CALLS, "fence %s on %s", FENCE_WORDS[change], name_of(fence->replica));
}

static void describe_suspect(void *text, const struct router_suspect_view *suspect)
{
    append(text, "%s %.*s@%.*s, detach from '%.*s'", SUSPICION_WORDS[suspect->cause],
           BYTES_ARGS(suspect->volume), BYTES_ARGS(suspect->node),
           BYTES_ARGS(suspect->detach_from));
}

static void note_suspect(void *context, const struct router_suspect_view *suspect)
{
    (void)context;
    if (rig.watching & RIG_SUSPECTS)
        describe_suspect(script.trace, suspect);
}

static void ignore_created(void *context, struct router_bytes name, struct router_bytes volume,
                           bool was_heard)
{
}

static const struct router_actions ACTIONS = {
    .memory = {rig_allocate, rig_release},
    .replicas = {.dial = note_dial,
                 .retire = note_retire,
                 .ping = note_ping,
                 .probe = note_probe,
                 .has_successor = has_successor,
                 .replica_released = note_released,
                 .replica_changed = note_state,
                 .demotion_changed = note_demotion,
                 .active_changed = note_active},
    .ledger = {.look_for_process = look_for_process,
               .unfenced = count_lifted,
               .fence_changed = note_fence,
               .suspect_added = note_suspect},
    .calls = {.send = note_send,
              .cancel = note_cancel,
              .interrupt = note_interrupt,
              .answer = note_answer,
              .fail = note_fail,
              .call_ended = ignore_call_ended,
              .created = ignore_created,
              .make_detach = note_detach},
};

int rig_set_up(void **state)
{
    (void)state;
    memset(&script, 0, sizeof script);
    rig = (struct rig){
        .config = {.probe_interval = ROUTER_SECOND,
                   .probe_timeout = 2 * ROUTER_SECOND,
                   .probe_fall = 2,
                   .probe_rise = 2,
                   .failback_after = 30 * ROUTER_SECOND,
                   .hold_timeout = 30 * ROUTER_SECOND,
                   .settle_time = 120 * ROUTER_SECOND,
                   .fence_hold = 30 * ROUTER_SECOND,
                   .fence_timeout = 300 * ROUTER_SECOND,
                   .life = 1,
                   .record_rows = 1500,
                   .record_size = 63 * 1024,
                   .max_calls = 16384},
        .actions = ACTIONS,
        .watching = RIG_CALLS,
        .plugin = "disk.csi",
    };
    return 0;
}

int rig_tear_down(void **state)
{
    (void)state;
    rig.watching = 0;
    router_free(rig.router, rig.now);
    return script.allocations != 0;
}

void rig_start(const char *replicas)
{
    rig.router = router_new(&rig.config, &rig.actions);
    for (unsigned order = 0; replicas[order]; order++)
        rig_add(replicas[order], order);
    rig_pass(0);
    rig_take_trace();
}

struct rig_replica *rig_replica(char name)
{
    assert_in_range(name, 'a', 'a' + REPLICAS - 1);
    return &script.replicas[name - 'a'];
}

struct rig_replica *rig_add(char name, unsigned order)
{
    struct rig_replica *replica = rig_replica(name);
    *replica = (struct rig_replica){.name = {name}, .plugin = rig.plugin};
    replica->handle = router_replica_add(rig.router, rig.now, replica->name, order, replica);
    return replica;
}

static void write_attempts(void)
{
    while (!rig.no_free_stream && script.first_unwritten < script.stream_count) {
        struct stream *stream = &script.streams[script.first_unwritten++];
        stream->written = true;
        struct router_terms terms;
        if (!stream->handle || !router_attempt_may_go(rig.router, rig.now, stream->handle, &terms))
            continue;
        rig.sent_deadline = terms.deadline;
        rig.sent_id = terms.id;
        router_attempt_written(rig.router, rig.now, stream->handle);
    }
}

static void meet_probe(struct rig_replica *replica)
{
    static const enum router_probe_result RESULTS[] = {
        [RIG_READY] = ROUTER_PROBE_READY,    [RIG_NOT_READY] = ROUTER_PROBE_NOT_READY,
        [RIG_FAILING] = ROUTER_PROBE_FAILED, [RIG_LAST_RESORT] = ROUTER_PROBE_LAST_RESORT,
        [RIG_BUSY] = ROUTER_PROBE_BUSY,
    };
    if (!(replica->probed || replica->nudged) || !replica->handle || replica->manner == RIG_FROZEN)
        return;
    if (replica->manner == RIG_DEAD || replica->manner == RIG_UNREACHABLE) {
        replica->probed = replica->nudged = false;
        if (replica->manner == RIG_DEAD)
            router_replica_refused(rig.router, rig.now, replica->handle);
        router_replica_down(rig.router, rig.now, replica->handle, "connection refused");
        return;
    }
    router_replica_heard(replica->handle);
    if (replica->manner == RIG_BABBLING)
        return;
    router_replica_identified(rig.router, rig.now, replica->handle, bytes_of_text(replica->plugin));
    if (replica->probed && replica->manner != RIG_LATE &&
        rig.now >= replica->probed_at + replica->probe_milliseconds * ROUTER_MILLISECOND) {
        replica->probed = false;
        router_replica_probed(rig.router, rig.now, replica->handle, RESULTS[replica->manner],
                              "told so");
    }
    if (replica->nudged) {
        replica->nudged = false;
        router_replica_probed(rig.router, rig.now, replica->handle,
                              replica->manner == RIG_BUSY ? ROUTER_PROBE_BUSY : ROUTER_PROBE_ALIVE,
                              "");
    }
}

void rig_thaw_for_an_instant(char name)
{
    rig_replica(name)->manner = RIG_LATE;
    meet_probe(rig_replica(name));
    rig_replica(name)->manner = RIG_FROZEN;
}

void rig_pass(int milliseconds)
{
    router_time end = rig.now + milliseconds * ROUTER_MILLISECOND;
    for (;;) {
        for (int i = 0; i < REPLICAS; i++)
            meet_probe(&script.replicas[i]);
        if (rig.each_turn)
            rig.each_turn();
        write_attempts();
        router_time tick = router_next_tick(rig.router);
        if (tick > end)
            break;
        rig.now = tick > rig.now ? tick : rig.now;
        router_tick(rig.router, rig.now);
    }
    rig.now = end;
}

struct router_replica_view rig_view(char name)
{
    struct router_replica_view view;
    router_replica_view(rig.router, rig_replica(name)->handle, &view);
    return view;
}

static void pass_until(char name, enum rig_manner manner, enum router_state state)
{
    rig_replica(name)->manner = manner;
    for (int waited = 0; waited < 60000; waited += 100) {
        rig_pass(100);
        if (rig_view(name).state == state)
            return;
    }
    fail_msg("%c never became %s", name, STATE_WORDS[state]);
}

void rig_freeze(char name)
{
    pass_until(name, RIG_FROZEN, ROUTER_SILENT);
}

void rig_revive(char name)
{
    pass_until(name, RIG_READY, ROUTER_LIVE);
}

void rig_locate(char name)
{
    router_replica_located(rig.router, rig_replica(name)->handle,
                           &(struct router_location){.key = (uint64_t)name});
}

void rig_remove(char name, bool blank)
{
    router_replica_remove(rig.router, rig.now, rig_replica(name)->handle, blank);
    write_attempts();
}

static void end_stream(struct stream *stream, struct router_result result)
{
    stream->code = result.code;
    if (router_attempt_ended(rig.router, rig.now, stream->handle, &result))
        stream->handle = NULL;
}

static void lose_connection(char name, enum rig_manner manner)
{
    struct rig_replica *replica = rig_replica(name);
    replica->manner = manner;
    replica->probed = replica->nudged = false;
    router_replica_down(rig.router, rig.now, replica->handle, "connection lost");
    for (int i = 0; i < script.stream_count; i++) {
        struct stream *stream = &script.streams[i];
        if (stream->replica == replica && stream->handle && stream->written)
            end_stream(stream, (struct router_result){.end = ROUTER_END_LOST});
    }
    write_attempts();
}

void rig_kill(char name)
{
    lose_connection(name, RIG_DEAD);
}

void rig_cut_off(char name)
{
    lose_connection(name, RIG_UNREACHABLE);
}

int rig_submit(struct router_request request)
{
    assert_true(++script.caller_count < MAX_CALLERS);
    struct router_caller **slot = &script.callers[script.caller_count];
    request.user = slot;
    request.deadline = request.deadline ? request.deadline : ROUTER_NEVER;
    router_submit(rig.router, rig.now, &request, slot, slot);
    write_attempts();
    return script.caller_count;
}

void *rig_own_request(int *call)
{
    *call = ++script.caller_count;
    assert_true(*call < MAX_CALLERS);
    return &script.callers[*call];
}

struct router_request rig_request(enum router_kind kind, const char *volume, const char *node)
{
    return (struct router_request){
        .kind = kind, .volume = bytes_of_text(volume), .node = bytes_of_text(node)};
}

int rig_call(enum router_kind kind, const char *volume, const char *node)
{
    return rig_submit(rig_request(kind, volume, node));
}

int rig_publish_shared(const char *volume, const char *node)
{
    struct router_request request = rig_request(ROUTER_PUBLISH, volume, node);
    request.multi_node = true;
    return rig_submit(request);
}

int rig_call_within(int milliseconds, enum router_kind kind, const char *volume, const char *node)
{
    struct router_request request = rig_request(kind, volume, node);
    request.deadline = rig.now + milliseconds * ROUTER_MILLISECOND;
    return rig_submit(request);
}

int rig_create(const char *name)
{
    struct router_request request = rig_request(ROUTER_CREATE, name, "");
    request.key_space = ROUTER_VOLUME_NAMES;
    return rig_submit(request);
}

size_t rig_unfence(const char *volume)
{
    size_t lifted = SIZE_MAX;
    router_unfence(rig.router, rig.now, bytes_of_text(volume), bytes_of_text(""), &lifted);
    write_attempts();
    return lifted;
}

void rig_leave(int caller, bool cancelled)
{
    assert_non_null(script.callers[caller]);
    router_caller_left(rig.router, rig.now, script.callers[caller], cancelled);
    write_attempts();
}

static struct stream *find_stream(int call, char replica)
{
    for (int i = script.stream_count - 1; i >= 0; i--) {
        struct stream *stream = &script.streams[i];
        if (stream->handle && stream->call == call && stream->replica == rig_replica(replica))
            return stream;
    }
    fail_msg("call %d has no attempt on %c; the trace is: %s", call, replica, script.trace);
    abort();
}

struct router_attempt *rig_attempt(int call, char replica)
{
    return find_stream(call, replica)->handle;
}

void rig_end(int call, char replica, struct router_result result)
{
    end_stream(find_stream(call, replica), result);
    write_attempts();
}

void rig_answer(int call, char replica, int code)
{
    rig_end(call, replica, (struct router_result){ROUTER_END_ANSWERED, .code = code});
}

void rig_refuse(int call, char replica)
{
    rig_end(call, replica, (struct router_result){.end = ROUTER_END_REFUSED});
}

void rig_break(int call, char replica)
{
    rig_end(call, replica, (struct router_result){.end = ROUTER_END_BROKEN});
}

const char *rig_take_trace(void)
{
    static char taken[TEXT_SIZE];
    memcpy(taken, script.trace, sizeof taken);
    script.trace[0] = '\0';
    return taken;
}

const char *rig_suspects(void)
{
    static char text[TEXT_SIZE];
    text[0] = '\0';
    router_each_suspect(rig.router, 3, describe_suspect, text);
    return text;
}

static void copy_fence(void *copy, const struct router_fence_view *fence)
{
    assert_null(((struct router_fence_view *)copy)->route);
    *(struct router_fence_view *)copy = *fence;
}

struct router_fence_view rig_fence(void)
{
    struct router_fence_view fence = {0};
    router_each_fence(rig.router, SIZE_MAX, copy_fence, &fence);
    assert_non_null(fence.route);
    return fence;
}

static void copy_call(void *wanted, const struct router_call_view *call)
{
    if (call->request == ((struct router_call_view *)wanted)->request)
        *(struct router_call_view *)wanted = *call;
}

enum router_wait rig_wait(int call)
{
    struct router_call_view view = {.request = &script.callers[call], .arrived = ROUTER_NEVER};
    router_each_call(rig.router, SIZE_MAX, copy_call, &view);
    assert_true(view.arrived != ROUTER_NEVER);
    return view.wait;
}

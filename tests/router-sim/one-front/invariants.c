/* The guarantees of docs/guarantees.md, judged from what the world saw. A run goes on after a
 * violation, so that the harm which follows from it is counted too. */
#include "tests/router-sim/one-front/world.h"

#include <string.h>

const char *const INVARIANT_NAMES[INVARIANTS] = {
    [ONE_ANSWER] = "one-answer",
    [IN_TIME] = "in-time",
    [ARRIVAL_ORDER] = "arrival-order",
    [NO_OVERLAP] = "no-overlap",
    [HONEST_ANSWER] = "honest-answer",
    [HONEST_NEVER_RAN] = "honest-never-ran",
    [NO_LATE_DETACH] = "no-late-detach",
    [NO_LATE_ATTACH] = "no-late-attach",
    [REPLAY_LIMIT] = "replay-limit",
    [SHARING] = "sharing",
    [FENCING] = "fencing",
    [CANCELLATION] = "cancellation",
    [LIVE_ONLY] = "live-only",
    [CHOICE] = "choice",
    [QUIET_FAILBACK] = "quiet-failback",
    [FAIR_DEMOTION] = "fair-demotion",
    [NO_CIRCLES] = "no-circles",
    [NO_NEEDLESS_WAIT] = "no-needless-wait",
    [SUSPECTS_LISTED] = "suspects-listed",
    [BOUNDED] = "bounded",
    [FINISHES] = "finishes",
    [NOTHING_LEFT] = "nothing-left",
};

/* Of a name such as "v1" or "n2". */
static int index_of(struct router_bytes name)
{
    return name.data[1] - '0';
}

/* `check_last_resort` holds the router's word on this against the heartbeats. */
static bool is_last_resort(const struct replica *replica)
{
    if (replica->state != ROUTER_UNREADY || !replica->handle)
        return false;
    struct router_replica_view view;
    router_replica_view(world.router, replica->handle, &view);
    return view.last_resort;
}

static bool responds(const struct replica *replica)
{
    return replica->state == ROUTER_LIVE || is_last_resort(replica);
}

static bool usable(const struct replica *replica)
{
    return replica && replica->listed && responds(replica);
}

static unsigned usable_set(void)
{
    unsigned set = 0;
    FOREACH_REPLICA (replica)
        set |= (unsigned)usable(replica) << (replica - world.replicas);
    return set;
}

/* The usable replicas that are not demoted, or all of them if they all are. */
static unsigned fit_set(void)
{
    unsigned set = 0;
    FOREACH_REPLICA (replica)
        set |= (unsigned)(usable(replica) && !replica->demoted) << (replica - world.replicas);
    return set ? set : usable_set();
}

static bool is_fit(const struct replica *replica)
{
    return replica && (fit_set() >> (replica - world.replicas) & 1);
}

static bool other_is_usable(const struct replica *replica)
{
    return usable_set() & ~(1U << (replica - world.replicas));
}

static bool outranks(const struct replica *a, const struct replica *b)
{
    return a->order != b->order ? a->order < b->order : strcmp(a->name, b->name) < 0;
}

static bool is_best(const struct replica *replica)
{
    FOREACH_REPLICA (other) {
        if (outranks(other, replica) && is_fit(other))
            return false;
    }
    return true;
}

static bool is_overdue(const struct stream *stream)
{
    return stream->overdue || (sim.now >= stream->times_out && !responds(stream->replica));
}

static bool in_doubt(const struct stream *stream)
{
    return stream->written && (stream->broken || stream->silenced || is_overdue(stream));
}

static bool is_fenced(const struct call *call)
{
    const struct stream *stream;
    TAILQ_FOREACH (stream, &world.held, in_held) {
        const struct call *doubtful = stream->call;
        if (stream->fenced && is_attachment(call) && doubtful->kind != call->kind &&
            doubtful->volume == call->volume &&
            (names_node(doubtful, call->node) || names_node(call, doubtful->node)))
            return true;
    }
    return false;
}

static bool may_share(const struct call *a, const struct call *b)
{
    return a && is_attachment(a) && a->kind == b->kind && a->multi_node == b->multi_node &&
           a->volume == b->volume && a->node == b->node && a->secret == b->secret;
}

void check_arrival(const struct caller *caller, const struct call *tail, bool room_for_caller)
{
    if (caller->call != &caller->own) {
        require(may_share(caller->call, &caller->own), SHARING, "different calls were shared");
        require(caller->call == tail, ARRIVAL_ORDER, "a caller jumped the queue by joining");
    } else {
        require(!room_for_caller || !may_share(tail, &caller->own), SHARING,
                "an identical Publish or Unpublish did not join");
        require(!world.full_on_arrival || !caller->waiting, BOUNDED, "admitted past the limit");
    }
}

static void check_spread(const struct call *call, const struct replica *replica)
{
    bool node_is_busy = false;
    const struct stream *stream;
    TAILQ_FOREACH (stream, &world.held, in_held)
        node_is_busy |=
            !stream->fenced && is_attachment(stream->call) && stream->call->node == call->node;

    const struct replica *last = world.last_for_node[call->node];
    if (node_is_busy && is_fit(last)) {
        require(replica == last, CHOICE, "a node changed replica with a call in flight");
        return;
    }
    const struct replica **hashed = &world.hashed[call->node][fit_set()];
    require(!*hashed || *hashed == replica, CHOICE, "the same live set gave a node two replicas");
    *hashed = replica;
}

static void check_target(const struct replica *replica)
{
    require(usable(replica), LIVE_ONLY, "a call went to a replica that is not usable and listed");
    require(!world.served_plugin || strcmp(world.served_plugin, replica->told_plugin) == 0,
            LIVE_ONLY, "a call went to another plugin");
}

void check_send(const struct call *call, const struct replica *replica)
{
    check_target(replica);
    require(call->open && !call->answered, HONEST_ANSWER, "a finished call was sent again");
    require(!call_to_follow(call), ARRIVAL_ORDER, "a call overtook an earlier one");
    require(!is_fenced(call), FENCING, "a call passed a fence");

    bool replayable = (call->kind == ROUTER_READ || is_attachment(call)) && !call->answer_begun;
    require(call->may_have_run <= (replayable ? 1 : 0), REPLAY_LIMIT,
            replayable ? "a second replay" : "a call that cannot be replayed was sent twice");

    const struct stream *other;
    TAILQ_FOREACH (other, &world.held, in_held) {
        require(other->fenced || (other->call != call && (!same_queue(other->call, call) ||
                                                          may_start_beside(call, other->call))),
                NO_OVERLAP, "two attempts run at once");
    }

    if (call->was_refused)
        return; /* it may try any live replica */
    sim.sightings[SAW_ALL_DEMOTED] += replica->demoted;
    require(is_fit(replica), CHOICE, "a call went to a demoted replica, and another could take it");
    if (call->may_have_run) {
        require(call->goes_alone || replica != call->failed_on ||
                    fit_set() == 1U << (replica - world.replicas),
                CHOICE, "a replay went back to the same replica, and another could take it");
        return;
    }
    if (world.config.policy == ROUTER_SPREAD && is_attachment(call) && call->node != ALL_NODES)
        check_spread(call, replica);
    else
        require(replica == world.active, CHOICE, "a call went past the active replica");
}

void check_write(const struct stream *stream)
{
    const struct call *call = stream->call;
    check_target(stream->replica);
    require(call->waiting || call->may_have_run || call->was_fenced, HONEST_NEVER_RAN,
            "a call first went out after its last caller had gone");
}

static bool has_timed_out(const struct stream *stream)
{
    return sim.now >= stream->times_out && responds(stream->replica);
}

enum excuse check_cancel(const struct stream *stream)
{
    const struct call *call = stream->call;
    if (world.shutting_down || !stream->written)
        return NO_EXCUSE;
    if (!is_attachment(call)) {
        require(!call->waiting || stream->broken ||
                    (stream->silenced && other_is_usable(stream->replica)),
                CANCELLATION, "a running call was taken from its caller");
        return NO_EXCUSE;
    }
    if (stream->fenced) {
        bool expired = sim.now >= stream->fenced_at + world.config.fence_timeout;
        require(expired, FENCING, "a fence was dropped early");
        return expired ? FENCE_EXPIRED : NO_EXCUSE;
    }
    bool excused = has_timed_out(stream) && call->kind == ROUTER_PUBLISH;
    require(excused, CANCELLATION, "a detach was cancelled with no fence, or an attach too soon");
    return excused ? PUBLISH_TIMED_OUT : NO_EXCUSE;
}

void check_interrupt(const struct stream *stream)
{
    require(has_timed_out(stream) && stream->call->kind == ROUTER_UNPUBLISH && !stream->broken,
            CANCELLATION, "a call was interrupted, and not as a detach at its timeout");
}

void check_answer(const struct caller *caller, const struct stream *stream)
{
    require(caller->waiting, ONE_ANSWER, "an answer for a caller that is not waiting");
    require(stream->call == caller->call && stream->phase >= ANSWER_DUE && !stream->fenced &&
                (stream == world.delivering || stream->call->answer_begun),
            HONEST_ANSWER, "an answer that no replica gave to this call");
}

static router_time hold_ends(const struct caller *caller)
{
    router_time since = caller->call->held_since;
    return since == ROUTER_NEVER ? since
                                 : latest(since, caller->arrived) + world.config.hold_timeout;
}

/* The holds between refusals add up, so a refused call may have used its time already. */
static bool was_held_in_full(const struct caller *caller)
{
    return sim.now >= hold_ends(caller) || sim.now >= caller->own.deadline - 250 * MS ||
           caller->call->was_refused;
}

static bool failure_has_grounds(const struct caller *caller, enum router_cause cause)
{
    const struct call *call = caller->call;
    switch (cause) {
    case ROUTER_NO_REPLICA:
        return !usable_set() && was_held_in_full(caller);
    case ROUTER_KEPT_REFUSED:
        return call->was_refused;
    case ROUTER_CALL_LOST:
        return call->may_have_run && !call->current;
    case ROUTER_CALL_IN_DOUBT:
        return call->current && in_doubt(call->current) &&
               (call->current->broken || other_is_usable(call->current->replica) ||
                was_held_in_full(caller));
    case ROUTER_FENCED:
        return is_fenced(call) && (holds_up_others(call) || was_held_in_full(caller));
    case ROUTER_CALLER_DEADLINE:
        return sim.now >= caller->own.deadline;
    case ROUTER_CALL_TIMEOUT:
        return call->current && sim.now >= call->current->times_out;
    case ROUTER_OVERLOADED:
        return caller == world.arriving && world.full_on_arrival;
    case ROUTER_SHUTDOWN:
        return world.shutting_down;
    default: /* the rest need a shared ledger, or an exporter */
        break;
    }
    return false;
}

void check_failure(const struct caller *caller, const struct router_failure *failure)
{
    const struct call *call = caller->call;
    require(caller->waiting, ONE_ANSWER, "a failure for a caller that is not waiting");
    require(!call->answered, HONEST_ANSWER, "a replica's answer was replaced");
    require(failure->cause == ROUTER_FENCED
                ? failure->code == ROUTER_ABORTED
                : failure->code == ROUTER_UNAVAILABLE || failure->code == ROUTER_DEADLINE_EXCEEDED,
            HONEST_ANSWER, "a code that the router may not give");
    require(failure_has_grounds(caller, failure->cause), HONEST_ANSWER, "the cause is untrue");

    if (failure->never_ran)
        require(!call->ran && !call->may_have_run, HONEST_NEVER_RAN, "it ran, or still may");
    else
        require(call->may_have_run || call->was_fenced, HONEST_NEVER_RAN, "it provably never ran");

    bool cut_short = failure->cause == ROUTER_CALL_LOST ||
                     (failure->cause == ROUTER_CALL_IN_DOUBT && call->current &&
                      (call->current->broken || other_is_usable(call->current->replica)));
    bool replayable = (call->kind == ROUTER_READ || is_attachment(call)) && !call->answer_begun;
    require(!cut_short || !replayable || call->may_have_run > 1 || call->was_fenced, REPLAY_LIMIT,
            "a call was failed without its replay");
}

void check_call_ended(const struct call *call)
{
    require(call->open && !call->waiting, ONE_ANSWER, "a call ended twice, or with callers");
    require(!call->current, NOTHING_LEFT, "a call ended and left its attempt behind");
}

struct stream *check_fence_set(const struct router_fence_view *fence)
{
    struct stream *stream;
    TAILQ_FOREACH (stream, &world.held, in_held) {
        const struct call *call = stream->call;
        if (!stream->fenced && stream->replica == fence->replica && call->kind == fence->kind &&
            call->volume == index_of(fence->volume) &&
            call->node == (fence->node.size ? index_of(fence->node) : ALL_NODES))
            break;
    }
    require(stream && in_doubt(stream), NO_OVERLAP, "an attempt was left, though not in doubt");
    require(!stream || stream->broken || is_overdue(stream) || other_is_usable(stream->replica),
            FENCING, "a call in doubt was moved with nowhere to go");
    return stream;
}

void check_switch(const struct replica *replica)
{
    if (!replica)
        return;
    require(!world.all_were_demoted || !during(world.faults_end), NO_CIRCLES,
            "each replica has been tried, and the calls move on again");
    if (!is_fit(world.active) || !world.has_mutated) {
        require(is_fit(replica) && is_best(replica), CHOICE, "a better replica was passed over");
        return;
    }
    require(outranks(replica, world.active) && !replica->demoted &&
                sim.now - replica->live_since >= world.config.failback_after,
            QUIET_FAILBACK, "a replica took over without the rank or the time");
    const struct stream *stream;
    TAILQ_FOREACH (stream, &world.held, in_held) {
        router_time age = sim.now - stream->opened;
        bool may_be_endless =
            stream->call->kind == ROUTER_OPAQUE &&
            (age >= world.config.failback_after || age >= world.config.call_timeout);
        require(stream->call->kind == ROUTER_READ || may_be_endless || stream->fenced ||
                    in_doubt(stream),
                QUIET_FAILBACK, "failback with a mutating call in flight");
    }
}

void check_demotion(const struct replica *replica)
{
    bool timed_out = false;
    const struct stream *stream;
    TAILQ_FOREACH (stream, &world.held, in_held)
        timed_out |= stream->replica == replica && !stream->fenced && has_timed_out(stream);
    unsigned limit = world.config.demote_after;
    require(limit && (timed_out || replica->told_failures >= limit), FAIR_DEMOTION,
            "a replica was demoted without the failures for it");
    if (!world.all_fail)
        return;

    const struct call *call = world.delivering ? world.delivering->call : NULL;
    bool failed_everywhere = call && is_attachment(call);
    FOREACH_REPLICA (other)
        failed_everywhere &= !usable(other) || (call && other->failed_volumes[call->volume]);
    require(!failed_everywhere, NO_CIRCLES, "a replica is left for what has failed on them all");
    world.all_were_demoted = true;
    FOREACH_REPLICA (other)
        world.all_were_demoted &= other->demoted;
}

/* What a caller was told stays true, until a call that arrived after it changes that. */
static void check_attachment(const struct attachment *attachment)
{
    if (!attachment->promised_to)
        return;
    const struct call *promise = &attachment->promised_to->own;
    const struct stream *culprit = attachment->changed_by;
    if (attachment->attached == (promise->kind == ROUTER_PUBLISH) ||
        (culprit && culprit->call->id > promise->id))
        return;

    if (culprit && culprit->excuse == FENCE_EXPIRED)
        sim.sightings[SAW_HARM_AFTER_FENCE] = 1;
    else if (culprit && culprit->excuse == PUBLISH_TIMED_OUT)
        sim.sightings[SAW_HARM_AFTER_TIMEOUT] = 1;
    else if (attachment->attached)
        require(false, NO_LATE_ATTACH, "a disk is attached after a later Unpublish succeeded");
    else
        require(false, NO_LATE_DETACH, "a disk is detached after a later Publish succeeded");
}

static bool is_foreign(const char *plugin)
{
    struct router_bytes served = router_plugin(world.router);
    return plugin && served.data &&
           (served.size != strlen(plugin) || memcmp(served.data, plugin, served.size) != 0);
}

static void check_last_resort(const struct replica *replica)
{
    bool any_live = false;
    FOREACH_REPLICA (other)
        any_live |= other->listed && other->state == ROUTER_LIVE;
    bool may_be = !any_live && replica->listed && !is_foreign(replica->told_plugin);
    if (is_last_resort(replica))
        require(may_be && replica->told_verdict != ROUTER_PROBE_NOT_READY, LIVE_ONLY,
                "a last resort said that it is not ready, or is not needed");
    else if (replica->state == ROUTER_UNREADY && replica->told_anything_at == sim.now)
        require(!may_be || (replica->told_verdict != ROUTER_PROBE_FAILED &&
                            replica->told_verdict != ROUTER_PROBE_LAST_RESORT),
                NO_NEEDLESS_WAIT, "none is live, and one whose Probe just fails takes no calls");
}

static void check_replicas(void)
{
    const struct router_config *config = &world.config;
    router_time time_to_notice =
        (config->probe_fall + 1) *
        (latest(config->probe_interval, config->probe_timeout) + 2 * world.tick_lag);
    FOREACH_REPLICA (replica) {
        require(replica->handle || !replica->listed, LIVE_ONLY, "a listed replica was released");
        check_last_resort(replica);
        require(!replica->listed || replica->state != ROUTER_LIVE ||
                    (!replica->told_failed && sim.now <= replica->told_well_at + time_to_notice),
                LIVE_ONLY, "a replica is live without the heartbeats for it");
        require(!replica->handle || replica->state == ROUTER_SILENT ||
                    is_foreign(replica->told_plugin) ||
                    sim.now <= replica->told_anything_at + time_to_notice + SECOND,
                LIVE_ONLY, "a replica says nothing, and is not silent");
    }
    require(world.active ? is_fit(world.active) : !usable_set(), CHOICE,
            "the active replica is not a fit one");
    require(!world.active || world.has_mutated || is_best(world.active), CHOICE,
            "before the first mutating call, the best replica is not active");
}

static size_t check_streams(void)
{
    size_t fences = 0;
    struct stream *stream;
    TAILQ_FOREACH (stream, &world.held, in_held) {
        require(stream->replica->handle, NOTHING_LEFT, "a replica was released with attempts");
        stream->overdue = is_overdue(stream);
        if (stream->fenced) {
            fences++;
            require(sim.now <= stream->fenced_at + world.config.fence_timeout + world.tick_lag,
                    FENCING, "a fence outlasted its time");
            continue;
        }
        require(!stream->broken && !(stream->silenced && other_is_usable(stream->replica)),
                NO_NEEDLESS_WAIT, "a call stays in doubt, though it could move");
        require(sim.now - world.tick_lag <= stream->times_out ||
                    (!responds(stream->replica) && !other_is_usable(stream->replica)),
                IN_TIME, "an attempt outlasted the call timeout");
    }
    return fences;
}

static void check_waiting(const struct caller *caller, bool any_usable)
{
    struct call *call = caller->call;
    bool is_next = !call->current && any_usable && may_start(call);
    bool fenced = is_next && is_fenced(call);
    bool held = call->current ? in_doubt(call->current) : !any_usable || fenced;
    if (!held)
        call->held_since = ROUTER_NEVER;
    else if (call->held_since == ROUTER_NEVER)
        call->held_since = sim.now;

    router_time due = sim.now - world.tick_lag;
    require(call->open && !call->answered, ONE_ANSWER, "a caller was forgotten");
    require(due <= caller->own.deadline, IN_TIME, "a caller waits past its deadline");
    /* An overdue attempt's hold begins with a timer, which runs late too. */
    bool may_be_overdue = call->current ? call->current->overdue : call->was_fenced;
    router_time late_start = may_be_overdue ? world.tick_lag : 0;
    require(due - late_start <= hold_ends(caller), IN_TIME, "a caller is held for too long");
    require(!is_next || fenced || call->was_refused ||
                due <= latest(call->replay_due, world.grace_ends),
            NO_NEEDLESS_WAIT, "a call waits for nothing");
    require(!fenced || !holds_up_others(call), NO_NEEDLESS_WAIT, "a fenced call holds up others");
}

static void mark_listed(void *context, const struct router_suspect_view *suspect)
{
    bool(*listed)[MAX_NODES + 1] = context;
    int node = suspect->node.size ? index_of(suspect->node) : ALL_NODES;
    listed[index_of(suspect->volume)][node] |= suspect->cause == ROUTER_UNPUBLISH_FAILED;
}

static void check_suspects(void)
{
    bool listed[MAX_VOLUMES][MAX_NODES + 1] = {0};
    router_each_suspect(world.router, SIZE_MAX, mark_listed, listed);
    for (int volume = 0; volume < world.volume_count; volume++) {
        for (int node = 0; node <= ALL_NODES; node++) {
            require(listed[volume][node] == (world.unsettled[volume][node] != NULL),
                    SUSPECTS_LISTED,
                    "the listed Unpublishes are not those that failed and stayed so");
        }
    }
}

void check_step(void)
{
    check_replicas();
    check_suspects();
    bool any_usable = usable_set();
    size_t fences = check_streams(), callers = 0, calls = 0;
    FOREACH_CALLER (caller) {
        calls += caller->own.open;
        if (!caller->own.waiting)
            caller->own.held_since = ROUTER_NEVER;
        if (caller->waiting || caller->handle) {
            require(caller->waiting && caller->handle, ONE_ANSWER, "a caller's handle is wrong");
            check_waiting(caller, any_usable);
            callers++;
        }
    }
    for (int volume = 0; volume < world.volume_count; volume++) {
        for (int node = 0; node < world.node_count; node++)
            check_attachment(&world.attachments[volume][node]);
    }

    const struct router_stats *stats = router_stats(world.router);
    require(stats->fences == fences, FENCING, "the fences are not the attempts left in doubt");
    require(stats->callers == callers && stats->calls == calls && stats->held <= calls, BOUNDED,
            "the router's counts are off");
    /* A call and its replay can each leave a fence. */
    require(callers <= world.config.max_calls && calls + fences <= 2 * world.config.max_calls,
            BOUNDED, "more work than the limit allows");
}

bool all_finished(void)
{
    const struct router_stats *stats = router_stats(world.router);
    if (stats->calls || stats->fences || stats->held)
        return false;
    if (world.active && world.config.failback_after != ROUTER_NEVER && !is_best(world.active))
        return false;
    FOREACH_REPLICA (replica) {
        if (replica->listed ? !is_foreign(replica->plugin) && replica->state != ROUTER_LIVE
                            : replica->handle != NULL)
            return false;
    }
    const struct stream *stream;
    TAILQ_FOREACH (stream, &world.streams, in_world) {
        if (stream->phase != OVER)
            return false;
    }
    return true;
}

void check_finished(void)
{
    require(all_finished(), FINISHES, "calls, rejoining or failback are overdue");
}

void check_nothing_left(void)
{
    require(world.allocations == 0 && TAILQ_EMPTY(&world.held), NOTHING_LEFT,
            "memory or attempts outlived the router");
    FOREACH_REPLICA (replica)
        require(!replica->handle, NOTHING_LEFT, "a replica was not released");
    FOREACH_CALLER (caller)
        require(!caller->waiting && !caller->own.open, ONE_ANSWER, "a caller got no answer");
}

/* The side of a csimux that is dialled: by the orchestrator, or by fronts. */
#include "tests/router-sim/fleet/watch.h"

static struct frame own_reply(const struct csimux *csimux, const struct frame *request, int code)
{
    return (struct frame){
        .type = FRAME_REPLY,
        .stream = request->stream,
        .code = code,
        .has_report = request->relayed,
        .state = router_best_state(csimux->router),
        .last_resort = router_stats(csimux->router)->usable > router_stats(csimux->router)->live,
        .key = csimux->links[0].key,
        .exporter = router_exporter_life(csimux->router),
        .seat = router_exporter_seat(csimux->router),
    };
}

static void answer_heartbeat(struct csimux *csimux, struct socket *socket,
                             const struct frame *frame)
{
    bool can_answer = frame->type == FRAME_PROBE || router_plugin(csimux->router).data;
    struct frame reply = own_reply(csimux, frame, can_answer ? ROUTER_OK : ROUTER_UNAVAILABLE);
    reply.plugin = csimux_plugin(csimux->process);
    reply.ready = router_stats(csimux->router)->live > 0;
    socket_write(socket, reply);
}

void request_hold(struct caller *request, bool is_held)
{
    require(request->is_held != is_held, NOTHING_LEFT, "a request was let go twice");
    request->is_held = is_held;
    request->csimux->holds += is_held ? 1 : (size_t)-1;
    activity_of(request->request.operation)->requests += is_held ? 1 : -1;
}

static struct caller *new_detach(struct csimux *csimux, struct operation operation)
{
    enum {
        FIRST_OWN_CALL = 1000
    };
    struct caller *detach = fleet_allocate(sizeof *detach);
    *detach = (struct caller){
        .csimux = csimux,
        .request = {.operation = operation,
                    .arrived = sim.now,
                    .order = FIRST_OWN_CALL + fleet.own_calls++},
        .deadline = ROUTER_NEVER,
        .read = sim.now,
    };
    return detach;
}

/* It is held to all that a repair is. Its caller is not watched. */
void request_detach_by_hand(struct csimux *csimux, struct operation operation,
                            struct router_consent consent)
{
    struct caller *detach = new_detach(csimux, operation);
    detach->is_repair = detach->is_manual = true;
    detach->callers = 1;
    csimux_trace(csimux, "reads call %d, %s, from the operator", detach->request.order,
                 text_of(operation).text);
    sim.sightings[SAW_MANUAL_DETACH]++;
    attachment_of(operation)->last_repair = sim.now;
    request_hold(detach, true);
    watch_own_call(detach);
    struct router_request request = request_for(operation);
    request.consent = consent;
    request.deadline = ROUTER_NEVER;
    request.user = detach;
    require(router_submit(csimux->router, sim.now, &request, detach, &detach->handle), SHARING,
            "an operator's detach joined another");
    csimux_rearm(csimux);
}

void request_make_detach(void *context, struct router_request *request, void *publish)
{
    struct csimux *csimux = context;
    struct operation operation = operation_named(ROUTER_UNPUBLISH, request->volume, request->node);
    struct caller *detach = new_detach(csimux, operation);
    detach->is_repair = request->is_repair;
    detach->finishes = request->finishes;
    detach->refused = publish;
    csimux_trace(csimux, "makes call %d, %s, %s", detach->request.order, text_of(operation).text,
                 request->finishes ? "to finish an earlier one" : "as a repair");
    if (request->finishes) {
        check_finishing_is_due(detach);
    } else {
        attachment_of(operation)->last_repair = sim.now;
        if (chance(30)) /* a claim is most telling while a repair is under way */
            orchestrator_hurry(operation.volume);
    }
    request_hold(detach, true);
    watch_own_call(detach);
    request->user = detach;
    request->volume = lasting_name(request->volume);
    request->node = lasting_name(request->node);
}

static void submit(struct csimux *csimux, struct socket *socket, const struct frame *frame)
{
    struct caller *caller = fleet_allocate(sizeof *caller);
    *caller = (struct caller){
        .csimux = csimux,
        .socket = socket,
        .request = *frame,
        .deadline = frame->timeout ? sim.now + frame->timeout : ROUTER_NEVER,
        .waiting = true,
        .read = sim.now,
        .arrival = ++fleet.arrivals,
    };
    LIST_INSERT_HEAD(&csimux->waiting, caller, in_waiting);
    trace_detail("%s reads call %d", name_of(csimux->process), frame->order);

    struct router_request request = request_for(frame->operation);
    request.relayed = frame->relayed;
    request.ticket = frame->ticket;
    request.deadline = caller->deadline;
    request.user = caller;
    request_hold(caller, true);
    watch_arriving(caller);
    bool joined = !router_submit(csimux->router, sim.now, &request, caller, &caller->handle);
    watch_arrived(caller, joined);
    if (joined) {
        request_hold(caller, false);
        csimux_trace(csimux, "joins call %d to an earlier one", frame->order);
        sim.sightings[SAW_JOIN_AT_EXPORTER] += frame->relayed;
    }
}

static void stop_waiting(struct caller *caller)
{
    if (!caller->waiting)
        return;
    watch_caller_gone(caller);
    LIST_REMOVE(caller, in_waiting);
    caller->waiting = false;
}

static struct caller *ended_by(const struct socket *socket, const struct frame *frame)
{
    const struct csimux *csimux = socket->process->state;
    struct caller *caller;
    LIST_FOREACH(caller, &csimux->waiting, in_waiting)
    {
        if (caller->socket == socket &&
            (frame->type == FRAME_CLOSED || frame->stream == caller->request.stream))
            break;
    }
    return caller;
}

void callers_serve(struct socket *socket, const struct frame *frame)
{
    struct csimux *csimux = socket->process->state;
    if (frame->type == FRAME_PLUGIN_INFO || frame->type == FRAME_PROBE) {
        answer_heartbeat(csimux, socket, frame);
    } else if (frame->type == FRAME_CALL) {
        submit(csimux, socket, frame);
    } else if (frame->type == FRAME_QUESTIONS) {
        if (!socket->going_away)
            exporter_answer(socket, frame->questions);
    } else {
        struct caller *caller;
        while ((caller = ended_by(socket, frame))) {
            trace_detail("%s loses the caller of call %d", name_of(csimux->process),
                         caller->request.order);
            stop_waiting(caller);
            require(caller->handle, ONE_ANSWER, "a router dropped a caller with no answer");
            if (caller->handle)
                router_caller_left(csimux->router, sim.now, caller->handle,
                                   frame->type == FRAME_CANCEL);
        }
    }
    csimux_rearm(csimux);
}

static void reply_to(struct caller *caller, const struct caller *call, struct frame reply)
{
    check_told(caller, call);
    stop_waiting(caller);
    reply.stream = caller->request.stream;
    reply.caller = caller;
    socket_write(caller->socket, reply);
}

void caller_answer(void *context, void *caller, void *attempt)
{
    struct attempt *answered = attempt;
    if (((struct caller *)caller)->is_manual) {
        answered->call->callers = 0;
        return;
    }
    const struct caller *call = ((struct caller *)caller)->call;
    require(answered->call == call && answered->answered != ROUTER_NEVER && !answered->is_fence,
            HONEST_ANSWER, "an answer that no replica gave to this call");
    require(!call->is_owed_a_try, HONEST_ANSWER,
            "a call that was aborted for its company was not tried alone");
    struct frame reply = {
        .type = FRAME_REPLY,
        .code = answered->reply.code,
        .attempt = answered,
        .work = answered->reply.work,
    };
    reply_to(caller, answered->call, reply);
}

/* Since its front last heard of the record, the same detach has gone through another. */
static bool may_be_a_duplicate(const struct caller *detach)
{
    for (const struct history *each = fleet.histories; each; each = each->next) {
        const struct caller *other = each->attempt ? each->attempt->call : NULL;
        if (other && other->csimux != detach->csimux && is_front(other->csimux) &&
            same_operation(other->request.operation, detach->request.operation) &&
            each->struck >= detach->read - TIME_TO_HEAR)
            return kind_of(detach) == ROUTER_UNPUBLISH;
    }
    return false;
}

void caller_fail(void *context, void *caller, const struct router_failure *failure)
{
    const struct csimux *csimux = context;
    struct caller *failed = caller;
    csimux_trace(csimux, "fails call %d: %s%s", failed->request.order, CAUSE_WORDS[failure->cause],
                 failure->never_ran ? ", never ran" : "");
    sim.sightings[SAW_MANUAL_REFUSED] += failure->cause == ROUTER_OBJECTED;
    if (failed->is_manual) {
        failed->callers = 0;
        return;
    }
    watch_failure(failed, failure);
    if (failure->cause == ROUTER_FENCED)
        check_finishing_was_tried(failure->call.request, &failure->fence);
    if (failed->request.relayed ? failure->outcome == ROUTER_OUTCOME_NOT_RUN : failure->never_ran)
        check_never_ran(failure->call.request, failure->call.callers == 1);

    /* A front that has only just started cannot tell how old the marks in the record are. */
    bool could_tell = fleet.faultless && csimux->first_saw_record <= failed->read;
    const struct attachment *place =
        fleet.has_claims ? attachment_of(failed->request.operation) : NULL;
    bool met_repair =
        place &&
        (place->repairs ||
         (place->repair_ended &&
          place->repair_ended + (adds(failed->request.operation) ? SECOND : TIME_TO_HEAR) >=
              failed->read));
    require(failure->cause != ROUTER_STALE || !could_tell || met_repair ||
                may_be_a_duplicate(failed),
            NEVER_STALE_IN_CALM, "a call was refused as stale though nothing overtook it");
    sim.sightings[SAW_STALE_CALL] += failure->cause == ROUTER_STALE;
    sim.sightings[SAW_BARRED] += failure->cause == ROUTER_BARRED;
    sim.sightings[SAW_NO_STORE] += failure->cause == ROUTER_NO_STORE;
    sim.sightings[SAW_NO_ROOM] += failure->cause == ROUTER_NO_ROOM;
    sim.sightings[SAW_DELETE_FENCED] +=
        failure->cause == ROUTER_FENCED && failure->call.kind == ROUTER_DELETE;

    struct frame reply = own_reply(csimux, &failed->request, failure->code);
    reply.outcome = failure->outcome;
    reply_to(failed, failure->call.request, reply);
}

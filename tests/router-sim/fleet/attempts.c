/* A call's stream to a replica or exporter, and what the router is told of its end. */
#include "tests/router-sim/fleet/watch.h"

static void move_to(struct attempt *attempt, struct attempt_list *list)
{
    if (attempt->list)
        TAILQ_REMOVE(attempt->list, attempt, in_list);
    if (list)
        TAILQ_INSERT_TAIL(list, attempt, in_list);
    attempt->list = list;
}

static struct router_attempt *let_go(struct attempt *attempt)
{
    struct router_attempt *handle = attempt->handle;
    watch_let_go(attempt);
    attempt->handle = NULL;
    attempt->stream = 0;
    attempt->link->csimux->attempts--;
    move_to(attempt, NULL);
    if (attempt->channel)
        channel_review(attempt->channel);
    return handle;
}

void *attempt_send(void *context, struct router_attempt *handle, void *link, void *request)
{
    struct attempt *attempt = fleet_allocate(sizeof *attempt);
    *attempt = (struct attempt){
        .call = request,
        .link = link,
        .handle = handle,
        .written = ROUTER_NEVER,
        .answered = ROUTER_NEVER,
    };
    require(attempt->call->is_held, NOTHING_LEFT, "a request was sent after it was let go");
    watch_send(attempt);
    attempt->link->csimux->attempts++;
    move_to(attempt, &attempt->link->queue);
    link_flush(link);
    return attempt;
}

void attempt_withdraw(void *context, void *attempt)
{
    const struct csimux *csimux = context;
    struct attempt *cancelled = attempt;
    watch_cancel(cancelled);
    if (cancelled->stream) {
        csimux_trace(csimux, "cancels call %d on %s", cancelled->call->request.order,
                     cancelled->link->target->name);
        /* A csimux that is stopping lets its calls run on, until its connection closes. */
        enum frame_type type = csimux->shutting_down ? FRAME_RESET : FRAME_CANCEL;
        socket_write(cancelled->channel->socket,
                     (struct frame){.type = type, .stream = cancelled->stream});
    }
    let_go(cancelled);
}

void attempt_interrupt(void *context, void *attempt)
{
    const struct csimux *csimux = context;
    struct attempt *interrupted = attempt;
    watch_interrupt(interrupted);
    interrupted->is_broken = true;
    if (!interrupted->stream) /* its end is being reported */
        return;
    csimux_trace(csimux, "interrupts call %d", interrupted->call->request.order);
    socket_write(interrupted->channel->socket,
                 (struct frame){.type = FRAME_CANCEL, .stream = interrupted->stream});
    interrupted->stream = 0;
}

void attempts_write(struct link *link)
{
    struct router *router = link->csimux->router;
    struct attempt *attempt;
    while (link->identified && (attempt = TAILQ_FIRST(&link->queue))) {
        struct router_terms terms;
        if (!router_attempt_may_go(router, sim.now, attempt->handle, &terms))
            continue;
        struct router_id id = terms.id;
        if (id.number) {
            attempt->history = history_of(id);
            attempt->history->attempt = attempt;
        }
        attempt->key = link->key;
        struct operation operation = attempt->call->request.operation;
        if (operation.kind == ROUTER_UNPUBLISH && !attempt->call->finishes &&
            is_front(link->csimux))
            activity_of(operation)->detached_at = sim.now;
        struct channel *channel = link->current;
        move_to(attempt, &channel->attempts);
        attempt->channel = channel;
        attempt->stream = ++fleet.streams;
        attempt->written = sim.now;
        attempt->call->attempts++;
        router_time deadline = attempt->deadline = terms.deadline;
        watch_write(attempt, deadline);
        struct frame request = {
            .type = FRAME_CALL,
            .stream = attempt->stream,
            .operation = attempt->call->request.operation,
            .relayed = channel->is_exporter,
            .timeout = deadline == ROUTER_NEVER ? 0 : latest(deadline - sim.now, 1),
            .ticket = terms.ticket,
            .order = attempt->call->request.order,
            .attempt = attempt,
        };
        csimux_trace(link->csimux, "sends call %d to %s", request.order, link->target->name);
        trace_detail("    as " ID_FORMAT, ID_ARGS(id));
        sim.sightings[SAW_LAST_RESORT] += !router_stats(router)->live;
        fleet.busiest = link->target;
        socket_write(channel->socket, request);
        router_attempt_written(router, sim.now, attempt->handle);
        if (id.number)
            check_entered(attempt);
        if (attempt->call->is_repair)
            check_repair_sent(attempt);
    }
}

static struct router_result answer_of(struct attempt *attempt)
{
    struct operation operation = attempt->call->request.operation;
    struct router_result result = {.end = ROUTER_END_ANSWERED, .code = attempt->reply.code};
    if (result.code != ROUTER_OK && operation.kind == ROUTER_PUBLISH &&
        audits(attempt->link->csimux))
        result.refusal = auditor_word_refusal(attempt);
    if (result.code == ROUTER_OK && operation.kind == ROUTER_CREATE)
        result.created = name_of_disk(operation.volume);
    return result;
}

/* Past the deadline, a failed attach or detach may only mean that the driver stopped waiting. */
static bool is_given_up(const struct attempt *attempt)
{
    int code = attempt->reply.code;
    bool stopped_waiting = code == ROUTER_DEADLINE_EXCEEDED || code == ROUTER_CANCELLED;
    return outlives_callers(attempt->call->request.operation) && !attempt->is_fence &&
           code != ROUTER_OK && sim.now >= attempt->deadline - (stopped_waiting ? CLOCK_SLACK : 0);
}

static void end(struct attempt *attempt, enum router_end how)
{
    static const char *const WORDS[] = {
        [ROUTER_END_ANSWERED] = "answered",
        [ROUTER_END_REFUSED] = "refused",
        [ROUTER_END_LOST] = "lost",
        [ROUTER_END_BROKEN] = "broken",
    };
    struct csimux *csimux = attempt->link->csimux;
    trace_detail("%s: call %d on %s is %s", name_of(csimux->process), attempt->call->request.order,
                 attempt->link->target->name, WORDS[how]);
    struct router_result result = {.end = how};
    if (how == ROUTER_END_ANSWERED)
        result = answer_of(attempt);
    if (how == ROUTER_END_ANSWERED && is_given_up(attempt)) {
        sim.sightings[SAW_GIVEN_UP]++;
        how = ROUTER_END_BROKEN;
    }
    watch_end(attempt, how);
    finishing_note_end(attempt, how);
    if (how ==
        ROUTER_END_BROKEN) { /* it stays on its channel, whose closing may yet prove it over */
        attempt->stream = 0;
        if (router_attempt_ended(csimux->router, sim.now, attempt->handle, &result))
            let_go(attempt);
        return;
    }
    attempt->call->was_refused |= how == ROUTER_END_REFUSED;
    if (how == ROUTER_END_ANSWERED)
        attempt->answered = sim.now;
    require(router_attempt_ended(csimux->router, sim.now, let_go(attempt), &result), HONEST_ANSWER,
            "an answer in good time was thrown away");
    if (how == ROUTER_END_ANSWERED && attempt->call->request.operation.kind == ROUTER_UNPUBLISH)
        attempt->left_unfinished = lists_unfinished(csimux, attempt->call->request.operation);
}

static void take_reply(struct attempt *attempt, const struct frame *reply)
{
    struct link *link = attempt->link;
    if (reply->has_report)
        link_locate(attempt->channel, reply);
    if (reply->has_report && reply->state != ROUTER_LIVE && !reply->last_resort &&
        !attempt->channel->retired &&
        router_replica_turned_back(link->csimux->router, sim.now, link->handle, reply->state,
                                   "says its exporter")) {
        sim.sightings[SAW_TURNED_BACK]++;
        health_note_failed(link);
        heartbeat_stop(link);
    }
    if (!attempt->handle) /* the news may have ended this very attempt */
        return;

    attempt->reply = *reply;
    enum router_end how = router_end_of_outcome(reply->outcome, reply->code);
    bool fenced = how == ROUTER_END_ANSWERED && reply->outcome == ROUTER_OUTCOME_NOT_RUN;
    sim.sightings[SAW_EXPORTER_FENCE] += fenced;
    sim.sightings[SAW_EXPORTER_LOST] += reply->outcome == ROUTER_OUTCOME_LOST;
    sim.sightings[SAW_EXPORTER_UNKNOWN] += reply->outcome == ROUTER_OUTCOME_UNKNOWN;
    sim.sightings[SAW_ANSWER_ON_RETIRED] += reply->work && attempt->channel->retired;
    end(attempt, how);
}

/* Only a front passes it on, since nothing is replayed below one. */
static void take_part(struct attempt *attempt)
{
    struct caller *call = attempt->call;
    if (!is_front(call->csimux))
        return;
    sim.sightings[SAW_PARTIAL_ANSWER]++;
    call->answer_begun = true;
    require(router_attempt_answering(attempt->handle) == call, HONEST_ANSWER,
            "part of an answer went to another caller");
}

static struct attempt *first_after(const struct channel *channel, int stream)
{
    struct attempt *attempt = TAILQ_FIRST(&channel->attempts);
    while (attempt && attempt->stream <= stream)
        attempt = TAILQ_NEXT(attempt, in_list);
    return attempt;
}

void attempts_take(struct channel *channel, const struct frame *frame)
{
    struct attempt *attempt = first_after(channel, frame->stream - 1);
    if (!attempt || attempt->stream != frame->stream)
        return;
    if (frame->type == FRAME_PART)
        take_part(attempt);
    else if (frame->type == FRAME_REPLY)
        take_reply(attempt, frame);
    else
        end(attempt, frame->type == FRAME_REFUSE ? ROUTER_END_REFUSED : ROUTER_END_BROKEN);
}

void attempts_refuse_after(struct channel *channel, int last_stream)
{
    struct attempt *attempt;
    while ((attempt = first_after(channel, last_stream))) {
        sim.sightings[SAW_ABOVE_GOAWAY]++;
        end(attempt, ROUTER_END_REFUSED);
    }
}

void attempts_lose_channel(struct channel *channel)
{
    struct attempt *attempt;
    while ((attempt = TAILQ_FIRST(&channel->attempts))) {
        move_to(attempt, NULL);
        if (!channel->is_exporter)
            end(attempt, ROUTER_END_LOST);
        else if (attempt->stream)
            end(attempt, ROUTER_END_BROKEN);
    }
}

/* Callers with no discipline: they crowd a few volumes through one front, in bursts of identical
 * and of conflicting calls of every kind. They set deadlines, walk away, and never retry. */
#include "tests/router-sim/fleet/fleet.h"

enum {
    MAX_CALLS = 48,
    FIRST_CALL = 500, /* in the trace, its calls are numbered from here */
};

struct call {
    struct frame request;
    struct socket *socket; /* while it waits */
    struct event leave;
};

static struct crowd {
    struct service service;
    struct process process;
    struct socket *socket;
    struct call calls[MAX_CALLS];
    int call_count, waiting, volume_count, node_count, front;
    router_time longest_gap;
    struct event next;
} crowd;

static void call_over(struct call *call)
{
    call->socket = NULL;
    crowd.waiting--;
    unschedule(&call->leave);
}

static void receive(struct socket *socket, const struct frame *frame)
{
    for (struct call *call = crowd.calls; call < crowd.calls + crowd.call_count; call++) {
        bool is_reply = frame->type == FRAME_REPLY && frame->stream == call->request.stream;
        if (call->socket != socket || !(is_reply || frame->type == FRAME_CLOSED))
            continue;
        call_over(call);
        if (!is_reply)
            continue;
        trace("the crowd hears %s for call %d", word_for_code(frame->code), call->request.order);
        if (frame->code == ROUTER_OK && check_ok(frame, call->request.operation) &&
            is_attachment(call->request.operation))
            promise_make_if_latest(frame);
    }
}

static void leave(void *subject)
{
    struct call *call = subject;
    trace("the crowd gives up on call %d", call->request.order);
    socket_write(call->socket, (struct frame){.type = chance(50) ? FRAME_CANCEL : FRAME_RESET,
                                              .stream = call->request.stream});
    call_over(call);
}

static struct operation invent(void)
{
    static const enum router_kind OTHERS[] = {ROUTER_READ, ROUTER_MUTATE, ROUTER_OPAQUE,
                                              ROUTER_DELETE};
    struct operation operation = {0};
    if (crowd.call_count && chance(25)) {
        operation = crowd.calls[crowd.call_count - 1].request.operation;
    } else {
        operation.kind = chance(25)   ? OTHERS[random_below(4)]
                         : chance(50) ? ROUTER_PUBLISH
                                      : ROUTER_UNPUBLISH;
        operation.volume = MAX_VOLUMES - 1 - random_below(crowd.volume_count);
        bool all =
            operation.kind == ROUTER_DELETE || (operation.kind == ROUTER_UNPUBLISH && chance(10));
        operation.node = all ? ALL_NODES : random_below(crowd.node_count);
    }
    operation.is_for_snapshot = operation.kind == ROUTER_MUTATE && chance(50);
    operation.is_of_volume = operation.kind == ROUTER_DELETE;
    operation.crashes_replica = !fleet.all_fail && chance(1);
    operation.other_secret = chance(10);
    operation.single_node = chance(10);
    return operation;
}

static void call_front(struct operation operation)
{
    const struct service *front = fleet.busiest = fleet.fronts[crowd.front];
    if (!crowd.socket || crowd.socket->closed)
        crowd.socket = socket_dial(&crowd.process, front, receive, NULL);
    struct call *call = &crowd.calls[crowd.call_count];
    call->socket = crowd.socket;
    call->request = (struct frame){
        .type = FRAME_CALL,
        .stream = ++fleet.streams,
        .operation = operation,
        .timeout = chance(40) ? 0 : random_between(10 * MS, 25 * SECOND),
        .order = FIRST_CALL + crowd.call_count++,
    };
    crowd.waiting++;
    trace("the crowd sends call %d, %s, to %s", call->request.order, text_of(operation).text,
          front->name);
    socket_write(call->socket, call->request);
    if (chance(12))
        schedule(&call->leave, sim.now + random_between(0, 3 * SECOND), leave, call);
}

static void arrive(void *unused)
{
    struct operation operation = invent();
    if (!activity_of(operation)->unfencing)
        call_front(operation);
    router_time next = sim.now + random_between(0, chance(45) ? 5 * MS : crowd.longest_gap);
    if (next < fleet.work_ends && crowd.call_count < MAX_CALLS)
        schedule(&crowd.next, next, arrive, NULL);
}

void crowd_start(void)
{
    crowd = (struct crowd){
        .service = {.name = "the crowd", .host = ORCHESTRATOR_HOST},
        .process.service = &crowd.service,
    };
    if (fleet.orderly_volumes == MAX_VOLUMES)
        return;
    crowd.volume_count = 1 + random_below(MAX_VOLUMES - fleet.orderly_volumes);
    crowd.node_count = 1 + random_below(MAX_NODES);
    crowd.front = random_below(fleet.front_count);
    crowd.longest_gap = random_between(1, 4) * SECOND;
    if (fleet.all_fail) { /* it takes two volumes to demote, and time to see a demotion end */
        crowd.volume_count = MAX_VOLUMES;
        crowd.longest_gap *= 2;
    }
    schedule(&crowd.next, random_between(0, 100 * MS), arrive, NULL);
}

bool crowd_is_done(void)
{
    return !crowd.waiting && !crowd.next.pending;
}

/* A driver. It ignores cancellation, and finishes its old calls when it wakes. */
#include "tests/router-sim/fleet/fleet.h"

struct replica {
    LIST_HEAD(, work) working;
    router_time unready_until, refusing_until;
};

static void finish(struct work *work)
{
    LIST_REMOVE(work, in_replica);
    fleet.unfinished_work--;
}

/* The provider acts first. The answer follows, and a fault can come between the two. */
static void step(void *subject)
{
    struct work *work = subject;
    if (!work->applied) {
        work->applied = true;
        work->code = provider_carry_out(work);
        task_run_by(&work->step, sim.now + random_between(0, chance(8) ? 3 * SECOND : 5 * MS));
        return;
    }
    finish(work);
    struct frame reply = {
        .type = FRAME_REPLY, .stream = work->request.stream, .code = work->code, .work = work};
    if (!work->was_reset)
        socket_write(work->socket, reply);
}

static void begin(struct replica *replica, struct socket *socket, const struct frame *request)
{
    struct work *work = fleet_allocate(sizeof *work);
    work->socket = socket;
    work->request = *request;
    LIST_INSERT_HEAD(&replica->working, work, in_replica);
    fleet.unfinished_work++;
    trace_detail("%s starts on call %d", name_of(socket->process), request->order);
    check_started(work);

    router_time longest = chance(3) ? 2 * fleet.front_config.call_timeout : SECOND;
    task_init(&work->step, socket->process, step, work);
    task_run_by(&work->step, sim.now + random_between(0, longest));
}

static void serve(struct socket *socket, const struct frame *frame)
{
    struct replica *replica = socket->process->state;
    if (frame->type == FRAME_PLUGIN_INFO || frame->type == FRAME_PROBE) {
        struct frame reply = {
            .type = FRAME_REPLY, .stream = frame->stream, .ready = !during(replica->unready_until)};
        socket_write(socket, reply);
    } else if (frame->type == FRAME_CALL && during(replica->refusing_until)) {
        socket_write(socket, (struct frame){.type = FRAME_REFUSE, .stream = frame->stream});
    } else if (frame->type == FRAME_CALL) {
        begin(replica, socket, frame);
    }
}

static void *start(struct process *process)
{
    return fleet_allocate(sizeof(struct replica));
}

static void land_without_process(void *work)
{
    fleet.unfinished_work--;
    provider_carry_out(work);
}

/* The provider may already have a request, and carries it out though nobody waits. */
static void killed(struct process *process)
{
    struct replica *replica = process->state;
    struct work *work;
    while ((work = LIST_FIRST(&replica->working))) {
        finish(work);
        if (!work->applied && chance(15)) {
            fleet.unfinished_work++;
            schedule(&work->without_process, sim.now + random_between(0, 5 * SECOND),
                     land_without_process, work);
        }
    }
}

void replica_turn_unready(struct process *process, router_time until)
{
    ((struct replica *)process->state)->unready_until = until;
}

void replica_refuse_calls(struct process *process, router_time until)
{
    ((struct replica *)process->state)->refusing_until = until;
}

void replica_reset_call(struct process *process)
{
    struct work *work = LIST_FIRST(&((struct replica *)process->state)->working);
    if (!work || work->was_reset)
        return;
    trace("%s resets the stream of call %d, and works on", name_of(process), work->request.order);
    work->was_reset = true;
    socket_write(work->socket, (struct frame){.type = FRAME_RESET, .stream = work->request.stream});
}

const struct program REPLICA = {.start = start, .serve = serve, .killed = killed};

/* A driver. It ignores cancellation, and finishes its old calls when it wakes. */
#include "tests/router-sim/fleet/csimux.h"

struct replica {
    TAILQ_HEAD(, work) working; /* oldest first, which is the order of each lock */
    router_time unready_until, refusing_until;
};

static struct work *first_on_volume(const struct replica *replica, const struct work *like)
{
    struct work *work = TAILQ_FIRST(&replica->working);
    while (work && activity_of(work->request.operation) != activity_of(like->request.operation))
        work = TAILQ_NEXT(work, in_replica);
    return work;
}

static void count_work(const struct work *work, int change)
{
    fleet.unfinished_work += change;
    activity_of(work->request.operation)->works += change;
}

static void finish(struct replica *replica, struct work *work)
{
    TAILQ_REMOVE(&replica->working, work, in_replica);
    count_work(work, -1);
}

static void proceed(struct work *work)
{
    router_time longest = chance(3) ? 2 * fleet.front_config.call_timeout : SECOND;
    task_run_by(&work->step, sim.now + random_between(0, longest));
}

static bool came_after_its_like(const struct work *work)
{
    const struct work *other = work->older;
    while (other && (other->socket->process->service != work->socket->process->service ||
                     !same_operation(other->request.operation, work->request.operation) ||
                     fronts_attempt(other)->written < fronts_attempt(work)->written))
        other = other->older;
    return other != NULL;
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
    struct replica *replica = work->socket->process->state;
    finish(replica, work);
    struct work *waiting = fleet.locking == LOCK_WAITS ? first_on_volume(replica, work) : NULL;
    if (waiting)
        proceed(waiting);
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
    work->orphaned = ROUTER_NEVER;
    bool locked = fleet.locking != NO_LOCK && first_on_volume(replica, work);
    if (locked && fleet.locking == LOCK_ABORTS) {
        trace("%s aborts call %d, since its volume is busy", name_of(socket->process),
              request->order);
        socket_write(
            socket,
            (struct frame){.type = FRAME_REPLY, .stream = request->stream, .code = ROUTER_ABORTED});
        return;
    }
    work->older = fleet.works;
    fleet.works = work;
    work->came_after_its_like = came_after_its_like(work);
    TAILQ_INSERT_TAIL(&replica->working, work, in_replica);
    count_work(work, 1);
    trace_detail("%s starts on call %d", name_of(socket->process), request->order);
    check_started(work);
    task_init(&work->step, socket->process, step, work);
    if (!locked)
        proceed(work);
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
    struct replica *replica = fleet_allocate(sizeof *replica);
    TAILQ_INIT(&replica->working);
    return replica;
}

static void land_without_process(void *work)
{
    count_work(work, -1);
    provider_carry_out(work);
}

/* The provider may already have a request, and carries it out though nobody waits. */
static void killed(struct process *process)
{
    struct replica *replica = process->state;
    struct work *work;
    while ((work = TAILQ_FIRST(&replica->working))) {
        finish(replica, work);
        if (!work->applied && work->step.event.pending && chance(15)) {
            work->orphaned = sim.now;
            count_work(work, 1);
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
    struct work *work = TAILQ_FIRST(&((struct replica *)process->state)->working);
    if (!work || work->was_reset)
        return;
    trace("%s resets the stream of call %d, and works on", name_of(process), work->request.order);
    work->was_reset = true;
    socket_write(work->socket, (struct frame){.type = FRAME_RESET, .stream = work->request.stream});
}

const struct program REPLICA = {.start = start, .serve = serve, .killed = killed};

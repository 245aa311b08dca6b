/* A driver. It finishes its old calls when it wakes. It ignores deadlines and cancellation, or
 * else stops waiting for the provider, which may go on. */
#include "tests/router-sim/fleet/csimux.h"

struct replica {
    TAILQ_HEAD(, work) working; /* oldest first, which is the order of each lock */
    router_time ill_until[AILMENTS];
};

struct held_probe {
    struct task answer;
    struct socket *socket;
    int stream;
};

static bool same_lock(struct operation one, struct operation other)
{
    return needs_ledger(one) && needs_ledger(other) && activity_of(one) == activity_of(other) &&
           (!fleet.locks_each_node || one.node == other.node);
}

static struct work *first_on_volume(const struct replica *replica, const struct work *like)
{
    struct work *work = TAILQ_FIRST(&replica->working);
    while (work && !same_lock(work->request.operation, like->request.operation))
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
    if (fronts_attempt(work)->call->is_repair && chance(30)) /* for a new claim to get ahead */
        longest += 3 * SECOND;
    /* A call that outlasts its timeout is a fault, and its fence may last --fence-timeout. */
    if (fleet.has_rested)
        longest = SECOND;
    const struct replica *replica = work->socket->process->state;
    task_run_by(&work->step,
                latest(sim.now, replica->ill_until[HANGS_ON_CALLS]) + random_between(0, longest));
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

static void conclude(struct work *work, struct frame reply)
{
    struct replica *replica = work->socket->process->state;
    bool had_lock = first_on_volume(replica, work) == work;
    unschedule(&work->step.event);
    unschedule(&work->deadline.event);
    finish(replica, work);
    struct work *waiting =
        had_lock && fleet.locking == LOCK_WAITS ? first_on_volume(replica, work) : NULL;
    if (waiting)
        proceed(waiting);
    reply.type = FRAME_REPLY;
    reply.stream = work->request.stream;
    if (!work->was_reset)
        socket_write(work->socket, reply);
}

static void land_without_process(void *work)
{
    count_work(work, -1);
    provider_carry_out(work);
}

static void leave_to_provider(struct work *work)
{
    count_work(work, 1);
    schedule(&work->without_process, sim.now + random_between(0, 5 * SECOND), land_without_process,
             work);
}

static void stop_waiting(void *subject)
{
    struct work *work = subject;
    trace("%s stops waiting for call %d", name_of(work->socket->process), work->request.order);
    work->let_go = sim.now;
    if (!work->applied && work->step.event.pending && chance(50) && !fleet.is_within_limits)
        leave_to_provider(work);
    conclude(work, (struct frame){.code = chance(50) ? ROUTER_DEADLINE_EXCEEDED : ROUTER_INTERNAL});
}

static bool heeds_caller(const struct work *work)
{
    return fleet.honours_deadlines && !is_provisioning(work->request.operation);
}

static void cancel(const struct replica *replica, const struct frame *frame)
{
    struct work *work = TAILQ_FIRST(&replica->working);
    while (work && work->request.stream != frame->stream)
        work = TAILQ_NEXT(work, in_replica);
    if (work && heeds_caller(work)) {
        work->was_reset = true;
        stop_waiting(work);
    }
}

/* The provider acts first. The answer follows, and a fault can come between the two. */
static void step(void *subject)
{
    struct work *work = subject;
    if (!work->applied) {
        work->applied = true;
        work->code = provider_carry_out(work);
        bool in_parts = !needs_ledger(work->request.operation) && !work->was_reset && chance(30);
        if (in_parts)
            socket_write(work->socket,
                         (struct frame){.type = FRAME_PART, .stream = work->request.stream});
        task_run_by(&work->step,
                    sim.now + random_between(0, in_parts || chance(8) ? 3 * SECOND : 5 * MS));
        return;
    }
    conclude(work, (struct frame){.code = work->code, .work = work});
}

static void begin(struct replica *replica, struct socket *socket, const struct frame *request)
{
    struct work *work = fleet_allocate(sizeof *work);
    work->socket = socket;
    work->request = *request;
    work->orphaned = work->let_go = ROUTER_NEVER;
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
    const struct work *other;
    TAILQ_FOREACH (other, &replica->working, in_replica)
        sim.sightings[SAW_OVERLAP] += fleet.locks_each_node && is_attachment(request->operation) &&
                                      is_attachment(other->request.operation) &&
                                      !same_lock(other->request.operation, request->operation);
    TAILQ_INSERT_TAIL(&replica->working, work, in_replica);
    count_work(work, 1);
    trace_detail("%s starts on call %d", name_of(socket->process), request->order);
    check_started(work);
    task_init(&work->step, socket->process, step, work);
    task_init(&work->deadline, socket->process, stop_waiting, work);
    if (request->timeout && heeds_caller(work))
        task_run_by(&work->deadline, sim.now + request->timeout);
    if (!locked)
        proceed(work);
    faults_note_call(socket->process, request->operation);
}

static void answer_probe(struct socket *socket, int stream)
{
    const struct replica *replica = socket->process->state;
    socket_write(socket,
                 (struct frame){
                     .type = FRAME_REPLY,
                     .stream = stream,
                     .code = during(replica->ill_until[FAILS_PROBES]) ? ROUTER_INTERNAL : ROUTER_OK,
                     .ready = !during(replica->ill_until[NOT_READY]),
                 });
}

static void release_probe(void *subject)
{
    const struct held_probe *probe = subject;
    answer_probe(probe->socket, probe->stream);
}

static void hold_probe(struct socket *socket, int stream, router_time until)
{
    struct held_probe *probe = fleet_allocate(sizeof *probe);
    *probe = (struct held_probe){.socket = socket, .stream = stream};
    task_init(&probe->answer, socket->process, release_probe, probe);
    task_run_by(&probe->answer, until);
}

static void serve(struct socket *socket, const struct frame *frame)
{
    struct replica *replica = socket->process->state;
    if (frame->type == FRAME_PLUGIN_INFO) {
        socket_write(socket, (struct frame){.type = FRAME_REPLY,
                                            .stream = frame->stream,
                                            .plugin = socket->process->is_foreign ? FOREIGN_PLUGIN
                                                                                  : PLUGIN});
    } else if (frame->type == FRAME_PROBE && during(replica->ill_until[SLOW_PROBES])) {
        hold_probe(socket, frame->stream, replica->ill_until[SLOW_PROBES]);
    } else if (frame->type == FRAME_PROBE) {
        answer_probe(socket, frame->stream);
    } else if (frame->type == FRAME_CANCEL) {
        cancel(replica, frame);
    } else if (frame->type == FRAME_CALL &&
               (during(replica->ill_until[FAILS_CALLS]) || always_fails(frame->operation))) {
        activity_of(frame->operation)->refused = true;
        socket_write(
            socket,
            (struct frame){.type = FRAME_REPLY, .stream = frame->stream, .code = ROUTER_INTERNAL});
    } else if (frame->type == FRAME_CALL && during(replica->ill_until[REFUSES_CALLS])) {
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

/* The provider may already have a request, and carries it out though nobody waits. */
static void killed(struct process *process)
{
    struct replica *replica = process->state;
    struct work *work;
    for (work = fleet.works; work; work = work->older) {
        if (work->socket->process == process && work->without_process.pending)
            work->orphaned = sim.now;
    }
    while ((work = TAILQ_FIRST(&replica->working))) {
        finish(replica, work);
        if (!work->applied && work->step.event.pending && chance(15) && !fleet.is_within_limits) {
            work->orphaned = sim.now;
            leave_to_provider(work);
        }
    }
}

void replica_fall_ill(struct process *process, enum ailment ailment, router_time until)
{
    ((struct replica *)process->state)->ill_until[ailment] = until;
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

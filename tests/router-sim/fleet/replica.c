/* A driver. It looks at the provider, asks it for a change, and waits for that. It carries on with
 * its old calls when it wakes, but asks for nothing more once it has seen that a caller is gone. */
#include "tests/router-sim/fleet/csimux.h"

#define CACHE_LIFE (600 * SECOND)

struct replica {
    TAILQ_HEAD(, work) working; /* oldest first, which is the order of each lock */
    router_time ill_until[AILMENTS];
    struct {
        unsigned disks;
        router_time until;
    } lists[MAX_NODES];
};

struct held_probe {
    struct task answer;
    struct socket *socket;
    int stream;
};

static bool changes_list(struct operation operation)
{
    return fleet.driver->writes_lists && is_attachment(operation) && operation.node != ALL_NODES;
}

static bool same_lock(struct operation one, struct operation other)
{
    if (changes_list(one) || changes_list(other))
        return changes_list(one) && changes_list(other) && one.node == other.node;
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

static void finish(struct replica *replica, struct work *work)
{
    TAILQ_REMOVE(&replica->working, work, in_replica);
    work_count(work, -1);
    work->let_go = sim.now;
    sim.sightings[SAW_LATE_LANDING] += work->landing.pending;
    provider_note_let_go(work);
}

/* A call that outlasts its timeout is a fault. */
static router_time time_for_a_step(const struct work *work)
{
    router_time longest = chance(2) && !fleet.has_rested && !fleet.is_unscaled
                              ? 2 * fleet.front_config.call_timeout
                              : SECOND / 2;
    if (fronts_attempt(work)->call->is_repair && chance(30)) /* for a new claim to get ahead */
        longest += 3 * SECOND;
    return random_between(0, longest);
}

static void proceed(struct work *work)
{
    const struct replica *replica = work->socket->process->state;
    task_run_by(&work->step,
                latest(sim.now, replica->ill_until[HANGS_ON_CALLS]) + time_for_a_step(work));
}

static void conclude(struct work *work, struct frame reply)
{
    struct replica *replica = work->socket->process->state;
    bool had_lock = first_on_volume(replica, work) == work;
    unschedule(&work->step.event);
    unschedule(&work->deadline.event);
    finish(replica, work);
    if (changes_list(work->request.operation) && work->stage > ASKING && reply.code != ROUTER_OK)
        replica->lists[work->request.operation.node].until = 0;
    struct work *waiting =
        had_lock && fleet.locking == LOCK_WAITS ? first_on_volume(replica, work) : NULL;
    if (waiting)
        proceed(waiting);
    reply.type = FRAME_REPLY;
    reply.stream = work->request.stream;
    if (!work->was_reset)
        socket_write(work->socket, reply);
}

static void stop_waiting(void *subject)
{
    struct work *work = subject;
    trace("%s stops waiting for call %d", name_of(work->socket->process), work->request.order);
    conclude(work, (struct frame){.code = chance(50) ? ROUTER_DEADLINE_EXCEEDED : ROUTER_INTERNAL});
}

/* Some wait on, with their lock held, for what they have asked for already. */
static void lose_context(void *subject)
{
    struct work *work = subject;
    if (fleet.honours_deadlines || work->stage < WAITING)
        stop_waiting(work);
    else
        provider_note_let_go(work);
}

static void lose_caller(struct work *work)
{
    work->was_reset = true;
    lose_context(work);
}

static void cancel(struct replica *replica, const struct socket *socket, const struct frame *frame)
{
    for (struct work *work = TAILQ_FIRST(&replica->working), *next; work; work = next) {
        next = TAILQ_NEXT(work, in_replica);
        if (work->socket == socket &&
            (frame->type == FRAME_CLOSED || work->request.stream == frame->stream))
            lose_caller(work);
    }
}

/* A fault can come between the provider's work and the answer. */
static void answer_soon(struct work *work, int code)
{
    work->stage = ANSWERING;
    work->code = code;
    bool in_parts = !needs_ledger(work->request.operation) && !work->was_reset && chance(30);
    if (in_parts)
        socket_write(work->socket,
                     (struct frame){.type = FRAME_PART, .stream = work->request.stream});
    unschedule(&work->step.event);
    task_run_by(&work->step,
                sim.now + random_between(0, in_parts || chance(8) ? 3 * SECOND : 5 * MS));
}

/* It takes a disk from another node by a change to that node's list too. */
static void note_taken(struct replica *replica, struct operation operation)
{
    unsigned others = ~(1U << operation.volume);
    for (int node = 0; node < MAX_NODES; node++)
        replica->lists[node].disks &= node == operation.node ? ~0U : others;
    struct work *work;
    TAILQ_FOREACH (work, &replica->working, in_replica) {
        struct operation other = work->request.operation;
        work->list &=
            other.node == operation.node || other.volume == operation.volume ? ~0U : others;
    }
}

void replica_hear_provider(struct work *work)
{
    struct operation operation = work->request.operation;
    if (changes_list(operation) && adds(operation))
        note_taken(work->socket->process->state, operation);
    if (work->let_go == ROUTER_NEVER)
        answer_soon(work, work->code);
}

/* It sees nothing of what the provider has yet to do. */
static bool looks_done(struct work *work)
{
    struct operation operation = work->request.operation;
    if (changes_list(operation)) {
        struct replica *replica = work->socket->process->state;
        if (!during(replica->lists[operation.node].until)) {
            replica->lists[operation.node].disks = provider_list_of(work);
            replica->lists[operation.node].until = sim.now + CACHE_LIFE;
        }
        unsigned before = replica->lists[operation.node].disks, bit = 1U << operation.volume;
        work->list = adds(operation) ? before | bit : before & ~bit;
        return work->list == before && attachment_of(operation)->attached == adds(operation);
    }
    return is_attachment(operation) && operation.node != ALL_NODES &&
           !(fleet.driver->does_not_look && !adds(operation)) &&
           attachment_of(operation)->attached == adds(operation);
}

static void look(struct work *work)
{
    struct operation operation = work->request.operation;
    work->carried_out = sim.now;
    if (chance(fleet.has_claims && adds(operation) ? 15 : 3)) { /* the provider throttles */
        activity_of(operation)->refused = true;
        answer_soon(work, ROUTER_UNAVAILABLE);
    } else if (fleet.driver->writes_lists && is_attachment(operation) && !changes_list(operation)) {
        answer_soon(work, ROUTER_INVALID_ARGUMENT); /* it has to be told the node */
    } else if ((!is_attachment(operation) && !is_provisioning(operation)) || looks_done(work)) {
        trace_detail("%s finds nothing to do for call %d", name_of(work->socket->process),
                     work->request.order);
        check_started(work);
        answer_soon(work, ROUTER_OK);
    } else {
        work->stage = ASKING;
        task_run_by(&work->step, sim.now + random_between(0, chance(20) ? 300 * MS : 5 * MS));
    }
}

static void ask(struct work *work)
{
    int refusal = provider_accept(work, time_for_a_step(work));
    if (refusal) {
        answer_soon(work, refusal);
        return;
    }
    work->stage = WAITING;
    struct replica *replica = work->socket->process->state;
    if (changes_list(work->request.operation))
        replica->lists[work->request.operation.node].disks = work->list;
    if (during(fleet.faults_end) && chance(fleet.percent_given_up)) {
        activity_of(work->request.operation)->refused = true;
        task_run_by(&work->step, sim.now + random_between(0, work->landing.at - sim.now));
    }
}

static void step(void *subject)
{
    struct work *work = subject;
    if (work->stage == LOOKING)
        look(work);
    else if (work->stage == ASKING)
        ask(work);
    else if (work->stage == WAITING)
        stop_waiting(work);
    else
        conclude(work, (struct frame){.code = work->code, .work = work});
}

static void begin(struct replica *replica, struct socket *socket, const struct frame *request)
{
    struct work *work = fleet_allocate(sizeof *work);
    work->socket = socket;
    work->request = *request;
    work->let_go = ROUTER_NEVER;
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
    const struct work *other;
    TAILQ_FOREACH (other, &replica->working, in_replica)
        sim.sightings[SAW_OVERLAP] += fleet.locks_each_node && is_attachment(request->operation) &&
                                      is_attachment(other->request.operation) &&
                                      !same_lock(other->request.operation, request->operation);
    TAILQ_INSERT_TAIL(&replica->working, work, in_replica);
    work_count(work, 1);
    trace_detail("%s starts on call %d", name_of(socket->process), request->order);
    if (!fleet.driver->busy_node || !is_attachment(request->operation)) /* or it may do nothing */
        check_started(work);
    task_init(&work->step, socket->process, step, work);
    task_init(&work->deadline, socket->process, lose_context, work);
    if (request->timeout)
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
        socket_write(socket,
                     (struct frame){.type = FRAME_REPLY,
                                    .stream = frame->stream,
                                    .plugin = socket->process->is_foreign ? FOREIGN_PLUGIN
                                                                          : fleet.driver->plugin});
    } else if (frame->type == FRAME_PROBE && during(replica->ill_until[SLOW_PROBES])) {
        hold_probe(socket, frame->stream, replica->ill_until[SLOW_PROBES]);
    } else if (frame->type == FRAME_PROBE) {
        answer_probe(socket, frame->stream);
    } else if (frame->type == FRAME_CANCEL || frame->type == FRAME_CLOSED) {
        cancel(replica, socket, frame);
    } else if (frame->type == FRAME_CALL &&
               (during(replica->ill_until[FAILS_CALLS]) || always_fails(frame->operation))) {
        activity_of(frame->operation)->refused = true;
        socket_write(
            socket,
            (struct frame){.type = FRAME_REPLY, .stream = frame->stream, .code = ROUTER_INTERNAL});
    } else if (frame->type == FRAME_CALL && socket->process->is_foreign) {
        activity_of(frame->operation)->refused = true;
        socket_write(
            socket,
            (struct frame){.type = FRAME_REPLY, .stream = frame->stream, .code = ROUTER_NOT_FOUND});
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

static void killed(struct process *process)
{
    struct replica *replica = process->state;
    for (struct work *work; (work = TAILQ_FIRST(&replica->working));)
        finish(replica, work);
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
    trace("%s resets the stream of call %d", name_of(process), work->request.order);
    socket_write(work->socket, (struct frame){.type = FRAME_RESET, .stream = work->request.stream});
    lose_caller(work);
}

const struct program REPLICA = {.start = start, .serve = serve, .killed = killed};

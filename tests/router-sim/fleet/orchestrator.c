/* Moves volumes among nodes, and creates and deletes others. Only an OK lets it go on to the next
 * step, except that it may give up on an attach and detach instead. It retries through any front.
 */
#include "tests/router-sim/fleet/fleet.h"

/* Or, if the volume is multi-node, one node's use of it. */
struct volume {
    struct operation wanted;
    int step; /* rises with each new `wanted` */
    bool achieved;
    int waiting; /* calls of this step */
    int front;
    struct event next, duplicate;
};

struct call {
    LIST_ENTRY(call) in_waiting;
    struct volume *volume;
    struct socket *socket;
    struct frame request;
    int step;
    struct event give_up;
};

static struct orchestrator {
    struct service service;
    struct process process;
    struct socket *sockets[MAX_FRONTS];
    struct volume volumes[MAX_VOLUMES + 1]; /* the last in use may stand for each disk in turn */
    LIST_HEAD(, call) waiting;
    int volume_count, node_count, calls;
    /* Its habits, in percent. */
    int roams, duplicates, sets_deadline, walks_away, drops_claims;
    router_time longest_rest;
} orchestrator;

static void next_step(void *subject);
static void retry(void *subject);

static void call_over(struct call *call, const struct frame *ok)
{
    struct volume *volume = call->volume;
    LIST_REMOVE(call, in_waiting);
    unschedule(&call->give_up);
    if (call->step != volume->step || volume->achieved)
        return;
    volume->waiting--;
    if (ok) {
        volume->achieved = true;
        unschedule(&volume->duplicate);
        promise_make(ok);
        claim_note_achieved(ok);
        router_time rest = random_between(0, chance(40) ? 50 * MS : orchestrator.longest_rest);
        schedule(&volume->next, sim.now + rest, next_step, volume);
    } else if (volume->waiting == 0) {
        unschedule(&volume->duplicate);
        schedule(&volume->next, sim.now + random_between(0, chance(50) ? 20 * MS : 2 * SECOND),
                 retry, volume);
    }
}

static void lose_calls_on(const struct socket *socket)
{
    struct call *next;
    for (struct call *call = LIST_FIRST(&orchestrator.waiting); call; call = next) {
        next = LIST_NEXT(call, in_waiting);
        if (call->socket == socket) {
            trace("orchestrator loses the connection of call %d", call->request.order);
            call_over(call, NULL);
        }
    }
}

static void receive(struct socket *socket, const struct frame *frame)
{
    if (frame->type == FRAME_CLOSED)
        lose_calls_on(socket);
    if (frame->type != FRAME_REPLY)
        return;
    struct call *call;
    LIST_FOREACH(call, &orchestrator.waiting, in_waiting)
    {
        if (call->request.stream == frame->stream)
            break;
    }
    if (!call)
        return;
    trace("orchestrator hears %s for call %d", word_for_code(frame->code), call->request.order);
    bool ok = frame->code == ROUTER_OK && check_ok(frame, call->request.operation);
    sim.sightings[SAW_OK] += ok;
    call_over(call, ok ? frame : NULL);
}

static void cancel(void *subject)
{
    struct call *call = subject;
    trace("orchestrator gives up on call %d", call->request.order);
    socket_write(call->socket,
                 (struct frame){.type = FRAME_CANCEL, .stream = call->request.stream});
    call_over(call, NULL);
}

/* As when its leader moves, and the old one's connection stays open. */
static void forget(void *subject)
{
    struct call *call = subject;
    trace("orchestrator forgets call %d", call->request.order);
    call_over(call, NULL);
}

static void hang_up(void *subject)
{
    struct socket *socket = ((struct call *)subject)->socket;
    socket_close(socket);
    lose_calls_on(socket);
}

static void call_front(struct volume *volume, int front)
{
    struct socket **socket = &orchestrator.sockets[front];
    if (!*socket || (*socket)->closed)
        *socket = socket_dial(&orchestrator.process, fleet.fronts[front], receive, NULL);

    struct call *call = fleet_allocate(sizeof *call);
    *call = (struct call){.volume = volume, .socket = *socket, .step = volume->step};
    call->request = (struct frame){
        .type = FRAME_CALL,
        .stream = ++fleet.streams,
        .operation = volume->wanted,
        .order = ++orchestrator.calls,
    };
    if (chance(orchestrator.sets_deadline)) {
        call->request.timeout = random_between(500 * MS, 12 * SECOND);
        schedule(&call->give_up, sim.now + call->request.timeout, cancel, call);
    } else if (chance(orchestrator.walks_away)) {
        void (*leave)(void *) = chance(50) ? forget : chance(50) ? cancel : hang_up;
        schedule(&call->give_up, sim.now + random_between(0, 4 * SECOND), leave, call);
    }
    LIST_INSERT_HEAD(&orchestrator.waiting, call, in_waiting);
    volume->waiting++;
    trace("orchestrator sends call %d, %s, to %s", call->request.order,
          text_of(volume->wanted).text, fleet.fronts[front]->name);
    fleet.busiest = fleet.fronts[front];
    socket_write(*socket, call->request);
}

static void duplicate(void *subject)
{
    struct volume *volume = subject;
    if (activity_of(volume->wanted)->unfencing)
        return;
    sim.sightings[SAW_DUPLICATE]++;
    int onward = 1 + random_below(fleet.front_count - 1);
    call_front(volume, (volume->front + onward) % fleet.front_count);
}

static void ask(struct volume *volume, int percent_elsewhere)
{
    if (chance(percent_elsewhere))
        volume->front = random_below(fleet.front_count);
    call_front(volume, volume->front);
    router_time longest = fleet.has_claims ? 600 * MS : 3 * SECOND;
    if (fleet.front_count > 1 && chance(orchestrator.duplicates))
        schedule(&volume->duplicate, sim.now + random_between(0, longest), duplicate, volume);
}

static void want(struct volume *volume, enum router_kind kind)
{
    volume->wanted.kind = kind;
    volume->step++;
    volume->achieved = false;
    volume->waiting = 0;
    promise_release(volume->wanted);
    claim_note_wanted(volume->wanted);
    ask(volume, orchestrator.roams);
}

/* Its calls that are still out run on, and their answers are ignored. */
static void leave_node(struct volume *volume)
{
    if (!fleet.has_claims || !chance(orchestrator.drops_claims)) {
        want(volume, ROUTER_UNPUBLISH);
        return;
    }
    volume->wanted.kind = ROUTER_UNPUBLISH;
    volume->step++;
    volume->achieved = true;
    claim_drop(volume->wanted);
    router_time rest = chance(40) ? SECOND : 3 * fleet.audit_config.interval;
    schedule(&volume->next, sim.now + random_between(0, rest), next_step, volume);
}

static bool waits_for_operator(struct volume *volume, void (*then)(void *))
{
    bool waits = activity_of(volume->wanted)->unfencing;
    if (waits)
        schedule(&volume->next, sim.now + 200 * MS, then, volume);
    return waits;
}

static void retry(void *subject)
{
    struct volume *volume = subject;
    if (waits_for_operator(volume, retry))
        return;
    if (volume->wanted.kind == ROUTER_PUBLISH && chance(25)) {
        sim.sightings[SAW_ATTACH_GIVEN_UP]++;
        leave_node(volume);
    } else {
        ask(volume, 60);
    }
}

static void next_step(void *subject)
{
    struct volume *volume = subject;
    if (!during(fleet.work_ends) || waits_for_operator(volume, next_step))
        return;
    if (is_provisioning(volume->wanted)) {
        if (volume->wanted.kind == ROUTER_CREATE) {
            want(volume, ROUTER_DELETE);
        } else if (volume->wanted.volume + 1 < MAX_DISKS) {
            volume->wanted.volume++;
            want(volume, ROUTER_CREATE);
        }
        return;
    }
    if (volume->wanted.kind == ROUTER_PUBLISH) {
        leave_node(volume);
        return;
    }
    if (!fleet.multi_node && chance(50))
        volume->wanted.node = random_below(orchestrator.node_count);
    want(volume, ROUTER_PUBLISH);
}

void orchestrator_start(void)
{
    orchestrator = (struct orchestrator){
        .service = {.name = "orchestrator", .host = ORCHESTRATOR_HOST},
        .process.service = &orchestrator.service,
    };
    orchestrator.volume_count = 1 + random_below(MAX_VOLUMES);
    orchestrator.node_count = 1 + random_below(MAX_NODES);
    orchestrator.roams = 25 * random_below(3);
    orchestrator.duplicates = chance(30) ? (fleet.has_claims ? 70 : 20) : 0;
    orchestrator.sets_deadline = 40 * random_below(3);
    orchestrator.walks_away = 30 * random_below(3);
    orchestrator.longest_rest = random_between(1, 8) * SECOND;
    orchestrator.drops_claims = fleet.has_claims ? 30 + 30 * random_below(3) : 0;
    if (fleet.faultless) {
        orchestrator.roams = 100;
        orchestrator.duplicates = orchestrator.sets_deadline = orchestrator.walks_away = 0;
    }
    if (orchestrator.volume_count > fleet.orderly_volumes)
        orchestrator.volume_count = fleet.orderly_volumes;
    int attached_volumes = orchestrator.volume_count;
    orchestrator.volume_count += !fleet.has_claims && !fleet.all_fail && chance(50);
    for (int i = 0; i < orchestrator.volume_count; i++) {
        struct volume *volume = &orchestrator.volumes[i];
        volume->wanted = i < attached_volumes
                             ? (struct operation){.kind = ROUTER_UNPUBLISH, .volume = i}
                             : (struct operation){.kind = ROUTER_DELETE};
        if (fleet.multi_node && i < attached_volumes)
            volume->wanted = (struct operation){.kind = ROUTER_UNPUBLISH, .node = i};
        volume->achieved = true;
        schedule(&volume->next, random_between(0, SECOND), next_step, volume);
    }
}

void orchestrator_hurry(int volume)
{
    for (int i = 0; i < orchestrator.volume_count; i++) {
        struct volume *each = &orchestrator.volumes[i];
        if (each->wanted.volume == volume && each->achieved && each->next.pending)
            schedule(&each->next, sim.now + random_between(0, chance(50) ? 30 * MS : SECOND),
                     next_step, each);
    }
}

bool orchestrator_is_done(void)
{
    for (int i = 0; i < orchestrator.volume_count; i++) {
        if (!orchestrator.volumes[i].achieved)
            return false;
    }
    return LIST_EMPTY(&orchestrator.waiting) && !during(fleet.work_ends);
}

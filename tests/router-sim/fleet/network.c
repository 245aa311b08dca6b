#include "tests/router-sim/fleet/fleet.h"

#define LONGEST_FLIGHT (3 * MS)

struct packet {
    STAILQ_ENTRY(packet) in_list;
    router_time arrives;
    struct frame frame;
};

static void mute(struct socket *socket, router_time until)
{
    socket->mute_until = latest(socket->mute_until, until);
    trouble_lasts(until);
}

/* A real orchestrator dials a unix socket. What is held up before that is no call yet. */
static bool is_from_orchestrator(const struct socket *to)
{
    return fleet.has_defaults && to->peer_host == ORCHESTRATOR_HOST;
}

static router_time arrival_time(struct socket *to)
{
    if (is_from_orchestrator(to))
        return sim.now;
    /* TCP backs off while it is cut off, so a connection can stay mute well after the repair. */
    router_time healed = fleet.cut_until[to->process->service->host][to->peer_host];
    if (during(healed) && to->mute_until < healed)
        mute(to, healed + random_between(0, chance(25) ? 15 * SECOND : 200 * MS));
    router_time leaves = latest(sim.now, to->mute_until);
    return latest(to->last_arrival, leaves + random_between(MS / 10, LONGEST_FLIGHT));
}

static void deliver(struct socket *to, const struct frame *frame)
{
    if (!to || to->closed)
        return;
    struct packet *packet = STAILQ_FIRST(&fleet.spare_packets);
    if (packet)
        STAILQ_REMOVE_HEAD(&fleet.spare_packets, in_list);
    else
        packet = fleet_allocate(sizeof *packet);
    packet->frame = *frame;
    packet->frame.arrived = packet->arrives = to->last_arrival = arrival_time(to);
    STAILQ_INSERT_TAIL(&to->inbox, packet, in_list);
    task_run_by(&to->read, packet->arrives);
}

static void shut(struct socket *socket)
{
    socket->closed = true;
    LIST_REMOVE(socket, in_process);
    unschedule(&socket->read.event);
    STAILQ_CONCAT(&fleet.spare_packets, &socket->inbox);
}

/* What any HTTP/2 library does before the program hears of a frame. */
static void take(struct socket *socket, const struct frame *frame)
{
    switch (frame->type) {
    case FRAME_PING:
        socket_write(socket, (struct frame){.type = FRAME_PONG});
        return;
    case FRAME_CLOSED:
        shut(socket);
        break;
    case FRAME_PLUGIN_INFO:
    case FRAME_PROBE:
    case FRAME_CALL:
        if (socket->going_away)
            return;
        socket->last_stream = frame->stream;
        break;
    default:
        break;
    }
    socket->receive(socket, frame);
}

/* One read gives all that has arrived. The end of the connection takes a read of its own. */
static void read_socket(void *subject)
{
    struct socket *socket = subject;
    struct packet *packet;
    for (bool first = true; (packet = STAILQ_FIRST(&socket->inbox)); first = false) {
        if (during(packet->arrives) || (packet->frame.type == FRAME_CLOSED && !first)) {
            task_run_by(&socket->read, latest(packet->arrives, sim.now + MS / 10));
            return;
        }
        sim.sightings[SAW_STALE_READ] +=
            packet->frame.type == FRAME_CALL && packet->arrives < socket->process->frozen_until;
        STAILQ_REMOVE_HEAD(&socket->inbox, in_list);
        take(socket, &packet->frame);
        STAILQ_INSERT_HEAD(&fleet.spare_packets, packet, in_list);
    }
}

static struct socket *socket_new(struct process *process, int peer_host,
                                 void (*receive)(struct socket *, const struct frame *))
{
    struct socket *socket = fleet_allocate(sizeof *socket);
    socket->process = process;
    socket->peer_host = peer_host;
    socket->receive = receive;
    STAILQ_INIT(&socket->inbox);
    task_init(&socket->read, process, read_socket, socket);
    LIST_INSERT_HEAD(&process->sockets, socket, in_process);
    return socket;
}

struct socket *socket_dial(struct process *from, const struct service *to,
                           void (*receive)(struct socket *, const struct frame *), void *owner)
{
    struct socket *socket = socket_new(from, to->host, receive);
    socket->owner = owner;
    if (to->process) {
        socket->peer = socket_new(to->process, from->service->host, to->program->serve);
        socket->peer->peer = socket;
        socket->peer->accepted = true;
    }
    deliver(socket, &(struct frame){.type = to->process ? FRAME_CONNECTED : FRAME_CLOSED,
                                    .is_refusal = !to->process});
    return socket;
}

void socket_write(struct socket *socket, struct frame frame)
{
    if (!socket->closed && !socket->severed)
        deliver(socket->peer, &frame);
}

/* What the network has yet to carry may be dropped with the socket that wrote it. */
static void drop_stuck_packets(struct socket *to)
{
    struct packet **rest = &STAILQ_FIRST(&to->inbox);
    while (*rest && (*rest)->arrives <= sim.now + LONGEST_FLIGHT)
        rest = &STAILQ_NEXT(*rest, in_list);
    *rest = NULL;
    to->inbox.stqh_last = rest;
}

void socket_close(struct socket *socket)
{
    /* A csimux asks its kernel to. */
    if (socket->peer && !socket->severed &&
        ((!socket->accepted && socket->process->service->program) || chance(50)))
        drop_stuck_packets(socket->peer);
    socket_write(socket, (struct frame){.type = FRAME_CLOSED});
    shut(socket);
}

void socket_go_away(struct socket *socket)
{
    if (!socket->going_away)
        socket_write(socket, (struct frame){.type = FRAME_GOAWAY, .stream = socket->last_stream});
    socket->going_away = true;
}

bool socket_awaits_call_on(const struct socket *socket, struct operation volume)
{
    const struct packet *packet = STAILQ_FIRST(&socket->inbox);
    while (packet && (packet->frame.type != FRAME_CALL ||
                      activity_of(packet->frame.operation) != activity_of(volume)))
        packet = STAILQ_NEXT(packet, in_list);
    return packet != NULL;
}

void hosts_cut_off(int host, int other, router_time until)
{
    until = latest(until, fleet.cut_until[host][other]);
    fleet.cut_until[host][other] = fleet.cut_until[other][host] = until;
}

void connection_mute(struct socket *socket, router_time until)
{
    mute(socket, until);
    mute(socket->peer, until);
}

void connection_sever(struct socket *socket)
{
    socket_write(socket, (struct frame){.type = FRAME_CLOSED});
    socket_write(socket->peer, (struct frame){.type = FRAME_CLOSED});
    socket->severed = socket->peer->severed = true;
}

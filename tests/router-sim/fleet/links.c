/* The connections from a csimux to one replica or exporter. */
#include "tests/router-sim/fleet/watch.h"

static void flush(void *subject)
{
    struct link *link = subject;
    if (!link->current)
        return;
    heartbeat_write(link);
    if (!during(link->full_until))
        attempts_write(link);
    csimux_rearm(link->csimux);
}

/* Writing is put off to the end of the loop's turn, since an action may not send an event. */
void link_flush(struct link *link)
{
    task_run_by(&link->flush, sim.now);
}

void csimux_run_out_of_streams(struct process *process, router_time until)
{
    struct csimux *csimux = process->state;
    struct link *link = &csimux->links[random_below(csimux->link_count)];
    link->full_until = latest(link->full_until, until);
    struct task *freed = fleet_allocate(sizeof *freed);
    task_init(freed, process, flush, link);
    task_run_by(freed, until);
}

void link_start(struct link *link, struct csimux *csimux, const struct service *target)
{
    *link = (struct link){.csimux = csimux, .target = target};
    TAILQ_INIT(&link->queue);
    task_init(&link->flush, csimux->process, flush, link);
}

static void on_closed(struct channel *channel, bool is_refusal)
{
    struct link *link = channel->link;
    struct router *router = link->csimux->router;
    if (channel->retired) {
        router_channel_closed(router, channel->retired);
        heartbeat_cut_off(channel, 0);
    } else {
        link->current = NULL;
        heartbeat_stop(link);
        health_note_failed(link);
        if (is_refusal)
            router_replica_refused(router, sim.now, link->handle);
        router_replica_down(router, sim.now, link->handle, "connection closed or refused");
    }
    attempts_lose_channel(channel);
}

static void on_going_away(struct channel *channel, int last_stream)
{
    struct link *link = channel->link;
    if (!channel->retired)
        router_replica_going_away(link->csimux->router, sim.now, link->handle);
    heartbeat_cut_off(channel, last_stream);
    attempts_refuse_after(channel, last_stream);
}

static void on_heard(struct channel *channel, const struct frame *frame)
{
    channel->quiet_since = sim.now;
    channel->is_exporter |= frame->has_report;
    if (channel->retired)
        router_channel_heard(channel->retired);
    else
        router_replica_heard(channel->link->handle);
    if (!channel->retired)
        channel->link->heard = sim.now;

    if (frame->type == FRAME_PONG && channel->retired)
        router_channel_pinged_back(channel->retired);
    if (frame->type == FRAME_PONG)
        channel->ping_is_out = false;
    else if (frame->type == FRAME_VOUCHED)
        exporter_take_answer(channel->link->csimux, frame->questions);
    else if (frame->type == FRAME_GOAWAY)
        on_going_away(channel, frame->stream);
    else if (!heartbeat_take(channel, frame))
        attempts_take(channel, frame);
}

static void receive(struct socket *socket, const struct frame *frame)
{
    struct channel *channel = socket->owner;
    if (frame->type == FRAME_CLOSED)
        on_closed(channel, frame->is_refusal);
    else if (frame->type != FRAME_CONNECTED)
        on_heard(channel, frame);
    else if (!channel->retired)
        router_replica_connected(channel->link->handle, is_local(socket));
    csimux_rearm(channel->link->csimux);
}

void link_hang_up(struct link *link)
{
    heartbeat_stop(link);
    link->current = NULL;
    struct socket *next;
    for (struct socket *socket = LIST_FIRST(&link->csimux->process->sockets); socket;
         socket = next) {
        next = LIST_NEXT(socket, in_process);
        if (!socket->accepted && ((struct channel *)socket->owner)->link == link)
            socket_close(socket);
    }
}

static void close_if_idle(void *subject)
{
    struct channel *channel = subject;
    if (channel->socket->closed || !TAILQ_EMPTY(&channel->attempts) ||
        channel->link->probe.channel == channel)
        return;
    socket_close(channel->socket);
    router_channel_closed(channel->link->csimux->router, channel->retired);
}

void channel_review(struct channel *channel)
{
    if (channel->retired)
        task_run_by(&channel->close_if_idle, sim.now);
}

void channel_ping(void *context, void *channel)
{
    struct channel *pinged = channel;
    if (!pinged->ping_is_out)
        socket_write(pinged->socket, (struct frame){.type = FRAME_PING});
    pinged->ping_is_out = true;
}

void link_dial(void *context, void *link)
{
    struct link *dialled = link;
    struct process *process = dialled->csimux->process;
    trace_detail("%s dials %s", name_of(process), dialled->target->name);
    struct channel *channel = fleet_allocate(sizeof *channel);
    channel->link = dialled;
    channel->socket = socket_dial(process, dialled->target, receive, channel);
    TAILQ_INIT(&channel->attempts);
    task_init(&channel->close_if_idle, process, close_if_idle, channel);
    channel_ping(context, channel); /* the opening SETTINGS */

    dialled->current = channel;
    dialled->said_not_ready = false;
    heartbeat_forget_identity(dialled);
    dialled->plugin_info.due = true;
    link_flush(dialled);
}

bool link_has_successor(void *context, void *link)
{
    struct link *owner = link;
    const struct socket *peer = owner->current->socket->peer;
    bool has = peer && owner->target->process && owner->target->process != peer->process;
    sim.sightings[SAW_SUCCESSOR] += has && !peer->process->dead;
    if (has)
        owner->succeeded = sim.now;
    return has;
}

void *link_retire(void *context, void *link, struct router_channel *handle)
{
    struct link *owner = link;
    struct channel *channel = owner->current;
    trace_detail("%s retires its connection to %s", name_of(owner->csimux->process),
                 owner->target->name);
    owner->current = NULL;
    channel->retired = handle;
    channel->quiet_since = sim.now;
    heartbeat_forget_identity(owner);
    channel_review(channel);
    return channel;
}

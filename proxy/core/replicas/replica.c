#include "proxy/core/replicas/replica.h"

#include "proxy/base/memory.h"
#include "proxy/net/listen_socket.h"
#include "proxy/net/locality.h"
#include "proxy/wire/control.h"

static void on_before_write(struct channel *channel)
{
    struct replica *replica = channel->owner;
    router_replica_connected(replica->handle, replica->endpoint.scheme == ENDPOINT_UNIX);
    size_t heartbeat_streams = heartbeat_write(replica, channel);
    if (!replica->heartbeat.identified || TAILQ_EMPTY(&replica->queue))
        return;

    /* One stream is kept for the heartbeat, unless there is only one. */
    size_t max = channel_max_streams(channel);
    size_t limit = heartbeat_streams || max <= 1 ? max : max - 1;
    struct replica_stream *stream;
    loop_refresh_clock(); /* an entry is good for a short time only */
    while (channel->open_streams < limit && (stream = TAILQ_FIRST(&replica->queue))) {
        if (stream->events->may_go && !stream->events->may_go(stream))
            continue;
        replica_stream_start(stream, channel);
        if (stream->events->written)
            stream->events->written(stream);
    }
}

static void on_heard(struct channel *channel)
{
    const struct replica *replica = channel->owner;
    if (channel == replica->current)
        router_replica_heard(replica->handle);
    else /* a predecessor must not vouch for a frozen successor */
        router_channel_heard(channel->retired_as);
}

static void on_pinged_back(struct channel *channel)
{
    struct replica *replica = channel->owner;
    if (channel != replica->current) {
        router_channel_pinged_back(channel->retired_as);
        return;
    }
    if (!channel->says_expiry)
        replica->certificate_expiry = tls_peer_expiry(channel->connection.ssl);
    heartbeat_pinged_back(replica);
}

static void on_reported(struct channel *channel, const struct exporter_report *report,
                        bool on_heartbeat)
{
    struct replica *replica = channel->owner;
    struct router *router = replica->replicas->router;
    replica->is_exporter = true;
    const struct exporter_profile *profile = &report->profile;
    if (channel != replica->current)
        return;
    router_replica_located(router, replica->handle, &profile->location);
    channel->says_expiry = channel->is_tls && profile->certificate_expiry;
    if (channel->says_expiry)
        replica->certificate_expiry = profile->certificate_expiry;
    router_replica_leads_to(router, replica->handle, profile->hops, profile->hop_count);
    snprintf(replica->heartbeat.last_resort, sizeof replica->heartbeat.last_resort, "%s",
             profile->last_resort ? report->reason : "");
    if (report->state == ROUTER_LIVE || profile->last_resort)
        return;
    if (on_heartbeat)
        router_replica_reported(router, loop_now(), replica->handle, report->state, report->reason);
    else if (!router_replica_turned_back(router, loop_now(), replica->handle, report->state,
                                         report->reason))
        return;
    heartbeat_stop(replica);
}

static void on_going_away(struct channel *channel)
{
    const struct replica *replica = channel->owner;
    router_replica_going_away(replica->replicas->router, loop_now(), replica->handle);
}

static void on_closed(struct channel *channel, const char *reason)
{
    struct replica *replica = channel->owner;
    struct router *router = replica->replicas->router;
    LIST_REMOVE(channel, in_owner);
    channel->events = NULL;
    if (channel != replica->current) {
        router_channel_closed(router, channel->retired_as);
        return;
    }
    replica->current = NULL;
    heartbeat_stop(replica);
    if (channel->connection.end == CONNECTION_REFUSED)
        router_replica_refused(router, loop_now(), replica->handle);
    router_replica_down(router, loop_now(), replica->handle, reason);
}

void replica_locate(struct replica *replica)
{
    const struct channel *channel = replica->current;
    if (channel->is_exporter)
        return;
    /* A driver on a unix socket shares this process's pod or allocation. */
    bool is_beside = replica->endpoint.scheme == ENDPOINT_UNIX;
    struct router_location location =
        is_beside ? replica->replicas->here : (struct router_location){0};
    if (is_beside)
        locality_process(channel->connection.fd, location.process);
    /* If the socket has been made anew meanwhile, there is no telling which one this reached. */
    location.key =
        locality_key(&replica->endpoint) == replica->dialled_key ? replica->dialled_key : 0;
    router_replica_located(replica->replicas->router, replica->handle, &location);
}

void replica_dial(struct replica *replica)
{
    static const struct channel_events events = {
        .before_write = on_before_write,
        .heard = on_heard,
        .pinged_back = on_pinged_back,
        .reported = on_reported,
        .going_away = on_going_away,
        .closed = on_closed,
    };
    replica->dialled_key = locality_key(&replica->endpoint);
    replica->current =
        channel_dial(replica->replicas->transport, &replica->endpoint, &events, replica);
    LIST_INSERT_HEAD(&replica->channels, replica->current, in_owner);
    replica->heartbeat.identity[CSI_PLUGIN_INFO].due = true;
}

struct channel *replica_retire(struct replica *replica, struct router_channel *handle)
{
    struct channel *channel = replica->current;
    replica->current = NULL;
    replica->heartbeat.probe_outlived_channel = true;
    heartbeat_forget_identity(replica);
    channel->retired_as = handle;
    channel_retire(channel);
    return channel;
}

void replica_probe(struct replica *replica, enum router_heartbeat what)
{
    heartbeat_request(replica, what);
    connection_flush_later(&replica->current->connection);
}

bool replica_has_successor(const struct replica *replica)
{
    uint64_t key = locality_key(&replica->endpoint);
    /* One that has died already is no reason to give up a connection that may work. */
    return key && replica->dialled_key && key != replica->dialled_key &&
           listen_socket_knock(&replica->endpoint) == 0;
}

void replica_send(struct replica *replica, struct replica_stream *stream)
{
    replica_stream_enqueue(stream, &replica->queue);
    connection_flush_later(&replica->current->connection);
}

static void take_word(void *router, const struct router_question *question)
{
    router_exporter_vouched(router, loop_now(), question);
}

static void on_vouched(void *context, const struct reply *reply)
{
    struct replica *replica = context;
    replica->is_being_asked = false;
    if (reply)
        control_each_vouched(reply, take_word, replica->replicas->router);
}

void replica_ask_to_vouch(struct replica *replica, uint64_t life,
                          const struct router_question *questions, size_t count)
{
    if (!replica->is_being_asked)
        replica->is_being_asked =
            exporter_call_start(&replica->exporter_calls, replica->current,
                                control_vouch_request(life, questions, count), on_vouched, replica);
}

static void replica_free(struct deferred *deferred)
{
    struct replica *replica = CONTAINER_OF(deferred, struct replica, free_later);
    LIST_REMOVE(replica, in_replicas);
    identity_clear(&replica->identity);
    free(replica);
}

void replica_add(struct replicas *replicas, const struct endpoint *endpoint, unsigned order)
{
    struct replica *replica = memory_allocate(sizeof *replica);
    *replica = (struct replica){
        .replicas = replicas, .endpoint = *endpoint, .free_later.run = replica_free};
    TAILQ_INIT(&replica->queue);
    heartbeat_init(replica);
    LIST_INSERT_HEAD(&replicas->all, replica, in_replicas);
    replica->handle =
        router_replica_add(replicas->router, loop_now(), replica->endpoint.name, order, replica);
}

struct router_replica_view replica_view(const struct replica *replica)
{
    struct router_replica_view view;
    router_replica_view(replica->replicas->router, replica->handle, &view);
    return view;
}

void replica_release(struct replica *replica)
{
    replica->handle = NULL;
    replica->current = NULL;
    heartbeat_stop(replica);
    exporter_calls_give_up(&replica->exporter_calls);
    struct channel *channel;
    while ((channel = LIST_FIRST(&replica->channels))) {
        LIST_REMOVE(channel, in_owner);
        channel_abandon(channel);
    }
    loop_defer(&replica->free_later);
}

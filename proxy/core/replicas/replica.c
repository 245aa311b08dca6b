#include "proxy/core/replicas/replica.h"

#include "proxy/base/memory.h"
#include "proxy/core/dispatch.h"
#include "proxy/net/tls.h"

#include <stdlib.h>

/* How long a TCP connection gets to show life before another is tried. */
#define REDIAL_AFTER (3 * ROUTER_SECOND)
#define SHORT_LIVED (50 * ROUTER_MILLISECOND)
enum {
    MAX_UNUSED_DIALS = 3
};

static struct link_list links = LIST_HEAD_INITIALIZER(links);
static void dial(struct link *link);

const struct link_list *links_all(void)
{
    return &links;
}

static void on_before_write(struct channel *channel)
{
    struct link *link = channel->owner;
    size_t heartbeat_streams = heartbeat_write(link, channel);
    if (!link->identified)
        return;

    /* One stream is kept for the heartbeat, unless there is only one. */
    size_t max = channel_max_streams(channel);
    size_t limit = heartbeat_streams || max <= 1 ? max : max - 1;
    struct replica_stream *stream;
    while (channel->open_streams < limit && (stream = TAILQ_FIRST(&link->queue))) {
        replica_stream_start(stream, channel);
        if (stream->events->written) {
            link->unused_dials = 0;
            stream->events->written(stream);
        }
    }
}

static void on_heard(struct channel *channel)
{
    struct link *link = channel->owner;
    channel->mute_since = ROUTER_NEVER;
    if (channel == link->current) /* a predecessor must not vouch for a frozen successor */
        driver_replica_heard(link);
}

static void on_pinged_back(struct channel *channel)
{
    struct link *link = channel->owner;
    if (channel != link->current)
        return;
    link->certificate_expiry = tls_peer_expiry(channel->connection.ssl);
    heartbeat_pinged_back(link);
}

static void on_reported(struct channel *channel, const struct exporter_report *report,
                        bool on_heartbeat)
{
    struct link *link = channel->owner;
    link->is_exporter = true;
    if (report->state == ROUTER_LIVE || channel != link->current)
        return;
    enum router_state state = report->state;
    if (state == ROUTER_SILENT && !on_heartbeat) {
        /* Silence puts every written call in doubt, and more refusals may be right behind this
         * one. So it only stops new calls, until the next heartbeat's answer has followed them. */
        if (driver_view(link).state != ROUTER_LIVE)
            return;
        state = ROUTER_UNREADY;
    }
    heartbeat_stop(link);
    driver_replica_reported(link, state, report->reason);
}

static void on_going_away(struct channel *channel)
{
    struct link *link = channel->owner;
    link->current = NULL;
    link->probe_outlived_channel = true;
    bool short_lived = loop_now() - channel->dialled < SHORT_LIVED;
    if (!short_lived)
        link->unused_dials = 0;
    heartbeat_forget_identity(link);
    if (link->unused_dials >= MAX_UNUSED_DIALS) {
        heartbeat_stop(link);
        driver_replica_down(link, "it sends GOAWAY on each new connection");
    } else if (!short_lived || !TAILQ_EMPTY(&link->queue) || link->probe.due) {
        dial(link); /* otherwise the next call or heartbeat does, so that this cannot spin */
    }
}

static void on_closed(struct channel *channel, const char *reason)
{
    struct link *link = channel->owner;
    LIST_REMOVE(channel, in_owner);
    channel->events = NULL;
    if (channel != link->current)
        return;
    link->current = NULL;
    heartbeat_stop(link);
    driver_replica_down(link, reason);
}

static void dial(struct link *link)
{
    static const struct channel_events events = {
        .before_write = on_before_write,
        .heard = on_heard,
        .pinged_back = on_pinged_back,
        .reported = on_reported,
        .going_away = on_going_away,
        .closed = on_closed,
    };
    link->current = channel_dial(&link->endpoint, &events, link);
    link->unused_dials++;
    LIST_INSERT_HEAD(&link->channels, link->current, in_owner);
    heartbeat_forget_identity(link);
    link->identity_errands[CSI_PLUGIN_INFO].due = true;
}

void link_flush(struct link *link)
{
    if (!link->current)
        dial(link);
    connection_flush_later(&link->current->connection);
}

void link_send(struct link *link, struct replica_stream *stream)
{
    replica_stream_enqueue(stream, &link->queue);
    link_flush(link);
}

/* A half-open connection stays mute for minutes after the network heals. So heartbeats move to a
 * new one, and the old stays open for the answers that would lift its fences. */
static void replace_if_mute(struct link *link)
{
    struct channel *channel = link->current;
    if (!channel || link->endpoint.scheme == ENDPOINT_UNIX ||
        loop_now() - channel->dialled < REDIAL_AFTER)
        return;
    if (channel->connection.state == CONNECTION_OPEN && driver_view(link).state != ROUTER_SILENT)
        return;
    link->current = NULL;
    heartbeat_stop(link);
    channel_retire(channel);
}

/* Heartbeats do not cover a retired channel, whose process may freeze while a successor answers. */
static void ping_retired(const struct link *link)
{
    struct channel *channel;
    LIST_FOREACH (channel, &link->channels, in_owner) {
        if (channel->retired && channel->mute_since == ROUTER_NEVER) {
            channel->mute_since = loop_now();
            channel_ping(channel);
        }
    }
}

static struct replica_stream *first_stranded(const struct link *link)
{
    router_time patience =
        driver_silence_time() > REDIAL_AFTER ? driver_silence_time() : REDIAL_AFTER;
    struct channel *channel;
    LIST_FOREACH (channel, &link->channels, in_owner) {
        struct replica_stream *stream;
        if (loop_now() - channel->mute_since < patience)
            continue;
        TAILQ_FOREACH (stream, &channel->streams, in_list) {
            if (stream->events->stranded && !stream->was_stranded)
                return stream;
        }
    }
    return NULL;
}

/* An old connection has stayed mute, and there is a live replica to go to. */
static void strand_calls(struct deferred *deferred)
{
    struct link *link = CONTAINER_OF(deferred, struct link, strand_later);
    struct replica_stream *stream;
    while (link->replica && (stream = first_stranded(link))) {
        stream->was_stranded = true;
        stream->events->stranded(stream);
    }
}

void link_probe(struct link *link)
{
    replace_if_mute(link);
    ping_retired(link);
    link_flush(link);
    heartbeat_request(link);
    if (router_stats(driver_router())->live && first_stranded(link))
        loop_defer(&link->strand_later); /* this is a router action, so it cannot report now */
}

static void link_free(struct deferred *deferred)
{
    struct link *link = CONTAINER_OF(deferred, struct link, free_later);
    loop_cancel(&link->strand_later);
    LIST_REMOVE(link, in_links);
    identity_clear(&link->identity);
    free(link);
}

struct link *link_new(const struct endpoint *endpoint, unsigned order)
{
    struct link *link = memory_allocate(sizeof *link);
    *link = (struct link){
        .endpoint = *endpoint, .free_later.run = link_free, .strand_later.run = strand_calls};
    TAILQ_INIT(&link->queue);
    heartbeat_init(link);
    LIST_INSERT_HEAD(&links, link, in_links);
    driver_add_replica(link, order);
    return link;
}

void link_release(struct link *link)
{
    link->replica = NULL;
    link->current = NULL;
    link->identified = false;
    heartbeat_stop(link);
    struct channel *channel;
    while ((channel = LIST_FIRST(&link->channels))) {
        LIST_REMOVE(channel, in_owner);
        channel_abandon(channel);
    }
    loop_defer(&link->free_later);
}

/* One connection that csimux dialled, and the gRPC calls that it makes there. */
#ifndef PROXY_NET_CHANNEL_H
#define PROXY_NET_CHANNEL_H

#include "proxy/net/connection.h"
#include "proxy/net/endpoint.h"
#include "proxy/net/replica_stream.h"

struct channel;

/* All are optional but `closed`. */
struct channel_events {
    void (*before_write)(struct channel *channel);
    void (*heard)(struct channel *channel);
    void (*pinged_back)(struct channel *channel);
    void (*reported)(struct channel *channel, const struct exporter_report *report,
                     bool on_heartbeat);
    void (*going_away)(struct channel *channel);
    /* Comes before the ends of its streams. The channel is freed afterwards. */
    void (*closed)(struct channel *channel, const char *reason);
};

struct channel {
    struct connection connection;
    const struct channel_events *events;
    void *owner;
    struct router_channel *retired_as; /* for the owner's use */
    LIST_ENTRY(channel) in_owner;
    struct replica_stream_list streams; /* broken ones stay, to learn whether the replica closes */
    size_t open_streams;
    struct replica_stream *reading_headers;
    bool is_tls, is_exporter, retired;
    bool says_expiry; /* of its certificate, which may be newer than the handshake's */
    unsigned unacknowledged_settings;
    char authority[ENDPOINT_NAME_SIZE];
};

/* Never fails at once: a refusal comes as `closed`. */
struct channel *channel_dial(const struct transport *transport, const struct endpoint *endpoint,
                             const struct channel_events *events, void *owner);
/* It gets no new calls, and closes after the last one. */
void channel_retire(struct channel *channel);
/* Closes it with no further event to the owner, whose streams must have been released. */
void channel_abandon(struct channel *channel);
uint32_t channel_max_streams(const struct channel *channel);
/* Asks for a frame back without a stream, and without a PING, which gRPC servers punish. */
void channel_ping(struct channel *channel);

#endif

/* One connection that csimux dialled, and the gRPC calls that it makes there. */
#ifndef PROXY_NET_CHANNEL_H
#define PROXY_NET_CHANNEL_H

#include "proxy/net/connection.h"
#include "proxy/net/endpoint.h"
#include "proxy/wire/exporter_protocol.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/message.h"

enum {
    STREAM_WINDOW = 256 * 1024, /* the most that is held of a reply for a client that stalls */
    MAX_WHOLE_REPLY = 16 << 20, /* of one that must be held until it is complete */
};

struct channel;

enum replica_stream_end {
    STREAM_ANSWERED,
    STREAM_REFUSED, /* it provably never ran */
    STREAM_LOST,    /* the replica's own connection closed */
    STREAM_BROKEN,  /* its fate is unknown; STREAM_LOST may still follow */
};

/* The owner may release and free the stream in any of these. */
struct replica_stream_events {
    void (*ended)(struct replica_stream *stream, enum replica_stream_end end);
    /* Optional. With it, the reply flows as `replica_stream_consumed` allows; without, it is held.
     */
    void (*progressed)(struct replica_stream *stream);
    /* Optional: it has just been taken from a link's queue and written. */
    void (*written)(struct replica_stream *stream);
    /* Optional: its connection, which heartbeats no longer cover, looks dead. */
    void (*stranded)(struct replica_stream *stream);
};

TAILQ_HEAD(replica_stream_list, replica_stream);

/* One call on a channel. Its owner holds the memory. */
struct replica_stream {
    TAILQ_ENTRY(replica_stream) in_list;
    struct replica_stream_list *list; /* a link's queue, or its channel's streams */
    const struct replica_stream_events *events;
    struct request *request; /* NULL while the stream is not in use */
    struct reply *reply;
    router_time deadline;
    bool announces_front; /* even to a peer not known to be an exporter */
    bool was_stranded;
    bool let_run;                  /* its reset must not ask an exporter to cancel the call */
    enum exporter_outcome outcome; /* once it has ended */

    struct channel *channel;
    int32_t stream_id; /* 0 unless the stream is open */
    uint64_t first_byte;
    size_t body_sent;
    bool request_sent, has_headers, http_ok, has_status, malformed;
    size_t header_size;
    struct buffer exporter_headers;
    struct grpc_framing framing;
};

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
    LIST_ENTRY(channel) in_owner;
    struct replica_stream_list streams; /* broken ones stay, to learn whether the replica closes */
    size_t open_streams;
    struct replica_stream *reading_headers;
    router_time dialled;
    bool is_tls, is_exporter, retired;
    router_time mute_since; /* when a retired channel was pinged, if it has not been heard since */
    unsigned unacknowledged_settings;
    char authority[ENDPOINT_NAME_SIZE];
};

/* Never fails at once: a refusal comes as `closed`. */
struct channel *channel_dial(const struct endpoint *endpoint, const struct channel_events *events,
                             void *owner);
/* It gets no new calls, and closes after the last one. */
void channel_retire(struct channel *channel);
/* Closes it with no further event to the owner, whose streams must have been released. */
void channel_abandon(struct channel *channel);
uint32_t channel_max_streams(const struct channel *channel);
/* Asks for a frame back without a stream, and without a PING, which gRPC servers punish. */
void channel_ping(struct channel *channel);

void replica_stream_init(struct replica_stream *stream, const struct replica_stream_events *events,
                         struct request *request, router_time deadline);
void replica_stream_enqueue(struct replica_stream *stream, struct replica_stream_list *queue);
void replica_stream_start(struct replica_stream *stream, struct channel *channel);
/* Resets its stream if that is open. Harmless on an stream that is not in use. */
void replica_stream_release(struct replica_stream *stream);
/* More of the request has arrived. */
void replica_stream_resume(struct replica_stream *stream);
void replica_stream_consumed(struct replica_stream *stream, size_t size);

/* Between channel.c and stream.c. */
void replica_stream_on_header(struct replica_stream *stream, bytes name, bytes value,
                              bool sensitive);
void replica_stream_on_data(struct replica_stream *stream, bytes data);
void replica_stream_on_frame(struct replica_stream *stream, const nghttp2_frame *frame);
void replica_stream_on_reset(struct replica_stream *stream, uint32_t error_code);
void replica_stream_on_channel_closed(struct replica_stream *stream);

#endif

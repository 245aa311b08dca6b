/* One call on a channel: sending its request, and judging how it ended. */
#ifndef NET_REPLICA_STREAM_H
#define NET_REPLICA_STREAM_H

#include "proxy/wire/exporter_protocol.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/message.h"

#include <nghttp2/nghttp2.h>
#include <sys/queue.h>

enum {
    STREAM_WINDOW = 256 * 1024, /* the most that is held of a reply for a client that stalls */
    MAX_WHOLE_REPLY = 16 << 20, /* of one that must be held until it is complete */
};

struct channel;

/* The owner may release and free the stream in any of these. ROUTER_END_LOST may still follow
 * ROUTER_END_BROKEN. */
struct replica_stream_events {
    void (*ended)(struct replica_stream *stream, enum router_end end);
    /* Optional. With it, the reply flows as `replica_stream_consumed` allows; without, it is held.
     */
    void (*progressed)(struct replica_stream *stream);
    /* Optional: asked just before it is written. If false, the stream has been released. */
    bool (*may_go)(struct replica_stream *stream);
    /* Optional: it has just been taken from a replica's queue and written. */
    void (*written)(struct replica_stream *stream);
};

TAILQ_HEAD(replica_stream_list, replica_stream);

/* One call on a channel. Its owner holds the memory. */
struct replica_stream {
    TAILQ_ENTRY(replica_stream) in_list;
    struct replica_stream_list *list; /* a replica's queue, or its channel's streams */
    const struct replica_stream_events *events;
    struct request *request; /* NULL while the stream is not in use */
    struct reply *reply;
    router_time deadline;
    struct router_ticket ticket;
    bool announces_front;        /* even to a peer not known to be an exporter */
    bool let_run;                /* its reset must not ask an exporter to cancel the call */
    enum router_outcome outcome; /* once it has ended */

    struct channel *channel;
    int32_t stream_id; /* 0 unless the stream is open */
    uint64_t first_byte;
    size_t body_sent;
    bool request_sent, has_headers, http_ok, has_status, malformed;
    size_t header_size;
    struct buffer exporter_headers;
    struct grpc_framing framing;
};

void replica_stream_init(struct replica_stream *stream, const struct replica_stream_events *events,
                         struct request *request, router_time deadline);
void replica_stream_enqueue(struct replica_stream *stream, struct replica_stream_list *queue);
void replica_stream_start(struct replica_stream *stream, struct channel *channel);
/* Resets its stream if that is open. Harmless on an stream that is not in use. */
void replica_stream_release(struct replica_stream *stream);
/* Resets its stream, and leaves it as if it had ended in ROUTER_END_BROKEN. */
void replica_stream_interrupt(struct replica_stream *stream);
/* More of the request has arrived. */
void replica_stream_resume(struct replica_stream *stream);
void replica_stream_consumed(struct replica_stream *stream, size_t size);

/* For its channel. */
void replica_stream_on_header(struct replica_stream *stream, bytes name, bytes value,
                              bool sensitive);
void replica_stream_on_data(struct replica_stream *stream, bytes data);
void replica_stream_on_frame(struct replica_stream *stream, const nghttp2_frame *frame);
void replica_stream_on_reset(struct replica_stream *stream, uint32_t error_code);
void replica_stream_on_channel_closed(struct replica_stream *stream);

#endif

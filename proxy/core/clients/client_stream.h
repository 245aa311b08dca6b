/* One call from a client: reading its request, checking it against the protocol and the limits, and
 * handing it to the router. */
#ifndef CORE_CLIENTS_CLIENT_STREAM_H
#define CORE_CLIENTS_CLIENT_STREAM_H

#include "proxy/core/clients/client.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/message.h"

/* Lives exactly as long as its HTTP/2 stream. */
struct client_stream {
    LIST_ENTRY(client_stream) in_client;
    TAILQ_ENTRY(client_stream) in_unfinished;
    struct client *client;
    int32_t stream_id;
    const struct csi_method *method;
    router_time arrived, deadline;
    size_t charged;

    struct request *request; /* NULL once nothing more of it is wanted */
    struct grpc_framing framing;
    size_t header_size;
    const char *problem; /* the first thing wrong with its headers */
    bool is_post, has_path, is_grpc, has_encoding, past_pseudo_headers;
    bool is_front;
    bool unfinished; /* --request-timeout is running */
    bool is_local, dispatched, request_ended;

    struct router_consent consent;
    struct router_ticket ticket;
    struct router_caller *caller;      /* while the router owes it an answer */
    struct client_stream **awaited_at; /* cleared at its end, while a control call owes one */
    struct reply *reply;
    size_t body_sent;
    bool counted;

    LIST_ENTRY(client_stream) in_watchers;
    uint8_t health_told; /* the last status sent, while it watches; else 0 */
};

void client_streams_start(struct clients *clients);
void client_streams_stop(struct clients *clients);
struct client_stream *client_stream_new(struct client *client, int32_t stream_id);
void client_stream_on_header(struct client_stream *stream, bytes name, bytes value, bool sensitive);
void client_stream_on_headers_end(struct client_stream *stream);
void client_stream_on_data(struct client_stream *stream, bytes data);
void client_stream_on_request_end(struct client_stream *stream);
void client_stream_free(struct client_stream *stream, bool cancelled);
/* Answers with csimux's own error, taking the call back from the router if it got that far. */
void client_stream_refuse(struct client_stream *stream, int code, const char *format, ...)
    PRINTF_LIKE(3);
void client_stream_refuse_for_memory(struct client_stream *stream);
/* Lets go of the request, because the answer is settled. */
void client_stream_stop_reading(struct client_stream *stream);
void client_stream_stop_watching(struct client_stream *stream);

#endif

/* The connections that clients dialled, and the calls that they make there. */
#ifndef PROXY_CORE_CLIENTS_CLIENT_H
#define PROXY_CORE_CLIENTS_CLIENT_H

#include "proxy/config/options.h"
#include "proxy/net/connection.h"
#include "proxy/wire/exporter_protocol.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/message.h"

struct client {
    struct connection connection;
    TAILQ_ENTRY(client) in_clients;
    LIST_HEAD(, client_stream) streams;
    size_t local_calls; /* open streams of the methods that are served under any load */
    struct client_stream *reading_headers;
    bool greeted;
    bool overflow; /* past --max-connections: only local answers, and not for long */
    bool said_goodbye, heard_goodbye;
    char peer[INET6_ADDRSTRLEN];
};

/* One call from a client. It lives exactly as long as its stream. */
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
    bool relayed;
    bool unfinished; /* --request-timeout is running */
    bool is_local, dispatched, request_ended;

    struct router_caller *caller; /* while the router owes it an answer */
    struct reply *reply;
    size_t body_sent;
    bool counted;
};

void clients_start(const struct options *options, size_t max_connections, size_t max_overflow);
void clients_stop(void);
/* Takes `fd`. `peer` is NULL for a unix socket. */
void client_accept(int fd, bool is_tls, const struct sockaddr *peer);
size_t clients_count(void);
/* Two-stage GOAWAY: each connection closes once its calls are answered. */
void clients_drain(void);
bool clients_are_draining(void);
/* Lets an overflow connection stay if there is room now. Returns whether it may make calls. */
bool client_is_admitted(struct client *client);

/* stream.c: from the first header to the router. */
void client_streams_start(const struct options *options);
void client_streams_stop(void);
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

/* answer.c: from the reply to the client. */
/* Starts sending the reply, or sends what has been added to it since. */
void answer_with(struct client_stream *stream, struct reply *reply);
/* A reply of csimux's own, which has no headers. It also tells a front how the replica is. */
void answer_locally(struct client_stream *stream, const struct reply *reply);
void answer_with_error(struct client_stream *stream, int code, const char *text,
                       enum exporter_outcome outcome);

#endif

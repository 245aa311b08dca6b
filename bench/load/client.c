#include "bench/load/client.h"

#include "bench/common/program.h"
#include "bench/load/dial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

// How often deadlines are checked, and how long a call that could not be sent takes to fail. That
// pause keeps a closed loop from spinning on a dead endpoint.
#define SWEEP_NS (20 * NS_PER_MS)

enum {
    NO_STATUS = -1
};

// A call lives until its stream closes, which can be after its caller has had a timeout.
struct call {
    LIST_ENTRY(call) link; // in its connection's calls, or the client's unsent
    void *caller;          // NULL once answered
    const char *path;
    int32_t stream_id; // 0 while it awaits its connection's greeting
    int64_t deadline_ns;
    struct grpc_body body;

    int http_status;
    int status;
    uint8_t prefix[GRPC_PREFIX_BYTES];
    size_t received;
    char message[MESSAGE_BYTES];
};

LIST_HEAD(calls, call);

struct connection {
    struct client *client;
    size_t channel;
    struct wire wire;
    struct calls calls;
    LIST_ENTRY(connection) link;
};

struct client {
    const struct options *options;
    struct event_base *base;
    client_on_answer *on_answer;
    SSL_CTX *tls;
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *session_options;
    struct event *sweep;
    char timeout[24];

    struct connection **channels; // NULL where a channel must dial
    LIST_HEAD(, connection) connections;
    struct calls unsent;
};

static void answer(struct client *client, struct call *call, enum grpc_status status,
                   const char *message)
{
    void *caller = call->caller;
    call->caller = NULL;
    if (caller)
        client->on_answer(caller, status, message);
}

static void call_free(struct call *call)
{
    LIST_REMOVE(call, link);
    free(call->body.bytes);
    free(call);
}

// Calls that these answers start are left alone: they go in at the head.
static void fail_calls(struct client *client, struct calls *calls, const char *message)
{
    for (struct call *call = LIST_FIRST(calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        answer(client, call, GRPC_UNAVAILABLE, message ? message : call->message);
        call_free(call);
    }
}

// Answers

static int parse_code(const uint8_t *text, int limit)
{
    char *end;
    long code = strtol((const char *)text, &end, 10); // nghttp2 ends header values with a NUL
    return *text && !*end && code >= 0 && code < limit ? (int)code : GRPC_UNKNOWN;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *connection)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!call)
        return 0;
    if (header_is(name, name_length, ":status"))
        call->http_status = parse_code(value, 1000);
    else if (header_is(name, name_length, "grpc-status"))
        call->status = parse_code(value, GRPC_STATUS_COUNT);
    else if (header_is(name, name_length, "grpc-message"))
        snprintf(call->message, sizeof call->message, "%s", (const char *)value);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *bytes,
                   size_t length, void *connection)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream_id);
    if (!call)
        return 0;
    for (size_t i = 0; i < length && call->received + i < GRPC_PREFIX_BYTES; i++)
        call->prefix[call->received + i] = bytes[i];
    call->received += length;
    return 0;
}

// Only grpc-status 0 with one whole message is a success.
static enum grpc_status judge(struct call *call, uint32_t reset_code)
{
    if (call->status == NO_STATUS && reset_code != NGHTTP2_NO_ERROR) {
        snprintf(call->message, sizeof call->message, "stream reset with %s",
                 nghttp2_http2_strerror(reset_code));
        return reset_code == NGHTTP2_REFUSED_STREAM ? GRPC_UNAVAILABLE : GRPC_INTERNAL;
    }
    if (call->status == NO_STATUS) {
        snprintf(call->message, sizeof call->message, "HTTP %d with no grpc-status",
                 call->http_status);
        return call->http_status >= 502 && call->http_status <= 504 ? GRPC_UNAVAILABLE
                                                                    : GRPC_INTERNAL;
    }
    if (call->status == GRPC_OK && !grpc_is_one_message(call->prefix, call->received)) {
        snprintf(call->message, sizeof call->message, "OK without exactly one whole message");
        return GRPC_INTERNAL;
    }
    return (enum grpc_status)call->status;
}

static void hang_up(struct connection *connection)
{
    nghttp2_session_terminate_session(connection->wire.session, NGHTTP2_NO_ERROR);
    wire_flush_soon(&connection->wire);
}

static int on_stream_close(nghttp2_session *session, int32_t stream_id, uint32_t code,
                           void *argument)
{
    struct connection *connection = argument;
    struct call *call = nghttp2_session_get_stream_user_data(session, stream_id);
    if (connection->client->options->dial_each_call)
        hang_up(connection);
    if (call) {
        answer(connection->client, call, judge(call, code), call->message);
        call_free(call);
    }
    return 0;
}

// Connections

static void retire(struct connection *connection)
{
    struct connection **channel = &connection->client->channels[connection->channel];
    if (*channel == connection)
        *channel = NULL;
}

static void on_connection_end(void *argument)
{
    struct connection *connection = argument;
    retire(connection);
    wire_close(&connection->wire);
    fail_calls(connection->client, &connection->calls, "connection lost");
    LIST_REMOVE(connection, link);
    free(connection);
}

// Returns NULL, or why the channel has no connection.
static const char *connect_channel(struct client *client, size_t channel)
{
    struct wire wire = {.on_end = on_connection_end};
    const char *failure = dial(&client->options->endpoint, client->tls, &wire);
    if (failure)
        return failure;
    struct connection *connection = wire.owner = must(malloc(sizeof *connection));
    nghttp2_session_client_new2(&wire.session, client->callbacks, connection,
                                client->session_options);
    must(wire.session);
    *connection = (struct connection){.client = client, .channel = channel, .wire = wire};
    LIST_INSERT_HEAD(&client->connections, connection, link);
    client->channels[channel] = connection;
    wire_start(&connection->wire, client->base, 0);
    return NULL;
}

// Calls

static ssize_t read_request(nghttp2_session *session, int32_t stream_id, uint8_t *out, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *connection)
{
    return grpc_body_read(source->ptr, out, room, flags);
}

// Returns NULL, or why the call was not sent.
static const char *submit(struct connection *connection, struct call *call)
{
    struct client *client = connection->client;
    const struct endpoint *endpoint = &client->options->endpoint;
    const nghttp2_nv headers[] = {
        lasting_header(":method", "POST"),
        lasting_header(":scheme", endpoint->tls ? "https" : "http"),
        lasting_header(":path", call->path),
        lasting_header(":authority",
                       endpoint_is_unix(endpoint) ? "localhost" : strstr(endpoint->text, "//") + 2),
        lasting_header("content-type", "application/grpc"),
        lasting_header("user-agent", "csi-load/" CSIMUX_VERSION),
        lasting_header("te", "trailers"),
        lasting_header("grpc-timeout", client->timeout),
    };
    nghttp2_data_provider body = {.source.ptr = &call->body, .read_callback = read_request};
    call->stream_id = nghttp2_submit_request(connection->wire.session, NULL, headers,
                                             COUNT_OF(headers), &body, call);
    if (call->stream_id < 0) {
        retire(connection);
        return nghttp2_strerror(call->stream_id);
    }
    wire_flush_soon(&connection->wire);
    return NULL;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct connection *connection = argument;
    struct call *call = LIST_FIRST(&connection->calls);
    if (frame->hd.type == NGHTTP2_GOAWAY)
        retire(connection);
    if (frame->hd.type == NGHTTP2_SETTINGS && call && call->caller && !call->stream_id &&
        submit(connection, call))
        hang_up(connection);
    return 0;
}

void client_call(struct client *client, size_t channel, struct request request, void *caller)
{
    struct call *call = must(malloc(sizeof *call));
    *call = (struct call){.caller = caller,
                          .path = request.path,
                          .deadline_ns = now_ns() + client->options->timeout_ns,
                          .body = request.body,
                          .status = NO_STATUS};
    const char *failure = client->channels[channel] ? NULL : connect_channel(client, channel);
    struct connection *connection = client->channels[channel];
    if (!failure && client->options->dial_each_call)
        retire(connection);
    else if (!failure)
        failure = submit(connection, call);
    if (failure)
        snprintf(call->message, sizeof call->message, "not sent: %s", failure);
    struct calls *list = failure ? &client->unsent : &connection->calls;
    LIST_INSERT_HEAD(list, call, link);
}

static void on_sweep(evutil_socket_t fd, short what, void *argument)
{
    struct client *client = argument;
    fail_calls(client, &client->unsent, NULL);
    int64_t now = now_ns();
    struct connection *connection;
    struct call *call;
    LIST_FOREACH (connection, &client->connections, link) {
        LIST_FOREACH (call, &connection->calls, link) {
            if (!call->caller || call->deadline_ns > now)
                continue;
            if (call->stream_id)
                nghttp2_submit_rst_stream(connection->wire.session, NGHTTP2_FLAG_NONE,
                                          call->stream_id, NGHTTP2_CANCEL);
            else
                hang_up(connection);
            wire_flush_soon(&connection->wire);
            answer(client, call, GRPC_DEADLINE_EXCEEDED, "no answer within --timeout");
        }
    }
}

struct client *client_new(struct event_base *base, const struct options *options,
                          client_on_answer *on_answer)
{
    struct client *client = must(malloc(sizeof *client));
    *client = (struct client){
        .options = options,
        .base = base,
        .on_answer = on_answer,
        .tls = dial_tls_context(options),
        .session_options = wire_options(),
        .sweep = must(event_new(base, -1, EV_PERSIST, on_sweep, client)),
        .channels = must(calloc(options->connections, sizeof(struct connection *))),
    };
    snprintf(client->timeout, sizeof client->timeout, "%dm",
             (int)(options->timeout_ns / NS_PER_MS));
    const struct timeval interval = timeval_from_ns(SWEEP_NS);
    event_add(client->sweep, &interval);

    nghttp2_session_callbacks_new(&client->callbacks);
    nghttp2_session_callbacks_set_on_header_callback(must(client->callbacks), on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(client->callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(client->callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(client->callbacks, on_stream_close);

    for (size_t channel = 0; channel < options->connections && !options->dial_each_call;
         channel++) {
        const char *failure = connect_channel(client, channel);
        if (failure)
            die(EXIT_FAILURE, "cannot connect to %s: %s", options->endpoint.text, failure);
    }
    return client;
}

void client_free(struct client *client)
{
    for (struct connection *connection = LIST_FIRST(&client->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        on_connection_end(connection);
    }
    event_free(client->sweep);
    nghttp2_option_del(client->session_options);
    nghttp2_session_callbacks_del(client->callbacks);
    SSL_CTX_free(client->tls);
    free(client->channels);
    free(client);
}

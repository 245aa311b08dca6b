#include "proxy/core/clients/client.h"

#include "proxy/base/memory.h"
#include "proxy/core/clients/client_stream.h"
#include "proxy/net/session.h"

#include <arpa/inet.h>
#include <stdlib.h>

enum {
    REQUEST_WINDOW = 1 << 20,
    CONNECTION_WINDOW = 16 << 20,
    HEADROOM = 16 << 20,  /* for a burst of answers, however small --max-buffered is */
    SPARE_STREAMS = 1024, /* above --max-calls, so that Probe and refusals always have a stream */
};
#define OVERFLOW_LIFETIME (2 * ROUTER_SECOND)
#define GOODBYE_WAIT ROUTER_SECOND

static struct client_stream *stream_of(nghttp2_session *session, int32_t stream_id)
{
    return nghttp2_session_get_stream_user_data(session, stream_id);
}

void client_say_goodbye(struct client *client)
{
    struct connection *connection = &client->connection;
    if (client->said_goodbye)
        return;
    client->said_goodbye = true;
    if (!client->greeted) {
        connection_close(connection, CONNECTION_FINISHED, "shutting down");
        return;
    }
    nghttp2_submit_goaway(connection->session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(connection->session),
                          NGHTTP2_NO_ERROR, NULL, 0);
    connection_flush_later(connection);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct client *client = argument;
    client->reading_headers = NULL;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        client->reading_headers = client_stream_new(client, frame->hd.stream_id);
        nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, client->reading_headers);
    }
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *argument)
{
    struct client *client = argument;
    if (client->reading_headers)
        client_stream_on_header(client->reading_headers, (bytes){name, name_size},
                                (bytes){value, value_size}, flags & NGHTTP2_NV_FLAG_NO_INDEX);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *argument)
{
    struct client_stream *stream = stream_of(session, stream_id);
    if (stream)
        client_stream_on_data(stream, (bytes){data, size});
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct client *client = argument;
    uint8_t type = frame->hd.type;
    if (type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) {
        struct client_stream *stream = stream_of(session, frame->hd.stream_id);
        if (stream && stream == client->reading_headers)
            client_stream_on_headers_end(stream);
        client->reading_headers = NULL;
        if (stream && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
            client_stream_on_request_end(stream);
    } else if (type == NGHTTP2_SETTINGS && !client->greeted) {
        client->greeted = true;
        if (!client->overflow)
            connection_close_after(&client->connection, ROUTER_NEVER);
    } else if (type == NGHTTP2_GOAWAY) {
        client->connection.needs_no_linger = client->is_on_unix_socket;
    } else if (type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) &&
               clients_are_draining(client->clients)) {
        client_say_goodbye(
            client); /* it has seen the first GOAWAY, so no call is still on its way */
    }
    return 0;
}

/* grpc-go closes with a GOAWAY whose stream id nghttp2 rejects. That is not worth a warning. */
static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *argument)
{
    struct client *client = argument;
    client->heard_goodbye |= frame->hd.type == NGHTTP2_GOAWAY;
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct client *client = argument;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR &&
        !client->heard_goodbye)
        connection_blame(&client->connection, "the client broke the rules of HTTP/2");
    if (frame->hd.type != NGHTTP2_HEADERS || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    /* The answer is out before the request is in: tell the client that it can stop. */
    const struct client_stream *stream = stream_of(session, frame->hd.stream_id);
    if (stream && !stream->request_ended)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                  NGHTTP2_NO_ERROR);
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t stream_id, uint32_t error_code,
                            void *argument)
{
    struct client_stream *stream = stream_of(session, stream_id);
    if (stream)
        client_stream_free(stream, error_code == NGHTTP2_CANCEL);
    return 0;
}

static void enlist(struct client *client, bool overflow)
{
    struct clients *clients = client->clients;
    client->overflow = overflow;
    struct client_list *list = overflow ? &clients->overflow : &clients->admitted;
    TAILQ_INSERT_TAIL(list, client, in_clients);
    ++*(overflow ? &clients->overflow_count : &clients->admitted_count);
}

static void delist(struct client *client)
{
    struct clients *clients = client->clients;
    struct client_list *list = client->overflow ? &clients->overflow : &clients->admitted;
    TAILQ_REMOVE(list, client, in_clients);
    --*(client->overflow ? &clients->overflow_count : &clients->admitted_count);
}

/* `csimux detach` sends an Unpublish, and anyone may check health. */
void client_note_call(struct client *client, const struct csi_method *method)
{
    if (client->is_sidecar || csi_is(method, CSI_CONTROL) || csi_is(method, CSI_UNPUBLISH) ||
        csi_is(method, CSI_OTHER) || csi_is_health(method))
        return;
    client->is_sidecar = true;
    client->clients->sidecar_count++;
    client->clients->sidecar_left_at = loop_now();
}

static void note_sidecar_left(struct clients *clients)
{
    clients->sidecar_count--;
    if (clients->sidecar_left_at != ROUTER_NEVER)
        clients->sidecar_left_at = loop_now();
}

static void on_closed(struct connection *connection)
{
    struct client *client = CONTAINER_OF(connection, struct client, connection);
    if (connection->end == CONNECTION_FAILED && !client->overflow) {
        const char *reason = buffer_text(&connection->reason);
        if (!client->greeted && connection->timed_out)
            reason = "no greeting within --handshake-timeout";
        log_repeating(LOG_WARN, "client connection failed", LOG_TEXT("client", client->peer),
                      LOG_TEXT("reason", reason));
    }
    while (!LIST_EMPTY(&client->streams))
        client_stream_free(LIST_FIRST(&client->streams), false);
    client->clients->late_count -= client->is_late;
    if (client->is_sidecar)
        note_sidecar_left(client->clients);
    delist(client);
    connection_destroy(connection);
    free(client);
}

size_t clients_memory_held(void)
{
    return budget_used() + connections_excess();
}

size_t clients_memory_ceiling(const struct clients *clients)
{
    size_t limit = clients->transport->max_buffered;
    return limit + limit / 2 + HEADROOM + clients_count(clients) * CLIENT_FAIR_SHARE;
}

void clients_review_memory(struct clients *clients)
{
    if (clients_memory_held() > clients_memory_ceiling(clients))
        loop_defer(&clients->shed);
}

/* One read can take megabytes, so none is made until the shedding is done. */
static bool may_read(struct connection *connection)
{
    return !CONTAINER_OF(connection, struct client, connection)->clients->shed.queued;
}

static void has_read(struct connection *connection)
{
    const struct client *client = CONTAINER_OF(connection, struct client, connection);
    if (client->reading_headers && client->reading_headers->request) /* the rest may never come */
        request_recharge(client->reading_headers->request);
    clients_review_memory(client->clients);
}

static void name_peer(struct client *client, const struct sockaddr *peer)
{
    if (!peer) {
        snprintf(client->peer, sizeof client->peer, "unix");
        return;
    }
    const void *address = &((const struct sockaddr_in *)peer)->sin_addr;
    int family = AF_INET;
    if (peer->sa_family == AF_INET6) {
        const struct in6_addr *six = &((const struct sockaddr_in6 *)peer)->sin6_addr;
        family = IN6_IS_ADDR_V4MAPPED(six) ? AF_INET : AF_INET6;
        address = six->s6_addr + (family == AF_INET ? 12 : 0);
    }
    inet_ntop(family, address, client->peer, sizeof client->peer);
}

static void make_room_in_overflow(struct clients *clients)
{
    size_t excess = clients->overflow_count - clients->max_overflow + 1;
    struct client *client = TAILQ_FIRST(&clients->overflow);
    for (; excess-- && client; client = TAILQ_NEXT(client, in_clients))
        connection_close(&client->connection, CONNECTION_FINISHED, "too many connections");
}

void client_accept(void *context, int fd, bool is_tls, const struct sockaddr *peer)
{
    static const struct connection_events events = {
        .may_read = may_read, .has_read = has_read, .closed = on_closed};
    struct clients *clients = context;
    bool overflow = clients->admitted_count >= clients->max_admitted;
    if (overflow)
        log_repeating(LOG_WARN, "too many connections: see --max-connections",
                      LOG_NUMBER("limit", clients->max_admitted));
    if (overflow && clients->overflow_count >= clients->max_overflow)
        make_room_in_overflow(clients);

    struct client *client = memory_zeroed(sizeof *client);
    client->clients = clients;
    client->is_late = clients_are_draining(clients);
    clients->late_count += client->is_late;
    client->is_on_unix_socket = !peer;
    name_peer(client, peer);
    enlist(client, overflow);
    struct connection *connection = &client->connection;
    connection_init(connection, clients->transport, &events, fd,
                    is_tls ? tls_accept(&clients->transport->tls, fd) : NULL, true,
                    clients->callbacks);
    connection_close_after(connection,
                           overflow ? OVERFLOW_LIFETIME : clients->options->handshake_timeout);

    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
         (uint32_t)clients->options->router.max_calls + SPARE_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, REQUEST_WINDOW},
    };
    nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings));
    nghttp2_session_set_local_window_size(connection->session, NGHTTP2_FLAG_NONE, 0,
                                          CONNECTION_WINDOW);
}

bool client_is_admitted(struct client *client)
{
    struct clients *clients = client->clients;
    if (client->overflow && clients->admitted_count < clients->max_admitted) {
        delist(client);
        enlist(client, false);
        connection_close_after(&client->connection, ROUTER_NEVER);
    }
    return !client->overflow;
}

size_t clients_count(const struct clients *clients)
{
    return clients->admitted_count + clients->overflow_count;
}

static void each_client(struct clients *clients, void (*visit)(struct client *))
{
    struct client *client;
    TAILQ_FOREACH (client, &clients->admitted, in_clients)
        visit(client);
    TAILQ_FOREACH (client, &clients->overflow, in_clients)
        visit(client);
}

static void announce_goodbye(struct client *client)
{
    client->is_due_goodbye = true;
    nghttp2_submit_shutdown_notice(client->connection.session);
    /* nghttp2 sends a PING ahead of other frames, so the GOAWAY has to be written first. */
    connection_flush_later(&client->connection);
}

static void ask_for_receipt(struct client *client)
{
    nghttp2_submit_ping(client->connection.session, NGHTTP2_FLAG_NONE, NULL);
    connection_flush_later(&client->connection);
}

/* A late client is sent away too, since it may find a successor when it dials again. */
static void say_goodbye_if_due(struct client *client)
{
    if (client->is_due_goodbye)
        client_say_goodbye(client);
    client->is_due_goodbye = true;
}

static void on_goodbye_due(evutil_socket_t fd, short events, void *argument)
{
    struct clients *clients = argument;
    each_client(clients, say_goodbye_if_due);
    loop_set_timer(clients->goodbye_timer, GOODBYE_WAIT);
}

void clients_drain(struct clients *clients)
{
    each_client(clients, announce_goodbye);
    loop_run_deferred();
    each_client(clients, ask_for_receipt);
    clients->goodbye_timer = loop_new_timer(on_goodbye_due, clients);
    clients->hooks->drain_began(clients->context);
    loop_set_timer(clients->goodbye_timer, GOODBYE_WAIT);
}

bool clients_are_draining(const struct clients *clients)
{
    return clients->goodbye_timer != NULL;
}

void clients_start(struct clients *clients)
{
    TAILQ_INIT(&clients->admitted);
    TAILQ_INIT(&clients->overflow);
    client_streams_start(clients);

    nghttp2_session_callbacks *table = clients->callbacks = session_new_callbacks();
    nghttp2_session_callbacks_set_on_begin_headers_callback(table, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(table, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(table, on_invalid_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(table, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(table, on_stream_closed);
}

static void hang_up(struct client *client)
{
    connection_close(&client->connection, CONNECTION_FINISHED, "shutting down");
}

void clients_stop(struct clients *clients)
{
    each_client(clients, hang_up);
    loop_run_deferred();
    client_streams_stop(clients);
    nghttp2_session_callbacks_del(clients->callbacks);
    if (clients->goodbye_timer)
        event_free(clients->goodbye_timer);
}

#include "proxy/net/channel.h"

#include "proxy/base/memory.h"
#include "proxy/net/session.h"
#include "proxy/wire/headers.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

/* Streams have their own windows, so one stalled reader must not be able to fill this. */
enum {
    CONNECTION_WINDOW = 1 << 30
};

static struct replica_stream *stream_of(nghttp2_session *session, int32_t stream_id)
{
    return nghttp2_session_get_stream_user_data(session, stream_id);
}

#define NOTIFY(channel, event)                                                                     \
    ((channel)->events && (channel)->events->event ? (channel)->events->event(channel) : (void)0)

static int on_begin_frame(nghttp2_session *session, const nghttp2_frame_hd *frame, void *argument)
{
    struct channel *channel = argument;
    NOTIFY(channel, heard);
    return 0;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct channel *channel = argument;
    channel->reading_headers =
        frame->hd.type == NGHTTP2_HEADERS ? stream_of(session, frame->hd.stream_id) : NULL;
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *argument)
{
    struct channel *channel = argument;
    if (channel->reading_headers)
        replica_stream_on_header(channel->reading_headers, (bytes){name, name_size},
                                 (bytes){value, value_size}, flags & NGHTTP2_NV_FLAG_NO_INDEX);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *argument)
{
    nghttp2_session_consume_connection(session, size);
    struct replica_stream *stream = stream_of(session, stream_id);
    if (stream)
        replica_stream_on_data(stream, (bytes){data, size});
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct channel *channel = argument;
    if (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) {
        struct replica_stream *stream = stream_of(session, frame->hd.stream_id);
        if (stream)
            replica_stream_on_frame(stream, frame);
    } else if (frame->hd.type == NGHTTP2_GOAWAY && !channel->retired) {
        channel_retire(channel);
        NOTIFY(channel, going_away);
    } else if (frame->hd.type == NGHTTP2_SETTINGS && (frame->hd.flags & NGHTTP2_FLAG_ACK)) {
        channel->unacknowledged_settings--;
        NOTIFY(channel, pinged_back);
    }
    return 0;
}

/* A client session sends GOAWAY only when nghttp2 has found the peer at fault. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct channel *channel = argument;
    if (frame->hd.type == NGHTTP2_GOAWAY)
        connection_close(&channel->connection, CONNECTION_FAILED,
                         "the peer does not speak HTTP/2, or broke its rules");
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t stream_id, uint32_t error_code,
                            void *argument)
{
    struct replica_stream *stream = stream_of(session, stream_id);
    if (stream)
        replica_stream_on_reset(stream, error_code);
    return 0;
}

static const nghttp2_session_callbacks *callbacks(void)
{
    static nghttp2_session_callbacks *table;
    if (table)
        return table;
    table = session_new_callbacks();
    nghttp2_session_callbacks_set_on_begin_frame_callback(table, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(table, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(table, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(table, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(table, on_stream_closed);
    return table;
}

static void on_before_write(struct connection *connection)
{
    struct channel *channel = CONTAINER_OF(connection, struct channel, connection);
    /* Stream ids run out at 2^31. One write cannot use up the margin left here. */
    if (!channel->retired && nghttp2_session_get_next_stream_id(connection->session) > 0x7f000000) {
        channel_retire(channel);
        NOTIFY(channel, going_away);
    }
    if (!channel->retired)
        NOTIFY(channel, before_write);
}

static void on_closed(struct connection *connection)
{
    struct channel *channel = CONTAINER_OF(connection, struct channel, connection);
    if (channel->events)
        channel->events->closed(channel, buffer_text(&connection->reason));
    while (!TAILQ_EMPTY(&channel->streams))
        replica_stream_on_channel_closed(TAILQ_FIRST(&channel->streams));
    connection_destroy(connection);
    free(channel);
}

/* Returns the socket, or -1 with errno. */
static int start_connecting(const struct endpoint *endpoint)
{
    int fd = socket(endpoint->address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (endpoint->scheme != ENDPOINT_UNIX) {
        /* With no lingering, a request stuck behind a partition cannot arrive after we close. */
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    if (connect(fd, &endpoint->address.any, endpoint->address_size) == 0 || errno == EINPROGRESS)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

static void set_authority(struct channel *channel, const struct endpoint *endpoint)
{
    if (endpoint->scheme == ENDPOINT_UNIX)
        snprintf(channel->authority, sizeof channel->authority, "localhost");
    else
        snprintf(channel->authority, sizeof channel->authority,
                 strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u", endpoint->host, endpoint->port);
}

struct channel *channel_dial(const struct transport *transport, const struct endpoint *endpoint,
                             const struct channel_events *events, void *owner)
{
    static const struct connection_events connection_events = {.before_write = on_before_write,
                                                               .closed = on_closed};
    struct channel *channel = memory_allocate(sizeof *channel);
    *channel = (struct channel){
        .events = events,
        .owner = owner,
        .is_tls = endpoint->scheme == ENDPOINT_TLS,
        .unacknowledged_settings = 1,
    };
    TAILQ_INIT(&channel->streams);
    set_authority(channel, endpoint);

    int fd = start_connecting(endpoint), error = errno;
    struct connection *connection = &channel->connection;
    connection_init(connection, transport, &connection_events, fd,
                    fd >= 0 && channel->is_tls ? tls_connect(&transport->tls, fd, endpoint) : NULL,
                    false, callbacks());
    if (fd < 0)
        connection_close_for_errno(connection, error);

    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        /* nghttp2 drops the connection over a longer field. Told this, a server fails one call. */
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, MAX_HEADER_SIZE},
    };
    nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings));
    nghttp2_session_set_local_window_size(connection->session, NGHTTP2_FLAG_NONE, 0,
                                          CONNECTION_WINDOW);
    return channel;
}

void channel_retire(struct channel *channel)
{
    channel->retired = true;
    if (TAILQ_EMPTY(&channel->streams))
        connection_close(&channel->connection, CONNECTION_FINISHED, "retired");
}

void channel_abandon(struct channel *channel)
{
    channel->events = NULL;
    connection_close(&channel->connection, CONNECTION_FINISHED, "no longer needed");
}

uint32_t channel_max_streams(const struct channel *channel)
{
    return nghttp2_session_get_remote_settings(channel->connection.session,
                                               NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

void channel_ping(struct channel *channel)
{
    if (channel->unacknowledged_settings)
        return;
    channel->unacknowledged_settings++;
    nghttp2_submit_settings(channel->connection.session, NGHTTP2_FLAG_NONE, NULL, 0);
    connection_flush_later(&channel->connection);
}

#include "proxy/net/connection.h"

#include "proxy/base/memory.h"
#include "proxy/net/session.h"
#include "proxy/net/tls_errors.h"

#include <errno.h>
#include <openssl/err.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
    WRITE_SIZE = 64 * 1024,
    LARGEST_FRAME = 16 * 1024 + 512,
    MAX_UNREAD_FRAMES = 32 * 1024, /* queued for a client that sends but does not read */
    FINAL_READS = 256,
    IDLE_SESSION_HEAP = 32 * 1024,
    /* OpenSSL sets aside room for a message as soon as the peer has named its length. */
    HANDSHAKE_HEAP = 176 * 1024,
    USUAL_CERTIFICATES = 2048, /* bytes of the peer's, which are kept with the connection */
    PARSED_CERTIFICATE_FACTOR = 8,
};
#define LINGER_TIME ROUTER_SECOND

static size_t excess_in_all;

size_t connections_excess(void)
{
    return excess_in_all;
}

static size_t beyond(size_t size, size_t share)
{
    return size > share ? size - share : 0;
}

static void recount(struct connection *connection)
{
    if (!connection->is_server)
        return;
    excess_in_all -= connection->excess;
    connection->excess = beyond(connection->session_heap, IDLE_SESSION_HEAP) + connection->tls_heap;
    excess_in_all += connection->excess;
}

void connection_blame(struct connection *connection, const char *reason)
{
    if (connection->reason.size)
        return;
    buffer_add_text(&connection->reason, reason);
    connection->end = CONNECTION_FAILED;
}

void connection_flush_later(struct connection *connection)
{
    loop_defer(&connection->flush);
}

void connection_close(struct connection *connection, enum connection_end end, const char *reason)
{
    if (connection->state == CONNECTION_CLOSED)
        return;
    if (!connection->reason.size) {
        connection_blame(connection, reason);
        connection->end = end;
    }
    connection->state = CONNECTION_CLOSED;
    connection_flush_later(connection);
}

void connection_close_for_errno(struct connection *connection, int error)
{
    if (error == 0 || error == ECONNRESET || error == EPIPE) {
        bool greeted = connection->state != CONNECTION_HANDSHAKING;
        connection_close(connection, CONNECTION_PEER_LEFT,
                         greeted ? "connection closed by the peer"
                                 : "connection closed during the TLS handshake; the peer may speak "
                                   "plaintext");
        return;
    }
    const char *reason = strerror(error);
    if (error == ECONNREFUSED)
        reason = "connection refused";
    else if (error == ENOENT)
        reason = "no such file: the socket does not exist";
    else if (error == EAGAIN)
        reason = "not accepting connections: its backlog is full";
    connection_close(connection, error == ECONNREFUSED ? CONNECTION_REFUSED : CONNECTION_FAILED,
                     reason);
}

static void on_timeout(evutil_socket_t fd, short events, void *argument)
{
    struct connection *connection = argument;
    connection->timed_out = !connection->reason.size;
    bool lingered = connection->state == CONNECTION_LINGERING;
    connection_close(connection, lingered ? CONNECTION_FINISHED : CONNECTION_FAILED, "timed out");
}

void connection_close_after(struct connection *connection, router_time delay)
{
    if (delay != ROUTER_NEVER) {
        if (!connection->timeout)
            connection->timeout = loop_new_timer(on_timeout, connection);
        loop_set_timer(connection->timeout, delay);
    } else if (connection->timeout && connection->state != CONNECTION_LINGERING) {
        event_free(connection->timeout);
        connection->timeout = NULL;
    }
}

static void pause_reading(struct connection *connection, bool paused)
{
    if (paused && !connection->reading_paused)
        event_del(connection->readable);
    else if (!paused && connection->reading_paused)
        event_add(connection->readable, NULL);
    connection->reading_paused = paused;
}

/* Closing with input unread sends a reset, which can destroy the last bytes that we wrote. */
static void linger(struct connection *connection)
{
    shutdown(connection->fd, SHUT_WR);
    connection->state = CONNECTION_LINGERING;
    pause_reading(connection, false);
    connection_close_after(connection, LINGER_TIME);
}

/* Deals with an OpenSSL call that did not succeed. */
static void after_tls_stall(struct connection *connection, int result)
{
    int error = errno;
    switch (SSL_get_error(connection->ssl, result)) {
    case SSL_ERROR_WANT_READ:
        return;
    case SSL_ERROR_WANT_WRITE:
        event_add(connection->writable, NULL);
        return;
    case SSL_ERROR_ZERO_RETURN:
        connection_close_for_errno(connection, 0);
        return;
    case SSL_ERROR_SYSCALL:
        ERR_clear_error();
        connection_close_for_errno(connection, error);
        return;
    default:
        break;
    }
    struct buffer reason = {0};
    bool plaintext_peer = tls_explain(connection->ssl, &reason);
    connection_blame(connection, buffer_text(&reason));
    buffer_free(&reason);
    if (!connection->is_server || connection->state != CONNECTION_HANDSHAKING) {
        connection_close(connection, CONNECTION_FAILED, "TLS failed");
        return;
    }
    /* OpenSSL tells a plaintext client nothing. An alert lets a front name its mistake. */
    static const uint8_t protocol_version_alert[] = {21, 3, 3, 0, 2, 2, 70};
    if (plaintext_peer)
        send(connection->fd, protocol_version_alert, sizeof protocol_version_alert, MSG_NOSIGNAL);
    linger(connection);
}

/* Returns how many bytes were read; 0 if there are none now or the connection has ended. */
static size_t read_some(struct connection *connection, uint8_t *data, size_t capacity)
{
    if (connection->ssl && connection->state != CONNECTION_LINGERING) {
        int size = SSL_read(connection->ssl, data, (int)capacity);
        if (size > 0)
            return (size_t)size;
        after_tls_stall(connection, size);
        return 0;
    }
    ssize_t size = recv(connection->fd, data, capacity, 0);
    if (size > 0)
        return (size_t)size;
    if (size == 0 || (errno != EAGAIN && errno != EINTR))
        connection_close_for_errno(connection, size ? errno : 0);
    return 0;
}

static bool receive(struct connection *connection)
{
    static uint8_t data[READ_SIZE];
    size_t size = read_some(connection, data, sizeof data);
    if (size == 0 || connection->state != CONNECTION_OPEN)
        return false;

    bool tls_record = size >= 2 && (data[0] == 21 || data[0] == 22) && data[1] == 3;
    if (connection->bytes_read == 0 && tls_record) {
        connection_close(connection, CONNECTION_FAILED, TLS_PEER_SPEAKS_TLS);
        return false;
    }
    connection->bytes_read += size;
    ssize_t result = nghttp2_session_mem_recv(connection->session, data, size);
    if (result < 0)
        connection_close(connection, CONNECTION_FAILED,
                         result == NGHTTP2_ERR_BAD_CLIENT_MAGIC ? "the peer does not speak HTTP/2"
                                                                : nghttp2_strerror((int)result));
    connection_flush_later(connection);
    return connection->state == CONNECTION_OPEN;
}

static void handshake(struct connection *connection)
{
    errno = 0;
    int result = SSL_do_handshake(connection->ssl);
    size_t certificates = result == 1 ? tls_peer_chain_size(connection->ssl)
                                      : BIO_number_read(SSL_get_rbio(connection->ssl));
    connection->tls_heap = (result == 1 ? 0 : HANDSHAKE_HEAP) +
                           PARSED_CERTIFICATE_FACTOR * beyond(certificates, USUAL_CERTIFICATES);
    if (result != 1) {
        after_tls_stall(connection, result);
        return;
    }
    const char *problem = tls_check_established(connection->ssl);
    if (problem) {
        connection_close(connection, CONNECTION_FAILED, problem);
        return;
    }
    connection->state = CONNECTION_OPEN;
    connection_flush_later(connection);
}

static void finish_dial(struct connection *connection)
{
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(connection->fd, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error)
        connection_close_for_errno(connection, error);
    else
        connection->state = connection->ssl ? CONNECTION_HANDSHAKING : CONNECTION_OPEN;
}

static void on_ready(evutil_socket_t fd, short events, void *argument)
{
    struct connection *connection = argument;
    const struct connection_events *owner = connection->events;
    if (!(events & EV_WRITE) && owner->may_read && !owner->may_read(connection))
        return;
    loop_refresh_clock();
    if (connection->state == CONNECTION_DIALLING)
        finish_dial(connection);
    if (connection->state == CONNECTION_HANDSHAKING)
        handshake(connection);
    if (events & EV_WRITE)
        connection_flush_later(connection);

    /* One read a pass keeps connections fair, but what OpenSSL holds raises no further event. */
    bool may_have_input = (events & EV_READ) || connection->ssl;
    if (may_have_input && connection->state >= CONNECTION_OPEN &&
        connection->state != CONNECTION_CLOSED) {
        while (receive(connection) && connection->ssl && SSL_has_pending(connection->ssl))
            continue;
    }
    recount(connection);
    if (owner->has_read)
        owner->has_read(connection);
}

/* The peer may have answered before it left, so read what it sent before giving up. */
static void after_write_failed(struct connection *connection, int error)
{
    if (error != EPIPE && error != ECONNRESET)
        connection_blame(connection, strerror(error));
    for (int i = 0; i < FINAL_READS && receive(connection); i++)
        continue;
    connection_close_for_errno(connection, error);
}

static size_t write_some(struct connection *connection, const uint8_t *data, size_t size)
{
    size_t done = 0;
    int error = 0;
    if (connection->ssl) {
        /* A failed TLS write does not say how much of it went out. */
        connection->bytes_offered = connection->bytes_framed;
        int result = 1;
        while (done < size &&
               (result = SSL_write(connection->ssl, data + done, (int)(size - done))) > 0)
            done += (size_t)result;
        error = result > 0 ? 0 : errno;
        if (result <= 0 && SSL_get_error(connection->ssl, result) != SSL_ERROR_SYSCALL) {
            after_tls_stall(connection, result);
            error = 0;
        }
    } else {
        ssize_t result = send(connection->fd, data, size, MSG_NOSIGNAL);
        error = result < 0 ? errno : 0;
        done = result < 0 ? 0 : (size_t)result;
        connection->bytes_offered += done;
    }
    if (error && error != EAGAIN && error != EINTR)
        after_write_failed(connection, error);
    return done;
}

/* Returns whether nghttp2 may have more. */
static bool gather(struct connection *connection, struct buffer *frames)
{
    while (frames->size < WRITE_SIZE) {
        const uint8_t *frame;
        ssize_t size = nghttp2_session_mem_send(connection->session, &frame);
        if (size < 0)
            connection_close(connection, CONNECTION_FAILED, nghttp2_strerror((int)size));
        if (size <= 0)
            return false;
        buffer_add(frames, frame, (size_t)size);
        connection->bytes_framed += (size_t)size;
    }
    return true;
}

static void write_frames(struct connection *connection)
{
    struct buffer *backlog = &connection->backlog;
    if (backlog->size) {
        buffer_drop_front(backlog, write_some(connection, backlog->data, backlog->size));
        if (backlog->size)
            return;
        buffer_free(backlog);
    }
    if (connection->events->before_write && connection->state == CONNECTION_OPEN)
        connection->events->before_write(connection);
    if (connection->state == CONNECTION_OPEN)
        loop_cancel(&connection->flush); /* what was just submitted goes out now */

    static uint8_t storage[WRITE_SIZE + LARGEST_FRAME];
    for (bool more = true; more && !backlog->size && connection->state == CONNECTION_OPEN;) {
        struct buffer frames = BUFFER_IN(storage);
        more = gather(connection, &frames);
        if (frames.size) {
            size_t done = write_some(connection, frames.data, frames.size);
            buffer_add(backlog, frames.data + done, frames.size - done);
        }
        buffer_free(&frames);
    }
}

static void run_flush(struct deferred *deferred)
{
    struct connection *connection = CONTAINER_OF(deferred, struct connection, flush);
    if (connection->state == CONNECTION_CLOSED) {
        connection->events->closed(connection);
        return;
    }
    if (connection->state != CONNECTION_OPEN)
        return;
    write_frames(connection);
    budget_charge(&connection->charged, connection->backlog.capacity);
    recount(connection);
    if (connection->state != CONNECTION_OPEN)
        return;

    nghttp2_session *session = connection->session;
    bool backed_up = connection->backlog.size > 0;
    if (backed_up)
        event_add(connection->writable, NULL);
    if (!connection->is_server)
        return;
    pause_reading(connection, backed_up && (!transport_has_room(connection->transport) ||
                                            nghttp2_session_get_outbound_queue_size(session) >
                                                MAX_UNREAD_FRAMES));
    if (!backed_up && !nghttp2_session_want_read(session) && !nghttp2_session_want_write(session)) {
        if (connection->ssl && SSL_shutdown(connection->ssl) < 0)
            ERR_clear_error();
        if (connection->needs_no_linger)
            connection_close(connection, CONNECTION_FINISHED, "finished");
        else
            linger(connection);
    }
}

void connection_init(struct connection *connection, const struct transport *transport,
                     const struct connection_events *events, int fd, SSL *ssl, bool is_server,
                     const nghttp2_session_callbacks *callbacks)
{
    *connection = (struct connection){
        .events = events,
        .transport = transport,
        .fd = fd,
        .ssl = ssl,
        .is_server = is_server,
        .state = CONNECTION_DIALLING,
        .readable = event_new(loop_base(), fd, EV_READ | EV_PERSIST, on_ready, connection),
        .writable = event_new(loop_base(), fd, EV_WRITE, on_ready, connection),
        .flush.run = run_flush,
    };
    connection->session = session_new(is_server, callbacks, connection, &connection->session_heap);
    if (is_server)
        connection->state = ssl ? CONNECTION_HANDSHAKING : CONNECTION_OPEN;
    connection_flush_later(connection);
    if (fd >= 0 && (event_add(connection->readable, NULL) != 0 ||
                    (!is_server && event_add(connection->writable, NULL) != 0)))
        connection_close(connection, CONNECTION_FAILED, "the system would not watch the socket");
    else if (is_server) /* its greeting is likely there, and one write can then answer it */
        event_active(connection->readable, EV_READ, 0);
}

void connection_destroy(struct connection *connection)
{
    loop_cancel(&connection->flush);
    event_free(connection->readable);
    event_free(connection->writable);
    if (connection->timeout)
        event_free(connection->timeout);
    nghttp2_session_del(connection->session);
    if (connection->ssl)
        SSL_free(connection->ssl);
    if (connection->fd >= 0)
        close(connection->fd);
    budget_charge(&connection->charged, 0);
    excess_in_all -= connection->excess;
    buffer_free(&connection->backlog);
    buffer_free(&connection->reason);
}

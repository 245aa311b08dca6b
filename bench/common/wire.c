#include "bench/common/wire.h"

#include "bench/common/program.h"

#include <errno.h>
#include <event2/buffer.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 64 * 1024,
    WINDOW_BYTES = 1 << 30
};
enum {
    WOULD_BLOCK = 0,
    ENDED = -1
};

// Distributions add this to old versions without changing the version macro.
void nghttp2_option_set_stream_reset_rate_limit(nghttp2_option *option, uint64_t burst,
                                                uint64_t rate) __attribute__((weak));

struct event_base *wire_event_base(bool precise_timers)
{
    struct event_config *config = must(event_config_new());
    if (precise_timers)
        event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *base = must(event_base_new_with_config(config));
    event_config_free(config);
    return base;
}

nghttp2_option *wire_options(void)
{
    nghttp2_option *options = NULL;
    nghttp2_option_new(&options);
    must(options);
    // Lets in any :authority, and is faster.
    nghttp2_option_set_no_http_messaging(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    if (nghttp2_option_set_stream_reset_rate_limit)
        nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
    return options;
}

// Turns what a read or write returned into a byte count, WOULD_BLOCK or ENDED.
static ssize_t outcome(const struct wire *wire, ssize_t result)
{
    if (result > 0)
        return result;
    if (!wire->tls)
        return result < 0 && (errno == EAGAIN || errno == EINTR) ? WOULD_BLOCK : ENDED;
    int error = SSL_get_error(wire->tls, (int)result);
    ERR_clear_error();
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? WOULD_BLOCK : ENDED;
}

static bool gather(struct wire *wire)
{
    while (evbuffer_get_length(wire->unsent) < CHUNK_BYTES) {
        const uint8_t *bytes;
        ssize_t length = nghttp2_session_mem_send(wire->session, &bytes);
        if (length <= 0)
            return length == 0;
        if (evbuffer_add(wire->unsent, bytes, (size_t)length) != 0)
            return false;
    }
    return true;
}

// Returns whether the connection goes on.
static bool flush(struct wire *wire)
{
    while (gather(wire)) {
        size_t length = evbuffer_get_length(wire->unsent);
        if (length == 0)
            return nghttp2_session_want_read(wire->session) ||
                   nghttp2_session_want_write(wire->session);
        const void *bytes = must(evbuffer_pullup(wire->unsent, -1));
        ssize_t sent = outcome(wire, wire->tls ? SSL_write(wire->tls, bytes, (int)length)
                                               : send(wire->fd, bytes, length, 0));
        if (sent <= 0)
            return sent == WOULD_BLOCK && event_add(wire->writable, NULL) == 0;
        evbuffer_drain(wire->unsent, (size_t)sent);
    }
    return false;
}

static void on_writable(evutil_socket_t fd, short what, void *argument)
{
    struct wire *wire = argument;
    if (!flush(wire))
        wire->on_end(wire->owner);
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    static uint8_t bytes[CHUNK_BYTES]; // holds a whole TLS record, so OpenSSL keeps nothing back
    struct wire *wire = argument;
    ssize_t length = outcome(wire, wire->tls ? SSL_read(wire->tls, bytes, sizeof bytes)
                                             : recv(fd, bytes, sizeof bytes, 0));
    if (length == ENDED || nghttp2_session_mem_recv(wire->session, bytes, (size_t)length) < 0)
        wire->on_end(wire->owner);
    else
        wire_flush_soon(wire);
}

void wire_start(struct wire *wire, struct event_base *base, uint32_t max_streams)
{
    const int on = 1;
    setsockopt(wire->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); // fails on a unix socket
    evutil_make_socket_nonblocking(wire->fd);
    wire->unsent = must(evbuffer_new());
    wire->readable = must(event_new(base, wire->fd, EV_READ | EV_PERSIST, on_readable, wire));
    wire->writable = must(event_new(base, wire->fd, EV_WRITE, on_writable, wire));
    event_add(wire->readable, NULL);

    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES},
    };
    nghttp2_submit_settings(wire->session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings));
    nghttp2_session_set_local_window_size(wire->session, NGHTTP2_FLAG_NONE, 0, WINDOW_BYTES);
    wire_flush_soon(wire);
}

void wire_flush_soon(struct wire *wire)
{
    event_active(wire->writable, EV_WRITE, 0);
}

void wire_close(struct wire *wire)
{
    event_free(wire->readable);
    event_free(wire->writable);
    evbuffer_free(wire->unsent);
    nghttp2_session_del(wire->session);
    SSL_free(wire->tls);
    close(wire->fd);
}

#include "tests/fuzz/peer.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *argument)
{
    const struct peer *peer = argument;
    assert(peer->tampered);
    return 0;
}

static int on_invalid_header(nghttp2_session *session, const nghttp2_frame *frame,
                             const uint8_t *name, size_t name_size, const uint8_t *value,
                             size_t value_size, uint8_t flags, void *argument)
{
    return on_invalid_frame(session, frame, 0, argument);
}

void peer_start_session(struct peer *peer, bool is_server, nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
    (is_server ? nghttp2_session_server_new : nghttp2_session_client_new)(&peer->session, callbacks,
                                                                          peer);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(peer->session, NGHTTP2_FLAG_NONE, NULL, 0);
}

bool peer_exchange(struct peer *peer)
{
    if (peer->fd < 0 || peer->stalled)
        return false;
    const uint8_t *frame;
    for (ssize_t size;
         peer->session && (size = nghttp2_session_mem_send(peer->session, &frame)) > 0;)
        buffer_add(&peer->unsent, frame, (size_t)size);
    ssize_t sent = 0;
    if (peer->unsent.size)
        sent = send(peer->fd, peer->unsent.data, peer->unsent.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent > 0)
        buffer_drop_front(&peer->unsent, (size_t)sent);

    static uint8_t data[1 << 16];
    ssize_t size = recv(peer->fd, data, sizeof data, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return sent > 0;
    if (size <= 0) {
        peer_close(peer);
    } else if (peer->session && nghttp2_session_mem_recv(peer->session, data, (size_t)size) < 0) {
        assert(peer->tampered);
        peer_close(peer);
    }
    return true;
}

void peer_close(struct peer *peer)
{
    if (peer->fd >= 0)
        close(peer->fd);
    nghttp2_session_del(peer->session);
    buffer_free(&peer->unsent);
    *peer = (struct peer){.fd = -1};
}

static void queue(struct peer *peer, bytes data)
{
    if (peer->fd >= 0)
        buffer_add(&peer->unsent, data.data, data.size);
}

void peer_send(struct peer *peer, uint8_t type, uint8_t flags, int32_t stream, bytes payload)
{
    const uint8_t header[] = {
        0, (uint8_t)(payload.size >> 8), (uint8_t)payload.size, type, flags, 0,
        0, (uint8_t)(stream >> 8),       (uint8_t)stream};
    queue(peer, (bytes){header, sizeof header});
    queue(peer, payload);
}

void peer_send_reset(struct peer *peer, int32_t stream, uint8_t code)
{
    peer_send(peer, NGHTTP2_RST_STREAM, 0, stream, (bytes){(uint8_t[]){0, 0, 0, code}, 4});
}

/* HPACK's plain string, of up to 255 bytes. */
static void add_string(struct buffer *block, bytes text)
{
    if (text.size == 255)
        buffer_add_text(block, "\x7f\x80\x01");
    else if (text.size >= 127)
        buffer_add(block, (uint8_t[]){127, (uint8_t)(text.size - 127)}, 2);
    else
        buffer_add_char(block, (char)text.size);
    buffer_add(block, text.data, text.size);
}

void peer_send_headers(struct peer *peer, int32_t stream, struct buffer *list, bool last)
{
    struct buffer block = {0};
    struct header header;
    for (size_t at = 0; headers_next(list, &at, &header);) {
        buffer_add_char(&block, 0); /* a literal that stays out of the table */
        add_string(&block, header.name);
        add_string(&block, header.value);
    }
    peer_send(peer, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS | last, stream, buffer_bytes(&block));
    buffer_free(&block);
    buffer_free(list);
}

void peer_send_any_frame(struct peer *peer, bytes *input)
{
    uint8_t type = take_byte(input), flags = take_byte(input), stream = take_byte(input);
    peer->tampered = true;
    peer_send(peer, type, flags, stream, take_chunk(input));
}

void peer_send_any_bytes(struct peer *peer, bytes *input)
{
    peer->tampered = true;
    queue(peer, take_chunk(input));
}

#include "proxy/base/text.h"
#include "proxy/net/endpoint.h"
#include "proxy/wire/grpc.h"
#include "tests/fuzz/stage.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct staged_replicas replicas;

static char directory[] = "/tmp/csimux-fuzz-XXXXXX";
static struct endpoint endpoints[REPLICAS];
static int listeners[REPLICAS];
static struct peer connections[REPLICAS][8];
static struct held_call arriving;

static void remove_sockets(void)
{
    for (size_t i = 0; i < REPLICAS; i++)
        unlink(replica_path(i));
    rmdir(directory);
}

static void listen_once(void)
{
    if (listeners[0])
        return;
    assert(mkdtemp(directory));
    atexit(remove_sockets);
    for (size_t i = 0; i < REPLICAS; i++) {
        char path[64];
        snprintf(path, sizeof path, "%s/%zu", directory, i);
        assert(!endpoint_parse(&endpoints[i], bytes_of(path), true));
        listeners[i] = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
        assert(bind(listeners[i], &endpoints[i].address.any, endpoints[i].address_size) == 0);
        assert(listen(listeners[i], 64) == 0);
        for (size_t j = 0; j < COUNT_OF(connections[i]); j++)
            connections[i][j].fd = -1;
    }
}

const char *replica_path(size_t replica)
{
    return endpoints[replica].address.un.sun_path;
}

void replicas_start(void)
{
    listen_once();
    replicas = (struct staged_replicas){.newest = {connections[0], connections[1]}};
}

void replicas_forget(size_t index)
{
    replicas.held_count--;
    memmove(&replicas.held[index], &replicas.held[index + 1],
            (replicas.held_count - index) * sizeof *replicas.held);
}

static void answer(struct held_call call)
{
    struct buffer list = {0}, body = {0};
    headers_add_text(&list, ":status", "200");
    headers_add_text(&list, "content-type", GRPC_CONTENT_TYPE);
    peer_send_headers(call.peer, call.stream, &list, false);
    const char *message = csi_is(call.method, CSI_PLUGIN_INFO) ? "\n\4fuzz" : "";
    grpc_add_prefix(&body, strlen(message));
    buffer_add_text(&body, message);
    peer_send(call.peer, NGHTTP2_DATA, 0, call.stream, buffer_bytes(&body));
    buffer_free(&body);
    headers_add_text(&list, "grpc-status", "0");
    peer_send_headers(call.peer, call.stream, &list, true);
    if (call.peer->session) /* so that it, too, takes the stream as closed */
        nghttp2_submit_rst_stream(call.peer->session, NGHTTP2_FLAG_NONE, call.stream, 0);
    if (call.request >= 0)
        strict.earned_ok[call.request] = true;
}

void replicas_answer(size_t index)
{
    answer(replicas.held[index]);
    replicas_forget(index);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *argument)
{
    bytes field = {name, name_size}, text = {value, value_size};
    uint64_t number;
    if (bytes_are(field, ":path"))
        arriving = (struct held_call){argument, frame->hd.stream_id, csi_find_method(text), -1};
    else if (bytes_are(field, "request") && arriving.request < 0)
        arriving.request = text_to_number(text, 255, &number) ? (int)number : 0;
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    if (frame->hd.type != NGHTTP2_HEADERS)
        return 0;
    assert(!csi_is(arriving.method, CSI_NODE));
    bool is_first = arriving.peer == replicas.newest[0];
    if (arriving.request < 0 && !(is_first && replicas.first_holds_heartbeats)) {
        answer(arriving);
        return 0;
    }
    if (replicas.held_count == MAX_HELD)
        replicas_answer(0);
    replicas.held[replicas.held_count++] = arriving;
    return 0;
}

static void take_connection(size_t replica, int fd)
{
    struct peer *peer = replicas.newest[replica] + 1;
    if (peer == connections[replica] + COUNT_OF(connections[replica]))
        peer = connections[replica];
    peer_close(peer);
    for (size_t i = replicas.held_count; i--;) {
        if (replicas.held[i].peer == peer)
            replicas_forget(i);
    }
    peer->fd = fd;
    replicas.newest[replica] = peer;
    replicas.connections_made++;

    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    peer_start_session(peer, true, callbacks);
}

bool replicas_exchange(void)
{
    bool moved = false;
    struct pollfd waiting[REPLICAS] = {{listeners[0], POLLIN, 0}, {listeners[1], POLLIN, 0}};
    poll(waiting, REPLICAS, 0);
    for (size_t i = 0; i < REPLICAS; i++) {
        if (waiting[i].revents) {
            take_connection(i, accept(listeners[i], NULL, NULL));
            moved = true;
        }
        for (size_t j = 0; j < COUNT_OF(connections[i]); j++)
            moved |= peer_exchange(&connections[i][j]);
    }
    return moved;
}

void replicas_hang_up(void)
{
    replicas.first_holds_heartbeats = false;
    for (size_t i = 0; i < REPLICAS; i++) {
        for (int fd; (fd = accept(listeners[i], NULL, NULL)) >= 0;)
            close(fd);
        for (size_t j = 0; j < COUNT_OF(connections[i]); j++)
            peer_close(&connections[i][j]);
    }
}

#include "bench/csi-sim/server.h"

#include "bench/common/program.h"
#include "bench/common/wire.h"
#include "bench/csi-sim/changes.h"

#include <err.h>
#include <errno.h>
#include <event2/listener.h>
#include <signal.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

enum {
    MAX_REQUEST_BYTES = 4 * 1024 * 1024,
    ROUNDING_NS = 2000 // timers drop what is under a microsecond, from the time and from the wait
};

// A call is freed once it has neither a stream nor a delay left to run.
struct call {
    struct server *server;
    struct client *client; // NULL once the stream has closed
    LIST_ENTRY(call) link;
    int32_t stream_id;
    const struct method *method;
    uint8_t *received;
    size_t received_length; // keeps counting past the limit
    ProtobufCMessage *request;
    struct change change;
    int64_t timeout_ns;  // 0: none
    struct event *delay; // set while it waits for the provider
    bool hangs;          // its delay has no end
    bool gives_up;       // its delay ends before the provider has finished
    char *lock;          // the key of the lock that it holds, or NULL
    UT_hash_handle hh;
    struct answer answer;
};

struct client {
    struct server *server;
    struct wire wire;
    LIST_ENTRY(client) link;
    LIST_HEAD(, call) calls;
};

struct server {
    const struct server_config *config;
    struct plugin *plugin;
    struct event_base *base;
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    struct evconnlistener *listener; // NULL once stopping
    LIST_HEAD(, client) clients;
    size_t delayed;
    struct call *locks; // by volume and node; other replicas know nothing of them
};

static void exit_if_drained(struct server *server)
{
    if (!server->listener && LIST_EMPTY(&server->clients) && !server->delayed)
        event_base_loopbreak(server->base);
}

// Calls

static void call_free(struct call *call)
{
    protobuf_c_message_free_unpacked(call->request, NULL);
    free(call->received);
    free(call->answer.body.bytes);
    free(call);
}

// Returns false if another call has the lock.
static bool call_lock(struct call *call)
{
    const struct change *change = &call->change;
    size_t split = strlen(change->id) + 1, length = split + strlen(change->node);
    char *key = must(malloc(length));
    memcpy(key, change->id, split);
    memcpy(key + split, change->node, length - split);
    struct call *holder;
    HASH_FIND(hh, call->server->locks, key, length, holder);
    if (holder) {
        free(key);
        return false;
    }
    call->lock = key;
    HASH_ADD_KEYPTR(hh, call->server->locks, key, length, call);
    return true;
}

static void call_unlock(struct call *call)
{
    if (!call->lock)
        return;
    HASH_DEL(call->server->locks, call);
    free(call->lock);
    call->lock = NULL;
}

static void call_end_delay(struct call *call)
{
    event_free(call->delay);
    call->delay = NULL;
    call->server->delayed--;
}

// A cancelled driver lets go, and its provider carries on. The delay runs on too, only so that the
// journal has its line on time.
static void call_lose_stream(struct call *call)
{
    LIST_REMOVE(call, link);
    call->client = NULL;
    call_unlock(call);
    if (call->hangs)
        call_end_delay(call);
    if (!call->delay)
        call_free(call);
}

static ssize_t read_answer(nghttp2_session *session, int32_t stream_id, uint8_t *out, size_t room,
                           uint32_t *flags, nghttp2_data_source *source, void *client)
{
    ssize_t length = grpc_body_read(source->ptr, out, room, flags);
    if (*flags & NGHTTP2_DATA_FLAG_EOF) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        const nghttp2_nv status = lasting_header("grpc-status", "0");
        nghttp2_submit_trailer(session, stream_id, &status, 1);
    }
    return length;
}

static void call_respond(struct call *call)
{
    struct answer *answer = &call->answer;
    nghttp2_session *session = call->client->wire.session;
    nghttp2_nv headers[4] = {lasting_header(":status", "200"),
                             lasting_header("content-type", "application/grpc")};
    if (answer->status == GRPC_OK) {
        nghttp2_data_provider body = {.source.ptr = &answer->body, .read_callback = read_answer};
        nghttp2_submit_response(session, call->stream_id, headers, 2, &body);
        return;
    }
    char code[12];
    snprintf(code, sizeof code, "%d", (int)answer->status);
    headers[2] = lasting_header("grpc-status", code);
    headers[3] = lasting_header("grpc-message", answer->message);
    headers[2].flags = headers[3].flags = NGHTTP2_NV_FLAG_NONE; // copied after all
    nghttp2_submit_response(session, call->stream_id, headers, COUNT_OF(headers), NULL);
}

// Words the answer, unless it is a failure already.
static void call_conclude(struct call *call)
{
    call_unlock(call);
    if (call->answer.status == GRPC_OK)
        call->method->run(call->server->plugin, call->request, &call->answer);
}

static void on_delay_over(evutil_socket_t fd, short what, void *argument)
{
    struct call *call = argument;
    struct server *server = call->server;
    call_end_delay(call);
    if (call->gives_up)
        answer_error(&call->answer, server->plugin->driver->everyday,
                     "gave up waiting for the cloud");
    else
        change_finish(server->plugin, &call->change, &call->answer);
    call_conclude(call);
    if (call->client) {
        call_respond(call);
        wire_flush_soon(&call->client->wire);
    } else {
        call_free(call);
    }
    exit_if_drained(server);
}

static void call_delay(struct call *call)
{
    struct server *server = call->server;
    call->delay = must(evtimer_new(server->base, on_delay_over, call));
    server->delayed++;
    if (call->hangs)
        return;
    int64_t left_ns = call->change.due_ns - now_ns(), give_up_ns = server->plugin->give_up_ns;
    call->gives_up = give_up_ns && give_up_ns < left_ns;
    const struct timeval wait = timeval_from_ns(call->gives_up ? give_up_ns
                                                : left_ns > 0  ? left_ns + ROUNDING_NS
                                                               : 0);
    // The loop's own idea of the time is older, and would end the delay before the job is due.
    event_base_update_cache_time(server->base);
    evtimer_add(call->delay, &wait);
}

static void call_change(struct call *call)
{
    struct plugin *plugin = call->server->plugin;
    call->change = call->method->change(plugin, call->request);
    if (plugin->failing) {
        answer_error(&call->answer, GRPC_INTERNAL, "this replica cannot reach the cloud");
        return;
    }
    if (plugin->delay_ns && plugin->driver->locks && !call_lock(call)) {
        answer_error(&call->answer, GRPC_ABORTED, "an operation on this volume is under way");
        return;
    }
    enum change_state state = change_begin(plugin, &call->change, call->timeout_ns, &call->answer);
    call->hangs = state == CHANGE_HANGS;
    if (state != CHANGE_ANSWERED && plugin->delay_ns)
        call_delay(call);
    else if (state == CHANGE_ACCEPTED)
        change_finish(plugin, &call->change, &call->answer);
}

static bool call_unpack(struct call *call)
{
    if (!call->method)
        answer_error(&call->answer, GRPC_UNIMPLEMENTED, "csi-sim does not serve this method");
    else if (call->received_length > MAX_REQUEST_BYTES)
        answer_error(&call->answer, GRPC_RESOURCE_EXHAUSTED, "the request exceeds 4 MiB");
    else if (!grpc_is_one_message(call->received, call->received_length) || call->received[0])
        answer_error(&call->answer, GRPC_INTERNAL, "want exactly one uncompressed message");
    else {
        call->request = protobuf_c_message_unpack(call->method->request, NULL,
                                                  call->received_length - GRPC_PREFIX_BYTES,
                                                  call->received + GRPC_PREFIX_BYTES);
        if (!call->request)
            answer_error(&call->answer, GRPC_INTERNAL, "the request is not valid protobuf");
    }
    return call->request;
}

static void call_start(struct call *call)
{
    if (call_unpack(call)) {
        atomic_fetch_add(call->method->calls, 1);
        if (call->method->change)
            call_change(call);
        if (!call->delay)
            call_conclude(call);
    }
    if (!call->delay)
        call_respond(call);
}

// Connections

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct client *client = argument;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct call *call = must(malloc(sizeof *call));
    *call =
        (struct call){.server = client->server, .client = client, .stream_id = frame->hd.stream_id};
    LIST_INSERT_HEAD(&client->calls, call, link);
    return nghttp2_session_set_stream_user_data(session, call->stream_id, call);
}

// Returns 0 for one that makes no sense.
static int64_t read_timeout_ns(const char *text)
{
    static const char units[] = "numSMH";
    static const int64_t unit_ns[] = {
        1, 1000, NS_PER_MS, NS_PER_SECOND, 60 * NS_PER_SECOND, 3600 * NS_PER_SECOND};
    char *end;
    int64_t count = strtoll(text, &end, 10), ns;
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (!unit || count <= 0)
        return 0;
    return __builtin_mul_overflow(count, unit_ns[unit - units], &ns) ? INT64_MAX : ns;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *client)
{
    bool is_path = header_is(name, name_length, ":path");
    if (!is_path && !header_is(name, name_length, "grpc-timeout"))
        return 0;
    struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (call && is_path)
        call->method = plugin_find_method(call->server->plugin, value, value_length);
    else if (call)
        call->timeout_ns = read_timeout_ns((const char *)value); // nghttp2 ends it with a NUL
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *bytes,
                   size_t length, void *client)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream_id);
    if (!call)
        return 0;
    if (call->received_length + length <= MAX_REQUEST_BYTES) {
        call->received = must(realloc(call->received, call->received_length + length));
        memcpy(call->received + call->received_length, bytes, length);
    }
    call->received_length += length;
    return 0;
}

static void client_send_last_goaway(struct client *client)
{
    nghttp2_session *session = client->wire.session;
    nghttp2_submit_goaway(session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session), NGHTTP2_NO_ERROR, NULL,
                          0);
    wire_flush_soon(&client->wire);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *argument)
{
    struct client *client = argument;
    uint8_t type = frame->hd.type;
    if (type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) && !client->server->listener)
        client_send_last_goaway(client);
    if ((type == NGHTTP2_DATA || type == NGHTTP2_HEADERS) &&
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)) {
        struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
        if (call)
            call_start(call);
    }
    return 0;
}

// nghttp2 sends a PING ahead of other frames, so it is submitted only once the notice is out.
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *client)
{
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.last_stream_id == INT32_MAX)
        nghttp2_submit_ping(session, NGHTTP2_FLAG_NONE, NULL);
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream_id, uint32_t code, void *client)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream_id);
    if (call)
        call_lose_stream(call);
    return 0;
}

static void on_client_end(void *argument)
{
    struct client *client = argument;
    wire_close(&client->wire);
    for (struct call *call = LIST_FIRST(&client->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        call_lose_stream(call);
    }
    LIST_REMOVE(client, link);
    exit_if_drained(client->server);
    free(client);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                      int length, void *argument)
{
    struct server *server = argument;
    struct client *client = must(calloc(1, sizeof *client));
    client->server = server;
    client->wire = (struct wire){.fd = fd, .on_end = on_client_end, .owner = client};
    nghttp2_session_server_new2(&client->wire.session, server->callbacks, client, server->options);
    must(client->wire.session);
    LIST_INSERT_HEAD(&server->clients, client, link);
    wire_start(&client->wire, server->base, server->config->max_streams);
}

static nghttp2_session_callbacks *make_callbacks(void)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(must(callbacks), on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    return callbacks;
}

// Starting and stopping

static void remove_stale_socket(const struct endpoint *endpoint)
{
    const char *path = endpoint->address.local.sun_path;
    struct stat file;
    if (!endpoint_is_unix(endpoint) || lstat(path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return;
    int fd = endpoint_connect(endpoint);
    if (fd >= 0)
        close(fd);
    else if (errno == ECONNREFUSED)
        unlink(path);
}

static void start_listening(struct server *server)
{
    const struct endpoint *endpoint = &server->config->endpoint;
    remove_stale_socket(endpoint);
    server->listener =
        evconnlistener_new_bind(server->base, on_accept, server,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
                                SOMAXCONN, &endpoint->address.any, (int)endpoint->length);
    if (!server->listener)
        die(EXIT_USAGE, "--listen '%s': %s", endpoint->text, strerror(errno));
    warnx("%s listens on %s", server->plugin->replica, endpoint->text);
}

static void on_grace_over(evutil_socket_t fd, short what, void *argument)
{
    struct server *server = argument;
    struct client *client;
    LIST_FOREACH (client, &server->clients, link)
        client_send_last_goaway(client);
}

// As grpc-go does it: a notice, a PING, and the last GOAWAY when that comes back or is overdue.
static void stop_gracefully(struct server *server)
{
    if (!server->listener)
        die(EXIT_FAILURE, "%s stops at once", server->plugin->replica);
    if (endpoint_is_unix(&server->config->endpoint))
        unlink(server->config->endpoint.address.local.sun_path);
    evconnlistener_free(server->listener);
    server->listener = NULL;
    warnx("%s is stopping", server->plugin->replica);

    struct client *client;
    LIST_FOREACH (client, &server->clients, link) {
        nghttp2_submit_shutdown_notice(client->wire.session);
        wire_flush_soon(&client->wire);
    }
    const struct timeval grace = {.tv_sec = 1};
    event_base_once(server->base, -1, EV_TIMEOUT, on_grace_over, server, &grace);
    exit_if_drained(server);
}

static void on_signal(evutil_socket_t number, short what, void *argument)
{
    struct server *server = argument;
    struct plugin *plugin = server->plugin;
    if (number == SIGUSR1) {
        plugin->ready = !plugin->ready;
        warnx("%s is %s", plugin->replica, plugin->ready ? "ready" : "unready");
    } else if (server->config->stops_abruptly) {
        _Exit(EXIT_SUCCESS);
    } else {
        stop_gracefully(server);
    }
}

void server_run(const struct server_config *config, struct plugin *plugin)
{
    struct server server = {.config = config,
                            .plugin = plugin,
                            .base = wire_event_base(plugin->delay_ns > 0),
                            .callbacks = make_callbacks(),
                            .options = wire_options()};

    static const int numbers[] = {SIGTERM, SIGINT, SIGUSR1};
    struct event *signals[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        signals[i] = must(evsignal_new(server.base, numbers[i], on_signal, &server));
        event_add(signals[i], NULL);
    }

    start_listening(&server);
    event_base_dispatch(server.base);

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        event_free(signals[i]);
    nghttp2_option_del(server.options);
    nghttp2_session_callbacks_del(server.callbacks);
    event_base_free(server.base);
}

#include "proxy/report/http.h"

#include "proxy/base/memory.h"
#include "proxy/net/port_offer.h"
#include "proxy/report/routes.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <sys/stat.h>

enum {
    MAX_REQUEST_SIZE = 16 * 1024,
    MAX_UNREAD = 2 * MAX_REQUEST_SIZE,
    MAX_UNSENT = 8 << 20, /* of all answers together; past it only short ones are given */
    SHORT_ANSWER = 32 * 1024
};
static const struct timeval IDLE = {.tv_sec = 10};
#define ACCEPT_PAUSE (100 * ROUTER_MILLISECOND)
#define PLAIN_TEXT "text/plain; charset=utf-8"

/* evhttp 2.1 neither limits its connections nor says when one ends. So each is known by its
 * socket, whose inode tells it from a later one with the same descriptor. */
struct visitor {
    int fd;
    ino_t inode;
};

struct http {
    const struct core *core;
    struct evhttp *server;
    struct evconnlistener *listener;
    struct event *resume, *adopt;
    struct port_offer *offer;
    struct bufferevent *newcomer; /* until evhttp has given it its socket */
    size_t visitor_count, max_visitors;
    struct visitor visitors[]; /* oldest first; some may have left */
};

static size_t unsent;

static void on_sent(const void *data, size_t size, void *memory)
{
    unsent -= size;
    free(memory);
}

static bool has_no_room_for(size_t answer_size)
{
    return answer_size > SHORT_ANSWER && unsent > MAX_UNSENT;
}

static void set_patience(struct evhttp_request *request, const struct timeval *for_reading)
{
    bufferevent_set_timeouts(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)), for_reading,
        &IDLE);
}

static void on_answered(struct evhttp_request *request, void *argument)
{
    set_patience(request, &IDLE);
}

static bool may_see_ids(const struct http *http, struct evhttp_request *request)
{
    if (http->core->options->status_from == STATUS_FROM_ANY)
        return true;
    int fd = bufferevent_getfd(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));
    struct endpoint peer = {.address_size = sizeof peer.address};
    return getpeername(fd, &peer.address.any, &peer.address_size) == 0 &&
           endpoint_is_loopback(&peer);
}

static void on_request(struct evhttp_request *request, void *argument)
{
    const struct http *http = argument;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri), *query = evhttp_uri_get_query(uri),
               *type = PLAIN_TEXT;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    struct buffer body = {0};
    int status = HTTP_BADMETHOD;
    bool is_refused = false;
    if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) {
        evhttp_add_header(headers, "Allow", "GET, HEAD");
        buffer_add_text(&body, "every route is read-only\n");
    } else if (!may_see_ids(http, request)) {
        status = routes_answer_without_ids(http->core, path ? path : "", &body, &type);
    } else {
        /* Making a long answer only to refuse it would hold up the loop, and for nothing. */
        is_refused = has_no_room_for(routes_least_size(http->core, path ? path : "", query));
        if (!is_refused)
            status = routes_answer(http->core, path ? path : "", query, &body, &type);
    }
    if (is_refused || has_no_room_for(body.size)) {
        buffer_free(&body);
        buffer_add_text(&body, "too many long answers are waiting to be read\n");
        status = HTTP_SERVUNAVAIL;
        type = PLAIN_TEXT;
    }
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Content-Security-Policy",
                      "default-src 'none'; style-src 'unsafe-inline'");
    if (method != EVHTTP_REQ_HEAD && body.size) {
        unsent += body.size;
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), body.data, body.size,
                               on_sent, body.data);
        body = (struct buffer){0};
    }
    /* evhttp would take a visitor for idle that only reads its answer, and cut that short. */
    set_patience(request, NULL);
    evhttp_request_set_on_complete_cb(request, on_answered, NULL);
    evhttp_send_reply(request, status, NULL, NULL);
    buffer_free(&body);
}

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void make_room(struct http *http)
{
    size_t kept = 0;
    for (size_t i = 0; i < http->visitor_count; i++) {
        if (inode_of(http->visitors[i].fd) == http->visitors[i].inode)
            http->visitors[kept++] = http->visitors[i];
    }
    if (kept == http->max_visitors) {
        shutdown(http->visitors[0].fd, SHUT_RDWR);
        memmove(http->visitors, http->visitors + 1, --kept * sizeof *http->visitors);
        /* Let evhttp see that, and free the descriptor, before any more are taken. */
        evconnlistener_disable(http->listener);
        loop_set_timer(http->resume, 0);
    }
    http->visitor_count = kept;
}

static void adopt_newcomer(evutil_socket_t unused, short events, void *argument)
{
    struct http *http = argument;
    if (!http->newcomer)
        return;
    int fd = bufferevent_getfd(http->newcomer);
    bufferevent_decref(http->newcomer);
    http->newcomer = NULL;
    struct visitor visitor = {fd, inode_of(fd)};
    if (!visitor.inode)
        return;
    if (http->visitor_count == http->max_visitors)
        make_room(http);
    http->visitors[http->visitor_count++] = visitor;
}

/* evhttp waits without limit for the end of a chunk's size line, and at a full buffer libevent
 * would call it again for ever. */
static void drop_if_full(struct evbuffer *input, const struct evbuffer_cb_info *change,
                         void *socket)
{
    if (change->n_added && evbuffer_get_length(input) >= MAX_UNREAD)
        bufferevent_trigger_event(socket, BEV_EVENT_READING | BEV_EVENT_ERROR,
                                  BEV_TRIG_DEFER_CALLBACKS);
}

static struct bufferevent *on_accepted(struct event_base *base, void *argument)
{
    struct http *http = argument;
    adopt_newcomer(-1, 0, http);
    http->newcomer = bufferevent_socket_new(base, -1, 0);
    bufferevent_setwatermark(http->newcomer, EV_READ, 0, MAX_UNREAD);
    evbuffer_add_cb(bufferevent_get_input(http->newcomer), drop_if_full, http->newcomer);
    bufferevent_incref(http->newcomer);
    event_active(http->adopt, 0, 0);
    return http->newcomer;
}

static void on_resume(evutil_socket_t fd, short events, void *listener)
{
    int listens = 0; /* not if a successor has taken the port meanwhile */
    getsockopt(evconnlistener_get_fd(listener), SOL_SOCKET, SO_ACCEPTCONN, &listens,
               &(socklen_t){sizeof listens});
    if (listens)
        evconnlistener_enable(listener);
}

/* The argument is evhttp's, which leaves nowhere to keep a timer. The loop does not run again after
 * `http_stop`, so this one cannot outlive the listener. */
static void on_accept_failed(struct evconnlistener *listener, void *argument)
{
    log_repeating(LOG_ERROR, "cannot accept HTTP connections", LOG_TEXT("reason", strerror(errno)));
    evconnlistener_disable(listener);
    event_base_once(loop_base(), -1, EV_TIMEOUT, on_resume, listener,
                    &(struct timeval){.tv_usec = ACCEPT_PAUSE});
}

struct http *http_start(int fd, const struct core *core, size_t max_connections)
{
    struct http *http = memory_zeroed(sizeof *http + max_connections * sizeof *http->visitors);
    http->core = core;
    http->max_visitors = max_connections;
    http->adopt = loop_new_timer(adopt_newcomer, http);

    http->server = evhttp_new(loop_base());
    evhttp_set_max_headers_size(http->server, MAX_REQUEST_SIZE);
    evhttp_set_max_body_size(http->server, MAX_REQUEST_SIZE);
    evhttp_set_timeout_tv(http->server, &IDLE);
    evhttp_set_bevcb(http->server, on_accepted, http);
    evhttp_set_gencb(http->server, on_request, http);
    http->listener = evconnlistener_new(loop_base(), NULL, NULL,
                                        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    http->resume = loop_new_timer(on_resume, http->listener);
    evconnlistener_set_error_cb(http->listener, on_accept_failed);
    evhttp_bind_listener(http->server, http->listener);
    return http;
}

static void give_up_port(void *listener)
{
    evconnlistener_disable(listener);
    shutdown(evconnlistener_get_fd(listener), SHUT_RD);
}

void http_offer_port(struct http *http)
{
    if (http)
        http->offer =
            port_offer_make(evconnlistener_get_fd(http->listener), give_up_port, http->listener);
}

void http_stop(struct http *http)
{
    if (!http)
        return;
    adopt_newcomer(-1, 0, http);
    port_offer_free(http->offer);
    evhttp_free(http->server);
    event_free(http->resume);
    event_free(http->adopt);
    free(http);
}

#include "proxy/report/http.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/core/wording.h"
#include "proxy/report/metrics.h"
#include "proxy/report/status.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <stdlib.h>

enum {
    MAX_REQUEST_SIZE = 16 * 1024,
    MAX_UNREAD = 2 * MAX_REQUEST_SIZE,
    IDLE_SECONDS = 10
};
#define ACCEPT_PAUSE (100 * ROUTER_MILLISECOND)
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct visitor {
    TAILQ_ENTRY(visitor) in_visitors;
    struct evhttp_connection *connection;
};

static struct {
    const struct options *options;
    router_time started;
    struct evhttp *server;
    struct evconnlistener *listener;
    struct event *resume, *adopt;
    struct bufferevent *newcomer;
    TAILQ_HEAD(, visitor) visitors; /* oldest first */
    size_t visitor_count, max_visitors;
} http;

/* Returns the HTTP status. */
static int write_route(struct buffer *body, const char **type, const char *path, const char *query)
{
    if (strcmp(path, "/healthz") == 0) {
        enum health health = wording_health(body);
        buffer_add_char(body, '\n');
        return health == HEALTH_DOWN ? HTTP_SERVUNAVAIL : HTTP_OK;
    }
    if (strcmp(path, "/livez") == 0) {
        buffer_add_text(body, "ok\n");
    } else if (strcmp(path, "/status") == 0 && query && strcmp(query, "format=text") == 0) {
        status_write_text(body);
    } else if (strcmp(path, "/status") == 0) {
        *type = "application/json";
        status_write_json(body, http.options, http.started);
    } else if (strcmp(path, "/metrics") == 0) {
        *type = "text/plain; version=0.0.4; charset=utf-8";
        metrics_write(body);
    } else if (strcmp(path, "/") == 0) {
        *type = "text/html; charset=utf-8";
        status_write_page(body);
    } else {
        buffer_add_text(body, "not found: try /, /healthz, /livez, /status or /metrics\n");
        return HTTP_NOTFOUND;
    }
    return HTTP_OK;
}

static void on_request(struct evhttp_request *request, void *argument)
{
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri), *type = PLAIN_TEXT;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    struct buffer body = {0};
    int status = HTTP_BADMETHOD;
    if (method == EVHTTP_REQ_GET || method == EVHTTP_REQ_HEAD) {
        status = write_route(&body, &type, path ? path : "", evhttp_uri_get_query(uri));
    } else {
        evhttp_add_header(headers, "Allow", "GET, HEAD");
        buffer_add_text(&body, "every route is read-only\n");
    }
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Content-Security-Policy",
                      "default-src 'none'; style-src 'unsafe-inline'");
    if (method != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size);
    evhttp_send_reply(request, status, NULL, NULL);
    buffer_free(&body);
}

static void on_visitor_left(struct evhttp_connection *connection, void *argument)
{
    struct visitor *visitor = argument;
    TAILQ_REMOVE(&http.visitors, visitor, in_visitors);
    http.visitor_count--;
    free(visitor);
}

/* evhttp 2.1 neither limits its connections nor announces them. But once it has set one up, the
 * connection is the argument of the callbacks on the bufferevent that we made for it. */
static void adopt_newcomer(evutil_socket_t fd, short events, void *argument)
{
    if (!http.newcomer)
        return;
    void *connection = NULL;
    bufferevent_getcb(http.newcomer, NULL, NULL, NULL, &connection);
    bufferevent_decref(http.newcomer);
    http.newcomer = NULL;
    if (!connection)
        return;

    if (http.visitor_count == http.max_visitors)
        evhttp_connection_free(TAILQ_FIRST(&http.visitors)->connection);
    struct visitor *visitor = memory_allocate(sizeof *visitor);
    visitor->connection = connection;
    TAILQ_INSERT_TAIL(&http.visitors, visitor, in_visitors);
    http.visitor_count++;
    evhttp_connection_set_closecb(connection, on_visitor_left, visitor);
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
    adopt_newcomer(-1, 0, NULL);
    http.newcomer = bufferevent_socket_new(base, -1, 0);
    bufferevent_setwatermark(http.newcomer, EV_READ, 0, MAX_UNREAD);
    evbuffer_add_cb(bufferevent_get_input(http.newcomer), drop_if_full, http.newcomer);
    bufferevent_incref(http.newcomer);
    event_active(http.adopt, 0, 0);
    return http.newcomer;
}

static void on_resume(evutil_socket_t fd, short events, void *argument)
{
    evconnlistener_enable(http.listener);
}

static void on_accept_failed(struct evconnlistener *listener, void *argument)
{
    log_repeating(LOG_ERROR, "cannot accept HTTP connections", LOG_TEXT("reason", strerror(errno)));
    evconnlistener_disable(listener);
    loop_set_timer(http.resume, ACCEPT_PAUSE);
}

void http_start(int fd, const struct options *options, size_t max_connections)
{
    http.options = options;
    http.started = loop_now();
    http.max_visitors = max_connections;
    TAILQ_INIT(&http.visitors);
    http.resume = loop_new_timer(on_resume, NULL);
    http.adopt = loop_new_timer(adopt_newcomer, NULL);

    http.server = evhttp_new(loop_base());
    evhttp_set_max_headers_size(http.server, MAX_REQUEST_SIZE);
    evhttp_set_max_body_size(http.server, MAX_REQUEST_SIZE);
    evhttp_set_timeout(http.server, IDLE_SECONDS);
    evhttp_set_bevcb(http.server, on_accepted, NULL);
    evhttp_set_gencb(http.server, on_request, NULL);
    http.listener = evconnlistener_new(loop_base(), NULL, NULL,
                                       LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    evconnlistener_set_error_cb(http.listener, on_accept_failed);
    evhttp_bind_listener(http.server, http.listener);
}

void http_stop(void)
{
    if (!http.server)
        return;
    adopt_newcomer(-1, 0, NULL);
    evhttp_free(http.server);
    event_free(http.resume);
    event_free(http.adopt);
    memset(&http, 0, sizeof http);
}

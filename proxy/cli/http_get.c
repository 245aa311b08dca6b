#include "proxy/cli/http_get.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <stdio.h>

enum {
    MAX_ANSWER_SIZE = 32 << 20,
    MAX_HEADERS_SIZE = 16 * 1024
};

static void on_answer(struct evhttp_request *request, void *argument)
{
    struct http_get *get = argument;
    if (get->done)
        return;
    get->done = true;
    get->status = request ? evhttp_request_get_response_code(request) : 0;
    if (get->status) {
        struct evbuffer *body = evhttp_request_get_input_buffer(request);
        size_t size = evbuffer_get_length(body);
        buffer_add(&get->body, evbuffer_pullup(body, -1), size);
    }
}

static void on_timeout(evutil_socket_t fd, short events, void *argument)
{
    struct http_get *get = argument;
    get->timed_out = !get->done;
    get->done = true;
}

void http_get_start(struct http_get *get, const struct endpoint *server, const char *path,
                    router_time timeout)
{
    /* An address that means "all of mine" to a listener is dialled as loopback. */
    const char *address = endpoint_host_port(server);
    char host[ENDPOINT_NAME_SIZE];
    bool bracketed = address[0] == '[';
    snprintf(host, sizeof host, "%.*s", (int)(strrchr(address, ':') - address) - 2 * bracketed,
             address + bracketed);
    const char *target = !strcmp(host, "0.0.0.0") ? "127.0.0.1"
                         : !strcmp(host, "::")    ? "::1"
                                                  : host;

    *get = (struct http_get){
        .connection = evhttp_connection_base_new(loop_base(), NULL, target, server->port),
        .timer = loop_new_timer(on_timeout, get)};
    evhttp_connection_set_max_body_size(get->connection, MAX_ANSWER_SIZE);
    evhttp_connection_set_max_headers_size(get->connection, MAX_HEADERS_SIZE);
    /* Its own limit must not come first. */
    evhttp_connection_set_timeout(get->connection, (int)(timeout / ROUTER_SECOND) + 2);
    struct evhttp_request *request = evhttp_request_new(on_answer, get);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Host", address);
    loop_set_timer(get->timer, timeout);
    get->done |= evhttp_make_request(get->connection, request, EVHTTP_REQ_GET, path) != 0;
}

void http_get_wait(const struct http_get *get)
{
    while (!get->done)
        loop_pass(true);
}

void http_get_free(struct http_get *get)
{
    event_free(get->timer);
    evhttp_connection_free(get->connection);
    buffer_free(&get->body);
}

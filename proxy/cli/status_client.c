#include "proxy/cli/status_client.h"

#include "proxy/base/loop.h"

#include <event2/buffer.h>
#include <event2/http.h>

#define DEFAULT_TIMEOUT (3 * ROUTER_SECOND)
enum {
    MAX_ANSWER_SIZE = 32 << 20,
    MAX_HEADERS_SIZE = 16 * 1024
};

struct answer {
    bool done, timed_out;
    int status; /* 0 if there was none */
    struct buffer body;
};

static void on_answer(struct evhttp_request *request, void *argument)
{
    struct answer *answer = argument;
    answer->done = true;
    answer->status = request ? evhttp_request_get_response_code(request) : 0;
    if (answer->status) {
        struct evbuffer *body = evhttp_request_get_input_buffer(request);
        size_t size = evbuffer_get_length(body);
        buffer_add(&answer->body, evbuffer_pullup(body, -1), size);
    }
}

static void on_timeout(evutil_socket_t fd, short events, void *argument)
{
    struct answer *answer = argument;
    answer->done = answer->timed_out = true;
}

static void get(const struct endpoint *server, const char *path, router_time timeout,
                struct answer *answer)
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

    struct evhttp_connection *connection =
        evhttp_connection_base_new(loop_base(), NULL, target, server->port);
    evhttp_connection_set_max_body_size(connection, MAX_ANSWER_SIZE);
    evhttp_connection_set_max_headers_size(connection, MAX_HEADERS_SIZE);
    struct evhttp_request *request = evhttp_request_new(on_answer, answer);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Host", address);
    struct event *timer = loop_new_timer(on_timeout, answer);
    loop_set_timer(timer, timeout);
    if (evhttp_make_request(connection, request, EVHTTP_REQ_GET, path) == 0) {
        while (!answer->done)
            loop_pass(true);
    }
    event_free(timer);
    evhttp_connection_free(connection);
}

static bool is_status(const json_t *status)
{
    return json_text_at(status, "version").data && json_text_at(status, "health").data &&
           json_text_at(status, "summary").data &&
           json_is_array(json_object_get(status, "replicas"));
}

json_t *status_client_ask(struct options *options, struct buffer *error)
{
    struct answer answer = {0};
    const char *problem = endpoint_resolve_now(&options->health_listen);
    if (!problem)
        get(&options->health_listen, options->all ? "/status?all" : "/status",
            options->timeout ? options->timeout : DEFAULT_TIMEOUT, &answer);
    json_t *status = json_read(buffer_bytes(&answer.body));
    buffer_free(&answer.body);
    if (is_status(status))
        return status;

    if (!problem)
        problem = answer.timed_out ? "no answer within --timeout"
                  : answer.status  ? "something else answers there"
                                   : "the connection was refused or closed";
    buffer_format(error, "cannot reach csimux at %s: %s",
                  endpoint_host_port(&options->health_listen), problem);
    json_decref(status);
    return NULL;
}

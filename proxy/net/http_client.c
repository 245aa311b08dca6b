#include "proxy/net/http_client.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/net/dial.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <poll.h>

/* Shorter than load balancers wait before they forget a connection without a word. */
#define IDLE_TIME (30 * ROUTER_SECOND)

struct queued_request {
    STAILQ_ENTRY(queued_request) in_client;
    struct buffer text;
    bool repeatable;
    router_time deadline;
    http_answered *answered;
    void *context;
};

struct http_client {
    const struct http_url *url;
    const struct https *https;
    const struct endpoint *dns_server;

    STAILQ_HEAD(, queued_request) queue; /* deadlines never fall along it */
    size_t queued;
    router_time paused_until;
    struct event *timer;
    struct deferred advance;

    struct dial *dial;
    unsigned first_address; /* moves on from a server that accepts, and then fails */
    struct bufferevent *connection;
    router_time idle_until; /* 0 until the connection has carried an answer */
    bool sent;              /* the head of the queue is on the connection */
    struct http_reader reader;
    struct buffer problem; /* why the dial or the connection failed */
};

static void disconnect(struct http_client *client)
{
    dial_cancel(client->dial);
    if (client->connection)
        bufferevent_free(client->connection);
    client->dial = NULL;
    client->connection = NULL;
    client->idle_until = 0;
    client->sent = false;
    buffer_free(&client->problem);
    http_reader_start(&client->reader);
}

static void note_problem(struct http_client *client, const char *problem)
{
    if (problem && !client->problem.size)
        buffer_add_text(&client->problem, problem);
    loop_defer(&client->advance);
}

static void on_readable(struct bufferevent *connection, void *argument)
{
    struct http_client *client = argument;
    struct evbuffer *input = bufferevent_get_input(connection);
    size_t size = evbuffer_get_length(input);
    if (client->sent && size)
        http_reader_feed(&client->reader, (bytes){evbuffer_pullup(input, -1), size});
    evbuffer_drain(input, size);
    note_problem(client, client->sent ? client->reader.problem : "the server spoke unasked");
}

static void on_event(struct bufferevent *connection, short events, void *argument)
{
    struct http_client *client = argument;
    if (events & BEV_EVENT_CONNECTED)
        return;
    unsigned long first_error = 0;
    for (unsigned long error; client->https && (error = bufferevent_get_openssl_error(connection));)
        first_error = ERR_GET_LIB(error) ? error : first_error;
    if (first_error && !client->problem.size)
        https_explain(bufferevent_openssl_get_ssl(connection), first_error, &client->problem);
    /* Only an orderly close can mark the end of a body. */
    if (client->sent && (events & BEV_EVENT_EOF))
        http_reader_feed(&client->reader, (bytes){0});
    note_problem(client,
                 client->reader.problem ? client->reader.problem : "the connection was lost");
}

static void on_dialled(void *context, int fd, const char *problem)
{
    struct http_client *client = context;
    client->dial = NULL;
    note_problem(client, problem);
    if (fd < 0)
        return;
    client->connection =
        client->https
            ? bufferevent_openssl_socket_new(
                  loop_base(), fd, https_new_session(client->https, client->url->endpoint.host),
                  BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE)
            : bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE);
    if (!client->connection)
        memory_exhausted();
    bufferevent_setcb(client->connection, on_readable, NULL, on_event, client);
    bufferevent_enable(client->connection, EV_READ | EV_WRITE);
}

static struct queued_request take_head(struct http_client *client)
{
    struct queued_request *head = STAILQ_FIRST(&client->queue);
    STAILQ_REMOVE_HEAD(&client->queue, in_client);
    client->queued--;
    buffer_free(&head->text);
    struct queued_request taken = *head;
    free(head);
    return taken;
}

/* This and `deliver` touch nothing of the client after the callback, which may free it. */
static void fail(struct http_client *client)
{
    struct queued_request request = take_head(client);
    struct buffer problem = client->problem;
    client->problem = (struct buffer){0};
    client->first_address++;
    disconnect(client);
    loop_defer(&client->advance);
    request.answered(request.context, NULL, buffer_text(&problem));
    buffer_free(&problem);
}

static void deliver(struct http_client *client)
{
    struct queued_request request = take_head(client);
    struct http_answer answer = client->reader.answer;
    client->reader.answer = (struct http_answer){0};
    if (http_answer_asks_to_wait(&answer)) {
        router_time most = HTTP_MAX_PAUSE_SECONDS * ROUTER_SECOND;
        client->paused_until = loop_now() + (answer.retry_after < most ? answer.retry_after : most);
    }
    /* Another server behind the same address may be well. */
    bool server_failed = answer.status >= 500;
    client->first_address += server_failed;
    client->sent = false;
    client->idle_until = loop_now() + IDLE_TIME;
    if (server_failed || !client->reader.reusable || client->problem.size ||
        evbuffer_get_length(bufferevent_get_output(client->connection)))
        disconnect(client);
    loop_defer(&client->advance);
    request.answered(request.context, &answer, NULL);
    http_answer_free(&answer);
}

/* It asks the socket, since the loop may not yet have heard of a close. */
static bool idle_connection_is_spent(const struct http_client *client)
{
    struct pollfd socket = {.fd = bufferevent_getfd(client->connection), .events = POLLIN};
    return client->problem.size || loop_now() >= client->idle_until || poll(&socket, 1, 0) != 0;
}

static void send_head(struct http_client *client, const struct queued_request *head)
{
    if (client->connection) {
        http_reader_start(&client->reader);
        client->sent = true;
        bufferevent_write(client->connection, head->text.data, head->text.size);
    } else if (!client->dial) {
        client->dial = dial_start(&client->url->endpoint, client->dns_server, client->first_address,
                                  on_dialled, client);
    }
}

static void advance(struct deferred *deferred)
{
    struct http_client *client = CONTAINER_OF(deferred, struct http_client, advance);
    struct queued_request *head = STAILQ_FIRST(&client->queue);
    if (client->sent && client->reader.complete) {
        deliver(client);
        return;
    }
    /* A server may close an idle connection just as a request sets out. */
    bool crossed =
        client->sent && client->problem.size && !client->reader.begun && head->repeatable;
    if (client->idle_until && (client->sent ? crossed : idle_connection_is_spent(client)))
        disconnect(client);

    router_time now = loop_now();
    if (!head) {
        if (client->idle_until)
            loop_set_timer(client->timer, client->idle_until - now);
        return;
    }
    if (now >= head->deadline && !client->problem.size)
        buffer_format(&client->problem, "no %s in %d s", client->dial ? "connection" : "answer",
                      HTTP_TIMEOUT_SECONDS);
    if (client->problem.size) {
        fail(client);
        return;
    }
    bool paused = now < client->paused_until;
    if (!paused && !client->sent)
        send_head(client, head);
    bool resumes_first = paused && client->paused_until < head->deadline;
    loop_set_timer(client->timer, (resumes_first ? client->paused_until : head->deadline) - now);
}

static void on_timer(evutil_socket_t fd, short events, void *argument)
{
    loop_defer(&((struct http_client *)argument)->advance);
}

struct http_client *http_client_new(const struct http_url *url, const struct https *https,
                                    const struct endpoint *dns_server)
{
    struct http_client *client = memory_allocate(sizeof *client);
    *client = (struct http_client){.url = url,
                                   .https = https,
                                   .dns_server = dns_server,
                                   .timer = loop_new_timer(on_timer, client),
                                   .advance.run = advance};
    STAILQ_INIT(&client->queue);
    return client;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    disconnect(client);
    while (client->queued)
        take_head(client);
    loop_cancel(&client->advance);
    event_free(client->timer);
    free(client);
}

static void format_request(struct buffer *out, const struct http_request *request, const char *host)
{
    buffer_format(out,
                  "%s %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: csimux/" CSIMUX_VERSION "\r\n"
                  "Accept: application/json\r\n",
                  request->method, request->target, host);
    if (request->bearer_token)
        buffer_format(out, "Authorization: Bearer %s\r\n", request->bearer_token);
    if (request->json.size)
        buffer_format(out, "Content-Type: application/json\r\nContent-Length: %zu\r\n",
                      request->json.size);
    buffer_add_text(out, "\r\n");
    if (request->json.size)
        buffer_add(out, request->json.data, request->json.size);
}

bool http_client_send(struct http_client *client, const struct http_request *request,
                      http_answered *answered, void *context)
{
    if (client->queued == HTTP_MAX_QUEUED)
        return false;
    router_time start = loop_now() > client->paused_until ? loop_now() : client->paused_until;
    struct queued_request *queued = memory_allocate(sizeof *queued);
    *queued = (struct queued_request){.repeatable = strcmp(request->method, "GET") == 0,
                                      .deadline = start + HTTP_TIMEOUT_SECONDS * ROUTER_SECOND,
                                      .answered = answered,
                                      .context = context};
    format_request(&queued->text, request, client->url->authority);
    STAILQ_INSERT_TAIL(&client->queue, queued, in_client);
    client->queued++;
    loop_defer(&client->advance);
    return true;
}

/* `csimux status` and `csimux check`, which ask a running csimux over HTTP. */
#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/cli/commands.h"
#include "proxy/core/wording.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <stdlib.h>
#include <unistd.h>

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

/* Every answer of csimux's begins in one of a few ways, which tells it from another server's. */
static bool read_health(bytes text, enum health *health)
{
    for (*health = HEALTH_HEALTHY; *health <= HEALTH_DOWN; ++*health) {
        const char *word = wording_health_word(*health);
        if (bytes_begin(text, word) && bytes_begin(bytes_after(text, strlen(word)), ":"))
            return true;
    }
    return false;
}

static bool ask(struct options *options, const char *path, struct buffer *body,
                struct buffer *error)
{
    struct answer answer = {0};
    enum health health;
    const char *problem = endpoint_resolve_now(&options->health_listen);
    if (!problem)
        get(&options->health_listen, path, options->timeout ? options->timeout : DEFAULT_TIMEOUT,
            &answer);
    bytes text = buffer_bytes(&answer.body);
    if (!problem && answer.timed_out)
        problem = "no answer within --timeout";
    else if (!problem && !answer.status)
        problem = "the connection was refused or closed";
    else if (!problem && !read_health(text, &health) && !bytes_begin(text, "{\"version\":"))
        problem = "something else answers there";
    if (problem)
        buffer_format(error, "cannot reach csimux at %s: %s",
                      endpoint_host_port(&options->health_listen), problem);

    /* The server escapes what clients sent, but a terminal should not have to rely on that. */
    bytes line;
    while (!problem && text_next_line(&text, &line)) {
        text_add_plain(body, line, MAX_ANSWER_SIZE);
        buffer_add_char(body, '\n');
    }
    buffer_free(&answer.body);
    return !problem;
}

static void print_coloured(bytes line)
{
    static const struct {
        const char *start;
        int colour;
    } words[] = {{"healthy:", 32},   {"degraded:", 33}, {"down:", 31},  {"  live ", 32},
                 {"  unready ", 33}, {"  silent ", 31}, {"  down ", 31}};
    static bool after_blank, in_replicas = true;
    int size = (int)line.size, painted = 0, colour = 1;
    if (after_blank) { /* a title */
        in_replicas = bytes_are(line, "Replicas");
        painted = size;
    }
    after_blank = size == 0;
    for (size_t i = 0; in_replicas && i < COUNT_OF(words); i++) {
        if (bytes_begin(line, words[i].start)) {
            painted = (int)strlen(words[i].start) - 1;
            colour = words[i].colour;
        }
    }
    if (painted)
        printf("\033[%dm%.*s\033[0m", colour, painted, (const char *)line.data);
    printf("%.*s\n", size - painted, (const char *)line.data + painted);
}

static bool wants_colour(void)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

int command_status(struct options *options, struct buffer *error)
{
    struct buffer body = {0};
    bool answered = ask(options, options->json ? "/status" : "/status?format=text", &body, error);
    bytes rest = buffer_bytes(&body), line;
    if (options->json || !wants_colour()) {
        fputs(buffer_text(&body), stdout);
    } else {
        while (text_next_line(&rest, &line))
            print_coloured(line);
    }
    buffer_free(&body);
    return answered ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_check(struct options *options, struct buffer *error)
{
    struct buffer body = {0}, problem = {0};
    enum health health;
    if (ask(options, "/healthz", &body, &problem) && read_health(buffer_bytes(&body), &health)) {
        fputs(buffer_text(&body), stdout);
    } else {
        health = HEALTH_DOWN;
        printf("down: %s\n", buffer_text(&problem)); /* checkers show stdout */
    }
    buffer_free(&body);
    buffer_free(&problem);
    return (int)health;
}

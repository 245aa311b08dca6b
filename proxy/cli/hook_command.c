#include "proxy/cli/hook_command.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/base/units.h"
#include "proxy/cli/http_get.h"
#include "proxy/cli/socket_call.h"
#include "proxy/core/clients/client.h"
#include "proxy/wire/grpc.h"

#include <errno.h>
#include <event2/http.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define ANSWER_TIME (4 * ROUTER_SECOND) /* and a second's grace */
#define ASKING_INTERVAL ROUTER_SECOND
#define WAIT_INTERVAL (200 * ROUTER_MILLISECOND)
#define WAIT_PATIENCE (3 * ROUTER_SECOND)
#define SIGNAL_DELAY (5 * ROUTER_SECOND) /* the most between a pod's hooks and its signals */
#define FROZEN "the driver has not answered for 10 s"

enum {
    LONGEST_HTTP_REQUEST = 16 * 1024,
    HTTP_IDLE_SECONDS = 10
};

enum driver_state {
    ABSENT,
    SILENT,
    ANSWERS
};

static int misuse(struct buffer *error)
{
    buffer_add_text(error,
                    "use hook copy FOLDER, started SOCKET, alive SOCKET [HOST:PORT PATH PERIOD "
                    "TIMEOUT FAILURES], watch SOCKET HOST:PORT or wait HOST:PORT");
    return EXIT_USAGE;
}

static bool read_socket(struct endpoint *socket, const char *text)
{
    return !endpoint_parse(socket, bytes_of(text), false) && socket->scheme == ENDPOINT_UNIX;
}

static bool read_address(struct endpoint *address, const char *text)
{
    return !endpoint_parse_host_port(address, bytes_of(text), true) && address->address_size;
}

/* Any answer will do, and this call costs a driver nothing. */
static enum driver_state ask_once(const struct options *options, struct endpoint *socket)
{
    struct socket_call call = {
        .transport.max_buffered = options->max_buffered, .endpoint = socket, .is_quiet = true};
    struct request *request = request_new(&csi_methods[CSI_PLUGIN_INFO]);
    grpc_add_prefix(&request->body, 0);
    socket_call_make(&call, request, ANSWER_TIME);
    enum driver_state state = call.end == ROUTER_END_ANSWERED            ? ANSWERS
                              : loop_now() - call.started >= ANSWER_TIME ? SILENT
                                                                         : ABSENT;
    socket_call_free(&call);
    return state;
}

/* Twice, since the whole machine may have been paused. */
static enum driver_state ask(const struct options *options, struct endpoint *socket)
{
    enum driver_state state = ask_once(options, socket);
    return state == SILENT ? ask_once(options, socket) : state;
}

static void on_time_up(evutil_socket_t fd, short events, void *is_up)
{
    *(bool *)is_up = true;
}

/* The loop runs meanwhile. It ends sooner once `*is_over`, if that is not NULL. */
static void pause_for(router_time time, const bool *is_over)
{
    bool is_up = false;
    struct event *timer = loop_new_timer(on_time_up, &is_up);
    loop_set_timer(timer, time);
    while (!is_up && !(is_over && *is_over))
        loop_pass(true);
    event_free(timer);
}

static int copy(const struct options *options, char **words, struct buffer *error)
{
    if (getauxval(AT_BASE)) {
        buffer_add_text(error, "this csimux needs libraries that a driver's container may lack; "
                               "use the image from `make image`");
        return EXIT_FAILURE;
    }
    int folder = open(words[0], O_DIRECTORY | O_CLOEXEC),
        self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    int to = folder < 0 || self < 0
                 ? -1
                 : openat(folder, "csimux", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
    ssize_t sent = to < 0 || fchmod(to, 0755) != 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(to, self, NULL, INT_MAX);
    if (sent < 0)
        buffer_format(error, "cannot copy csimux there: %s", strerror(errno));
    return sent < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int started(const struct options *options, char **words, struct buffer *error)
{
    struct endpoint socket;
    if (!read_socket(&socket, words[0]))
        return misuse(error);
    if (ask_once(options, &socket) == ANSWERS)
        return EXIT_SUCCESS;
    buffer_add_text(error, "the driver does not answer yet");
    return EXIT_FAILURE;
}

static int alive(const struct options *options, char **words, struct buffer *error)
{
    struct endpoint socket;
    if (!read_socket(&socket, words[0]))
        return misuse(error);
    if (ask(options, &socket) != SILENT)
        return EXIT_SUCCESS;
    buffer_add_text(error, FROZEN);
    return EXIT_FAILURE;
}

/* A refusal or a 4xx says nothing of the driver: its checker is down, or has moved. */
static bool has_passed(const struct http_get *check)
{
    return check->done && !check->timed_out && check->status < HTTP_INTERNAL;
}

/* A container has one liveness probe, so the chart's own check runs in here. The kubelet starts no
 * probe while the last runs, so staying for the check's period keeps its pace. */
static int alive_and_checked(const struct options *options, char **words, struct buffer *error)
{
    struct endpoint server;
    router_time period, timeout;
    uint64_t failures;
    if (!read_address(&server, words[1]) || !units_parse_duration(words[3], &period) ||
        !units_parse_duration(words[4], &timeout) ||
        !text_to_number(bytes_of(words[5]), UINT32_MAX, &failures))
        return misuse(error);
    int verdict = alive(options, words, error);
    for (bool is_well = false; verdict == EXIT_SUCCESS && !is_well;) {
        struct http_get check;
        router_time next = loop_now() + period;
        http_get_start(&check, &server, words[2], timeout);
        while (verdict == EXIT_SUCCESS &&
               (!check.done || ((has_passed(&check) || failures > 1) && loop_now() < next))) {
            pause_for(ASKING_INTERVAL, check.done ? NULL : &check.done);
            verdict = alive(options, words, error);
        }
        is_well = has_passed(&check);
        http_get_free(&check);
        if (verdict == EXIT_SUCCESS && !is_well && failures-- <= 1) {
            buffer_add_text(error, "the driver keeps failing its own liveness check");
            verdict = EXIT_FAILURE;
        }
    }
    return verdict;
}

static void on_asked(struct evhttp_request *request, void *is_frozen)
{
    if (*(bool *)is_frozen && strcmp(evhttp_request_get_uri(request), "/livez") != 0)
        evhttp_send_reply(request, HTTP_SERVUNAVAIL, FROZEN, NULL);
    else
        evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

/* Runs until a signal ends it. A driver that has yet to answer is starting, however long it takes.
 */
static int watch(const struct options *options, char **words, struct buffer *error)
{
    struct endpoint socket, address;
    if (!read_socket(&socket, words[0]) || !read_address(&address, words[1]))
        return misuse(error);
    int fd = listen_socket_open(&address, NULL, PREDECESSOR_PATIENCE, error);
    if (fd < 0)
        return EXIT_FAILURE;
    static bool is_frozen;
    struct evhttp *server = evhttp_new(loop_base());
    evhttp_set_max_headers_size(server, LONGEST_HTTP_REQUEST);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_timeout(server, HTTP_IDLE_SECONDS);
    evhttp_set_gencb(server, on_asked, &is_frozen);
    evhttp_accept_socket(server, fd);
    for (bool has_started = false;; pause_for(ASKING_INTERVAL, NULL)) {
        enum driver_state state = ask(options, &socket);
        has_started = state == SILENT ? has_started : state == ANSWERS;
        is_frozen = has_started && state == SILENT;
    }
}

/* The kubelet also runs this when it ends the driver alone, and then csimux does not drain. */
static int wait_for_csimux(const struct options *options, char **words, struct buffer *error)
{
    struct endpoint health;
    if (!read_address(&health, words[0]))
        return misuse(error);
    for (router_time began = loop_now();; pause_for(WAIT_INTERVAL, NULL)) {
        struct http_get get;
        http_get_start(&get, &health, "/healthz", WAIT_PATIENCE);
        http_get_wait(&get);
        bool is_draining = strstr(buffer_text(&get.body), CLIENTS_DRAINING) != NULL;
        http_get_free(&get);
        if (!get.status || (!is_draining && loop_now() - began > SIGNAL_DELAY))
            return EXIT_SUCCESS;
    }
}

int hook_command(struct options *options, struct buffer *error)
{
    static const struct {
        const char *name;
        size_t words;
        int (*run)(const struct options *options, char **words, struct buffer *error);
    } hooks[] = {{"copy", 1, copy},   {"started", 1, started},
                 {"alive", 1, alive}, {"alive", 6, alive_and_checked},
                 {"watch", 2, watch}, {"wait", 1, wait_for_csimux}};
    char **words = options->hook;
    size_t count = 0;
    while (words[count])
        count++;
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        if (count == hooks[i].words + 1 && strcmp(words[0], hooks[i].name) == 0)
            return hooks[i].run(options, words + 1, error);
    }
    return misuse(error);
}

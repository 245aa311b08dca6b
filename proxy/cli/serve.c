#include "proxy/cli/serve.h"

#include "proxy/base/memory.h"
#include "proxy/base/watch.h"
#include "proxy/core/auditor.h"
#include "proxy/core/dispatch.h"
#include "proxy/net/inherited.h"
#include "proxy/report/http.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Descriptors kept from clients: for replicas and files, HTTP, and connections past the limit. */
enum {
    RESERVED_FILES = 1024,
    MAX_HTTP_CONNECTIONS = 256,
    MAX_OVERFLOW_CONNECTIONS = 64
};
/* At the end of a drain, for the last answers to be read. */
#define FAREWELL_TIME (250 * ROUTER_MILLISECOND)
#define STORE_PATIENCE (3 * ROUTER_SECOND)

struct server {
    struct options *options;
    struct core *core;
    struct http *http;
    struct watch *certificates;
    struct event *signals[3], *timer;
    enum {
        SERVING,
        DRAINING,
        FAREWELL,
        DONE
    } phase;
    bool drain_requested;
};

static size_t calls_left(const struct server *server)
{
    return router_stats(server->core->router)->calls;
}

static void close_listeners(struct server *server, bool accept_waiting)
{
    struct core *core = server->core;
    while (core->listener_count)
        listener_close(core->listeners[--core->listener_count], accept_waiting);
}

static bool reload_certificates(void *context, bool retry)
{
    struct server *server = context;
    struct buffer error = {0};
    bool loaded = tls_load(&server->core->transport.tls, &server->options->tls, &error);
    if (loaded)
        log_line(LOG_INFO, "certificates loaded", LOG_TEXT("file", server->options->tls.cert));
    else if (!retry)
        log_line(LOG_ERROR, "certificates not loaded; the old ones stay in force",
                 LOG_TEXT("reason", buffer_text(&error)));
    buffer_free(&error);
    return loaded;
}

static void on_signal(evutil_socket_t number, short events, void *argument)
{
    struct server *server = argument;
    if (number == SIGHUP) {
        watch_reload_now(server->certificates);
        discovery_reload(&server->core->discovery);
        store_trial_hurry(&server->core->home.trial);
    } else if (server->drain_requested) {
        log_line(LOG_WARN, "second signal; exiting at once", LOG_NUMBER("signal", number));
        log_flush();
        close_listeners(server, false);
        _exit(128 + number);
    } else {
        server->drain_requested = true;
    }
}

static void begin_farewell(struct server *server)
{
    server->phase = FAREWELL;
    close_listeners(server, true);
    loop_set_timer(server->timer, FAREWELL_TIME);
}

static void on_time_up(evutil_socket_t fd, short events, void *argument)
{
    struct server *server = argument;
    if (server->phase == FAREWELL) {
        server->phase = DONE;
        return;
    }
    log_line(LOG_WARN, "--drain-timeout has passed", LOG_NUMBER("calls", calls_left(server)));
    dispatch_shut_down(server->core);
    begin_farewell(server);
}

static void begin_drain(struct server *server)
{
    log_line(LOG_INFO, "draining", LOG_NUMBER("calls", calls_left(server)));
    server->phase = DRAINING;
    for (size_t i = 0; i < server->core->listener_count; i++)
        listener_offer(server->core->listeners[i]);
    http_offer_port(server->http);
    server->core->queries.are_over = true;
    clients_drain(&server->core->clients);
    loop_set_timer(server->timer, server->options->drain_timeout);
}

/* A write that fails is tried again for a moment. */
static bool has_unsaved_ledger(const struct server *server)
{
    struct router_store_view ledger = home_status(&server->core->home).view;
    return (ledger.unsaved && (!ledger.has_failed || loop_now() - ledger.since < STORE_PATIENCE)) ||
           (!ledger.has_failed && history_flush(&server->core->history));
}

/* A detach whose callers have gone is still worth finishing, and so is closing its row. */
static bool has_work(const struct server *server)
{
    const struct clients *clients = &server->core->clients;
    return clients_count(clients) > clients->late_count || calls_left(server) ||
           has_unsaved_ledger(server);
}

static void run(struct server *server)
{
    while (server->phase != DONE) {
        loop_pass(true);
        if (server->phase == SERVING && server->drain_requested)
            begin_drain(server);
        if (server->phase == DRAINING && !has_work(server))
            begin_farewell(server);
        if (server->phase == FAREWELL && !clients_count(&server->core->clients) &&
            !has_unsaved_ledger(server))
            server->phase = DONE;
    }
}

/* Raises the limit of open files as far as allowed, and returns it. */
static size_t open_file_limit(void)
{
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return limit.rlim_cur < SIZE_MAX ? (size_t)limit.rlim_cur : SIZE_MAX;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool load_files(struct server *server, struct buffer *error)
{
    const struct options *options = server->options;
    if (options->tls.cert) {
        const char *paths[] = {options->tls.cert, options->tls.key, options->tls.ca};
        server->certificates = watch_new(paths, COUNT_OF(paths), reload_certificates, server);
        if (!tls_load(&server->core->transport.tls, &options->tls, error))
            return false;
    }
    return home_start(&server->core->home, server->core->router, error) &&
           auditor_start(server->core, error) &&
           discovery_start(&server->core->discovery, options, &server->core->replicas, error);
}

static bool open_sockets(struct server *server, size_t max_http_connections, struct buffer *error)
{
    struct options *options = server->options;
    struct endpoint *health = &options->health_listen;
    if (health->name[0]) {
        int fd = listen_socket_open(health, NULL, PREDECESSOR_PATIENCE, error);
        if (fd < 0)
            return false;
        server->http = http_start(fd, server->core, max_http_connections);
    }
    for (size_t i = 0; i < options->listen.count; i++) {
        struct listener *listener =
            listener_open(&options->listen.items[i], &options->socket_access, client_accept,
                          &server->core->clients, error);
        if (!listener)
            return false;
        server->core->listeners[server->core->listener_count++] = listener;
    }
    if (!inherited_are_all_used(&options->listen, health, error))
        return false;
    for (size_t i = 0; i < options->listen.count; i++)
        log_line(LOG_INFO, "listening", LOG_TEXT("endpoint", options->listen.items[i].name),
                 LOG_TEXT("version", CSIMUX_VERSION));
    if (health->name[0])
        log_line(LOG_INFO, "health listening", LOG_TEXT("address", endpoint_host_port(health)));
    return true;
}

int serve(struct options *options, struct buffer *error)
{
    static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};
    struct server *server = &(struct server){.options = options};
    server->timer = loop_new_timer(on_time_up, server);
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++) {
        server->signals[i] = evsignal_new(loop_base(), signal_numbers[i], on_signal, server);
        event_add(server->signals[i], NULL);
    }
    log_start(options->log_level, options->log_format);

    size_t files = open_file_limit(), reserved = smaller(RESERVED_FILES, files / 8 + 24);
    size_t max_clients = smaller(options->max_connections, files > reserved ? files - reserved : 1);
    server->core =
        dispatch_start(options, max_clients, smaller(MAX_OVERFLOW_CONNECTIONS, reserved / 8));

    int exit_code = EXIT_SUCCESS;
    if (!load_files(server, error))
        exit_code = EXIT_USAGE;
    else if (!open_sockets(server, smaller(MAX_HTTP_CONNECTIONS, reserved / 4), error))
        exit_code = EXIT_FAILURE;

    if (exit_code == EXIT_SUCCESS) {
        if (max_clients < options->max_connections)
            log_line(LOG_WARN, "the limit of open files allows fewer than --max-connections",
                     LOG_NUMBER("connections", max_clients));
        run(server);
        struct home_status home = home_status(&server->core->home);
        size_t fences = home.outlasts_this_life ? 0 : router_stats(server->core->router)->fences;
        log_line(fences ? LOG_WARN : LOG_INFO, "stopped", LOG_NUMBER("fences_forgotten", fences));
        log_flush();
    }

    log_stop();
    close_listeners(server, false);
    http_stop(server->http);
    dispatch_stop(server->core);
    watch_free(server->certificates);
    event_free(server->timer);
    /* A late signal must not turn a clean stop into a death by signal. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++)
        event_free(server->signals[i]);
    return exit_code;
}

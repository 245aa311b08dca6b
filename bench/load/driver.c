#include "bench/load/driver.h"

#include "bench/common/program.h"
#include "bench/common/wire.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

// One call at a time, on one connection.
struct caller {
    struct driver *driver;
    STAILQ_ENTRY(caller) link;
    size_t index;
    size_t cycles;
    bool owes_detach;
    int64_t due_ns;
};

struct run {
    struct results *results;
    int64_t start_ns;
    int64_t end_ns;
    int64_t call_limit;
    int64_t started;
    size_t in_flight;
    size_t storm_rounds;
    bool storm_attached;
};

struct driver {
    const struct options *options;
    struct event_base *base;
    struct client *client;
    struct event *next_due;
    struct event *progress;
    struct event *signals[2];
    bool interrupted;
    size_t caller_count;
    struct caller *callers;
    STAILQ_HEAD(, caller) idle;
    struct run run;
};

static char *nth(const struct strings *strings, size_t n)
{
    return strings->items[n % strings->count];
}

static struct request attach_or_detach(const struct options *options, bool attach, size_t volume,
                                       size_t node)
{
    return (attach ? request_attach : request_detach)(
        nth(&options->volumes, volume), nth(&options->nodes, node), &options->secrets);
}

// The volumes are dealt out to the callers, so that no two ever use the same one. A failed attach
// may still have happened, and is followed by its detach like any other.
static struct request next_in_cycle(struct caller *caller)
{
    const struct driver *driver = caller->driver;
    size_t share = driver->options->volumes.count / driver->caller_count;
    size_t cycle = caller->cycles;
    caller->cycles += caller->owes_detach;
    caller->owes_detach = !caller->owes_detach;
    return attach_or_detach(driver->options, caller->owes_detach,
                            caller->index * share + cycle % share, caller->index + cycle);
}

static struct request next_request(struct caller *caller)
{
    const struct options *options = caller->driver->options;
    const struct run *run = &caller->driver->run;
    size_t n = (size_t)run->started;
    switch (options->workload) {
    case WORKLOAD_PROBE:
        return request_probe();
    case WORKLOAD_LIST:
        return request_list();
    case WORKLOAD_GET:
        return request_get(nth(&options->volumes, n));
    case WORKLOAD_CYCLE:
        return next_in_cycle(caller);
    case WORKLOAD_STORM:
        return attach_or_detach(options, !run->storm_attached, run->storm_rounds,
                                run->storm_rounds);
    default:
        return attach_or_detach(options, options->workload == WORKLOAD_ATTACH, n, n);
    }
}

static void send_call(struct caller *caller, int64_t due_ns)
{
    struct driver *driver = caller->driver;
    caller->due_ns = due_ns;
    client_call(driver->client, caller->index % driver->options->connections, next_request(caller),
                caller);
    driver->run.started++;
    driver->run.in_flight++;
}

static struct caller *take_idle(struct driver *driver)
{
    struct caller *caller = STAILQ_FIRST(&driver->idle);
    STAILQ_REMOVE_HEAD(&driver->idle, link);
    return caller;
}

// When the next call should go out. At a fixed rate that does not depend on how the others fared,
// so a stall is charged to every call that it holds up.
static int64_t next_due_ns(const struct driver *driver, int64_t now)
{
    int64_t rate = driver->options->rate;
    int64_t n = driver->run.started;
    return rate ? driver->run.start_ns + n / rate * NS_PER_SECOND + n % rate * NS_PER_SECOND / rate
                : now;
}

static bool wants_more(const struct driver *driver, int64_t now)
{
    const struct run *run = &driver->run;
    return !driver->interrupted && run->started < run->call_limit &&
           next_due_ns(driver, now) < run->end_ns;
}

static void send_storm(struct driver *driver, int64_t now)
{
    struct run *run = &driver->run;
    if (run->in_flight)
        return;
    if (run->storm_attached) {
        while (!STAILQ_EMPTY(&driver->idle))
            send_call(take_idle(driver), now);
        run->storm_rounds++;
        run->storm_attached = false;
    } else if (wants_more(driver, now)) {
        send_call(take_idle(driver), now);
        run->storm_attached = true;
    }
}

static void send_due_calls(struct driver *driver, int64_t now)
{
    while (!STAILQ_EMPTY(&driver->idle) && wants_more(driver, now)) {
        int64_t due = next_due_ns(driver, now);
        if (due > now) {
            const struct timeval wait = timeval_from_ns(due - now);
            evtimer_add(driver->next_due, &wait);
            return;
        }
        if (now - due < driver->options->timeout_ns) {
            send_call(take_idle(driver), due);
        } else { // or a backlog behind a frozen endpoint would take for ever
            driver->run.started++;
            results_add(driver->run.results, GRPC_DEADLINE_EXCEEDED,
                        "not sent: every caller was busy for all of --timeout", now - due);
        }
    }
}

static void send_owed_detaches(struct driver *driver, int64_t now)
{
    for (size_t left = driver->caller_count; left > 0; left--) {
        struct caller *caller = take_idle(driver);
        if (caller->owes_detach)
            send_call(caller, now);
        else
            STAILQ_INSERT_TAIL(&driver->idle, caller, link);
    }
}

static void advance(struct driver *driver, int64_t now)
{
    if (driver->options->workload == WORKLOAD_STORM)
        send_storm(driver, now);
    else
        send_due_calls(driver, now);
    if (driver->run.in_flight || wants_more(driver, now))
        return;
    send_owed_detaches(driver, now);
    if (!driver->run.in_flight)
        event_base_loopexit(driver->base, NULL);
}

static void on_answer(void *argument, enum grpc_status status, const char *message)
{
    struct caller *caller = argument;
    struct driver *driver = caller->driver;
    int64_t now = now_ns();
    results_add(driver->run.results, status, message, now - caller->due_ns);
    driver->run.in_flight--;
    STAILQ_INSERT_TAIL(&driver->idle, caller, link);
    advance(driver, now);
}

static void on_due(evutil_socket_t fd, short what, void *driver)
{
    advance(driver, now_ns());
}

static void on_signal(evutil_socket_t number, short what, void *argument)
{
    struct driver *driver = argument;
    if (driver->interrupted)
        die(EXIT_FAILURE, "stopped with calls in flight; volumes may be left attached");
    driver->interrupted = true;
    advance(driver, now_ns());
}

static void on_progress(evutil_socket_t fd, short what, void *argument)
{
    const struct run *run = &((struct driver *)argument)->run;
    fprintf(stderr, "%.0f s: %" PRId64 " calls, %" PRId64 " failed, %zu in flight%s",
            (double)(now_ns() - run->start_ns) / 1e9, run->results->calls,
            results_failed(run->results), run->in_flight,
            isatty(STDERR_FILENO) ? "\033[K\r" : "\n");
}

bool driver_run(struct driver *driver, int64_t duration_ns, int64_t calls, struct results *results)
{
    memset(results, 0, sizeof *results);
    int64_t start = now_ns();
    driver->run = (struct run){.results = results,
                               .start_ns = start,
                               .end_ns = duration_ns ? start + duration_ns : INT64_MAX,
                               .call_limit = calls ? calls : INT64_MAX};
    if (!driver->options->quiet)
        event_add(driver->progress, &(struct timeval){.tv_sec = 1});
    advance(driver, start);
    event_base_dispatch(driver->base);
    results->elapsed_ns = now_ns() - start;
    event_del(driver->next_due);
    if (!driver->options->quiet && isatty(STDERR_FILENO))
        fputs("\033[K", stderr);
    return !driver->interrupted;
}

struct driver *driver_new(const struct options *options)
{
    struct driver *driver = must(calloc(1, sizeof *driver));
    driver->options = options;
    driver->base = wire_event_base(options->rate > 0);
    driver->client = client_new(driver->base, options, on_answer);
    driver->next_due = must(evtimer_new(driver->base, on_due, driver));
    driver->progress = must(event_new(driver->base, -1, EV_PERSIST, on_progress, driver));
    for (size_t i = 0; i < COUNT_OF(driver->signals); i++) {
        driver->signals[i] =
            must(evsignal_new(driver->base, i ? SIGTERM : SIGINT, on_signal, driver));
        event_add(driver->signals[i], NULL);
    }

    driver->caller_count = options->connections * options->streams;
    driver->callers = must(calloc(driver->caller_count, sizeof *driver->callers));
    STAILQ_INIT(&driver->idle);
    for (size_t i = 0; i < driver->caller_count; i++) {
        driver->callers[i] = (struct caller){.driver = driver, .index = i};
        STAILQ_INSERT_TAIL(&driver->idle, &driver->callers[i], link);
    }
    return driver;
}

void driver_free(struct driver *driver)
{
    client_free(driver->client);
    event_free(driver->next_due);
    event_free(driver->progress);
    for (size_t i = 0; i < COUNT_OF(driver->signals); i++)
        event_free(driver->signals[i]);
    event_base_free(driver->base);
    free(driver->callers);
    free(driver);
}

#include "proxy/base/loop.h"

#include <signal.h>
#include <time.h>

static struct event_base *base;
static TAILQ_HEAD(, deferred) queue = TAILQ_HEAD_INITIALIZER(queue);
static router_time cached_now;
static void (*before_wait)(void *context);
static void (*after_events)(void *context);
static void *pass_context;

bool loop_start(void)
{
    base = event_base_new();
    return base != NULL;
}

void loop_stop(void)
{
    event_base_free(base);
    base = NULL;
}

struct event_base *loop_base(void)
{
    return base;
}

void loop_run_deferred(void)
{
    struct deferred *deferred;
    while ((deferred = TAILQ_FIRST(&queue))) {
        loop_cancel(deferred);
        deferred->run(deferred);
    }
}

void loop_pass(bool wait)
{
    loop_refresh_clock();
    if (before_wait)
        before_wait(pass_context);
    if (!TAILQ_EMPTY(&queue))
        wait = false;
    loop_refresh_clock();
    event_base_loop(base, wait ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
    if (after_events)
        after_events(pass_context);
    loop_run_deferred();
}

void loop_around_events(void (*before)(void *), void (*after)(void *), void *context)
{
    before_wait = before;
    after_events = after;
    pass_context = context;
}

void loop_defer(struct deferred *deferred)
{
    if (!deferred->queued)
        TAILQ_INSERT_TAIL(&queue, deferred, in_loop);
    deferred->queued = true;
}

void loop_cancel(struct deferred *deferred)
{
    if (deferred->queued)
        TAILQ_REMOVE(&queue, deferred, in_loop);
    deferred->queued = false;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * ROUTER_SECOND + time.tv_nsec / 1000;
}

router_time loop_now(void)
{
    if (!cached_now)
        cached_now = read_clock(CLOCK_MONOTONIC);
    return cached_now;
}

void loop_refresh_clock(void)
{
    cached_now = 0;
}

static volatile sig_atomic_t continued;

static void on_continued(int number)
{
    continued = 1;
}

/* A signal event would come in its turn, after the very input that it has to cast doubt on. */
bool loop_was_stopped(void)
{
    static bool listening;
    if (!listening)
        listening =
            sigaction(SIGCONT,
                      &(struct sigaction){.sa_handler = on_continued, .sa_flags = SA_RESTART},
                      NULL) == 0;
    if (!continued)
        return false;
    continued = 0;
    return true;
}

int64_t loop_wall_time(router_time time)
{
    /* The offset moves only when the clock is stepped, so one moment always prints the same. */
    static int64_t offset;
    int64_t measured = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
    if (measured > offset + 100 * ROUTER_MILLISECOND ||
        measured < offset - 100 * ROUTER_MILLISECOND)
        offset = measured;
    return time + offset;
}

struct event *loop_new_timer(event_callback_fn fire, void *argument)
{
    return evtimer_new(base, fire, argument);
}

void loop_set_timer(struct event *timer, router_time delay)
{
    if (delay < 0)
        delay = 0;
    struct timeval interval = {delay / ROUTER_SECOND, delay % ROUTER_SECOND};
    evtimer_add(timer, &interval);
}

/* One seed's run: its settings, its clock and its agenda. */
#include "tests/router-sim/sim.h"

#include <stdlib.h>
#include <string.h>

#define TIME_TO_FINISH (1800 * SECOND)
enum {
    MAX_STEPS = 100000 /* ends a run that spins without the clock moving */
};

struct world world;

int64_t random_between(int64_t low, int64_t high)
{
    /* Knuth's 64-bit linear congruential generator; only its upper half is any good. */
    world.random = world.random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (int64_t)(((world.random >> 32) * (uint64_t)(high - low + 1)) >> 32);
}

int random_below(int bound)
{
    return (int)random_between(0, bound - 1);
}

bool chance(int percent)
{
    return random_below(100) < percent;
}

void unschedule(struct event *event)
{
    if (event->pending)
        TAILQ_REMOVE(&world.agenda, event, in_agenda);
    event->pending = false;
}

void schedule(struct event *event, router_time at, void (*run)(void *), void *subject)
{
    unschedule(event);
    *event = (struct event){.pending = true, .at = at, .run = run, .subject = subject};
    struct event *next = TAILQ_FIRST(&world.agenda);
    while (next && next->at <= at)
        next = TAILQ_NEXT(next, in_agenda);
    if (next)
        TAILQ_INSERT_BEFORE(next, event, in_agenda);
    else
        TAILQ_INSERT_TAIL(&world.agenda, event, in_agenda);
}

/* One draw a statement: the order within an initialiser would depend on the compiler. */
static void configure(void)
{
    struct router_config *config = &world.config;
    config->policy = chance(35) ? ROUTER_SPREAD : ROUTER_ACTIVE;
    config->probe_interval = random_between(500, 2000) * MS;
    config->probe_timeout = random_between(300, 2000) * MS;
    config->probe_fall = 1 + random_below(3);
    config->probe_rise = 1 + random_below(3);
    config->failback_after = chance(15) ? ROUTER_NEVER : random_between(0, 8) * SECOND;
    config->replay_pause = random_between(0, 1) * 10 * ROUTER_MILLISECOND;
    config->start_grace = random_between(0, 1) * SECOND;
    config->hold_timeout = random_between(1, 15) * SECOND;
    config->call_timeout = random_between(2, 20) * SECOND;
    config->fence_timeout = random_between(2, 30) * SECOND;
    config->max_calls = chance(15) ? 1 + random_below(6) : 1000;
    config->seed = world.seed;
    world.tick_lag = chance(50) ? random_between(0, 20 * MS) : 0;
    world.faults_end = random_between(15, 45) * SECOND;
    world.multi_attach = chance(40);

    trace("seed %llu: policy %s, probes every %lldms within %lldms, fall %u, rise %u",
          (unsigned long long)world.seed, config->policy == ROUTER_SPREAD ? "spread" : "active",
          (long long)(config->probe_interval / MS), (long long)(config->probe_timeout / MS),
          config->probe_fall, config->probe_rise);
    trace("hold %llds, call %llds, fence %llds, failback %llds, max calls %zu, faults for %llds",
          (long long)(config->hold_timeout / SECOND), (long long)(config->call_timeout / SECOND),
          (long long)(config->fence_timeout / SECOND),
          config->failback_after == ROUTER_NEVER ? -1
                                                 : (long long)(config->failback_after / SECOND),
          config->max_calls, (long long)(world.faults_end / SECOND));
}

/* Runs the next event or the router's timers. Returns false if neither will ever come. */
static bool step(void)
{
    struct event *event = TAILQ_FIRST(&world.agenda);
    router_time tick = router_next_tick(world.router);
    if (tick != ROUTER_NEVER && (!event || tick + world.tick_lag <= event->at)) {
        world.now = latest(world.now, tick + world.tick_lag);
        router_tick(world.router, world.now);
    } else if (event) {
        world.now = latest(world.now, event->at);
        unschedule(event);
        event->run(event->subject);
    } else {
        return false;
    }
    check_step();
    return ++world.sightings[SAW_STEP] < MAX_STEPS;
}

void world_run(uint64_t seed, bool tracing)
{
    memset(&world, 0, sizeof world);
    world.seed = seed;
    world.random = (seed ^ (seed << 29)) * UINT64_C(0xd1342543de82ef95);
    world.tracing = tracing;
    TAILQ_INIT(&world.agenda);
    TAILQ_INIT(&world.streams);
    TAILQ_INIT(&world.held);

    configure();
    world.router = router_new(&world.config, &ACTIONS);
    replicas_start();
    clients_start();
    faults_start();

    bool stops_midway = chance(10);
    while (during(world.faults_end) && step())
        continue;
    if (!stops_midway) {
        while (!all_finished() && during(world.faults_end + TIME_TO_FINISH) && step())
            continue;
        check_finished();
    }

    trace("the router shuts down");
    world.shutting_down = true;
    router_free(world.router, world.now);
    check_nothing_left();

    struct stream *next;
    for (struct stream *stream = TAILQ_FIRST(&world.streams); stream; stream = next) {
        next = TAILQ_NEXT(stream, in_world);
        free(stream);
    }
}

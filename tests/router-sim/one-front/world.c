/* One seed's run: its settings, its steps and its end. */
#include "tests/router-sim/one-front/world.h"

#include <stdlib.h>
#include <string.h>

#define TIME_TO_FINISH (1800 * SECOND)
enum {
    MAX_STEPS = 100000 /* ends a run that spins without the clock moving */
};

struct world world;

static const struct sighting_kind SIGHTING_KINDS[SIGHTINGS] = {
    [SAW_STEP] = {.text = "steps"},
    [SAW_OK] = {.text = "callers told OK"},
    [SAW_JOIN] = {.text = "shared Unpublishes"},
    [SAW_JOINED_PUBLISH] = {.text = "shared Publishes"},
    [SAW_OVERLAP] = {.text = "attempts beside another on their volume"},
    [SAW_RETRY_ALONE] = {.text = "calls tried again alone"},
    [SAW_DEMOTION] = {.text = "demotions"},
    [SAW_ALL_DEMOTED] = {.text = "attempts sent while every replica was demoted"},
    [SAW_LAST_RESORT] = {.text = "attempts sent to a last resort"},
    [SAW_GIVEN_UP] = {.text = "failures that came past the driver's deadline"},
    [SAW_REPLAY] = {.text = "replays"},
    [SAW_REFUSAL] = {.text = "refused attempts"},
    [SAW_UNWRITTEN_CANCEL] = {.text = "attempts withdrawn unwritten"},
    [SAW_FAILOVER] = {.text = "failovers"},
    [SAW_FAILBACK] = {.text = "failbacks"},
    [SAW_FOREIGN] = {.text = "foreign plugins kept out"},
    [SAW_OVERLOAD] = {.text = "callers refused for overload"},
    [SAW_FENCED_CALL] = {.text = "callers refused by a fence"},
    [SAW_FENCE_LIFTED] = {.text = "fences lifted"},
    [SAW_FENCE_EXPIRED] = {.text = "fences expired"},
    [SAW_LATE_EFFECT] = {.text = "abandoned attempts that ran to their end"},
    [SAW_HARM_AFTER_FENCE] = {.text = "seeds with harm after a fence expired (excused)"},
    [SAW_HARM_AFTER_TIMEOUT] =
        {.text = "seeds with harm from a Publish given up at --call-timeout (excused)"},
};

/* One draw a statement: the order within an initialiser would depend on the compiler. */
static void configure(void)
{
    struct router_config *config = &world.config;
    config->policy = chance(35) ? ROUTER_SPREAD : ROUTER_ACTIVE;
    config->probe_interval = random_between(500, 2000) * MS;
    config->probe_timeout = random_between(300, 2000) * MS;
    config->silence_timeout = config->probe_timeout > 1600 * MS ? 800 * MS : 0;
    config->probe_fall = 1 + random_below(3);
    config->probe_rise = 1 + random_below(3);
    config->failback_after = chance(15) ? ROUTER_NEVER : random_between(0, 8) * SECOND;
    config->replay_pause = random_between(0, 1) * 10 * ROUTER_MILLISECOND;
    config->start_grace = random_between(0, 1) * SECOND;
    config->fence_hold = config->hold_timeout = random_between(1, 15) * SECOND;
    config->call_timeout = random_between(2, 20) * SECOND;
    config->fence_timeout = random_between(2, 30) * SECOND;
    config->max_calls = chance(15) ? 1 + random_below(6) : 1000;
    config->ready_interval = chance(30) ? random_between(3, 20) * SECOND : 0;
    config->demote_after = chance(15) ? 0 : 2 + random_below(3);
    config->seed = sim.seed;
    world.tick_lag = chance(50) ? random_between(0, 20 * MS) : 0;
    world.faults_end = random_between(15, 45) * SECOND;
    world.multi_attach = chance(50);
    world.drivers_lock = chance(30);
    world.drivers_honour_deadlines = chance(50);
    world.all_fail = chance(5);
    if (world.all_fail)
        world.faults_end = 120 * SECOND; /* long enough for demotions to run out */

    trace("seed %llu: policy %s, probes every %lldms within %lldms, fall %u, rise %u",
          (unsigned long long)sim.seed, config->policy == ROUTER_SPREAD ? "spread" : "active",
          (long long)(config->probe_interval / MS), (long long)(config->probe_timeout / MS),
          config->probe_fall, config->probe_rise);
    trace("hold %llds, call %llds, fence %llds, failback %llds, max calls %zu, faults for %llds",
          (long long)(config->hold_timeout / SECOND), (long long)(config->call_timeout / SECOND),
          (long long)(config->fence_timeout / SECOND),
          config->failback_after == ROUTER_NEVER ? -1
                                                 : (long long)(config->failback_after / SECOND),
          config->max_calls, (long long)(world.faults_end / SECOND));
    trace("ready interval %llds, demote after %u%s%s%s",
          (long long)(config->ready_interval / SECOND), config->demote_after,
          world.drivers_lock ? ", drivers lock" : "",
          world.drivers_honour_deadlines ? ", drivers honour deadlines" : "",
          world.all_fail ? ", every call fails" : "");
}

/* Runs the next event or the router's timers. Returns false if neither will ever come. */
static bool step(void)
{
    struct event *event = TAILQ_FIRST(&sim.agenda);
    router_time tick = router_next_tick(world.router);
    if (tick != ROUTER_NEVER && (!event || tick + world.tick_lag <= event->at)) {
        sim.now = latest(sim.now, tick + world.tick_lag);
        router_tick(world.router, sim.now);
    } else if (event) {
        run_next_event();
    } else {
        return false;
    }
    check_step();
    return ++sim.sightings[SAW_STEP] < MAX_STEPS;
}

static void run(void)
{
    memset(&world, 0, sizeof world);
    TAILQ_INIT(&world.streams);
    TAILQ_INIT(&world.held);

    configure();
    world.router = router_new(&world.config, &ACTIONS);
    replicas_start();
    clients_start();
    if (!world.all_fail)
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
    router_free(world.router, sim.now);
    check_nothing_left();

    struct stream *next;
    for (struct stream *stream = TAILQ_FIRST(&world.streams); stream; stream = next) {
        next = TAILQ_NEXT(stream, in_world);
        free(stream);
    }
}

const struct world_kind ONE_FRONT = {
    .name = "one-front",
    .run = run,
    .invariants = INVARIANT_NAMES,
    .invariant_count = INVARIANTS,
    .sightings = SIGHTING_KINDS,
    .sighting_count = SIGHTINGS,
    .seeds_to_see_all = 2000,
};

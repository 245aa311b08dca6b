#include "tests/router-sim/sim.h"

#include <stdlib.h>

struct sim sim;

void sim_run(const struct world_kind *world, uint64_t seed, bool tracing, int story)
{
    sim = (struct sim){
        .world = world,
        .seed = seed,
        .random = (seed ^ (seed << 29)) * UINT64_C(0xd1342543de82ef95),
        .tracing = tracing,
        .story = story,
    };
    TAILQ_INIT(&sim.agenda);
    world->run(world->variant);
}

int64_t random_between(int64_t low, int64_t high)
{
    /* Knuth's 64-bit linear congruential generator; only its upper half is any good. */
    sim.random = sim.random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (int64_t)(((sim.random >> 32) * (uint64_t)(high - low + 1)) >> 32);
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
        TAILQ_REMOVE(&sim.agenda, event, in_agenda);
    event->pending = false;
}

void schedule(struct event *event, router_time at, void (*run)(void *), void *subject)
{
    unschedule(event);
    *event = (struct event){.pending = true, .at = at, .run = run, .subject = subject};
    struct event *next = TAILQ_FIRST(&sim.agenda);
    while (next && next->at <= at)
        next = TAILQ_NEXT(next, in_agenda);
    if (next)
        TAILQ_INSERT_BEFORE(next, event, in_agenda);
    else
        TAILQ_INSERT_TAIL(&sim.agenda, event, in_agenda);
}

void run_next_event(void)
{
    struct event *event = TAILQ_FIRST(&sim.agenda);
    sim.now = latest(sim.now, event->at);
    unschedule(event);
    event->run(event->subject);
}

void *counted_allocate(size_t *count, size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        abort();
    ++*count;
    return memory;
}

void counted_release(size_t *count, void *memory)
{
    --*count;
    free(memory);
}

void violate(int invariant, const char *how)
{
    if (sim.violated >> invariant & 1)
        return;
    const char *name = sim.world->invariants[invariant];
    trace("BROKEN %s: %s", name, how);
    if (!sim.violated) {
        snprintf(sim.first_violation, sizeof sim.first_violation, "seed %llu breaks %s at %.3f: %s",
                 (unsigned long long)sim.seed, name, (double)sim.now / SECOND, how);
    }
    sim.violated |= UINT64_C(1) << invariant;
}

void story_ends(int sighting)
{
    if (!sim.story_lines[sighting])
        sim.story_lines[sighting] = sim.lines;
    if (sighting == sim.story)
        sim.tracing = false;
}

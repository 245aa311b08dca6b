/* What every simulated world shares: a clock, an agenda, dice, a trace and a score.
 * One seed decides all that happens. */
#ifndef TESTS_ROUTER_SIM_SIM_H
#define TESTS_ROUTER_SIM_SIM_H

#include "tests/unit/router_words.h"

#include <stdio.h>
#include <sys/queue.h>

#define MS ROUTER_MILLISECOND
#define SECOND ROUTER_SECOND

enum {
    MAX_INVARIANTS = 64,
    MAX_SIGHTINGS = 96,
    NO_STORY = -1,
};

struct event {
    TAILQ_ENTRY(event) in_agenda;
    bool pending;
    router_time at;
    void (*run)(void *subject);
    void *subject;
};

/* Something that a run can come across. A long run that misses one has tested too little. */
struct sighting_kind {
    const char *text;
    const char *story; /* its name for --show, if the world calls `story_ends` for it */
};

struct world_kind {
    const char *name;
    void (*run)(int variant);
    const char *const *invariants;
    const struct sighting_kind *sightings;
    int invariant_count, sighting_count;
    bool (*may_miss)(int sighting); /* it is too rare to count on, or ruled out */
    unsigned seeds_to_see_all;      /* the length of a long run, and of the search for a story */
    int variant;
};

extern const struct world_kind WORLDS[]; /* the last has no name */

struct sim {
    const struct world_kind *world;
    uint64_t seed, random;
    router_time now;
    TAILQ_HEAD(, event) agenda;

    bool tracing;
    int story;                           /* the sighting at which the trace stops, or NO_STORY */
    unsigned lines;                      /* of `trace` so far, printed or not */
    unsigned story_lines[MAX_SIGHTINGS]; /* 0 until that story has ended */

    uint64_t violated; /* a bit for each invariant */
    char first_violation[200];
    uint64_t sightings[MAX_SIGHTINGS];
};

extern struct sim sim;

void sim_run(const struct world_kind *world, uint64_t seed, bool tracing, int story);

int64_t random_between(int64_t low, int64_t high); /* both included */
int random_below(int bound);
bool chance(int percent);

/* Events of the same time run in the order they were scheduled. */
void schedule(struct event *event, router_time at, void (*run)(void *), void *subject);
void unschedule(struct event *event);
void run_next_event(void); /* there must be one */

/* For a router's `allocate` and `release`. */
void *counted_allocate(size_t *count, size_t size);
void counted_release(size_t *count, void *memory);

/* A run goes on after a violation, so that the harm which follows from it is counted too. */
void violate(int invariant, const char *how);
void story_ends(int sighting);

/* The arguments are evaluated only when they are printed, so they must change nothing. */
#define PRINT_LINE_IF(wanted, ...)                                                                 \
    ((void)((wanted) && printf("%8.3f  ", (double)sim.now / SECOND) && printf(__VA_ARGS__) &&      \
            putchar('\n')))
#define trace(...) (sim.lines++, PRINT_LINE_IF(sim.tracing, __VA_ARGS__))
/* Left out of a story. */
#define trace_detail(...) PRINT_LINE_IF(sim.tracing &&sim.story == NO_STORY, __VA_ARGS__)

static inline void require(bool holds, int invariant, const char *otherwise)
{
    if (!holds)
        violate(invariant, otherwise);
}

static inline bool during(router_time until)
{
    return sim.now < until;
}

static inline router_time latest(router_time a, router_time b)
{
    return a > b ? a : b;
}

#endif

/* Runs many seeds and counts what they broke, or prints the trace of one. */
#include "tests/router-sim/sim.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    FAILURES_SHOWN = 5
};

static bool run_seeds(const struct world_kind *world, uint64_t count, const char *program)
{
    uint64_t failed = 0, seen = 0, broken[MAX_INVARIANTS] = {0}, sightings[MAX_SIGHTINGS] = {0};
    for (uint64_t seed = 1; seed <= count; seed++) {
        sim_run(world, seed, false, NO_STORY);
        /* A common failure must not hide a rare one. */
        if (sim.violated && (failed++ < FAILURES_SHOWN || sim.violated & ~seen)) {
            printf("%s\nreplay it: %s --world %s --trace %" PRIu64 "\n", sim.first_violation,
                   program, world->name, seed);
        }
        seen |= sim.violated;
        for (int i = 0; i < world->invariant_count; i++)
            broken[i] += (sim.violated >> i) & 1;
        for (int i = 0; i < world->sighting_count; i++)
            sightings[i] += sim.sightings[i];
    }

    bool too_tame = false;
    for (int i = 0; i < world->sighting_count; i++) {
        bool missed = sightings[i] == 0 && count >= world->seeds_to_see_all && !world->may_miss(i);
        printf("%12" PRIu64 " %s%s\n", sightings[i], world->sightings[i].text,
               missed ? ": the simulation no longer gets there" : "");
        too_tame |= missed;
    }
    for (int i = 0; i < world->invariant_count; i++) {
        if (broken[i])
            printf("broken: %s in %" PRIu64 " seeds\n", world->invariants[i], broken[i]);
    }
    printf("%" PRIu64 " seeds, %" PRIu64 " failed\n", count, failed);
    return !failed && !too_tame;
}

/* Passes once each of the invariants, which are separated by spaces, has been broken. */
static bool catch_mutant(const struct world_kind *world, uint64_t count, const char *invariants)
{
    uint64_t unbroken = 0;
    for (size_t size; (size = strcspn(invariants += strspn(invariants, " "), " "));
         invariants += size) {
        int i = 0;
        while (i < world->invariant_count &&
               (strncmp(world->invariants[i], invariants, size) != 0 || world->invariants[i][size]))
            i++;
        unbroken |= UINT64_C(1) << i; /* an unknown one never is */
    }
    for (uint64_t seed = 1; unbroken && seed <= count; seed++) {
        sim_run(world, seed, false, NO_STORY);
        if (unbroken & sim.violated)
            printf("%s\n", sim.first_violation);
        unbroken &= ~sim.violated;
        if (!unbroken)
            return printf("caught in %" PRIu64 " seeds\n", seed) > 0;
    }
    return false;
}

static bool trace_seed(const struct world_kind *world, uint64_t seed)
{
    sim_run(world, seed, true, NO_STORY);
    return !sim.violated;
}

static bool show_shortest(const struct world_kind *world, int story)
{
    uint64_t best_seed = 0;
    unsigned best_lines = 0;
    for (uint64_t seed = 1; seed <= world->seeds_to_see_all; seed++) {
        sim_run(world, seed, false, NO_STORY);
        unsigned lines = sim.story_lines[story];
        if (lines && (!best_seed || lines < best_lines)) {
            best_seed = seed;
            best_lines = lines;
        }
    }
    if (best_seed)
        sim_run(world, best_seed, true, story);
    else
        fprintf(stderr, "none of the first %u seeds has that story\n", world->seeds_to_see_all);
    return best_seed != 0;
}

static int find_story(const struct world_kind *world, const char *name)
{
    for (int i = 0; i < world->sighting_count; i++) {
        if (world->sightings[i].story && strcmp(world->sightings[i].story, name) == 0)
            return i;
    }
    return NO_STORY;
}

static bool parse_positive(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return text[0] >= '1' && text[0] <= '9' && !*end && !errno;
}

static int usage(const char *program)
{
    fprintf(stderr,
            "usage: %s [--world WORLD] --seeds COUNT | --trace SEED | --show STORY\n"
            "Numbers start from 1. With no --world, each is run in turn, or the first that\n"
            "has the story. Worlds and stories:\n",
            program);
    for (const struct world_kind *world = WORLDS; world->name; world++) {
        fprintf(stderr, "  %s\n", world->name);
        for (int i = 0; i < world->sighting_count; i++) {
            if (world->sightings[i].story)
                fprintf(stderr, "    %s\n", world->sightings[i].story);
        }
    }
    return 2;
}

int main(int argc, char **argv)
{
    const char *only = argc == 5 && strcmp(argv[1], "--world") == 0 ? argv[2] : NULL;
    if (argc != 3 && !only)
        return usage(argv[0]);
    const char *command = argv[argc - 2], *argument = argv[argc - 1];
    bool counts = strcmp(command, "--seeds") == 0, shows = strcmp(command, "--show") == 0;
    uint64_t number = 0;
    if (!shows &&
        !((counts || strcmp(command, "--trace") == 0) && parse_positive(argument, &number)))
        return usage(argv[0]);

    setvbuf(stdout, NULL, _IOLBF, 0); /* so that a crash loses none of it */
    bool found = false, passed = true;
    for (const struct world_kind *world = WORLDS; world->name; world++) {
        int story = find_story(world, argument);
        if ((only && strcmp(only, world->name) != 0) || (shows && story == NO_STORY))
            continue;
        found = true;
        printf("world: %s\n", world->name);
        if (shows)
            return !show_shortest(world, story);
        if (counts && getenv("CAUGHT_BY"))
            return !catch_mutant(world, number, getenv("CAUGHT_BY"));
        passed &= counts ? run_seeds(world, number, argv[0]) : trace_seed(world, number);
    }
    return found ? !passed : usage(argv[0]);
}

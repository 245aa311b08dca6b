/* Runs many seeds and counts what they broke, or prints the trace of one. */
#include "tests/router-sim/sim.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEEDS_TO_SEE_ALL = 2000
};

static const char *const SIGHTING_NAMES[SIGHTINGS] = {
    [SAW_STEP] = "steps",
    [SAW_OK] = "callers told OK",
    [SAW_JOIN] = "shared Unpublishes",
    [SAW_REPLAY] = "replays",
    [SAW_REFUSAL] = "refused attempts",
    [SAW_UNWRITTEN_CANCEL] = "attempts withdrawn unwritten",
    [SAW_FAILOVER] = "failovers",
    [SAW_FAILBACK] = "failbacks",
    [SAW_FOREIGN] = "foreign plugins kept out",
    [SAW_OVERLOAD] = "callers refused for overload",
    [SAW_FENCED_CALL] = "callers refused by a fence",
    [SAW_FENCE_LIFTED] = "fences lifted",
    [SAW_FENCE_EXPIRED] = "fences expired",
    [SAW_LATE_EFFECT] = "abandoned attempts that ran to their end",
    [SAW_HARM_AFTER_FENCE] = "seeds with harm after a fence expired (excused)",
    [SAW_HARM_AFTER_TIMEOUT] = "seeds with harm after --call-timeout on a live replica (excused)",
};

static int run_seeds(uint64_t count, const char *program)
{
    uint64_t failed = 0, broken[INVARIANTS] = {0}, sightings[SIGHTINGS] = {0};
    for (uint64_t seed = 1; seed <= count; seed++) {
        world_run(seed, false);
        if (world.violated && failed++ == 0)
            printf("%s\nreplay it: %s --trace %" PRIu64 "\n", world.first_violation, program, seed);
        for (int i = 0; i < INVARIANTS; i++)
            broken[i] += (world.violated >> i) & 1;
        for (int i = 0; i < SIGHTINGS; i++)
            sightings[i] += world.sightings[i];
    }

    bool too_tame = false;
    for (int i = 0; i < SIGHTINGS; i++) {
        bool missed = sightings[i] == 0 && count >= SEEDS_TO_SEE_ALL;
        printf("%12" PRIu64 " %s%s\n", sightings[i], SIGHTING_NAMES[i],
               missed ? ": the simulation no longer gets there" : "");
        too_tame |= missed;
    }
    for (int i = 0; i < INVARIANTS; i++) {
        if (broken[i])
            printf("broken: %s in %" PRIu64 " seeds\n", INVARIANT_NAMES[i], broken[i]);
    }
    printf("%" PRIu64 " seeds, %" PRIu64 " failed\n", count, failed);
    return failed || too_tame;
}

static bool parse_positive(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return text[0] >= '1' && text[0] <= '9' && !*end && !errno;
}

int main(int argc, char **argv)
{
    uint64_t number;
    if (argc == 3 && parse_positive(argv[2], &number)) {
        if (strcmp(argv[1], "--seeds") == 0)
            return run_seeds(number, argv[0]);
        if (strcmp(argv[1], "--trace") == 0) {
            setvbuf(stdout, NULL, _IOLBF, 0); /* so that a crash loses none of it */
            world_run(number, true);
            return world.violated != 0;
        }
    }
    fprintf(stderr, "usage: %s --seeds COUNT | --trace SEED   (numbers from 1)\n", argv[0]);
    return 2;
}

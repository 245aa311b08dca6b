/* One seed's fleet: its settings, its members, and its run. */
#include "tests/router-sim/fleet/fleet.h"

#include <stdlib.h>

#define TIME_TO_FINISH (900 * SECOND)
enum {
    MAX_STEPS = 500000 /* ends a run that spins without the clock moving */
};

struct block {
    struct block *next;
    max_align_t memory[];
};

struct fleet fleet;

static const char *const INVARIANT_NAMES[INVARIANTS] = {
    [ONE_ANSWER] = "one-answer",
    [HONEST_ANSWER] = "honest-answer",
    [HONEST_NEVER_RAN] = "honest-never-ran",
    [NO_LATE_DETACH] = "no-late-detach",
    [NO_LATE_ATTACH] = "no-late-attach",
    [MUTE_IS_DOUBT] = "mute-is-doubt",
    [FINISHES] = "finishes",
    [NOTHING_LEFT] = "nothing-left",
};

static const struct sighting_kind SIGHTING_KINDS[SIGHTINGS] = {
    [SAW_STEP] = {.text = "steps"},
    [SAW_OK] = {.text = "OKs heard by the orchestrator"},
    [SAW_DUPLICATE] = {.text = "duplicates sent through a second front"},
    [SAW_ATTACH_GIVEN_UP] = {.text = "attaches given up for a detach"},
    [SAW_NEVER_RAN] = {.text = "calls said never to have run"},
    [SAW_STALE_READ] = {.text = "calls read from a socket after a thaw"},
    [SAW_JOIN_AT_EXPORTER] = {.text = "Unpublishes shared by an exporter"},
    [SAW_TURNED_BACK] = {.text = "calls that brought back news of an exporter's replica"},
    [SAW_EXPORTER_FENCE] = {.text = "calls stopped by an exporter's fence"},
    [SAW_EXPORTER_LOST] = {.text = "calls that an exporter said were lost"},
    [SAW_EXPORTER_UNKNOWN] = {.text = "calls whose fate an exporter did not know"},
    [SAW_ANSWER_ON_RETIRED] = {.text = "answers on a retired connection"},
    [SAW_ABOVE_GOAWAY] = {.text = "attempts above a GOAWAY"},
    [SAW_PROBE_CUT_OFF] = {.text = "probes cut off with their connection"},
    [SAW_FENCE_LIFTED] = {.text = "fences lifted"},
    [HARM_FENCE_EXPIRED] = {"seeds with harm after a fence expired (excused)", "fence-expired"},
    [HARM_CALL_TIMEOUT] = {"seeds with harm after --call-timeout on a live replica (excused)",
                           "call-timeout"},
    [HARM_OUTLIVED] = {"seeds with harm from work that outlived its connection (excused)",
                       "outlived"},
    [HARM_OVERTAKEN] = {"seeds with harm from an older call that arrived last (known)",
                        "overtaken"},
    [HARM_CROSS_FRONT] = {"seeds with harm across fronts (known)", "cross-front"},
    [HARM_RESTART] = {"seeds with harm across a front's restart (known)", "restart"},
};

void *fleet_allocate(size_t size)
{
    struct block *block = calloc(1, sizeof *block + size);
    if (!block)
        abort();
    block->next = fleet.blocks;
    fleet.blocks = block;
    return block->memory;
}

/* One draw a statement: the order within an initialiser would depend on the compiler. */
static void configure(struct router_config *config, const char *whose)
{
    config->policy = chance(30) ? ROUTER_SPREAD : ROUTER_ACTIVE;
    config->probe_interval = random_between(7, 20) * 100 * MS;
    config->probe_timeout = random_between(3, 20) * 100 * MS;
    config->probe_fall = 1 + random_below(2);
    config->probe_rise = 1 + random_below(2);
    config->failback_after = chance(15) ? ROUTER_NEVER : random_between(0, 8) * SECOND;
    config->fence_hold = config->hold_timeout = random_between(1, 10) * SECOND;
    config->call_timeout = random_between(3, 20) * SECOND;
    config->fence_timeout = random_between(3, 25) * SECOND;
    config->max_calls = chance(10) ? 1 + random_below(4) : 1000;
    router_config_complete(config);
    trace_detail("%s: %s, probes every %.1fs within %.1fs, fall %u, rise %u, hold %.0fs, "
                 "call %.0fs, fence %.0fs, max calls %zu",
                 whose, config->policy == ROUTER_SPREAD ? "spread" : "active",
                 (double)config->probe_interval / SECOND, (double)config->probe_timeout / SECOND,
                 config->probe_fall, config->probe_rise, (double)config->hold_timeout / SECOND,
                 (double)config->call_timeout / SECOND, (double)config->fence_timeout / SECOND,
                 config->max_calls);
}

static struct service *add_service(const char *name, const struct program *program, int host)
{
    struct service *service = &fleet.services[fleet.service_count++];
    *service = (struct service){.name = name, .program = program, .host = host};
    return service;
}

static void populate(void)
{
    static const char *const FRONTS[MAX_FRONTS] = {"front-a", "front-b", "front-c"};
    static const char *const REPLICAS[MAX_REPLICAS] = {"replica-1", "replica-2", "replica-3",
                                                       "replica-4"};
    static const char *const EXPORTERS[MAX_REPLICAS] = {"exporter-1", "exporter-2", "exporter-3",
                                                        "exporter-4"};
    int host = ORCHESTRATOR_HOST;
    fleet.front_count = 1 + random_below(MAX_FRONTS);
    for (int i = 0; i < fleet.front_count && i < MAX_FRONTS; i++)
        fleet.fronts[i] = add_service(FRONTS[i], &CSIMUX, ++host);

    int percent_exported = 50 * random_below(3);
    fleet.backend_count = 1 + random_below(MAX_REPLICAS);
    for (int i = 0; i < fleet.backend_count && i < MAX_REPLICAS; i++) {
        struct service *replica = fleet.backends[i] = add_service(REPLICAS[i], &REPLICA, ++host);
        if (chance(percent_exported)) {
            fleet.backends[i] = add_service(EXPORTERS[i], &CSIMUX, host);
            fleet.backends[i]->replica = replica;
        }
    }
    trace("seed %llu: fronts %d, replicas %d, exporters %d", (unsigned long long)sim.seed,
          fleet.front_count, fleet.backend_count,
          fleet.service_count - fleet.front_count - fleet.backend_count);
}

static bool is_at_rest(void)
{
    if (during(fleet.calm_at) || fleet.unfinished_work || !orchestrator_is_done())
        return false;
    FOREACH_SERVICE(service)
    {
        if (!service->process ||
            (service->program == &CSIMUX && !csimux_is_at_rest(service->process)))
            return false;
    }
    return true;
}

static void run(void)
{
    fleet = (struct fleet){0};
    STAILQ_INIT(&fleet.spare_packets);
    populate();
    configure(&fleet.front_config, "fronts");
    configure(&fleet.exporter_config, "exporters");
    fleet.calm_at = fleet.faults_end = random_between(10, 30) * SECOND;
    fleet.multi_attach = chance(50);

    FOREACH_SERVICE(service)
    service_start(service);
    orchestrator_start();
    faults_begin();

    while (!is_at_rest() && during(fleet.faults_end + TIME_TO_FINISH) &&
           !TAILQ_EMPTY(&sim.agenda) && sim.sightings[SAW_STEP]++ < MAX_STEPS)
        run_next_event();
    require(is_at_rest(), FINISHES, "calls, fences or rejoining are overdue");

    trace("the fleet shuts down");
    FOREACH_SERVICE(service)
    {
        if (service->process)
            process_kill(service->process);
    }
    while (fleet.blocks) {
        struct block *block = fleet.blocks;
        fleet.blocks = block->next;
        free(block);
    }
}

const struct world_kind FLEET = {
    .name = "fleet",
    .run = run,
    .invariants = INVARIANT_NAMES,
    .invariant_count = INVARIANTS,
    .sightings = SIGHTING_KINDS,
    .sighting_count = SIGHTINGS,
    .seeds_to_see_all = 10000,
};

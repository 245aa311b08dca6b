/* One seed's fleet: its run, and what is counted. */
#include "tests/router-sim/fleet/fleet.h"

#include <stdlib.h>

#define TIME_TO_FINISH (900 * SECOND)
#define TIME_TO_MEND (180 * SECOND)
#define TIME_TO_SHARE                                                                              \
    (12 * SECOND) /* for calm, and then for every front to hear of each suspect                    \
                   */
enum {
    MAX_STEPS = 2000000 /* ends a run that spins without the clock moving */
};

struct block {
    struct block *next;
    max_align_t memory[];
};

_Static_assert((int)SIGHTINGS <= (int)MAX_SIGHTINGS, "each needs a count");
_Static_assert((int)INVARIANTS <= (int)MAX_INVARIANTS, "each needs a bit");

struct fleet fleet;

static const char *const INVARIANT_NAMES[INVARIANTS] = {
    [ONE_ANSWER] = "one-answer",
    [HONEST_ANSWER] = "honest-answer",
    [HONEST_NEVER_RAN] = "honest-never-ran",
    [NO_LATE_DETACH] = "no-late-detach",
    [NO_LATE_ATTACH] = "no-late-attach",
    [NO_LEAKED_CREATE] = "no-leaked-create",
    [ENTERED_FIRST] = "entered-first",
    [STALE_IS_REFUSED] = "stale-is-refused",
    [HONEST_VOUCH] = "honest-vouch",
    [BOUNDED] = "bounded",
    [RENEWED] = "renewed",
    [ONE_REPLICA] = "one-replica",
    [QUIET_FAILBACK] = "quiet-failback",
    [NEVER_STALE_IN_CALM] = "never-stale-in-calm",
    [PROOF_IS_SOUGHT] = "proof-is-sought",
    [IDLE_IS_QUIET] = "idle-is-quiet",
    [MUTE_IS_DOUBT] = "mute-is-doubt",
    [FINISHES] = "finishes",
    [NOTHING_LEFT] = "nothing-left",
    [NO_PULL] = "no-pull",
    [IN_BOUNDS] = "in-bounds",
    [MENDED] = "mended",
    [IN_TIME] = "in-time",
    [ARRIVAL_ORDER] = "arrival-order",
    [NO_OVERLAP] = "no-overlap",
    [REPLAY_LIMIT] = "replay-limit",
    [SHARING] = "sharing",
    [FENCING] = "fencing",
    [CANCELLATION] = "cancellation",
    [LIVE_ONLY] = "live-only",
    [CHOICE] = "choice",
    [FAIR_DEMOTION] = "fair-demotion",
    [NO_CIRCLES] = "no-circles",
    [NO_NEEDLESS_WAIT] = "no-needless-wait",
    [SUSPECTS_LISTED] = "suspects-listed",
    [SUSPECTS_SHARED] = "suspects-shared",
    [SETTLING] = "settling",
    [FINISHING] = "finishing",
};

static const struct sighting_kind SIGHTING_KINDS[SIGHTINGS] = {
    [SAW_STEP] = {.text = "steps"},
    [SAW_OK] = {.text = "OKs heard by the orchestrator"},
    [SAW_DUPLICATE] = {.text = "duplicates sent through a second front"},
    [SAW_ATTACH_GIVEN_UP] = {.text = "attaches given up for a detach"},
    [SAW_NEVER_RAN] = {.text = "calls said never to have run"},
    [SAW_STALE_READ] = {.text = "calls read from a socket after a thaw"},
    [SAW_JOIN_AT_EXPORTER] = {.text = "calls shared by an exporter"},
    [SAW_TURNED_BACK] = {.text = "calls that brought back news of an exporter's replica"},
    [SAW_EXPORTER_FENCE] = {.text = "calls stopped by an exporter's fence"},
    [SAW_EXPORTER_LOST] = {.text = "calls that an exporter said were lost"},
    [SAW_EXPORTER_UNKNOWN] = {.text = "calls whose fate an exporter did not know"},
    [SAW_ANSWER_ON_RETIRED] = {.text = "answers on a retired connection"},
    [SAW_ABOVE_GOAWAY] = {.text = "attempts above a GOAWAY"},
    [SAW_PROBE_CUT_OFF] = {.text = "probes cut off with their connection"},
    [SAW_DEMOTION] = {.text = "demotions"},
    [SAW_LAST_RESORT] = {.text = "attempts sent to a last resort"},
    [SAW_SUCCESSOR] = {.text = "successors found on a frozen replica's path"},
    [SAW_OVERLAP] = {.text = "calls that a driver ran beside one for another node"},
    [SAW_GIVEN_UP] = {.text = "failures that came past the driver's deadline"},
    [SAW_JOIN] = {.text = "calls shared by a front"},
    [SAW_REPLAY] = {.text = "replays"},
    [SAW_OVERLOAD] = {.text = "callers refused for overload"},
    [SAW_ALL_DEMOTED] = {.text = "attempts sent to a demoted replica"},
    [SAW_RETRY_ALONE] = {.text = "calls tried again alone"},
    [SAW_FAILBACK] = {.text = "failbacks of one front"},
    [SAW_RELEASED] = {.text = "replicas released from a list"},
    [SAW_FOREIGN] = {.text = "foreign plugins kept out"},
    [SAW_PARTIAL_ANSWER] = {.text = "answers passed on in parts"},
    [SAW_FENCE_LIFTED + ROUTER_PROOF_ANSWER] = {.text = "proofs by an answer"},
    [SAW_FENCE_LIFTED + ROUTER_PROOF_ENDED] = {.text = "proofs by a close or an exit"},
    [SAW_FENCE_LIFTED + ROUTER_PROOF_EXPORTER] = {.text = "proofs by an exporter"},
    [SAW_FENCE_LIFTED + ROUTER_PROOF_SAME_CALL] = {.text = "proofs by the same call"},
    [SAW_FENCE_LIFTED + ROUTER_PROOF_PLACE] = {.text = "proofs by a pod's end"},
    [SAW_FENCE_LIFTED + ROUTER_PROOF_FRONT] = {.text = "proofs by another front"},
    [SAW_FENCE_LIFTED + ROUTER_PROOF_OPERATOR] = {.text = "fences lifted by the operator"},
    [SAW_FENCE_LIFTED + ROUTER_PROOF_AWAKE] = {.text = "proofs by a driver seen awake"},
    [SAW_FENCE_LIFTED + ROUTER_PROOF_SETTLED] = {.text = "fences lifted by the settling time"},
    [SAW_FINISHING] = {.text = "detaches made to finish an earlier one"},
    [SAW_LATE_LANDING] = {.text = "operations that outlived their driver's wait"},
    [SAW_OPERATOR_NEEDED] = {.text = "seeds with a fence that only the operator could lift"},
    [SAW_SET_ASIDE] = {.text = "replicas set aside for their stale lists"},
    [SAW_FULL_DISK] = {.text = "writes that met a full disk"},
    [SAW_LATE_SHARING] = {.text = "ledgers moved from the file to the store"},
    [SAW_BARRED] = {.text = "attempts refused by an exporter that had vouched"},
    [SAW_DELETE_FENCED] = {.text = "deletes stopped by the fence of a create"},
    [SAW_RESTORED] = {.text = "starts with fences from a file"},
    [SAW_STALE_CALL] = {.text = "calls refused as stale"},
    [SAW_NO_STORE] = {.text = "calls refused for want of the store"},
    [SAW_NO_ROOM] = {.text = "calls refused for want of room in the record"},
    [SAW_CONFLICT] = {.text = "writes that met a conflict"},
    [SAW_UNHEARD_WRITE] = {.text = "failed writes that were applied"},
    [SAW_RECORD_DELETED] = {.text = "records deleted"},
    [SAW_FLEET_FAILBACK] = {.text = "failbacks of the whole fleet"},
    [HARM_FENCE_EXPIRED] = {"seeds with harm after a fence expired (excused)", "fence-expired"},
    [HARM_UNFINISHED] = {"seeds with a disk left attached, and listed as a suspect (known)",
                         "unfinished"},
    [HARM_OUTLIVED] = {"seeds with a leak from a create that outlived its driver (known)",
                       "outlived"},
    [HARM_OVERTAKEN] = {"seeds with harm from an older call that arrived last (known)",
                        "overtaken"},
    [HARM_PROMPT] = {"seeds with harm from a call overtaken as it arrived (excused)", "prompt"},
    [HARM_RECORD_DELETED] = {"seeds with harm after the record was deleted (excused)",
                             "record-deleted"},
    [HARM_CREATED_AGAIN] = {"seeds with a leak from a create after the answered one (excused)",
                            "created-again"},
    [HARM_ID_UNWRITTEN] = {"seeds with a leak before the disk's id was written (excused)",
                           "id-unwritten"},
    [HARM_CROSS_FRONT] = {"seeds with harm across fronts (known)", "cross-front"},
    [HARM_RESTART] = {"seeds with harm across a front's restart (known)", "restart"},
    [HARM_OK_UNHEARD] = {"seeds with harm from a repair beside an OK on its way (excused)",
                         "ok-unheard"},
    [SAW_PULL] = {.text = "seeds in which the harm, whatever its cause, was a repair's"},
    [SAW_MANUAL_DETACH] = {.text = "detaches by the operator"},
    [SAW_MANUAL_REFUSED] = {.text = "of which csimux refused"},
    [SAW_UNFINISHED_MENDED] = {.text = "repairs of an attach that was left unfinished"},
    [SAW_REPAIR + AUDIT_MENDED] = {.text = "repairs seen to have worked"},
    [SAW_REPAIR + AUDIT_MENDED_UNCHECKED] = {.text = "repairs that could not be checked"},
    [SAW_REPAIR + AUDIT_STILL_ATTACHED] = {.text = "repairs that left the disk attached"},
    [SAW_REPAIR + AUDIT_DETACH_FAILED] = {.text = "repairs whose detach failed"},
    [SAW_REPAIR + AUDIT_NO_LEAD] = {.text = "repairs with no lead"},
    [SAW_REPAIR + AUDIT_CLAIMED] = {.text = "repairs stopped by a claim"},
    [SAW_REPAIR + AUDIT_NOT_REGISTERED] = {.text = "repairs stopped at an unregistered volume"},
    [SAW_REPAIR + AUDIT_FOREIGN_NODE] = {.text = "repairs stopped at a foreign node"},
    [SAW_REPAIR + AUDIT_COULD_NOT_READ] = {.text = "repairs stopped by a failed read"},
    [SAW_REPAIR + AUDIT_HELD_UP] = {.text = "repairs held up"},
    [SAW_REPAIR + AUDIT_RATE_LIMITED] = {.text = "repairs over the rate limit"},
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

static bool is_at_rest(void)
{
    if (during(fleet.calm_at) || fleet.operator_is_busy || fleet.unfinished_work ||
        !orchestrator_is_done() || !crowd_is_done() || store_has_entries())
        return false;
    FOREACH_SERVICE (service) {
        if (!service->process ||
            (service->program == &CSIMUX && !csimux_is_at_rest(service->process)))
            return false;
    }
    return true;
}

static void check_each_second(void *event)
{
    for (int i = 0; i < fleet.front_count; i++) {
        if (fleet.fronts[i]->process)
            check_fences_are_needed(fleet.fronts[i]->process);
    }
    check_suspects_are_shared();
    operator_look_round();
    operator_think_of_detaching();
    schedule(event, sim.now + SECOND, check_each_second, event);
}

static bool is_mended_and_at_rest(void)
{
    return is_at_rest() && all_is_mended(false);
}

static bool is_never_done(void)
{
    return false;
}

static void run_until(bool (*is_done)(void), router_time limit)
{
    while (!is_done() && during(limit) && sim.sightings[SAW_STEP]++ < MAX_STEPS)
        run_next_event();
}

static void run(const struct fleet *given)
{
    fleet = *given;
    TAILQ_INIT(&fleet.under_way);
    fleet.exporter_expired = ROUTER_NEVER;
    STAILQ_INIT(&fleet.spare_packets);
    settings_draw();

    FOREACH_SERVICE (service)
        service_start(service);
    orchestrator_start();
    crowd_start();
    if (!fleet.faultless && !fleet.all_fail)
        faults_begin();
    check_each_second(fleet_allocate(sizeof(struct event)));

    run_until(is_at_rest, fleet.faults_end + TIME_TO_FINISH * (fleet.is_unscaled ? 10 : 2));
    require(is_at_rest(), FINISHES, "calls, fences or rejoining are overdue");
    fleet.has_rested = true;
    if (fleet.front_config.home == ROUTER_IN_STORE && fleet.ever_failed && chance(25))
        run_until(is_never_done, sim.now + TIME_TO_SHARE);
    run_until(is_mended_and_at_rest, sim.now + TIME_TO_MEND * (fleet.is_unscaled ? 10 : 1));
    require(all_is_mended(true), MENDED, "an attachment with no claim and a lead is still there");

    trace("the fleet shuts down");
    FOREACH_SERVICE (service) {
        if (service->process)
            process_kill(service->process);
    }
    while (fleet.blocks) {
        struct block *block = fleet.blocks;
        fleet.blocks = block->next;
        free(block);
    }
}

static void run_fleet(int unused)
{
    run(&(struct fleet){0});
}

static void run_with_store(int has_claims)
{
    run(&(struct fleet){.front_config.home = ROUTER_IN_STORE, .has_claims = has_claims});
}

static void run_with_defaults(int kind)
{
    run(&(struct fleet){.has_defaults = true, .driver = &DRIVERS[kind]});
}

static void run_with_defaults_and_claims(int unused)
{
    run(&(struct fleet){.has_defaults = true, .has_claims = true});
}

static bool is_rare(int sighting)
{
    return sighting == HARM_PROMPT || sighting == HARM_RECORD_DELETED ||
           sighting == HARM_CREATED_AGAIN || sighting == HARM_ID_UNWRITTEN ||
           sighting == SAW_SET_ASIDE || sighting == SAW_LATE_SHARING;
}

static bool fleet_may_miss(int sighting)
{
    return is_rare(sighting) || sighting == SAW_NO_ROOM;
}

static bool store_may_miss(int sighting)
{
    return is_rare(sighting) || sighting == HARM_OVERTAKEN || sighting == HARM_CROSS_FRONT ||
           sighting == HARM_RESTART || sighting == SAW_FAILBACK || sighting == SAW_RELEASED;
}

static bool repair_may_miss(int sighting)
{
    return store_may_miss(sighting) || sighting == SAW_PULL || sighting == HARM_OUTLIVED ||
           sighting == HARM_OK_UNHEARD || sighting == HARM_FENCE_EXPIRED ||
           sighting == SAW_DELETE_FENCED || sighting == SAW_NO_ROOM || sighting == SAW_BARRED ||
           sighting == SAW_PARTIAL_ANSWER || sighting == SAW_REPAIR + AUDIT_STILL_ATTACHED ||
           sighting == SAW_REPAIR + AUDIT_RATE_LIMITED;
}

static bool sound_repair_may_miss(int sighting)
{
    return !(
        sighting == SAW_MANUAL_REFUSED || sighting == SAW_UNFINISHED_MENDED ||
        sighting == SAW_REPAIR + AUDIT_MENDED || sighting == SAW_REPAIR + AUDIT_MENDED_UNCHECKED ||
        sighting == SAW_REPAIR + AUDIT_CLAIMED || sighting == SAW_REPAIR + AUDIT_DETACH_FAILED);
}

static bool defaults_may_miss(int sighting)
{
    if (sighting == SAW_FINISHING)
        return !fleet.driver->keeps_order;
    if (sighting == SAW_SET_ASIDE)
        return !fleet.driver->writes_lists;
    return !(sighting == SAW_LATE_LANDING || sighting == SAW_FULL_DISK ||
             sighting == SAW_RECORD_DELETED || sighting == SAW_LATE_SHARING ||
             sighting == SAW_RESTORED || sighting == SAW_FENCE_LIFTED + ROUTER_PROOF_AWAKE ||
             sighting == SAW_FENCE_LIFTED + ROUTER_PROOF_SETTLED);
}

#define WORLD(called, runs, with, sightings_to, misses, seeds)                                     \
    {                                                                                              \
        .name = (called), .run = (runs), .variant = (with), .invariants = INVARIANT_NAMES,         \
        .invariant_count = INVARIANTS, .sightings = SIGHTING_KINDS,                                \
        .sighting_count = (sightings_to), .may_miss = (misses), .seeds_to_see_all = (seeds)        \
    }
#define DEFAULTS(called, kind)                                                                     \
    WORLD(called, run_with_defaults, kind, HARM_OK_UNHEARD, defaults_may_miss, 1000)

const struct world_kind WORLDS[] = {
    WORLD("fleet", run_fleet, 0, HARM_OK_UNHEARD, fleet_may_miss, 10000),
    WORLD("shared-store", run_with_store, false, HARM_OK_UNHEARD, store_may_miss, 5000),
    WORLD("repair", run_with_store, true, SIGHTINGS, repair_may_miss, 2000),
    WORLD("sound-repair", run_with_defaults_and_claims, 0, SIGHTINGS, sound_repair_may_miss, 500),
    DEFAULTS("gce", LIKE_GCE),
    DEFAULTS("ebs", LIKE_EBS),
    DEFAULTS("digitalocean", LIKE_DIGITALOCEAN),
    DEFAULTS("hetzner", LIKE_HETZNER),
    DEFAULTS("linode", LIKE_LINODE),
    DEFAULTS("azure", LIKE_AZURE),
    {0},
};

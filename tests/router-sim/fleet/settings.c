/* What a seed makes of the fleet: its members, their settings, and the kind of driver. */
#include "tests/router-sim/fleet/fleet.h"

/* The longest times are scaled down, but for a few seeds. Faults are drawn to outlast them. */
static void take_defaults(struct router_config *config)
{
    struct router_config drawn = *config;
    *config = (struct router_config){
        .probe_interval = SECOND,
        .probe_timeout = 2 * SECOND,
        .silence_timeout = 700 * MS,
        .probe_fall = 2,
        .probe_rise = 2,
        .demote_after = 5,
        .failback_after = fleet.is_unscaled ? 30 * SECOND : random_between(1, 8) * SECOND,
        .hold_timeout = fleet.is_unscaled ? 30 * SECOND : drawn.hold_timeout,
        .call_timeout = fleet.is_unscaled ? 0 : drawn.call_timeout,
        .fence_timeout = fleet.is_unscaled ? 300 * SECOND : drawn.fence_timeout,
        .max_calls = 16384,
        .record_is_named = drawn.record_is_named,
    };
    config->fence_hold = config->hold_timeout;
}

/* One draw a statement: the order within an initialiser would depend on the compiler. */
static void configure(struct router_config *config, const char *whose)
{
    config->policy = chance(30) ? ROUTER_SPREAD : ROUTER_ACTIVE;
    config->probe_interval = random_between(7, 20) * 100 * MS;
    config->probe_timeout = random_between(3, 20) * 100 * MS;
    config->silence_timeout = config->probe_timeout > 1600 * MS ? 800 * MS : 0;
    config->probe_fall = 1 + random_below(2);
    config->probe_rise = 1 + random_below(2);
    config->failback_after = chance(15) ? ROUTER_NEVER : random_between(0, 8) * SECOND;
    config->fence_hold = config->hold_timeout = random_between(1, 10) * SECOND;
    config->call_timeout = random_between(3, 20) * SECOND;
    config->fence_timeout = random_between(3, 25) * SECOND;
    config->all_fences_expire = chance(30);
    config->max_calls = chance(10) ? 1 + random_below(4) : 1000;
    config->record_is_named = chance(80);
    config->ready_interval = chance(25) ? random_between(3, 10) * SECOND : 0;
    config->demote_after = chance(15) ? 0 : 2 + random_below(3);
    if (fleet.has_defaults)
        take_defaults(config);
    router_config_complete(config);
    trace_detail("%s: %s, probes every %.1fs within %.1fs, fall %u, rise %u, hold %.0fs, "
                 "call %.0fs, fence %.0fs%s, max calls %zu",
                 whose, config->policy == ROUTER_SPREAD ? "spread" : "active",
                 (double)config->probe_interval / SECOND, (double)config->probe_timeout / SECOND,
                 config->probe_fall, config->probe_rise, (double)config->hold_timeout / SECOND,
                 (double)config->call_timeout / SECOND, (double)config->fence_timeout / SECOND,
                 config->all_fences_expire ? " for all" : "", config->max_calls);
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

    fleet.small = chance(15);
    fleet.replicas_have_keys = true;
    int percent_exported = fleet.small ? 0 : 50 * random_below(3);
    if (fleet.driver->writes_lists && !fleet.small) /* an address does not tell processes apart */
        percent_exported = 100;
    fleet.backend_count = fleet.small ? fleet.front_count : 1 + random_below(MAX_REPLICAS);
    for (int i = 0; i < fleet.backend_count && i < MAX_REPLICAS; i++) {
        host = fleet.small ? fleet.fronts[i]->host : host + 1;
        struct service *replica = fleet.backends[i] = add_service(REPLICAS[i], &REPLICA, host);
        if (chance(percent_exported)) {
            fleet.backends[i] = add_service(EXPORTERS[i], &CSIMUX, host);
            fleet.backends[i]->replica = replica;
        }
    }
    trace("seed %llu: fronts %d, replicas %d, exporters %d%s", (unsigned long long)sim.seed,
          fleet.front_count, fleet.backend_count,
          fleet.service_count - fleet.front_count - fleet.backend_count,
          fleet.small ? ", in the small layout" : "");
}

static void draw_audit(void)
{
    fleet.audit_config.interval = random_between(1, 6) * SECOND;
    static const char *const MODES[] = {"off", "unfinished", "cluster", "any"};
    fleet.audit_config.mode = AUDIT_REPAIR_UNFINISHED + random_below(3);
    fleet.audit_config.is_nomad = chance(50);
    fleet.operator_detaches = chance(40);
    fleet.driver_gets = chance(25);
    fleet.list_leaves_one_out = chance(15);
    fleet.driver_is_blind = chance(50);
    fleet.refusals_name_holder = chance(40);
    fleet.refusals_are_internal = chance(50);
    fleet.repairs_ignore_node = chance(70);
    fleet.percent_slow_answers = 20 * random_below(3);
    trace_detail("audits every %.0fs repair %s; the driver %s, and %s the holder%s",
                 (double)fleet.audit_config.interval / SECOND, MODES[fleet.audit_config.mode],
                 fleet.driver_is_blind ? "is blind" : "lists attachments",
                 fleet.refusals_name_holder ? "names" : "does not name",
                 fleet.repairs_ignore_node ? "; a repair's detach ignores the node" : "");
}

/* The crowd makes no claims, so a repair would take its disks. */
static void draw_crowd(void)
{
    fleet.orderly_volumes = MAX_VOLUMES;
    if (fleet.has_claims || fleet.faultless || !chance(30))
        return;
    fleet.all_fail = chance(8);
    fleet.has_bad_volume = chance(10);
    fleet.orderly_volumes = fleet.all_fail ? 0 : random_below(2);
    fleet.strikes_in_mid_call &= !fleet.all_fail;
    if (fleet.all_fail) /* long enough for demotions to run out */
        fleet.calm_at = fleet.faults_end = 70 * SECOND;
    trace_detail("a crowd calls%s", fleet.all_fail         ? ", and every call fails"
                                    : fleet.has_bad_volume ? ", and one volume always fails"
                                                           : "");
}

static enum router_home draw_home(void)
{
    if (fleet.has_defaults)
        return fleet.front_count > 1 || fleet.has_claims || chance(50) ? ROUTER_IN_STORE
                                                                       : ROUTER_IN_FILE;
    if (fleet.front_config.home == ROUTER_IN_STORE)
        return ROUTER_IN_STORE;
    return chance(40) ? ROUTER_IN_MEMORY : chance(60) ? ROUTER_IN_FILE : ROUTER_IN_STORE;
}

void settings_draw(void)
{
    static const char *const HOMES[] = {"memory", "a file", "the store"};
    static const char *const LOCKS[] = {"no lock", "a lock that aborts", "a lock that waits"};
    struct router_config *front = &fleet.front_config, *exporter = &fleet.exporter_config;
    if (!fleet.driver)
        fleet.driver = &DRIVERS[chance(40) ? LIKE_GCE : random_below(LIKE_AZURE)];
    fleet.is_unscaled = fleet.has_defaults && random_below(200) == 0;
    populate();
    enum router_home home = draw_home();
    configure(front, "fronts");
    configure(exporter, "exporters");
    front->home = home;
    exporter->home = fleet.has_defaults                       ? ROUTER_IN_FILE
                     : home == ROUTER_IN_STORE && chance(10)  ? ROUTER_IN_STORE
                     : home != ROUTER_IN_MEMORY && chance(60) ? ROUTER_IN_FILE
                                                              : ROUTER_IN_MEMORY;
    fleet.shares_late = fleet.has_defaults && home == ROUTER_IN_STORE && fleet.front_count == 1 &&
                        !fleet.has_claims && chance(30);
    front->settle_time = exporter->settle_time =
        fleet.is_unscaled ? 120 * SECOND : random_between(2, 8) * SECOND;
    fleet.multi_attach = !reaches_moved_disks() && chance(fleet.has_claims ? 40 : 50);
    fleet.locking = fleet.driver->locking == LOCK_ABORTS && chance(50)
                        ? (enum locking)random_below(3)
                        : fleet.driver->locking;
    fleet.longest_fault = 2 * front->fence_timeout;
    fleet.multi_node = fleet.multi_attach && chance(fleet.has_claims ? 25 : 50);
    fleet.locks_each_node = fleet.multi_node && chance(50);
    fleet.honours_deadlines = chance(60);
    fleet.percent_given_up = chance(40) ? 20 : 0;
    fleet.strikes_in_mid_call = chance(30);
    fleet.restarts_set_aside = random_below(100) != 0;
    fleet.freezes_in_mid_call =
        fleet.honours_deadlines && !fleet.has_claims && !fleet.is_unscaled && chance(30);
    if (fleet.freezes_in_mid_call) {
        front->call_timeout = random_between(2, 3) * SECOND;
        front->fence_timeout = random_between(15, 25) * SECOND;
        trace_detail("fronts instead have call %.0fs, fence %.0fs",
                     (double)front->call_timeout / SECOND, (double)front->fence_timeout / SECOND);
    }
    fleet.sees_pids = chance(50);
    fleet.long_ids = chance(6);
    fleet.short_of_room = !fleet.shares_late && chance(8);
    front->record_rows = exporter->record_rows = fleet.short_of_room ? 1 + random_below(3) : 1500;
    front->record_size = exporter->record_size = (fleet.short_of_room ? 24 : 63) * (size_t)1024;
    fleet.store.knows_no_pods = chance(5);
    trace_detail("the ledger is in %s, and an exporter's in %s; the driver is %s, with %s; it "
                 "settles in %.0fs, and its pid is %s",
                 HOMES[home], HOMES[exporter->home], fleet.driver->plugin, LOCKS[fleet.locking],
                 (double)front->settle_time / SECOND, fleet.sees_pids ? "seen" : "hidden");
    trace_detail(
        "volumes are %s-node; locks cover a %s; deadlines are %s%s; the record takes %zu rows",
        fleet.multi_node ? "multi" : "single", fleet.locks_each_node ? "node" : "volume",
        fleet.honours_deadlines ? "honoured" : "ignored", fleet.long_ids ? "; ids are long" : "",
        front->record_rows);

    if (fleet.has_claims)
        draw_audit();
    fleet.faultless = !fleet.multi_node && chance(6);
    if (fleet.faultless) {
        fleet.percent_given_up = 0;
        fleet.strikes_in_mid_call = fleet.shares_late = false;
    }
    fleet.calm_at = fleet.faults_end = random_between(10, 30) * SECOND;
    draw_crowd();
    fleet.work_ends = fleet.faults_end + (chance(10) ? 25 * SECOND : 0);
}

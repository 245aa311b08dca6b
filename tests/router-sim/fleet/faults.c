/* What goes wrong in a fleet. Each seed uses its own subset, so that rare mixes get their turn. */
#include "tests/router-sim/fleet/fleet.h"

static struct {
    unsigned kinds; /* a bit for each kind that this seed uses */
    router_time longest_gap;
    struct event next, weeding;
} faults;

static router_time end_of_fault(void)
{
    router_time longest = chance(20) ? fleet.longest_fault : 10 * SECOND;
    router_time until = sim.now + random_between(10 * MS, longest);
    trouble_lasts(until);
    return until;
}

static router_time lasting(const struct process *process, const char *what)
{
    router_time until = end_of_fault();
    trace("%s %s until %.3f", name_of(process), what, (double)until / SECOND);
    return until;
}

static bool is_awake(const struct process *process)
{
    return !during(process->frozen_until);
}

static void start_again(void *service)
{
    trace("%s starts again", ((struct service *)service)->name);
    service_start(service);
}

static void end_life(struct process *process, router_time restart_at)
{
    process_kill(process);
    schedule(&process->service->restart, restart_at, start_again, process->service);
}

static void kill_for_a_while(struct process *process)
{
    end_life(process, lasting(process, "is killed, and stays dead"));
}

void fault_restart(struct process *process)
{
    const struct program *program = process->service->program;
    bool graceful = program->shut_down && is_awake(process) && chance(50);
    trace("%s is %s", name_of(process), graceful ? "told to stop" : "killed");
    if (graceful)
        program->shut_down(process);
    end_life(process, sim.now + random_between(MS, 500 * MS));
}

static void crash(void *subject)
{
    struct process *process = subject;
    if (process != process->service->process) /* it is dead, or has a successor */
        return;
    trouble_lasts(sim.now + SECOND);
    fault_restart(process);
}

static void freeze_past_deadline(void *subject)
{
    struct process *process = subject;
    if (process->dead || !is_awake(process))
        return;
    process->frozen_until =
        sim.now + fleet.front_config.call_timeout + random_between(0, 2 * SECOND);
    process->was_signalled = false;
    trouble_lasts(process->frozen_until);
    trace("%s is frozen until %.3f", name_of(process), (double)process->frozen_until / SECOND);
}

void faults_note_call(struct process *replica, struct operation operation)
{
    bool is_struck = fleet.strikes_in_mid_call && is_attachment(operation) && chance(10);
    if ((operation.crashes_replica || is_struck) && during(fleet.faults_end))
        schedule(fleet_allocate(sizeof(struct event)),
                 sim.now + (is_struck ? random_between(0, SECOND / 2) : 0), crash, replica);
    else if (fleet.freezes_in_mid_call && !fleet.faultless && during(fleet.faults_end) &&
             operation.kind == ROUTER_UNPUBLISH && chance(30))
        schedule(fleet_allocate(sizeof(struct event)), sim.now, freeze_past_deadline, replica);
}

static void freeze(struct process *process)
{
    if (!is_awake(process))
        return;
    process->frozen_until = lasting(process, "is frozen");
    process->was_signalled = chance(50);
}

static void cut_off_host(struct process *process)
{
    router_time until = lasting(process, "has its host cut off from all others");
    for (int other = 0; other < MAX_HOSTS; other++) {
        if (other != process->service->host)
            hosts_cut_off(process->service->host, other, until);
    }
}

/* Its peers may hear nothing of that, as when its machine is switched off. */
static void delete_pod(struct process *process)
{
    struct pod *pod = process->pod;
    bool loses_files = fleet.front_config.home == ROUTER_IN_STORE;
    /* A front with no file could not know that a record has been lost, or that it had the file. */
    if (fleet.has_defaults && loses_files &&
        (fleet.shares_late ||
         (fleet.store.deleted && (!fleet.store.record || !fleet.store.record->follows_loss))))
        return;
    if (chance(60))
        cut_off_host(process);
    router_time until = lasting(process, "has its pod deleted, and is not replaced");
    pod->fate = chance(50) ? ROUTER_PLACE_ENDED : ROUTER_PLACE_GONE;
    FOREACH_SERVICE (service) {
        if (service->process && service->process->pod == pod)
            end_life(service->process, until);
        if (service->host == pod->host && loses_files)
            service->file = NULL;
    }
    for (struct process *lingerer = fleet.processes; lingerer; lingerer = lingerer->older) {
        if (lingerer->pod == pod && !lingerer->dead)
            process_kill(lingerer);
    }
}

/* Returns NULL if it has no open connection to another host. */
static struct socket *pick_connection(const struct process *process)
{
    struct socket *socket, *picked = NULL;
    int seen = 0;
    LIST_FOREACH(socket, &process->sockets, in_process)
    {
        if (socket->peer && !socket->severed && !is_local(socket) && random_below(++seen) == 0)
            picked = socket;
    }
    return picked;
}

static void cut_off_pair(struct process *process)
{
    const struct socket *socket = pick_connection(process);
    if (!socket)
        return;
    router_time until = end_of_fault();
    trace("the hosts of %s and %s are cut off from each other until %.3f", name_of(process),
          name_of(socket->peer->process), (double)until / SECOND);
    hosts_cut_off(process->service->host, socket->peer_host, until);
}

/* New connections work. This one carries nothing, and may turn out to have been reset. */
static void leave_half_open(struct process *process)
{
    struct socket *socket = pick_connection(process);
    if (!socket)
        return;
    router_time until = end_of_fault();
    bool recovers = chance(60);
    trace("a connection between %s and %s is mute until %.3f%s", name_of(process),
          name_of(socket->peer->process), (double)until / SECOND, recovers ? "" : ", then reset");
    connection_mute(socket, until);
    if (!recovers)
        connection_sever(socket);
}

static void reset_connection(struct process *process)
{
    struct socket *socket = pick_connection(process);
    if (!socket)
        return;
    trace("the network resets a connection between %s and %s", name_of(process),
          name_of(socket->peer->process));
    connection_sever(socket);
}

/* Fronts send no GOAWAY here, since the orchestrator would only dial again. */
static void go_away(struct process *process)
{
    if (!is_awake(process) || (process->service->program == &CSIMUX && !process->service->replica))
        return;
    trace("%s sends GOAWAY", name_of(process));
    struct socket *socket;
    LIST_FOREACH(socket, &process->sockets, in_process)
    {
        if (socket->accepted)
            socket_go_away(socket);
    }
}

static void fall_ill(struct process *process)
{
    static const char *const SYMPTOMS[AILMENTS] = {
        [NOT_READY] = "is not ready",       [FAILS_PROBES] = "fails its probes",
        [SLOW_PROBES] = "holds its probes", [REFUSES_CALLS] = "refuses calls",
        [FAILS_CALLS] = "fails every call", [HANGS_ON_CALLS] = "hangs on every call",
    };
    if (process->service->replica)
        process = process->service->replica->process;
    if (!process || process->service->program != &REPLICA)
        return;
    enum ailment ailment = random_below(AILMENTS);
    replica_fall_ill(process, ailment, lasting(process, SYMPTOMS[ailment]));
}

static void kill_lingerer(void *subject)
{
    struct process *process = subject;
    if (process->dead)
        return;
    trace("the old %s is killed", name_of(process));
    process_kill(process);
}

/* Only a path tells a successor apart, so this is for replicas that are dialled on their host. */
static void freeze_and_replace(struct process *process)
{
    struct service *service = process->service;
    bool is_dialled_locally = service->program == &REPLICA;
    for (int i = 0; i < fleet.backend_count; i++)
        is_dialled_locally &= fleet.small || fleet.backends[i] != service;
    if (!is_dialled_locally || !fleet.sees_pids) /* a container would have been ended first */
        return;
    freeze(process);
    router_time until = latest(process->frozen_until, sim.now) + random_between(0, 3 * SECOND);
    trouble_lasts(until);
    trace("a new %s takes over its path, and the old one lingers", service->name);
    schedule(fleet_allocate(sizeof(struct event)), until, kill_lingerer, process);
    service_start(service);
}

static void reset_call(struct process *process)
{
    if (process->service->program == &REPLICA && is_awake(process))
        replica_reset_call(process);
}

static void run_out_of_streams(struct process *process)
{
    if (process->service->program == &CSIMUX && chance(50))
        csimux_run_out_of_streams(process, lasting(process, "has no free stream to a replica"));
}

static void trouble_store(router_time *until, const char *what)
{
    if (fleet.front_config.home != ROUTER_IN_STORE)
        return;
    *until = latest(*until, end_of_fault());
    trace("the store %s until %.3f", what, (double)*until / SECOND);
}

static void slow_store(struct process *unused)
{
    trouble_store(&fleet.store.slow_until, "is slow");
}

static void break_store(struct process *unused)
{
    if (chance(60))
        trouble_store(&fleet.store.flaky_until, "fails and loses answers");
    else
        trouble_store(&fleet.store.down_until, "is down");
}

static void delete_record(struct process *unused)
{
    if (chance(30))
        store_delete_record();
}

static void unfence(struct process *unused)
{
    struct process *front = fleet.fronts[random_below(fleet.front_count)]->process;
    if (front && is_awake(front))
        operator_unfence(front);
}

/* The checks of the shared record take every replica to be listed. */
static void change_list(struct process *unused)
{
    struct process *front = fleet.fronts[random_below(fleet.front_count)]->process;
    if (front && is_awake(front) && fleet.front_config.home != ROUTER_IN_STORE)
        csimux_change_list(front, end_of_fault());
}

/* A csimux that started beside the wrong plugin serves that one, until it is restarted. */
static void weed_out_foreign(void *event)
{
    FOREACH_SERVICE (service) {
        struct process *process = service->process;
        service->is_foreign = false;
        if (process && (service->program == &CSIMUX ? csimux_plugin(process) == FOREIGN_PLUGIN
                                                    : process->is_foreign)) {
            trouble_lasts(sim.now + SECOND);
            fault_restart(process);
        }
    }
    schedule(event, sim.now + SECOND, weed_out_foreign, event);
}

static void run_foreign_plugin(struct process *process)
{
    /* A front that took it for its own would not keep these rules, and by default has another
     * record. */
    if (process->service->program != &REPLICA || !chance(50) ||
        (fleet.has_defaults && reaches_moved_disks()))
        return;
    process->service->is_foreign = true;
    schedule(&faults.weeding, lasting(process, "is to run another plugin"), weed_out_foreign,
             &faults.weeding);
    fault_restart(process);
}

static bool keeps_file(const struct process *process)
{
    return process->service->program == &CSIMUX && !fleet.shares_late &&
           (process->service->replica ? fleet.exporter_config : fleet.front_config).home ==
               ROUTER_IN_FILE;
}

static void fill_disk(struct process *process)
{
    if (keeps_file(process))
        file_fill_disk(process, lasting(process, "has a full disk"));
}

static void damage_file(struct process *process)
{
    if (!keeps_file(process) || !chance(30))
        return;
    trouble_lasts(sim.now + SECOND);
    fault_restart(process);
    trace("the file of %s is damaged", name_of(process));
    file_damage(process->service);
    fleet.has_damaged_a_file = true;
}

static void (*const FAULTS[])(struct process *) = {
    kill_for_a_while, fault_restart, fill_disk,          damage_file,        freeze,
    freeze,           cut_off_host,  cut_off_pair,       leave_half_open,    reset_connection,
    go_away,          fall_ill,      fall_ill,           fall_ill,           freeze_and_replace,
    reset_call,       delete_pod,    slow_store,         break_store,        delete_record,
    unfence,          change_list,   run_foreign_plugin, run_out_of_streams,
};
enum {
    FAULT_KINDS = sizeof FAULTS / sizeof *FAULTS
};

/* A fault is most telling where the work is. */
static const struct service *pick_victim(void)
{
    if (fleet.busiest && chance(50))
        return fleet.busiest;
    if (chance(35))
        return fleet.fronts[random_below(fleet.front_count)];
    const struct service *backend =
        fleet.backends[chance(50) ? 0 : random_below(fleet.backend_count)];
    return backend->replica && chance(40) ? backend->replica : backend;
}

static void strike(void *unused)
{
    if (!during(fleet.faults_end))
        return;
    int kind;
    do
        kind = random_below(FAULT_KINDS);
    while (!(faults.kinds >> kind & 1));
    struct process *victim = pick_victim()->process;
    if (victim)
        FAULTS[kind](victim);
    schedule(&faults.next, sim.now + random_between(0, faults.longest_gap), strike, NULL);
}

void faults_begin(void)
{
    faults.kinds = 1 + random_below((1 << FAULT_KINDS) - 1);
    faults.longest_gap = random_between(700 * MS, 6 * SECOND);
    faults.next.pending = faults.weeding.pending = false; /* the last run's agenda is gone */
    schedule(&faults.next, random_between(0, faults.longest_gap), strike, NULL);
}

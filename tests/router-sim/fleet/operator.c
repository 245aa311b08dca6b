/* A careful operator, who runs `unfence` only once nothing can still run on the volume, and keeps
 * the orchestrator off it meanwhile. They also restart a driver that csimux has set aside. */
#include "tests/router-sim/fleet/watch.h"

struct errand_of_operator {
    int volume; /* or ALL_VOLUMES */
    struct service *front;
    bool has_restarted;
    struct event next;
};

static bool is_on_the_wire(struct operation operation)
{
    for (const struct process *process = fleet.processes; process; process = process->older) {
        const struct socket *socket = LIST_FIRST(&process->sockets);
        for (; socket; socket = LIST_NEXT(socket, in_process)) {
            if (socket_awaits_call_on(socket, operation))
                return true;
        }
    }
    return false;
}

static bool is_meant(const struct errand_of_operator *errand, int volume)
{
    return errand->volume == ALL_VOLUMES || errand->volume == volume;
}

static bool is_quiet(const struct errand_of_operator *errand)
{
    for (int volume = 0; volume < MAX_VOLUMES; volume++) {
        struct operation operation = {.kind = ROUTER_PUBLISH, .volume = volume};
        const struct activity *activity = activity_of(operation);
        if (is_meant(errand, volume) &&
            (activity->requests || activity->works || is_on_the_wire(operation)))
            return false;
    }
    return true;
}

static void keep_off(const struct errand_of_operator *errand, bool keeps_off)
{
    fleet.operator_is_busy = keeps_off;
    for (int volume = 0; volume < MAX_VOLUMES; volume++)
        fleet.activities[volume].unfencing = keeps_off && is_meant(errand, volume);
}

/* Which of them has stale lists was lost with the ledger. */
static void restart_drivers(void)
{
    trouble_lasts(sim.now + SECOND);
    FOREACH_SERVICE (service) {
        if (service->program == &REPLICA && service->process)
            fault_restart(service->process);
    }
}

static void unfence_when_quiet(void *subject)
{
    struct errand_of_operator *errand = subject;
    struct process *front = errand->front->process;
    if (!front || during(front->frozen_until)) {
        keep_off(errand, false);
    } else if (!is_quiet(errand)) {
        schedule(&errand->next, sim.now + 200 * MS, unfence_when_quiet, errand);
    } else if (errand->volume == ALL_VOLUMES && fleet.driver->writes_lists &&
               !errand->has_restarted) {
        restart_drivers();
        errand->has_restarted = true;
        schedule(&errand->next, sim.now + SECOND, unfence_when_quiet, errand);
    } else {
        struct router_bytes volume =
            errand->volume == ALL_VOLUMES ? bytes_of_text("*") : name_of_volume(errand->volume);
        trace("the operator tells %s to unfence %.*s", name_of(front), NAME_ARGS(volume));
        fleet.has_unfenced_all |= errand->volume == ALL_VOLUMES;
        struct csimux *csimux = front->state;
        router_unfence(csimux->router, sim.now, volume, (struct router_bytes){0}, errand);
        csimux_rearm(csimux);
    }
}

static struct errand_of_operator *new_errand(const struct process *front, int volume)
{
    struct errand_of_operator *errand = fleet_allocate(sizeof *errand);
    *errand = (struct errand_of_operator){.volume = volume, .front = front->service};
    return errand;
}

void operator_unfence(struct process *front)
{
    struct errand_of_operator *errand = new_errand(front, random_below(MAX_VOLUMES));
    /* With claims, a repair could begin at any moment. */
    if (fleet.has_claims || fleet.operator_is_busy || !is_quiet(errand))
        return;
    keep_off(errand, true);
    unfence_when_quiet(errand);
}

void operator_hear(void *context, void *errand, size_t lifted, const char *problem)
{
    trace("the operator hears that %zu were lifted%s", lifted, problem ? ", with a problem" : "");
    keep_off(errand, false);
}

static void look_at_fence(void *context, const struct router_fence_view *fence)
{
    const struct csimux *csimux = context;
    if (fence->expires != ROUTER_NEVER || fleet.operator_is_busy ||
        (!fence->is_for_loss && (!fence->in_doubt || !is_calm_since(sim.now))))
        return;
    if (!fence->is_for_loss && !check_operator_is_needed(csimux, fence))
        return;
    struct errand_of_operator *errand =
        new_errand(csimux->process, fence->is_for_loss ? ALL_VOLUMES : index_of(fence->volume));
    keep_off(errand, true);
    schedule(&errand->next, sim.now + random_between(0, 6 * SECOND), unfence_when_quiet, errand);
}

static void restart_if_set_aside(const struct link *link)
{
    const struct service *driver = link->target->replica ? link->target->replica : link->target;
    struct process *process = driver->process;
    if (!link->is_set_aside || !process || !fleet.restarts_set_aside || !chance(15))
        return;
    trouble_lasts(sim.now + SECOND);
    fault_restart(process);
}

void operator_look_round(void)
{
    FOREACH_SERVICE (service) {
        if (service->program != &CSIMUX || !service->process)
            continue;
        struct csimux *csimux = service->process->state;
        if (router_stats(csimux->router)->fences_in_doubt)
            router_each_fence(csimux->router, SIZE_MAX, look_at_fence, csimux);
        FOREACH_LINK (link, csimux)
            restart_if_set_aside(link);
    }
}

struct detach_by_hand {
    struct service *front;
    struct operation operation;
    struct router_consent consent;
    struct event yes;
};

static void say_yes(void *subject)
{
    const struct detach_by_hand *detach = subject;
    struct process *front = detach->front->process;
    if (front && !during(front->frozen_until) && !activity_of(detach->operation)->unfencing &&
        !fleet.deregistered[detach->operation.volume])
        request_detach_by_hand(front->state, detach->operation, detach->consent);
}

/* They check the claims as the command does, and then take their time to answer it. */
void operator_think_of_detaching(void)
{
    if (!fleet.operator_detaches || fleet.faultless || !during(fleet.faults_end))
        return;
    struct detach_by_hand *detach = fleet_allocate(sizeof *detach);
    int volume = random_below(MAX_VOLUMES), node = random_below(MAX_NODES);
    detach->front = fleet.fronts[random_below(fleet.front_count)];
    const struct process *front = detach->front->process;
    const struct cluster *cluster = cluster_snapshot(1U << volume);
    if (!front || !cluster->volume_count || cluster->volumes->claim_count)
        return;
    detach->operation =
        (struct operation){.kind = ROUTER_UNPUBLISH, .volume = volume, .node = node};
    detach->consent =
        (struct router_consent){((struct csimux *)front->state)->config->life, .as_of = sim.now};
    if (chance(50))
        orchestrator_hurry(volume);
    schedule(&detach->yes, sim.now + random_between(0, 3 * SECOND), say_yes, detach);
}

/* Changes to a csimux's list of replicas. */
#include "tests/router-sim/fleet/watch.h"

void link_list(struct link *link, unsigned order)
{
    struct csimux *csimux = link->csimux;
    link->listed = true;
    link->order = order;
    csimux->choice_changed = sim.now;
    if (link->handle) {
        router_replica_keep(csimux->router, sim.now, link->handle, order);
        return;
    }
    health_note_listed(link);
    link->handle = router_replica_add(csimux->router, sim.now, link->target->name, order, link);
}

static void unlist(struct link *link, bool blank)
{
    if (!link->listed)
        return;
    csimux_trace(link->csimux, "finds %s %s", link->target->name,
                 blank ? "missing from a blank list" : "off its list");
    link->listed = blank && link->state != ROUTER_DOWN;
    link->csimux->choice_changed = sim.now;
    router_replica_remove(link->csimux->router, sim.now, link->handle, blank);
}

static void list_all(void *subject)
{
    struct csimux *csimux = subject;
    for (struct link *link = csimux->links; link < csimux->links + csimux->link_count; link++) {
        if (link->listed && chance(70))
            continue;
        unsigned order = (unsigned)random_below(3);
        csimux_trace(csimux, "lists %s with order %u", link->target->name, order);
        link_list(link, order);
    }
    csimux_rearm(csimux);
}

void csimux_change_list(struct process *front, router_time until)
{
    struct csimux *csimux = front->state;
    if (chance(20)) {
        for (int i = 0; i < csimux->link_count; i++)
            unlist(&csimux->links[i], true);
    } else {
        unlist(&csimux->links[random_below(csimux->link_count)], false);
    }
    csimux_rearm(csimux);
    struct task *mend = fleet_allocate(sizeof *mend);
    task_init(mend, front, list_all, csimux);
    task_run_by(mend, until);
}

/* If it is listed again, it is another replica. */
void link_release(void *context, void *released)
{
    struct csimux *csimux = context;
    struct link *link = released;
    const struct attempt *attempt;
    TAILQ_FOREACH (attempt, &csimux->held, in_held)
        require(attempt->link != link, NOTHING_LEFT, "a replica was released with attempts");
    sim.sightings[SAW_RELEASED] += !csimux->shutting_down;
    link->handle = NULL;
    link->key = 0;
    link_hang_up(link);
    struct caller *call;
    TAILQ_FOREACH (call, &csimux->calls, in_calls) {
        if (call->lost_on == link)
            call->lost_on = NULL;
    }
    for (int node = 0; node <= ALL_NODES; node++) {
        if (csimux->last_for_node[node] == link)
            csimux->last_for_node[node] = NULL;
    }
}

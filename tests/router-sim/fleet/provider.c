/* The storage provider. It carries on with what it has accepted, whatever becomes of the driver,
 * and its one promise is to finish within the settling time of the driver letting go. */
#include "tests/router-sim/fleet/csimux.h"

#define MARGIN (20 * MS)

static bool is_ahead(const struct work *other, const struct work *work)
{
    struct operation one = other->request.operation, two = work->request.operation;
    if (fleet.driver->writes_lists && is_attachment(one) && is_attachment(two))
        return other->socket->process == work->socket->process && one.node == two.node;
    /* A name has one disk, so that creates do not pass one another. */
    return activity_of(one) == activity_of(two) &&
           (is_provisioning(one) ? one.kind == two.kind : fleet.driver->keeps_order);
}

static int refusal_of(struct work *work)
{
    struct operation operation = work->request.operation;
    if (operation.kind != ROUTER_PUBLISH || fleet.multi_attach || fleet.driver->takes)
        return ROUTER_OK;
    for (int node = 0; node < MAX_NODES; node++) {
        if (node != operation.node && fleet.attachments[operation.volume][node].attached) {
            work->holder = name_of_node(node);
            return fleet.refusals_are_internal ? ROUTER_INTERNAL : ROUTER_FAILED_PRECONDITION;
        }
    }
    return ROUTER_OK;
}

static void change(struct attachment *attachment, bool attached, const struct work *work)
{
    if (attachment->attached == attached)
        return;
    attachment->attached = attached;
    attachment->changed_by = work;
    promise_check(attachment);
}

static void trace_landing(const struct work *work)
{
    struct operation operation = work->request.operation;
    bool was = attachment_of(operation)->attached;
    bool changes = work->code == ROUTER_OK && was != adds(operation), after = was != changes;
    if (is_provisioning(operation))
        trace("the provider carries out call %d: d%d %s %s", work->request.order, operation.volume,
              changes ? "is now" : "stays", after ? "there" : "gone");
    else if (operation.node == ALL_NODES)
        trace("the provider carries out call %d: v%d is detached from every node",
              work->request.order, operation.volume);
    else
        trace("the provider carries out call %d: v%d %s %s n%d", work->request.order,
              operation.volume, changes ? "is now" : "stays",
              after ? "attached to" : "detached from", operation.node);
}

/* A disk that has gone to another node meanwhile is not taken back. */
static void write_list(const struct work *work)
{
    int node = work->request.operation.node;
    for (int volume = 0; volume < MAX_VOLUMES; volume++) {
        bool is_elsewhere = false;
        for (int other = 0; other < MAX_NODES; other++)
            is_elsewhere |= other != node && fleet.attachments[volume][other].attached;
        change(&fleet.attachments[volume][node], (work->list >> volume & 1) && !is_elsewhere, work);
    }
}

static void carry_out(struct work *work)
{
    struct operation operation = work->request.operation;
    work->carried_out = sim.now;
    check_not_vouched_for(work, true);
    work->code = refusal_of(work);
    activity_of(operation)->refused |= work->code != ROUTER_OK;
    trace_landing(work);
    if (work->code != ROUTER_OK)
        return;
    bool ignores_node =
        is_attachment(operation) &&
        (adds(operation)
             ? fleet.driver->takes
             : operation.node == ALL_NODES || fleet.driver->detaches_from_any ||
                   (fleet.repairs_ignore_node && fronts_attempt(work)->call->is_repair));
    for (int node = 0; ignores_node && node < MAX_NODES; node++) {
        if (node != operation.node)
            change(&fleet.attachments[operation.volume][node], false, work);
    }
    if (fleet.driver->writes_lists && is_attachment(operation))
        write_list(work);
    else
        change(attachment_of(operation), adds(operation), work);
}

static void land_one(struct work *work)
{
    TAILQ_REMOVE(&fleet.under_way, work, in_provider);
    unschedule(&work->landing);
    work_count(work, -1);
    carry_out(work);
    replica_hear_provider(work);
}

static void land_those_ahead(const struct work *work)
{
    for (struct work *other = TAILQ_FIRST(&fleet.under_way), *next; other && other != work;
         other = next) {
        next = TAILQ_NEXT(other, in_provider);
        if (is_ahead(other, work))
            land_one(other);
    }
}

static void land(void *work)
{
    land_those_ahead(work);
    land_one(work);
}

unsigned provider_list_of(const struct work *work)
{
    land_those_ahead(work);
    unsigned list = 0;
    for (int volume = 0; volume < MAX_VOLUMES; volume++)
        list |= (unsigned)fleet.attachments[volume][work->request.operation.node].attached
                << volume;
    return list;
}

/* That it is still at work, said to csimux's own detach, gives it more time. */
static bool is_node_busy(const struct work *work)
{
    struct operation operation = work->request.operation;
    struct work *other;
    TAILQ_FOREACH (other, &fleet.under_way, in_provider) {
        if (!is_attachment(other->request.operation) ||
            other->request.operation.node != operation.node)
            continue;
        if (fleet.driver->busy_node == ROUTER_ABORTED && fronts_attempt(work)->call->finishes &&
            same_operation(other->request.operation, operation) && !other->extended_for &&
            other->let_go != ROUTER_NEVER) {
            other->extended_for = fronts_attempt(work);
            schedule(&other->landing, sim.now + fleet.front_config.settle_time - MARGIN, land,
                     other);
        }
        return true;
    }
    return false;
}

int provider_accept(struct work *work, router_time takes)
{
    struct operation operation = work->request.operation;
    check_not_vouched_for(work, false);
    check_not_let_go(work);
    if (fleet.driver->busy_node && is_attachment(operation) && is_node_busy(work)) {
        trace("the provider turns call %d away, since its node is busy", work->request.order);
        activity_of(operation)->refused = true;
        return fleet.driver->busy_node;
    }
    check_started(work);
    trace_detail("the provider accepts call %d", work->request.order);
    TAILQ_INSERT_TAIL(&fleet.under_way, work, in_provider);
    work_count(work, 1);
    schedule(&work->landing, sim.now + takes, land, work);
    return ROUTER_OK;
}

/* What nobody waits for is most telling when it comes late. */
void provider_note_let_go(struct work *work)
{
    router_time longest = fleet.front_config.settle_time - MARGIN;
    bool is_news = !work->is_unheeded;
    work->is_unheeded = true;
    if (is_news && work->landing.pending && (work->landing.at > sim.now + longest || chance(60)))
        schedule(&work->landing, sim.now + (chance(20) ? longest : random_between(0, longest)),
                 land, work);
}

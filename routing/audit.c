/* When an audit runs, and its steps. A pass reads the cluster and then asks the driver. Volumes
 * move between the two, so nothing is listed until a second pass has found it too. That one judges
 * only the volumes on which the first found something new. */
#include "routing/audit_state.h"

/* Every front audits once soon after its start, to learn names and leads. */
#define FIRST_AUDIT (30 * ROUTER_SECOND)
/* More dangling attachments than both of these are likelier to be a misunderstanding. */
enum {
    PLAUSIBLE_COUNT = 10,
    PLAUSIBLE_PERCENT = 10
};

static void begin_pass(struct router *router)
{
    struct audit *audit = router->audit;
    audit->question = audit->pass = ++router->next_id;
    audit->pass_began = router->now;
    audit->pass_epoch = router->store.epoch;
    audit->pass_sequence = router->store.sequence;
    timer_set(router, &audit->next, ROUTER_NEVER);
    audit->actions.read_cluster(router->actions.context, audit->question, (struct router_bytes){0});
}

static void on_due(struct router *router, struct timer *timer)
{
    begin_pass(router);
}

static void schedule(struct router *router, router_time delay)
{
    struct audit *audit = router->audit;
    if (audit->config.interval != ROUTER_NEVER && !router->stopping)
        timer_set(router, &audit->next, router->now + delay);
}

void router_audit_start(struct router *router, router_time now, const struct audit_config *config,
                        const struct audit_actions *actions)
{
    router_set_clock(router, now);
    router->audit = router_allocate(router, sizeof *router->audit);
    *router->audit = (struct audit){.config = *config, .actions = *actions, .next.fire = on_due};
    schedule(router, earlier(config->interval, FIRST_AUDIT));
}

uint64_t router_audit_now(struct router *router, router_time now)
{
    router_set_clock(router, now);
    struct audit *audit = router->audit;
    audit->asked_again = audit->question != 0;
    if (!audit->question)
        begin_pass(router);
    return audit->view.audits + 1 + audit->asked_again;
}

static bool has_finding_to_confirm(const struct audit *audit)
{
    const struct finding *each = audit->findings;
    while (each && (each->is.kind != AUDIT_DANGLING || each->is.audits != 1))
        each = each->hh.next;
    return each != NULL;
}

/* The front that audited last comes due first, so it goes on, and can see a finding twice. But
 * where the driver is blind each front has leads of its own, and so has to audit for itself. */
void audit_note_another(struct router *router)
{
    struct audit *audit = router->audit;
    if (!audit || !audit->driver_tells || audit->question || audit->config.interval == ROUTER_NEVER)
        return;
    /* Word of an audit comes late, so fronts could keep giving way to each other. */
    if (audit->config.mode != AUDIT_REPAIR_OFF && has_finding_to_confirm(audit))
        return;
    router_time quarter = audit->config.interval / 4;
    schedule(router,
             5 * quarter + (router_time)(hash_mix(++router->random) % (uint64_t)(quarter + 1)));
    findings_clear(router);
    audit->view.is_elsewhere = true;
    audit->view.too_many = false;
}

/* One that is tried goes last, so that those which never mend do not keep the rest waiting. */
static void repair_what_lasts(struct router *router)
{
    const struct audit *audit = router->audit;
    struct finding *next = audit->findings;
    for (size_t left = HASH_COUNT(audit->findings); left && next; left--) {
        struct finding *each = next;
        next = each->hh.next;
        const struct audit_finding *finding = &each->is;
        if (finding->kind == AUDIT_DANGLING && finding->audits >= 2 &&
            !cluster_find_volume(audit->cluster, finding->volume)->claim_count &&
            (audit->config.mode == AUDIT_REPAIR_ANY ||
             cluster_find_node(audit->cluster, finding->node)) &&
            repair_finding(router, finding))
            findings_move_last(router, each);
    }
}

static void forget_candidates(struct router *router)
{
    struct audit *audit = router->audit;
    if (audit->candidates)
        router_release(router, audit->candidates);
    audit->candidates = NULL;
    audit->reread = NULL;
}

static void end_audit(struct router *router, const char *problem)
{
    struct audit *audit = router->audit;
    struct audit_view *view = &audit->view;
    text_copy(audit->problem, sizeof audit->problem, problem ? problem : "");
    audit->driver_problem[0] = '\0';
    forget_candidates(router);
    findings_conclude(router);
    size_t dangling = view->findings[AUDIT_DANGLING];
    view->too_many =
        dangling > PLAUSIBLE_COUNT && 100 * dangling > PLAUSIBLE_PERCENT * view->volumes;
    view->problem = problem ? audit->problem : NULL;
    view->is_elsewhere = false;
    view->ended_at = router->now;
    view->audits++;
    audit->question = 0;
    if (!problem && audit->config.interval != ROUTER_NEVER)
        router->store.has_audited = router->store.dirty = true;
    audit->actions.audited(router->actions.context);
    if (!problem && !view->too_many && audit->config.mode != AUDIT_REPAIR_OFF)
        repair_what_lasts(router);

    schedule(router, audit->config.interval);
    if (audit->asked_again)
        begin_pass(router);
    audit->asked_again = false;
}

void router_cluster_read(struct router *router, router_time now, uint64_t question,
                         const struct cluster *cluster, const char *problem)
{
    router_set_clock(router, now);
    struct audit *audit = router->audit;
    if (question != audit->question) {
        repairs_take_cluster(router, question, cluster, problem);
    } else if (cluster) {
        if (audit->candidates)
            audit->reread = cluster;
        else
            audit->cluster = cluster;
        audit->view.volumes = audit->cluster->volume_count;
        audit->actions.ask_driver(router->actions.context, question, (struct router_bytes){0});
    } else {
        findings_clear(router);
        end_audit(router, problem);
    }
    router_settle(router);
}

/* What either pass could not see, the audit has not seen. */
static void take_sight(struct router *router, const struct audit_sight *sight)
{
    struct audit *audit = router->audit;
    bool is_second_pass = audit->candidates != NULL;
    if (sight->result == AUDIT_DRIVER_FAILED) {
        text_copy(audit->driver_problem, sizeof audit->driver_problem, sight->problem);
    } else if (!is_second_pass || sight->result == AUDIT_DRIVER_BLIND) {
        audit->driver_tells = sight->result == AUDIT_DRIVER_TOLD;
        audit->view.driver_is_blind = !audit->driver_tells;
    }
    if (is_second_pass)
        findings_confirm(router, sight);
    else
        findings_review(router, sight);
    if (!is_second_pass && audit->candidates)
        begin_pass(router);
    else
        end_audit(router, audit->driver_problem[0] ? audit->driver_problem : NULL);
}

void router_driver_told(struct router *router, router_time now, uint64_t question,
                        const struct audit_sight *sight)
{
    router_set_clock(router, now);
    if (question == router->audit->question)
        take_sight(router, sight);
    else
        repairs_take_sight(router, question, sight);
    router_settle(router);
}

bool router_audit_is_confirming(const struct router *router, uint64_t question)
{
    return question == router->audit->question && router->audit->candidates;
}

struct audit_view router_audit_view(const struct router *router)
{
    return router->audit->view;
}

void audit_free(struct router *router)
{
    if (!router->audit)
        return;
    repairs_stop(router);
    findings_clear(router);
    forget_candidates(router);
    timer_set(router, &router->audit->next, ROUTER_NEVER);
    router_release(router, router->audit);
    router->audit = NULL;
}

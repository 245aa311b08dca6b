/* When an audit runs, and its steps. A pass reads the cluster and then asks the driver. Volumes
 * move between the two, so nothing is listed until a second pass has found it too. That one judges
 * only the volumes on which the first found something new. */
#include "routing/repair/private.h"

/* Every front audits once soon after its start, to learn names and leads. */
#define FIRST_AUDIT (30 * ROUTER_SECOND)
/* More dangling attachments than both of these are likelier to be a misunderstanding. */
enum {
    PLAUSIBLE_COUNT = 10,
    PLAUSIBLE_PERCENT = 10
};

static void begin_pass(struct audit *audit)
{
    audit->question = audit->pass = ++audit->base->next_id;
    audit->pass_began = audit->base->now;
    audit->pass_moment = ledger_moment(audit->ledger);
    timer_set(audit->base, &audit->next, ROUTER_NEVER);
    audit->actions.read_cluster(audit->base->context, audit->question, (struct router_bytes){0});
}

static void on_due(void *room, struct timer *timer)
{
    begin_pass(room);
}

static void schedule(struct audit *audit, router_time delay)
{
    if (audit->config.interval != ROUTER_NEVER && !audit->base->stopping)
        timer_set(audit->base, &audit->next, audit->base->now + delay);
}

struct audit *audit_new(struct base *base, const struct pool *pool, struct ledger *ledger,
                        struct calls *calls, const struct audit_config *config,
                        const struct audit_actions *actions)
{
    struct audit *audit = base_allocate(base, sizeof *audit);
    *audit = (struct audit){
        base, pool, ledger, calls, *config, *actions, .next = {.fire = on_due, .room = audit}};
    schedule(audit, earlier(config->interval, FIRST_AUDIT));
    return audit;
}

uint64_t audit_now(struct audit *audit)
{
    audit->asked_again = audit->question != 0;
    if (!audit->question)
        begin_pass(audit);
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
void audit_note_another(struct audit *audit)
{
    bool gives_way = SAFEGUARD(blind_fronts_all_audit) ? audit->driver_tells : audit->view.audits;
    if (!gives_way || audit->question || audit->config.interval == ROUTER_NEVER)
        return;
    /* Word of an audit comes late, so fronts could keep giving way to each other. */
    if (audit->config.mode != AUDIT_REPAIR_OFF && has_finding_to_confirm(audit))
        return;
    router_time quarter = audit->config.interval / 4;
    schedule(audit, 5 * quarter + base_jitter(audit->base, quarter));
    findings_clear(audit);
    audit->view.is_elsewhere = true;
    audit->view.too_many = false;
}

/* One that is tried goes last, so that those which never mend do not keep the rest waiting. */
static void repair_what_lasts(struct audit *audit)
{
    struct finding *next = audit->findings;
    for (size_t left = HASH_COUNT(audit->findings); left && next; left--) {
        struct finding *each = next;
        next = each->hh.next;
        const struct audit_finding *finding = &each->is;
        if (finding->kind == AUDIT_DANGLING && finding->audits >= 2 &&
            !cluster_find_volume(audit->cluster, finding->volume)->claim_count &&
            (audit->config.mode == AUDIT_REPAIR_ANY ||
             cluster_find_node(audit->cluster, finding->node)) &&
            repair_finding(audit, finding))
            findings_move_last(audit, each);
    }
}

static void forget_candidates(struct audit *audit)
{
    if (audit->candidates)
        base_release(audit->base, audit->candidates);
    audit->candidates = NULL;
    audit->reread = NULL;
}

static void end_audit(struct audit *audit, const char *problem)
{
    struct audit_view *view = &audit->view;
    text_copy(audit->problem, sizeof audit->problem, problem ? problem : "");
    audit->driver_problem[0] = '\0';
    forget_candidates(audit);
    findings_conclude(audit);
    size_t dangling = view->findings[AUDIT_DANGLING];
    view->too_many =
        dangling > PLAUSIBLE_COUNT && 100 * dangling > PLAUSIBLE_PERCENT * view->volumes;
    view->problem = problem ? audit->problem : NULL;
    view->is_elsewhere = false;
    view->ended_at = audit->base->now;
    view->audits++;
    audit->question = 0;
    if (!problem && audit->config.interval != ROUTER_NEVER)
        ledger_note_audit(audit->ledger);
    audit->actions.audited(audit->base->context);
    /* A repair's entry would take an older record from the fronts that can read no other. */
    if (!problem && !view->too_many && audit->config.mode != AUDIT_REPAIR_OFF &&
        !ledger_view(audit->ledger, audit->base->now).is_older)
        repair_what_lasts(audit);

    schedule(audit, audit->config.interval);
    if (audit->asked_again)
        begin_pass(audit);
    audit->asked_again = false;
}

void audit_take_cluster(struct audit *audit, uint64_t question, const struct cluster *cluster,
                        const char *problem)
{
    if (question != audit->question) {
        repairs_take_cluster(audit, question, cluster, problem);
    } else if (cluster) {
        if (audit->candidates)
            audit->reread = cluster;
        else
            audit->cluster = cluster;
        audit->view.volumes = audit->cluster->volume_count;
        audit->actions.ask_driver(audit->base->context, question, (struct router_bytes){0});
    } else {
        findings_clear(audit);
        end_audit(audit, problem);
    }
}

/* What either pass could not see, the audit has not seen. */
static void take_sight(struct audit *audit, const struct audit_sight *sight)
{
    bool is_second_pass = audit->candidates != NULL;
    if (sight->result == AUDIT_DRIVER_FAILED) {
        text_copy(audit->driver_problem, sizeof audit->driver_problem, sight->problem);
    } else if (!is_second_pass || sight->result == AUDIT_DRIVER_BLIND) {
        audit->driver_tells = sight->result == AUDIT_DRIVER_TOLD;
        audit->view.driver_is_blind = !audit->driver_tells;
    }
    if (is_second_pass)
        findings_confirm(audit, sight);
    else
        findings_review(audit, sight);
    if (!is_second_pass && audit->candidates)
        begin_pass(audit);
    else
        end_audit(audit, audit->driver_problem[0] ? audit->driver_problem : NULL);
}

void audit_take_sight(struct audit *audit, uint64_t question, const struct audit_sight *sight)
{
    if (question == audit->question)
        take_sight(audit, sight);
    else
        repairs_take_sight(audit, question, sight);
}

bool audit_is_confirming(const struct audit *audit, uint64_t question)
{
    return question == audit->question && audit->candidates;
}

struct audit_view audit_view(const struct audit *audit)
{
    return audit->view;
}

void audit_free(struct audit *audit)
{
    repairs_stop(audit);
    findings_clear(audit);
    forget_candidates(audit);
    timer_set(audit->base, &audit->next, ROUTER_NEVER);
    base_release(audit->base, audit);
}

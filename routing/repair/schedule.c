/* When this front audits. One audit serves the fleet, so a front whose time has come first says so
 * in the record, and gives way if another has. The one that audited last comes due first, and so
 * goes on. A front also audits by itself, and says nothing, when it owes a look at what only it
 * knows. */
#include "routing/repair/private.h"

#define FIRST_AUDIT (30 * ROUTER_SECOND)
#define TIME_TO_BID (5 * ROUTER_SECOND)       /* after which the store is not waited for */
#define TIME_TO_MARK_LOST (2 * ROUTER_SECOND) /* for the orchestrator, a lost node's workloads */
#define SHORTEST_GAP (30 * ROUTER_SECOND)     /* however often nodes are lost */
enum {
    /* Other fronts learn its leads from the record, but can miss some. */
    INTERVALS_BETWEEN_OWN = 12
};

static bool is_off(const struct audit *audit)
{
    return audit->config.interval == ROUTER_NEVER || audit->base->stopping;
}

static void owe(struct audit *audit, router_time at)
{
    audit->owed_at = earlier(audit->owed_at, at);
}

/* `schedule_is_due` follows every event. */
static void on_due(void *room, struct timer *timer)
{
}

void schedule_start(struct audit *audit)
{
    audit->next = (struct timer){.fire = on_due, .room = audit};
    audit->fleet_due = audit->base->now + earlier(audit->config.interval, FIRST_AUDIT);
    audit->owed_at = ROUTER_NEVER;
}

static void owe_a_look_at_attaches(struct audit *audit)
{
    router_time earliest = audit->view.audits ? audit->view.ended_at + reading_gap(audit) : 0;
    if (audit->config.mode != AUDIT_REPAIR_OFF)
        owe(audit, later(audit->attaches_settle_at, earliest));
}

bool schedule_is_due(struct audit *audit)
{
    struct base *base = audit->base;
    audit->has_yet_to_tell &= !ledger_has_told_of_audit(audit->ledger);
    if (is_off(audit) || audit->pass.question) {
        timer_set(base, &audit->next, ROUTER_NEVER);
        return false;
    }
    if (audit->attaches_given_up != base->stats.attaches_given_up) {
        audit->attaches_given_up = base->stats.attaches_given_up;
        audit->attaches_settle_at = base->now + base->config.settle_time + ROUTER_SECOND;
        owe_a_look_at_attaches(audit);
    }
    if (base->now >= audit->fleet_due && !audit->bid_until) {
        audit->bid_until = base->now + TIME_TO_BID;
        ledger_note_audit(audit->ledger);
    }
    router_time due =
        audit->bid_until ? audit->bid_until : earlier(audit->fleet_due, audit->owed_at);
    bool is_due = base->now >= due || (audit->bid_until && ledger_has_told_of_audit(audit->ledger));
    timer_set(base, &audit->next, is_due ? ROUTER_NEVER : due);
    return is_due;
}

void schedule_note_beginning(struct audit *audit, bool was_asked_for)
{
    audit->is_for_fleet = was_asked_for || audit->bid_until;
    audit->bid_until = 0;
    audit->owed_at = ROUTER_NEVER;
}

static bool goes_by_leads(const struct audit *audit)
{
    return (audit->view.driver_is_blind || audit->view.unlisted || audit->view.problem) &&
           SAFEGUARD(own_leads_are_checked);
}

/* Another front would have to find it twice, and may lack the lead. */
static bool has_finding_to_keep(const struct audit *audit)
{
    const struct finding *each =
        audit->config.mode >= AUDIT_REPAIR_CLUSTER ? audit->findings : NULL;
    while (each && (each->is.kind != AUDIT_DANGLING || each->is.audits != 1))
        each = each->hh.next;
    return each != NULL;
}

static router_time time_to_give_way(struct audit *audit)
{
    router_time quarter = audit->config.interval / 4;
    return audit->base->now + 5 * quarter + base_jitter(audit->base, quarter);
}

static void hurry(struct audit *audit)
{
    router_time soon = later(audit->base->now + TIME_TO_MARK_LOST,
                             audit->view.audits ? audit->view.ended_at + SHORTEST_GAP : 0);
    audit->fleet_due = earlier(audit->fleet_due, soon + base_jitter(audit->base, TIME_TO_BID));
}

void audit_note_lost_node(struct audit *audit)
{
    audit->node_lost_at = audit->base->now;
    hurry(audit);
}

void schedule_note_end(struct audit *audit)
{
    if (is_off(audit))
        return;
    router_time next = audit->base->now + audit->config.interval;
    /* After a failure, another front may do better. */
    audit->fleet_due = audit->view.problem   ? time_to_give_way(audit)
                       : audit->is_for_fleet ? next
                                             : later(audit->fleet_due, next);
    if (audit->whole.began < audit->node_lost_at && !audit->view.problem)
        hurry(audit);
    audit->has_yet_to_tell = audit->is_for_fleet && !audit->view.problem;
    if (audit->has_yet_to_tell)
        ledger_note_audit(audit->ledger);
    if (has_finding_to_keep(audit))
        owe(audit, next);
    if (audit->whole.began < audit->attaches_settle_at && !audit->view.problem)
        owe_a_look_at_attaches(audit);
}

void audit_note_another(struct audit *audit)
{
    struct audit_view *view = &audit->view;
    audit->base->stats.others_audits++;
    if (is_off(audit))
        return;
    if (audit->has_yet_to_tell && !audit->bid_until) { /* the other's may be from long before */
        ledger_note_audit(audit->ledger);
        return;
    }
    bool has_had_leads = audit->base->stats.lead_changes;
    /* One that serves calls needs names. One that hands over has the leads of earlier audits. */
    bool is_soon = !view->audits || view->problem || audit->is_for_fleet;
    if (has_had_leads && (!view->audits || goes_by_leads(audit)))
        owe(audit, is_soon ? audit->fleet_due
                           : view->ended_at + INTERVALS_BETWEEN_OWN * audit->config.interval);
    audit->bid_until = 0;
    audit->fleet_due = time_to_give_way(audit);
    if (audit->pass.question || has_finding_to_keep(audit))
        return;
    findings_clear(audit);
    view->is_elsewhere = true;
    view->too_many = false;
}

/* An audit's steps. A pass reads the cluster and then asks the driver. Volumes move between the
 * two, so nothing is listed until a second pass has found it too. That one reads only the volumes
 * on which the first found something new. */
#include "routing/repair/private.h"

/* More dangling attachments than both of these are likelier to be a misunderstanding. */
enum {
    PLAUSIBLE_COUNT = 10,
    PLAUSIBLE_PERCENT = 10
};

/* The ids that the pass is about. The caller releases them. */
static struct cluster_scope scope_of_pass(const struct audit *audit)
{
    const struct cluster *whole = audit->whole.cluster;
    struct router_bytes *ids = base_allocate(audit->base, (whole->volume_count + 1) * sizeof *ids);
    size_t count = 0;
    for (size_t i = 0; i < whole->volume_count; i++) {
        if (!audit->candidates || audit->candidates[i])
            ids[count++] = whole->volumes[i].id;
    }
    return (struct cluster_scope){CLUSTER_SOME, ids, count};
}

static void begin_pass(struct audit *audit)
{
    audit->pass = (struct reading){++audit->base->next_id, .began = audit->base->now};
    struct cluster_scope scope =
        audit->candidates ? scope_of_pass(audit) : (struct cluster_scope){.has = CLUSTER_ALL};
    audit->actions.read_cluster(audit->base->context, audit->pass.question, &scope);
    base_release(audit->base, (void *)scope.ids);
}

static void begin_audit(struct audit *audit, bool was_asked_for)
{
    schedule_note_beginning(audit, was_asked_for);
    begin_pass(audit);
}

struct audit *audit_new(struct base *base, const struct pool *pool, struct ledger *ledger,
                        struct calls *calls, const struct audit_config *config,
                        const struct audit_actions *actions)
{
    struct audit *audit = base_allocate(base, sizeof *audit);
    *audit = (struct audit){base, pool, ledger, calls, *config, .actions = *actions};
    calls_have_vetted(calls, config->is_nomad);
    readings_start(audit);
    bypass_start(audit);
    schedule_start(audit);
    schedule_is_due(audit);
    return audit;
}

uint64_t audit_now(struct audit *audit)
{
    audit->asked_again = audit->pass.question != 0;
    if (!audit->asked_again)
        begin_audit(audit, true);
    return audit->view.audits + 1 + audit->asked_again;
}

bool audit_advance(struct audit *audit)
{
    const struct holder *holder = calls_next_holder(audit->calls);
    if (holder && holder->user) /* the end of a kept Publish changes nothing */
        repair_take_news(audit, holder->user);
    if (holder)
        return true;
    while (calls_await_vetting(audit->calls))
        vetting_begin(audit);
    if (schedule_is_due(audit))
        begin_audit(audit, false);
    if (!audit->needs_have_changed)
        return false;
    readings_advance(audit);
    return true;
}

static void end_pass(struct audit *audit)
{
    if (audit->pass.question != audit->whole.question)
        reading_forget(audit, &audit->pass);
    audit->pass = (struct reading){0};
}

static void end_audit(struct audit *audit, const char *problem)
{
    struct audit_view *view = &audit->view;
    text_copy(audit->problem, sizeof audit->problem, problem ? problem : "");
    view->problem = problem ? audit->problem : NULL;
    audit->driver_problem[0] = '\0';
    end_pass(audit);
    base_release(audit->base, audit->candidates);
    audit->candidates = NULL;
    findings_conclude(audit);
    size_t dangling = view->findings[AUDIT_DANGLING];
    view->too_many =
        dangling > PLAUSIBLE_COUNT && 100 * dangling > PLAUSIBLE_PERCENT * view->volumes;
    view->is_elsewhere = false;
    view->ended_at = audit->base->now;
    view->audits++;
    schedule_note_end(audit);
    audit->actions.audited(audit->base->context);
    /* A repair's entry would take an older record from the fronts that can read no other. */
    if (!view->problem && !ledger_view(audit->ledger, audit->base->now).is_older)
        repairs_begin_for_findings(audit);
    if (audit->asked_again)
        begin_audit(audit, true);
    audit->asked_again = false;
}

void audit_take_cluster(struct audit *audit, uint64_t question, const struct cluster *cluster,
                        const char *problem)
{
    if (question != audit->pass.question) {
        readings_take_cluster(audit, question, cluster, problem);
        return;
    }
    if (!cluster) {
        findings_clear(audit);
        end_audit(audit, problem);
        return;
    }
    audit->pass.cluster = cluster;
    if (!audit->candidates) {
        bypass_compare(audit, cluster);
        reading_forget(audit, &audit->whole);
        audit->whole = audit->pass;
        audit->view.cluster = cluster;
        audit->view.volumes = cluster->volume_count;
        twins_share(audit);
    }
    struct cluster_scope scope = scope_of_pass(audit);
    audit->actions.ask_driver(audit->base->context, question, scope.ids, scope.count);
    base_release(audit->base, (void *)scope.ids);
}

/* What either pass could not see, the audit has not seen. */
static void take_sight(struct audit *audit, const struct audit_sight *sight)
{
    bool is_second_pass = audit->candidates != NULL;
    struct listing *listing = sight->result == AUDIT_DRIVER_TOLD
                                  ? listing_new(audit->base, sight, audit->pass.began)
                                  : NULL;
    if (sight->result == AUDIT_DRIVER_FAILED)
        text_copy(audit->driver_problem, sizeof audit->driver_problem, sight->problem);
    else if (!is_second_pass || !listing)
        audit->view.driver_is_blind = !listing;
    if (!is_second_pass && sight->result != AUDIT_DRIVER_FAILED)
        suspects_review(audit, sight, listing);
    findings_review(audit, audit->pass.cluster, sight, listing);
    listing_retire(audit, listing, sight);
    if (!is_second_pass && audit->candidates)
        begin_pass(audit);
    else
        end_audit(audit, audit->driver_problem[0] ? audit->driver_problem : NULL);
}

void audit_take_sight(struct audit *audit, uint64_t question, const struct audit_sight *sight)
{
    if (question == audit->pass.question)
        take_sight(audit, sight);
    else
        readings_take_sight(audit, question, sight);
}

struct audit_view audit_view(const struct audit *audit)
{
    return audit->view;
}

void audit_free(struct audit *audit)
{
    readings_stop(audit);
    findings_clear(audit);
    end_pass(audit);
    reading_forget(audit, &audit->whole);
    base_release(audit->base, audit->candidates);
    base_release(audit->base, audit->listing);
    timer_set(audit->base, &audit->next, ROUTER_NEVER);
    base_release(audit->base, audit);
}

/* What repairs wait for. One reading of each kind runs at a time, and serves all who had that need
 * before it began. A repair that nobody waits for ends, and so then does a reading of the cluster.
 */
#include "routing/repair/private.h"

#define PULSE (500 * ROUTER_MILLISECOND)
#define LONGEST_REPAIR (10 * 60 * ROUTER_SECOND) /* until its detach goes out */
#define TIME_TO_RETRY (10 * ROUTER_SECOND)       /* for a refused attach's callers to come back */
/* On Nomad, for a listing on behalf of an attach that may have failed for any reason. The listing
 * runs on, and serves the retry. */
#define TIME_TO_HOLD_UP_ALL (10 * ROUTER_SECOND)
#define CHECK_GAP (10 * ROUTER_SECOND)
enum {
    CHECK_BURST = 2
};

static void give_up(struct audit *audit, struct repair *repair, const char *problem)
{
    if (repair->is_vetting)
        vetting_take_claims(audit, repair, NULL, problem);
    else if (repair->need == NEEDS_CHECK)
        repair_take_check(audit, repair, NULL, problem);
    else
        repair_finish(audit, repair, repair->need ? AUDIT_COULD_NOT_READ : AUDIT_HELD_UP, problem);
}

static bool holds_up_all(const struct audit *audit, const struct repair *repair)
{
    int code = repair->refusal_code;
    return audit->config.is_nomad && repair->need == NEEDS_PLACE &&
           audit->base->now - repair->began >= TIME_TO_HOLD_UP_ALL &&
           code != ROUTER_FAILED_PRECONDITION && code != ROUTER_INVALID_ARGUMENT;
}

static void review(struct audit *audit, struct repair *repair)
{
    router_time now = audit->base->now;
    const struct holder *last = repair->publish.call ? &repair->publish : &repair->detach;
    if (repair->detach.call && !holder_never_ran(&repair->detach))
        return;
    if (!repair->publish.call || holder_has_callers(&repair->publish))
        repair->wanted_until = now;
    if (now - repair->began >= LONGEST_REPAIR || holds_up_all(audit, repair))
        give_up(audit, repair, "the answer took too long");
    else if (now - repair->wanted_until >= TIME_TO_RETRY)
        repair_finish(audit, repair, AUDIT_HELD_UP, "nobody waits for the attach any more");
    else if (!repair->is_vetting && holder_is_in_the_way(last))
        repair_finish(audit, repair, AUDIT_HELD_UP, "it gave way to a call on the volume");
}

static void on_pulse(void *room, struct timer *timer)
{
    struct audit *audit = room;
    FOREACH_SAFE (repair, each, TAILQ_FIRST(&audit->repairs), TAILQ_NEXT, in_audit)
        review(audit, each);
    audit->needs_have_changed = true;
}

void readings_start(struct audit *audit)
{
    TAILQ_INIT(&audit->repairs);
    audit->pulse = (struct timer){.fire = on_pulse, .room = audit};
}

static bool is_of_driver(enum need need)
{
    return need == NEEDS_PLACE || need == NEEDS_CHECK;
}

static void begin(struct audit *audit, enum need need, size_t count)
{
    struct base *base = audit->base;
    uint64_t question = ++base->next_id;
    audit->readings[need] = (struct reading){question, .began = base->now};
    struct router_bytes *ids = base_allocate(base, count * sizeof *ids);
    struct cluster_scope scope = {need == NEEDS_NODES ? CLUSTER_NODES : CLUSTER_SOME, ids, 0};
    struct repair *each;
    TAILQ_FOREACH (each, &audit->repairs, in_audit) {
        if (each->need == need && base->now >= each->not_before) {
            each->question = question;
            ids[scope.count++] = each->view.volume;
        }
    }
    if (is_of_driver(need))
        audit->actions.ask_driver(base->context, question, ids, scope.count);
    else
        audit->actions.read_cluster(base->context, question, &scope);
    base_release(base, ids);
}

static router_time check_gap(const struct audit *audit)
{
    return earlier(CHECK_GAP, reading_gap(audit));
}

static void advance(struct audit *audit, enum need need)
{
    struct reading *reading = &audit->readings[need];
    size_t waiting = 0, served = 0;
    const struct repair *each;
    TAILQ_FOREACH (each, &audit->repairs, in_audit) {
        served += each->need == need && (each->question || need == NEEDS_NODES);
        waiting += each->need == need && audit->base->now >= each->not_before;
    }
    if (!served && !is_of_driver(need))
        reading_forget(audit, reading);
    if (waiting && !reading->question && !audit->base->stopping &&
        (need != NEEDS_CHECK || pace_allows(audit, audit->checks, CHECK_BURST, check_gap(audit))))
        begin(audit, need, waiting);
}

void readings_advance(struct audit *audit)
{
    FOREACH_SAFE (repair, each, TAILQ_FIRST(&audit->repairs), TAILQ_NEXT, in_audit) {
        if (each->need == NEEDS_A_LOOK)
            refusal_look(audit, each);
    }
    if (!audit->readings[NEEDS_PLACE].question && !refusal_may_ask_driver(audit)) {
        FOREACH_SAFE (repair, each, TAILQ_FIRST(&audit->repairs), TAILQ_NEXT, in_audit) {
            if (each->need == NEEDS_PLACE)
                refusal_follow_leads(audit, each, NULL);
        }
    }
    for (enum need need = NEEDS_CLAIMS; need < NEEDS; need++)
        advance(audit, need);
    if (TAILQ_EMPTY(&audit->repairs) || !audit->pulse.position)
        timer_set(audit->base, &audit->pulse,
                  TAILQ_EMPTY(&audit->repairs) ? ROUTER_NEVER : audit->base->now + PULSE);
    audit->needs_have_changed = false;
}

static void take_nodes(struct audit *audit, const struct cluster *cluster, const char *problem)
{
    struct reading *reading = &audit->readings[NEEDS_NODES];
    audit->nodes_due = audit->base->now + reading_gap(audit);
    reading->cluster = cluster;
    if (cluster) {
        reading_forget(audit, &audit->nodes);
        audit->nodes = *reading;
        *reading = (struct reading){0};
    }
    FOREACH_SAFE (repair, each, TAILQ_FIRST(&audit->repairs), TAILQ_NEXT, in_audit) {
        if (each->need == NEEDS_NODES)
            refusal_follow_leads(audit, each, problem);
    }
    reading_forget(audit, reading);
}

void readings_take_cluster(struct audit *audit, uint64_t question, const struct cluster *cluster,
                           const char *problem)
{
    if (question == audit->readings[NEEDS_NODES].question) {
        take_nodes(audit, cluster, problem);
        return;
    }
    assert(question == audit->readings[NEEDS_CLAIMS].question);
    FOREACH_SAFE (repair, each, TAILQ_FIRST(&audit->repairs), TAILQ_NEXT, in_audit) {
        if (each->need != NEEDS_CLAIMS ||
            (each->question != question && SAFEGUARD(reading_follows_entry)))
            continue;
        if (!cluster)
            give_up(audit, each, problem);
        else if (each->is_vetting)
            vetting_take_claims(audit, each, cluster, NULL);
        else
            repair_take_claims(audit, each, cluster);
    }
    reading_forget(audit, &audit->readings[NEEDS_CLAIMS]);
    audit->needs_have_changed = true;
}

void readings_take_sight(struct audit *audit, uint64_t question, const struct audit_sight *sight)
{
    enum need need = question == audit->readings[NEEDS_PLACE].question ? NEEDS_PLACE : NEEDS_CHECK;
    struct listing *listing = sight->result == AUDIT_DRIVER_TOLD
                                  ? listing_new(audit->base, sight, audit->readings[need].began)
                                  : NULL;
    audit->readings[need] = (struct reading){0};
    bool has_led_somewhere = false;
    FOREACH_SAFE (repair, each, TAILQ_FIRST(&audit->repairs), TAILQ_NEXT, in_audit) {
        if (each->need == need && need == NEEDS_PLACE)
            has_led_somewhere |= refusal_take_place(audit, each, listing, sight->problem);
        else if (each->need == need && each->question == question)
            repair_take_check(audit, each, listing, sight->problem);
    }
    bool was_dear = sight->result == AUDIT_DRIVER_FAILED || sight->is_listing;
    if (was_dear && need == NEEDS_CHECK)
        pace_spend(audit, &audit->checks, check_gap(audit));
    else if (was_dear && !has_led_somewhere)
        pace_spend(audit, &audit->fruitless_listings, reading_gap(audit));
    listing_retire(audit, listing, sight);
    audit->needs_have_changed = true;
}

void readings_stop(struct audit *audit)
{
    FOREACH_SAFE (repair, each, TAILQ_FIRST(&audit->repairs), TAILQ_NEXT, in_audit)
        give_up(audit, each, "this csimux is stopping");
    reading_forget(audit, &audit->readings[NEEDS_CLAIMS]);
    reading_forget(audit, &audit->readings[NEEDS_NODES]);
    reading_forget(audit, &audit->nodes);
    timer_set(audit->base, &audit->pulse, ROUTER_NEVER);
}

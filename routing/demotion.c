/* Judges a replica by its answers to real calls. One that keeps failing them ranks last for a
 * while. That is a rank and not a state, so it can never leave the router with no replica. */
#include "routing/internal.h"

#define FIRST_DEMOTION (30 * ROUTER_SECOND)
#define CLEAN_SLATE                                                                                \
    (10 * 60 * ROUTER_SECOND) /* of good conduct, after which it counts as the first */
enum {
    LONGEST_DOUBLING = 5
};

/* The other codes say something of the request or the volume, and are the same anywhere. */
static bool may_be_its_fault(int code)
{
    return code == ROUTER_NO_STATUS || code == ROUTER_UNKNOWN || code == ROUTER_DEADLINE_EXCEEDED ||
           code == ROUTER_PERMISSION_DENIED || code == ROUTER_INTERNAL ||
           code == ROUTER_UNAVAILABLE || code == ROUTER_DATA_LOSS || code == ROUTER_UNAUTHENTICATED;
}

/* Calls with no volume count as one volume among them. */
static uint64_t subject_of(const struct call *call)
{
    return hash_bytes(call->volume ? call->volume->id : (struct router_bytes){0}) | 1;
}

static uint64_t *find_failure(struct router_replica *replica, uint64_t subject)
{
    for (size_t i = 0; i < REMEMBERED_FAILURES; i++) {
        if (replica->service.failed_volumes[i] == subject)
            return &replica->service.failed_volumes[i];
    }
    return NULL;
}

/* Notes the failure. Returns whether there is a replica on which that volume has not failed. */
static bool might_work_elsewhere(struct router *router, struct router_replica *replica,
                                 uint64_t subject)
{
    struct record_of_service *service = &replica->service;
    if (!find_failure(replica, subject))
        service->failed_volumes[service->next_failed++ % REMEMBERED_FAILURES] = subject;
    struct router_replica *other;
    TAILQ_FOREACH (other, &router->replicas, by_rank) {
        if (replica_usable(other) && !find_failure(other, subject))
            break;
    }
    return other != NULL;
}

static void set_demotion(struct router *router, struct router_replica *replica,
                         struct router_demotion demotion)
{
    struct record_of_service *service = &replica->service;
    service->demotion = demotion;
    service->failures = 0;
    service->with_all_others = false;
    timer_set(router, &service->restore, demotion.until ? demotion.until : ROUTER_NEVER);
    if (!demotion.until)
        service->restored_at = router->now;
    struct router_replica_view view;
    router_replica_view(router, replica, &view);
    router->actions.demotion_changed(router->actions.context, &view);
}

static void on_restore(struct router *router, struct timer *timer)
{
    set_demotion(router, CONTAINER_OF(timer, struct router_replica, service.restore),
                 (struct router_demotion){0});
    choice_review_active(router);
}

/* When all fail alike the fault lies elsewhere, and trying each in turn again would be no use. */
static void settle_if_all_fail(struct router *router)
{
    struct router_replica *each;
    TAILQ_FOREACH (each, &router->replicas, by_rank) {
        if (replica_usable(each) && !replica_demoted(each))
            return;
    }
    TAILQ_FOREACH (each, &router->replicas, by_rank) {
        if (!replica_usable(each))
            continue;
        each->service.with_all_others = true;
        each->service.demotion.until = router->now + (FIRST_DEMOTION << LONGEST_DOUBLING);
        timer_set(router, &each->service.restore, each->service.demotion.until);
    }
}

static void demote(struct router *router, struct router_replica *replica, unsigned failures,
                   int code)
{
    struct record_of_service *service = &replica->service;
    if (router->now - service->restored_at >= CLEAN_SLATE)
        service->demotions = 0;
    router_time length = FIRST_DEMOTION << earlier(service->demotions++, LONGEST_DOUBLING);
    service->restore.fire = on_restore;
    router->stats.demotions++;
    set_demotion(router, replica, (struct router_demotion){router->now + length, failures, code});
    settle_if_all_fail(router);
    replicas_changed(router);
}

/* A front sees what became of the calls that it relays, and has the choice of replica. */
static bool is_judged(const struct router *router, const struct call *call)
{
    return router->config.demote_after && !call->request.relayed && !call->is_repeat;
}

static void note_success(struct router *router, struct router_replica *replica,
                         const struct call *call)
{
    bool outage_is_over = replica->service.with_all_others && call->volume;
    uint64_t subject = 0;
    struct router_replica *each;
    TAILQ_FOREACH (each, &router->replicas, by_rank) {
        if (!each->service.next_failed)
            continue;
        subject = subject ? subject : subject_of(call);
        uint64_t *failure = find_failure(each, subject);
        if (failure)
            *failure = 0;
        if (outage_is_over && each->service.with_all_others)
            set_demotion(router, each, (struct router_demotion){0});
    }
    if (outage_is_over)
        choice_review_active(router);
}

void demotion_note_answer(struct router *router, const struct router_attempt *attempt, int code)
{
    const struct call *call = attempt->call;
    struct router_replica *replica = attempt->replica;
    struct record_of_service *service = &replica->service;
    /* A caller may ask for less time than a healthy replica needs. */
    if (!is_judged(router, call) ||
        (!is_attachment(call->request.kind) && router->now >= call->request.deadline))
        return;
    if (!may_be_its_fault(code)) {
        service->failures = 0;
        if (code == ROUTER_OK && router->any_call_failed)
            note_success(router, replica, call);
        return;
    }
    /* A connection's end is one failure, however many calls it takes along. */
    if (code == ROUTER_NO_STATUS && attempt->channel_id != replica->channel.id) {
        if (attempt->channel_id == service->lost_channel)
            return;
        service->lost_channel = attempt->channel_id;
    }
    router->any_call_failed = true;
    uint64_t subject = subject_of(call);
    if (!might_work_elsewhere(router, replica, subject) || replica_demoted(replica))
        return;
    if (service->failures++ == 0)
        service->first_volume = subject;
    service->on_two_volumes =
        (service->failures > 1 && service->on_two_volumes) || subject != service->first_volume;
    if (service->failures >= router->config.demote_after && service->on_two_volumes)
        demote(router, replica, service->failures, code);
}

/* Its fault may have been mended, and no success can show that while the calls go elsewhere. */
void demotion_note_restart(struct router *router, struct router_replica *replica)
{
    if (!replica->service.with_all_others)
        return;
    set_demotion(router, replica, (struct router_demotion){0});
    replicas_changed(router);
}

void demotion_note_timeout(struct router *router, const struct router_attempt *attempt)
{
    if (!is_judged(router, attempt->call))
        return;
    router->any_call_failed = true;
    if (might_work_elsewhere(router, attempt->replica, subject_of(attempt->call)) &&
        !replica_demoted(attempt->replica))
        demote(router, attempt->replica, 0, ROUTER_DEADLINE_EXCEEDED);
}

/* Judges a replica by its answers to real calls. One that keeps failing them ranks last for a
 * while. That is a rank and not a state, so it can never leave the router with no replica. */
#include "routing/replicas/private.h"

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

static bool has_volume(const struct router_request *request)
{
    return request->kind != ROUTER_READ && request->kind != ROUTER_OPAQUE;
}

/* Calls with no volume count as one volume among them. With no node, the volume stands in. */
static struct subjects subjects_of(const struct router_request *request)
{
    uint64_t volume = has_volume(request) ? hash_bytes(request->volume) | 1 : 1;
    bool has_node = is_attachment(request->kind) && request->node.size && SAFEGUARD(nodes_count);
    return (struct subjects){volume, has_node ? hash_mix(hash_bytes(request->node)) | 1 : volume};
}

static uint64_t *find_failure(struct router_replica *replica, uint64_t subject)
{
    for (size_t i = 0; i < REMEMBERED_FAILURES; i++) {
        if (replica->service.failed[i] == subject)
            return &replica->service.failed[i];
    }
    return NULL;
}

/* Notes the failure. Returns whether there is a replica on which that subject has not failed. */
static bool is_untried_somewhere(struct pool *pool, struct router_replica *replica,
                                 uint64_t subject)
{
    struct record_of_service *service = &replica->service;
    if (!find_failure(replica, subject))
        service->failed[service->next_failed++ % REMEMBERED_FAILURES] = subject;
    struct router_replica *other;
    TAILQ_FOREACH (other, &pool->replicas, by_rank) {
        if (other->is.usable && !find_failure(other, subject))
            break;
    }
    return other || !SAFEGUARD(memory_of_volumes);
}

static bool might_work_elsewhere(struct pool *pool, struct router_replica *replica,
                                 struct subjects subjects)
{
    pool->any_call_failed = true;
    bool volume_might = is_untried_somewhere(pool, replica, subjects.volume);
    return is_untried_somewhere(pool, replica, subjects.node) && volume_might;
}

/* A sticky driver pays for each change of replica, so it makes none by choice. */
static bool demotes(const struct pool *pool)
{
    return pool->base->config.demote_after && !pool->base->traits.sticky;
}

static void set_demotion(struct pool *pool, struct router_replica *replica,
                         struct router_demotion demotion)
{
    struct record_of_service *service = &replica->service;
    service->demotion = demotion;
    service->failures = 0;
    service->with_all_others = false;
    timer_set(pool->base, &service->restore, demotion.until ? demotion.until : ROUTER_NEVER);
    if (!demotion.until)
        service->restored_at = pool->base->now;
    struct router_replica_view view;
    pool_view(pool, replica, &view);
    pool->actions.demotion_changed(pool->base->context, &view);
}

static void on_restore(void *room, struct timer *timer)
{
    struct pool *pool = room;
    set_demotion(pool, CONTAINER_OF(timer, struct router_replica, service.restore),
                 (struct router_demotion){0});
    choice_review_active(pool);
}

/* When all fail alike the fault lies elsewhere, and trying each in turn again would be no use. */
static void settle_if_all_fail(struct pool *pool)
{
    struct router_replica *each;
    TAILQ_FOREACH (each, &pool->replicas, by_rank) {
        if (each->is.usable && !is_demoted(each))
            return;
    }
    TAILQ_FOREACH (each, &pool->replicas, by_rank) {
        if (!each->is.usable)
            continue;
        each->service.with_all_others = true;
        each->service.demotion.until = pool->base->now + (FIRST_DEMOTION << LONGEST_DOUBLING);
        timer_set(pool->base, &each->service.restore, each->service.demotion.until);
    }
}

static void demote(struct pool *pool, struct router_replica *replica, unsigned failures, int code)
{
    struct record_of_service *service = &replica->service;
    if (pool->base->now - service->restored_at >= CLEAN_SLATE)
        service->demotions = 0;
    router_time length = FIRST_DEMOTION << earlier(service->demotions++, LONGEST_DOUBLING);
    service->restore.fire = on_restore;
    service->restore.room = pool;
    pool->base->stats.demotions++;
    set_demotion(pool, replica, (struct router_demotion){pool->base->now + length, failures, code});
    if (SAFEGUARD(settling_when_all_fail))
        settle_if_all_fail(pool);
    pool_review(pool);
}

static void forget_failure(struct router_replica *replica, uint64_t subject)
{
    uint64_t *failure = find_failure(replica, subject);
    if (failure)
        *failure = 0;
}

static void note_success(struct pool *pool, struct router_replica *replica,
                         const struct router_request *request)
{
    bool outage_is_over = replica->service.with_all_others && has_volume(request);
    struct subjects subjects = subjects_of(request);
    struct router_replica *each;
    TAILQ_FOREACH (each, &pool->replicas, by_rank) {
        if (!each->service.next_failed)
            continue;
        forget_failure(each, subjects.volume);
        forget_failure(each, subjects.node);
        if (outage_is_over && each->service.with_all_others)
            set_demotion(pool, each, (struct router_demotion){0});
    }
    if (outage_is_over)
        choice_review_active(pool);
}

void pool_note_answer(struct pool *pool, const struct use *use,
                      const struct router_request *request, int code)
{
    struct router_replica *replica = use->replica;
    struct record_of_service *service = &replica->service;
    bool has_failed = may_be_its_fault(code) || code == ROUTER_RESOURCE_EXHAUSTED;
    if (has_volume(request) && code != ROUTER_NO_STATUS && (has_failed || pool->has_streaks))
        outages_note(pool, request, subjects_of(request), code, has_failed);
    if (!demotes(pool))
        return;
    if (!may_be_its_fault(code)) {
        service->failures = 0;
        service->successes += code == ROUTER_OK && has_volume(request);
        if (code == ROUTER_OK && pool->any_call_failed)
            note_success(pool, replica, request);
        return;
    }
    /* A connection's end is one failure, however many calls it takes along. */
    if (code == ROUTER_NO_STATUS && use->channel != replica->channel.id) {
        if (use->channel == service->lost_channel)
            return;
        service->lost_channel = use->channel;
    }
    struct subjects subjects = subjects_of(request);
    if (!might_work_elsewhere(pool, replica, subjects) || is_demoted(replica))
        return;
    if (service->failures++ == 0) {
        service->first = subjects;
        service->on_two_volumes = service->on_two_nodes = false;
    }
    service->on_two_volumes |= subjects.volume != service->first.volume;
    service->on_two_nodes |= subjects.node != service->first.node;
    if ((service->failures >= pool->base->config.demote_after && service->on_two_volumes &&
         service->on_two_nodes) ||
        !SAFEGUARD(patient_demotion))
        demote(pool, replica, service->failures, code);
}

/* Its fault may have been mended, and no success can show that while the calls go elsewhere. */
void demotion_note_restart(struct pool *pool, struct router_replica *replica)
{
    if (!replica->service.with_all_others)
        return;
    set_demotion(pool, replica, (struct router_demotion){0});
    pool_review(pool);
}

/* If it has served other calls meanwhile, it is this one's volume or node that hangs. */
void pool_note_timeout(struct pool *pool, const struct use *use,
                       const struct router_request *request)
{
    struct router_replica *replica = use->replica;
    outages_note(pool, request, subjects_of(request), ROUTER_DEADLINE_EXCEEDED, true);
    if (demotes(pool) && might_work_elsewhere(pool, replica, subjects_of(request)) &&
        !is_demoted(replica) && replica->service.successes == use->successes)
        demote(pool, replica, 0, ROUTER_DEADLINE_EXCEEDED);
}

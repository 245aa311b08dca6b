/* Brings this front up to date with a shared record that it has just read. */
#include "routing/internal.h"

/* For every front that has entries to notice that the record was lost, and put them back. */
#define TIME_TO_REBUILD (3 * ROUTER_SECOND)
/* A running attempt's entry lasts at least this long, since it is renewed no faster. */
#define SHORTEST_LEASE (6 * ROUTER_SECOND)

static void note_seen(struct router *router, struct entry *entry)
{
    entry->in_record = true;
    entry->seen_in = router->store.synced;
}

static router_time expiry_of(const struct router *router, const struct router_entry *item)
{
    router_time timeout = item->route->fence_timeout;
    return router->now + (item->in_doubt ? timeout : later(timeout, SHORTEST_LEASE));
}

static void update_fence(struct router *router, struct fence *fence,
                         const struct router_entry *item)
{
    note_seen(router, &fence->entry);
    fence->entry.route->is.place_seen |= item->route->place_seen;
    fence_note_created(router, fence, item->node);
    router->store.dirty |= fence->created && !item->node.size;
    if (fence->origin == THIS_LIFE) {
        router->store.dirty |= !item->in_doubt;
        return;
    }
    if (item->renewals != fence->renewals)
        fence->expires = expiry_of(router, item);
    fence->renewals = item->renewals;
    if (item->in_doubt && !fence->in_doubt) {
        fence->in_doubt = true;
        router->others_running--;
        fence_announce(router, fence);
    }
}

static bool has_number(const struct call *call, uint64_t number)
{
    return call && call->attempt && call->attempt->entry.route &&
           call->attempt->entry.number == number;
}

static struct router_attempt *find_attempt(const struct volume *volume, uint64_t number)
{
    const struct call *call;
    TAILQ_FOREACH (call, &volume->queue, in_volume) {
        if (has_number(call, number))
            return call->attempt;
    }
    const struct fence *fence;
    LIST_FOREACH (fence, &volume->fences, in_volume) {
        if (has_number(fence->repeat, number))
            return fence->repeat->attempt;
    }
    return NULL;
}

static void update_attempt(struct router *router, struct router_attempt *attempt,
                           const struct router_entry *item)
{
    note_seen(router, &attempt->entry);
    router->store.dirty |= item->renewals != router->store.renewals;
    /* The same create has succeeded through another front, so all that this one can do is harm. */
    if (item->kind != ROUTER_CREATE || !item->node.size || attempt->call->is_repeat)
        return;
    if (!attempt->written) {
        attempt->struck = attempt->call->stale = true;
        return;
    }
    attempt_abandon(router, attempt, false, ROUTER_CALL_IN_DOUBT);
    fence_note_created(router, attempt->fence, item->node);
}

static struct suspect *find_suspect(const struct volume *volume, struct router_id id)
{
    struct suspect *suspect;
    LIST_FOREACH (suspect, &volume->suspects, in_volume) {
        if (suspect->entry.number == id.number && suspect->entry.route->is.front == id.front)
            break;
    }
    return suspect;
}

/* Returns whether this front has done with the item, so that the next write leaves it out. */
static bool is_struck(struct router *router, struct router_id id, const struct router_entry *item)
{
    struct struck *struck = store_struck(router, id);
    if (struck && (!struck->unless_renewed || struck->renewals == item->renewals)) {
        struck->seen_in = router->store.synced;
        return true;
    }
    return id.front == router->config.life;
}

static void take_item(struct router *router, struct volume *volume, const struct router_entry *item)
{
    struct router_id id = {item->route->front, item->number};
    struct suspect *suspect = item->is_suspect ? find_suspect(volume, id) : NULL;
    struct fence *fence = item->is_suspect ? NULL : fence_find(volume, id);
    struct router_attempt *attempt = !item->is_suspect && id.front == router->config.life
                                         ? find_attempt(volume, id.number)
                                         : NULL;
    if (suspect) {
        note_seen(router, &suspect->entry);
    } else if (fence) {
        update_fence(router, fence, item);
    } else if (attempt) {
        update_attempt(router, attempt, item);
    } else if (is_struck(router, id, item)) {
        router->store.dirty = true;
        if (!item->is_suspect && item->kind == ROUTER_CREATE && item->node.size)
            router->store.create_struck_in = router->store.started;
    } else if (item->is_suspect) {
        note_seen(router, &suspect_adopt(router, volume, item)->entry);
    } else {
        fence = fence_adopt(router, item, OTHER_FRONT);
        fence->expires = expiry_of(router, item);
        note_seen(router, &fence->entry);
    }
}

/* Returns whether another front has taken the item out. If it was never in, it is now due. */
static bool was_taken_out(struct router *router, struct entry *entry, bool due)
{
    if (entry->in_record && entry->seen_in == router->store.synced)
        return false;
    bool was_in = entry->in_record;
    entry->in_record = false;
    router->store.dirty |= !was_in && due;
    return was_in;
}

static void sweep(struct router *router)
{
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        struct router_attempt *attempt = call->attempt;
        if (attempt && attempt->entry.route && !call->request.relayed)
            attempt->struck |= was_taken_out(router, &attempt->entry, !attempt->struck);
    }
    struct fence *next_fence;
    for (struct fence *fence = TAILQ_FIRST(&router->fences); fence; fence = next_fence) {
        next_fence = TAILQ_NEXT(fence, in_router);
        if (!fence->relayed && was_taken_out(router, &fence->entry, true))
            fence_lift(router, fence, ROUTER_PROOF_FRONT);
    }
    struct suspect *next_suspect;
    for (struct suspect *suspect = TAILQ_FIRST(&router->suspects); suspect;
         suspect = next_suspect) {
        next_suspect = TAILQ_NEXT(suspect, in_router);
        if (was_taken_out(router, &suspect->entry, !suspect->left_out))
            suspect_remove(router, suspect);
    }
    struct struck *next_struck;
    for (struct struck *struck = LIST_FIRST(&router->store.struck); struck; struck = next_struck) {
        next_struck = LIST_NEXT(struck, in_store);
        if (struck->seen_in != router->store.synced) {
            LIST_REMOVE(struck, in_store);
            router_release(router, struck);
        }
    }
}

void record_expire_unrenewed(struct router *router)
{
    struct fence *next;
    for (struct fence *fence = TAILQ_FIRST(&router->fences); fence; fence = next) {
        next = TAILQ_NEXT(fence, in_router);
        if (fence->origin == OTHER_FRONT && router->store.started_at >= fence->expires)
            fence_expire(router, fence);
    }
}

/* Someone deleted the record, or put an old one back. What it lacks was not struck out. */
static void begin_rebuilding(struct router *router)
{
    router->store.closed_until = router->now + TIME_TO_REBUILD;
    router->actions.record_lost(router->actions.context);
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        if (call->attempt)
            call->attempt->entry.in_record = false;
    }
    struct fence *fence;
    TAILQ_FOREACH (fence, &router->fences, in_router) {
        fence->entry.in_record = false;
        repeat_stop(router, fence); /* its opposite may have got through meanwhile */
    }
    struct suspect *suspect;
    TAILQ_FOREACH (suspect, &router->suspects, in_router)
        suspect->entry.in_record = false;
}

void record_take(struct router *router, const struct router_record *record)
{
    struct store *store = &router->store;
    bool went_back =
        store->epoch && record->epoch == store->epoch && record->sequence < store->sequence;
    bool replaced = went_back || (store->epoch && record->epoch != store->epoch);
    if (replaced)
        begin_rebuilding(router);

    store->mark_count = record->mark_count;
    if (record->mark_count)
        memcpy(store->marks, record->marks, record->mark_count * sizeof *store->marks);
    memcpy(store->forgotten, record->forgotten, sizeof store->forgotten);
    stale_review(router, replaced);
    if (router->audit)
        leads_note_marks(router, replaced ? 0 : store->sequence);
    if (record->audits != store->audits && !replaced)
        audit_note_another(router);
    store->audits = record->audits;
    store->epoch = went_back ? 0 : record->epoch; /* a new one tells the other fronts */
    store->sequence = record->sequence;
    if (record->active != store->active)
        store->followed_at = router->now;
    store->active = record->active;

    store->dirty = !store->epoch || store->has_audited;
    store->view.entries = 0;
    /* From the end, since the newest suspects come first in the record, and must here too. */
    for (size_t i = record->entry_count; i--;) {
        const struct router_entry *item = &record->entries[i];
        struct volume *volume = entry_volume(router, item);
        volume->pins++;
        take_item(router, volume, item);
        volume_unpin(router, volume);
        store->view.entries += !item->is_suspect;
    }
    sweep(router);
    creates_name_fences(router);
    record_expire_unrenewed(router);
}

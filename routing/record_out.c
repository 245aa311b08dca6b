/* Builds the next shared record: all that still stands, and entries for the calls that wait. */
#include "routing/internal.h"

/* Keeps one write from pushing out the marks that other fronts have yet to see. */
enum {
    MAX_NEW_ENTRIES = ROUTER_MAX_MARKS / 4
};
/* Creates time out as a matter of course, and must leave room for each other and for attaches. */
enum {
    BUDGET_FOR_CREATES = ROUTER_RECORD_BUDGET / 4 * 3,
    BUDGET_FOR_DOUBTFUL_CREATES = ROUTER_RECORD_BUDGET / 2,
    FEW_DOUBTFUL_CREATES = 16,
};

struct draft {
    struct router *router;
    uint64_t write; /* its number */
    struct router_entry *entries;
    size_t count, cost, cost_of_creates;
    bool full;
};

static size_t cost_in(const struct draft *draft, const struct router_entry *item,
                      const struct route *route)
{
    return router_entry_cost(item) +
           (route->counted_in == draft->write ? 0 : router_route_cost(&route->is));
}

static void include(struct draft *draft, struct entry *entry, struct router_entry item)
{
    draft->cost += cost_in(draft, &item, entry->route);
    draft->cost_of_creates +=
        !item.is_suspect && item.kind == ROUTER_CREATE ? router_entry_cost(&item) : 0;
    entry->route->counted_in = entry->seen_in = draft->write;
    draft->entries[draft->count++] = item;
}

static bool fits(const struct draft *draft, const struct router_entry *item,
                 const struct route *route, bool may_go_over)
{
    size_t share = may_go_over ? 33 : 32;
    return draft->count * 32 < ROUTER_MAX_ENTRIES * share &&
           (draft->cost + cost_in(draft, item, route)) * 32 <= ROUTER_RECORD_BUDGET * share;
}

/* To leave out what the record has would be to strike it. What it lacks, as after its loss, waits
 * for room ahead of any new call. */
static void include_if_it_can_be(struct draft *draft, struct entry *entry, struct router_entry item)
{
    if (entry->in_record || fits(draft, &item, entry->route, true))
        include(draft, entry, item);
    else
        draft->full = true;
}

static void include_standing(struct draft *draft, bool in_record)
{
    struct router *router = draft->router;
    struct fence *fence;
    TAILQ_FOREACH (fence, &router->fences, in_router) {
        if (!fence->relayed && fence->entry.in_record == in_record)
            include_if_it_can_be(draft, &fence->entry, entry_of_fence(fence));
    }
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        struct router_attempt *attempt = call->attempt;
        if (attempt && attempt->entry.route && !attempt->struck && !call->request.relayed &&
            attempt->entry.in_record == in_record)
            include_if_it_can_be(draft, &attempt->entry, entry_of_attempt(router, attempt));
    }
}

/* A volume's id can be longer than the room that its create was given for it. */
static void shed_long_ids(struct draft *draft)
{
    for (size_t i = draft->count; i-- && draft->cost * 32 > (size_t)ROUTER_RECORD_BUDGET * 33;) {
        struct router_entry *item = &draft->entries[i], bare = *item;
        bare.node = (struct router_bytes){0};
        if (item->kind == ROUTER_CREATE && router_entry_cost(&bare) < router_entry_cost(item)) {
            draft->cost -= router_entry_cost(item) - router_entry_cost(&bare);
            *item = bare;
        }
    }
}

static bool has_room(const struct draft *draft, const struct call *call, const struct route *route)
{
    struct router_entry item = {
        .kind = call->request.kind, .volume = call->request.volume, .node = call->request.node};
    if (call->repeat_of && call->repeat_of->created)
        item.node = call->repeat_of->created->id;
    if (item.kind == ROUTER_CREATE && !call->is_repeat &&
        draft->cost_of_creates >= BUDGET_FOR_CREATES)
        return false;
    /* A repeat may go over, by a little: it is how a record that is full of fences empties. */
    return !draft->full && fits(draft, &item, route, call->is_repeat);
}

/* Returns how many it admitted. */
static size_t include_new(struct draft *draft)
{
    struct router *router = draft->router;
    size_t admitted = 0;
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        if (!call->awaits_entry || admitted == MAX_NEW_ENTRIES)
            continue;
        struct router_replica *replica = choice_for_call(router, call);
        bool no_room = !has_room(draft, call, replica->route);
        if (no_room != call->no_room)
            call_wake(router, call);
        call->no_room = no_room;
        if (no_room)
            continue;
        call->awaits_entry = false;
        struct router_attempt *attempt = attempt_new(router, call, replica);
        attempt->entry.route = route_hold(replica->route);
        include(draft, &attempt->entry, entry_of_attempt(router, attempt));
        if (!call->is_repeat)
            stale_add_mark(router, &call->request);
        if (replica == router->active && replica->route->is.at.key)
            router->store.next_active = replica->route->is.at.key;
        admitted++;
    }
    return admitted;
}

static void include_suspects(struct draft *draft)
{
    struct suspect *suspect;
    TAILQ_FOREACH (suspect, &draft->router->suspects, in_router) {
        struct router_entry item = entry_of_suspect(suspect);
        suspect->left_out =
            draft->cost + cost_in(draft, &item, suspect->entry.route) > ROUTER_RECORD_BUDGET;
        if (!suspect->left_out)
            include(draft, &suspect->entry, item);
    }
}

static void send_draft(struct draft *draft)
{
    struct router *router = draft->router;
    struct store *store = &router->store;
    store->view.entries = draft->count;
    include_suspects(draft);
    creates_add_marks(router);
    store->next_epoch =
        store->epoch ? store->epoch : hash_mix(router->config.life + draft->write) | 1;
    store->next_audits = store->audits + store->has_audited;
    struct router_record record = {
        .audits = store->next_audits,
        .epoch = store->next_epoch,
        .sequence = store->sequence + 1,
        .active = store->next_active,
        .entries = draft->entries,
        .entry_count = draft->count,
        .marks = store->marks,
        .mark_count = store->mark_count,
    };
    memcpy(record.forgotten, store->forgotten, sizeof record.forgotten);
    store->doing = STORE_WRITING;
    store->dirty = false;
    router->actions.write_record(router->actions.context, &record);
}

static size_t cost_if_idle(const struct fence *fence)
{
    if (fence_is_listed(fence) || !fence->in_doubt || fence->relayed)
        return 0;
    struct router_entry item = entry_of_fence(fence);
    return router_entry_cost(&item);
}

/* A doubtful create that fences nothing yet can at worst leave a disk over, so the oldest give way.
 */
static void drop_surplus_creates(struct router *router)
{
    size_t cost = 0, count = 0;
    struct fence *fence, *next;
    TAILQ_FOREACH (fence, &router->fences, in_router) {
        size_t own = cost_if_idle(fence);
        cost += own;
        count += own > 0;
    }
    for (fence = TAILQ_FIRST(&router->fences);
         fence && cost > BUDGET_FOR_DOUBTFUL_CREATES && count > FEW_DOUBTFUL_CREATES;
         fence = next) {
        next = TAILQ_NEXT(fence, in_router);
        size_t own = cost_if_idle(fence);
        if (!own)
            continue;
        cost -= own;
        count--;
        router->stats.create_fences_dropped++;
        fence_expire(router, fence);
    }
}

bool record_write(struct router *router)
{
    struct store *store = &router->store;
    drop_surplus_creates(router);
    size_t capacity = router->stats.calls + router->stats.suspects + 1;
    struct route *route;
    LIST_FOREACH (route, &router->routes, in_router) {
        capacity += route->fences;
        route->counted_in = 0;
    }
    struct draft draft = {
        .router = router,
        .write = ++store->started, /* even if it is not sent, since entries now bear its number */
        .entries = router_allocate(router, capacity * sizeof *draft.entries),
    };
    include_standing(&draft, true);
    shed_long_ids(&draft);
    include_standing(&draft, false);

    const struct router_replica *failback = choice_fleet_failback(router);
    store->next_active = failback ? failback->route->is.at.key : store->active;
    store->wants_entries = false;
    size_t admitted = failback || router->now < store->closed_until ? 0 : include_new(&draft);
    bool writes = admitted || failback || store->dirty;
    if (writes)
        send_draft(&draft);
    router_release(router, draft.entries);
    return writes;
}

void record_note_saved(struct router *router)
{
    struct store *store = &router->store;
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        call->placed |= store->synced > call->arrived_in;
        if (call->attempt)
            call->attempt->entry.in_record = call->attempt->entry.seen_in == store->synced;
    }
    struct fence *fence;
    TAILQ_FOREACH (fence, &router->fences, in_router)
        fence->entry.in_record = fence->entry.seen_in == store->synced;
    struct suspect *suspect;
    TAILQ_FOREACH (suspect, &router->suspects, in_router)
        suspect->entry.in_record = suspect->entry.seen_in == store->synced;

    struct struck *next;
    for (struct struck *struck = LIST_FIRST(&store->struck); struck; struck = next) {
        next = LIST_NEXT(struck, in_store);
        if (struck->struck_in < store->synced) {
            LIST_REMOVE(struck, in_store);
            router_release(router, struck);
        }
    }
    creates_forget_before(router, store->synced);
    store->epoch = store->next_epoch;
    store->active = store->next_active;
    store->has_audited &= store->audits == store->next_audits;
    store->audits = store->next_audits;
    store->sequence++;
    record_expire_unrenewed(router);
}

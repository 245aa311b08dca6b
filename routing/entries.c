/* The ledger as it is stored: the entries of attempts and fences, and the suspects. */
#include "routing/internal.h"

/* What the encoding adds to an item's text, at most. A create's leaves room for the volume's id. */
enum {
    ENTRY_COST = 56,
    CREATED_COST = 128,
    SUSPECT_COST = 80,
    ROUTE_COST = 256,
    ESCAPE_COST = 6,
};

struct router_id entry_id(const struct entry *entry)
{
    return (struct router_id){entry->route->is.front, entry->number};
}

struct volume *entry_volume(struct router *router, const struct router_entry *entry)
{
    bool is_name = !entry->is_suspect && entry->kind == ROUTER_CREATE;
    return volume_get(router, is_name ? ROUTER_VOLUME_NAMES : 0, entry->volume);
}

struct router_entry entry_of_attempt(const struct router *router,
                                     const struct router_attempt *attempt)
{
    const struct call *call = attempt->call;
    return (struct router_entry){
        .route = &attempt->entry.route->is,
        .number = attempt->entry.number,
        .volume = call->volume->id,
        .node = call->repeat_of && call->repeat_of->created ? call->repeat_of->created->id
                                                            : call->request.node,
        .kind = call->request.kind,
        .renewals = router->store.renewals,
        .whole_volume = call->request.is_repair || fences_cover_volume(router),
    };
}

struct router_entry entry_of_fence(const struct fence *fence)
{
    return (struct router_entry){
        .route = &fence->entry.route->is,
        .number = fence->entry.number,
        .volume = fence->volume->id,
        .node = fence->created ? fence->created->id : fence->node,
        .kind = fence->kind,
        .renewals = fence->renewals,
        .in_doubt = fence->in_doubt,
        .whole_volume = fence->whole_volume,
    };
}

struct router_entry entry_of_suspect(const struct suspect *suspect)
{
    return (struct router_entry){
        .route = &suspect->entry.route->is,
        .number = suspect->entry.number,
        .volume = suspect->volume->id,
        .node = suspect->node,
        .is_suspect = true,
        .cause = suspect->cause,
        .code = suspect->code,
        .attached_to = suspect->attached_to,
    };
}

void entry_changed(struct router *router, struct router_entry entry, bool relayed)
{
    if (router->config.home == ROUTER_IN_FILE)
        router->actions.enter(router->actions.context, &entry);
    router->store.dirty |= is_shared(router, relayed);
}

void entry_strike(struct router *router, struct entry *entry, bool relayed)
{
    if (!entry->route)
        return;
    struct router_id id = entry_id(entry);
    route_drop(router, entry->route);
    entry->route = NULL;
    if (router->stopping)
        return;
    if (router->config.home == ROUTER_IN_FILE)
        router->actions.strike(router->actions.context, id);

    struct store *store = &router->store;
    bool being_written = store->doing == STORE_WRITING && entry->seen_in == store->started;
    if (!is_shared(router, relayed) || !(entry->in_record || being_written))
        return;
    store->dirty = true;
    if (id.front == router->config.life)
        return; /* this front knows all its own, so it will not take one back from the record */
    struct struck *struck = router_allocate(router, sizeof *struck);
    *struck = (struct struck){.id = id, .struck_in = store->started};
    LIST_INSERT_HEAD(&store->struck, struck, in_store);
}

void router_restore(struct router *router, router_time now, const struct router_entry *entry)
{
    router_set_clock(router, now);
    if (entry->is_suspect)
        suspect_adopt(router, entry_volume(router, entry), entry);
    else
        fence_adopt(router, entry, EARLIER_LIFE);
    router_settle(router);
}

void router_await_file(struct router *router, router_time now, bool is_awaited)
{
    router_set_clock(router, now);
    router->awaits_file = is_awaited;
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router)
        call_wake(router, call);
    router_settle(router);
}

void router_each_entry(const struct router *router,
                       void (*visit)(void *, const struct router_entry *), void *context)
{
    struct router_entry entry;
    const struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        if (call->attempt && call->attempt->entry.route) {
            entry = entry_of_attempt(router, call->attempt);
            visit(context, &entry);
        }
    }
    const struct fence *fence;
    TAILQ_FOREACH (fence, &router->fences, in_router) {
        entry = entry_of_fence(fence);
        visit(context, &entry);
    }
    const struct suspect *suspect;
    TAILQ_FOREACH_REVERSE (suspect, &router->suspects, suspect_list, in_router) {
        entry = entry_of_suspect(suspect);
        visit(context, &entry);
    }
}

static size_t cost_of(struct router_bytes text)
{
    size_t cost = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i], letter = byte | 0x20;
        bool plain =
            (byte >= '-' && byte <= ':') || (letter >= 'a' && letter <= 'z') || byte == '_';
        cost += plain ? 1 : ESCAPE_COST;
    }
    return cost;
}

static size_t cost_of_text(const char *text)
{
    return cost_of((struct router_bytes){(const uint8_t *)text, strlen(text)});
}

size_t router_entry_cost(const struct router_entry *entry)
{
    size_t cost = cost_of(entry->volume) + cost_of(entry->node) + cost_of(entry->attached_to);
    if (entry->is_suspect)
        return cost + SUSPECT_COST;
    return cost + ENTRY_COST +
           (entry->kind == ROUTER_CREATE && !entry->node.size ? CREATED_COST : 0);
}

size_t router_route_cost(const struct router_route *route)
{
    return ROUTE_COST + cost_of_text(route->front_host) + cost_of_text(route->replica) +
           cost_of_text(route->at.host) + cost_of_text(route->at.place) +
           cost_of_text(route->at.process);
}

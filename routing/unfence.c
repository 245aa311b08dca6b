/* The operator's word that a volume's doubtful calls are over. */
#include "routing/internal.h"

enum {
    MAX_UNFENCINGS = 16
};

/* With a shared ledger it waits for a read, lifts, and then waits for a write. */
struct unfencing {
    LIST_ENTRY(unfencing) in_store;
    void *user;
    struct router_bytes volume, node; /* owned */
    uint64_t asked_in;
    size_t lifted;
};

static struct fence *next_to_lift(const struct volume *volume, struct router_bytes node)
{
    struct fence *fence;
    LIST_FOREACH (fence, &volume->fences, in_volume) {
        if (!node.size || !fence->node.size || bytes_equal(fence->node, node))
            return fence;
    }
    return node.size ? NULL : LIST_FIRST(&volume->create_fences);
}

static size_t lift_all(struct router *router, struct router_bytes id, struct router_bytes node)
{
    struct volume *volume = volume_get(router, 0, id);
    volume->pins++;
    size_t lifted = 0;
    for (struct fence *fence; (fence = next_to_lift(volume, node)); lifted++) {
        fence_announce(router, fence);
        fence_lift(router, fence, ROUTER_PROOF_OPERATOR);
    }
    volume_unpin(router, volume);
    return lifted;
}

static void finish(struct router *router, struct unfencing *unfencing, const char *problem)
{
    LIST_REMOVE(unfencing, in_store);
    router->actions.unfenced(router->actions.context, unfencing->user, unfencing->lifted, problem);
    bytes_clear(router, &unfencing->volume);
    bytes_clear(router, &unfencing->node);
    router_release(router, unfencing);
}

void unfencings_advance(struct router *router, bool saved)
{
    const struct store *store = &router->store;
    struct unfencing *next;
    for (struct unfencing *each = LIST_FIRST(&store->unfencings); each; each = next) {
        next = LIST_NEXT(each, in_store);
        if (store->synced <= each->asked_in)
            continue;
        bool written = each->lifted && saved;
        if (!each->lifted)
            each->lifted = lift_all(router, each->volume, each->node);
        if (written || !each->lifted || !store->dirty)
            finish(router, each, NULL);
    }
}

void unfencings_fail(struct router *router, const char *problem)
{
    struct unfencing *next;
    for (struct unfencing *each = LIST_FIRST(&router->store.unfencings); each; each = next) {
        next = LIST_NEXT(each, in_store);
        finish(router, each, problem);
    }
}

void router_unfence(struct router *router, router_time now, struct router_bytes volume,
                    struct router_bytes node, void *user)
{
    router_set_clock(router, now);
    struct store *store = &router->store;
    size_t waiting = 0;
    struct unfencing *unfencing;
    LIST_FOREACH (unfencing, &store->unfencings, in_store)
        waiting++;

    if (router->config.home != ROUTER_IN_STORE) {
        router->actions.unfenced(router->actions.context, user, lift_all(router, volume, node),
                                 NULL);
    } else if (!store->started || router->stopping || waiting == MAX_UNFENCINGS) {
        router->actions.unfenced(router->actions.context, user, 0,
                                 store->started ? "this csimux is busy, or stopping"
                                                : router_store_view(router).problem);
    } else {
        unfencing = router_allocate(router, sizeof *unfencing);
        *unfencing = (struct unfencing){.user = user, .asked_in = store->started};
        bytes_assign(router, &unfencing->volume, volume);
        bytes_assign(router, &unfencing->node, node);
        LIST_INSERT_HEAD(&store->unfencings, unfencing, in_store);
        store->wants_read = true;
    }
    router_settle(router);
}

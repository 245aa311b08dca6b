/* The id that a create returned, on its way to the shared record.
 *
 * Other fronts may have creates of that name that this one has not heard of. So the id is kept
 * until a write succeeds. That write gives it to each of their entries, and its mark makes stale
 * each that has no entry yet. */
#include "routing/internal.h"

struct created {
    LIST_ENTRY(created) in_store;
    struct volume *name;    /* pinned */
    struct router_bytes id; /* owned */
    uint64_t answered_in;
};

void creates_note_id(struct router *router, const struct call *call, struct router_bytes id)
{
    if (!is_shared(router, call->request.relayed) || !call->caller_count || !id.size ||
        id.size > ROUTER_MAX_SHARED_ID)
        return;
    struct created *created = router_allocate(router, sizeof *created);
    *created = (struct created){.name = call->volume, .answered_in = router->store.started};
    created->name->pins++;
    bytes_assign(router, &created->id, id);
    LIST_INSERT_HEAD(&router->store.created, created, in_store);
    router->store.dirty = true;
}

void creates_name_fences(struct router *router)
{
    const struct created *created;
    LIST_FOREACH (created, &router->store.created, in_store) {
        struct fence *fence;
        LIST_FOREACH (fence, &created->name->fences, in_volume)
            fence_note_created(router, fence, created->id);
        router->store.dirty = true;
    }
}

void creates_add_marks(struct router *router)
{
    const struct created *created;
    LIST_FOREACH (created, &router->store.created, in_store)
        stale_add_mark(
            router, &(struct router_request){.kind = ROUTER_CREATE, .volume = created->name->id});
}

void creates_forget_before(struct router *router, uint64_t write)
{
    struct created *next;
    for (struct created *created = LIST_FIRST(&router->store.created); created; created = next) {
        next = LIST_NEXT(created, in_store);
        if (created->answered_in >= write)
            continue;
        LIST_REMOVE(created, in_store);
        volume_unpin(router, created->name);
        bytes_clear(router, &created->id);
        router_release(router, created);
    }
}

bool create_may_name_others(const struct fence *running)
{
    if (running->kind != ROUTER_CREATE || running->in_doubt || running->created)
        return false;
    const struct fence *other;
    LIST_FOREACH (other, &running->volume->fences, in_volume) {
        if (other != running && !other->created)
            return true;
    }
    const struct call *own = TAILQ_FIRST(&running->volume->queue);
    return own && own->attempt;
}

/* A call's way through the shared ledger: it goes only once the store has taken its entry, in a
 * write that would have failed had the record changed since this front looked for fences there. */
#include "routing/internal.h"

#define PATIENCE ROUTER_SECOND /* before a call that waits for the store counts as held */
/* For the id that another front's create has just returned to reach the record. */
#define TIME_TO_NOTE_ID (2 * ROUTER_SECOND)

bool admission_is_needed(const struct router *router, const struct call *call)
{
    return is_shared(router, call->request.relayed) && needs_ledger(call->request.kind);
}

/* To `node`, or if that is empty, to any. */
static bool another_front_attaches(const struct volume *volume, struct router_bytes node)
{
    const struct fence *fence = LIST_FIRST(&volume->fences);
    while (fence && (fence->origin != OTHER_FRONT || fence->kind != ROUTER_PUBLISH ||
                     (node.size && !bytes_equal(fence->node, node))))
        fence = LIST_NEXT(fence, in_volume);
    return fence != NULL;
}

void admission_note_arrival(struct router *router, struct call *call)
{
    call->arrived_in = router->store.started;
    router->store.wants_read = true;
    call->has_rival = call->request.kind == ROUTER_PUBLISH &&
                      another_front_attaches(call->volume, call->request.node);
    stale_note_arrival(router, call);
}

void admission_watch(struct router *router, const struct call *call)
{
    struct store *store = &router->store;
    if (store->watching_since == ROUTER_NEVER || call->arrived > store->watching_since)
        store->watching_since = call->arrived;
}

static void begin_waiting(struct router *router, struct call *call)
{
    if (call->waits_since != ROUTER_NEVER)
        return;
    call->waits_since = router->now;
    call->waits_in = router->store.started;
}

void admission_wait(struct router *router, struct call *call)
{
    begin_waiting(router, call);
    router_time held_at = call->waits_since + PATIENCE;
    if (call->no_room && !*router->store.problem)
        call_wait(router, call, ROUTER_WAIT_ROOM, ROUTER_NEVER);
    else if (*router->store.problem || router->now >= held_at)
        call_wait(router, call, ROUTER_WAIT_STORE, ROUTER_NEVER);
    else
        call_wait(router, call, ROUTER_WAIT_LEDGER, held_at);
}

static bool an_id_may_be_on_its_way(const struct router *router)
{
    const struct fence *fence = TAILQ_FIRST(&router->fences);
    while (fence && !create_may_name_others(fence))
        fence = TAILQ_NEXT(fence, in_router);
    return fence != NULL;
}

/* A delete undoes nothing, so it needs no entry: only fresh word that no create fences it.
 * A fence lifted here must first be out of the record, or another front could yet repeat it. */
static void request_for_delete(struct router *router, struct call *call)
{
    struct store *store = &router->store;
    begin_waiting(router, call);
    if (store->synced <= call->waits_in) {
        store->wants_read |= store->started == call->waits_in;
    } else if (router->now < store->closed_until || store->agreed <= store->create_struck_in ||
               (router->now < call->waits_since + TIME_TO_NOTE_ID &&
                an_id_may_be_on_its_way(router))) {
        admission_watch(router, call);
    } else {
        attempt_hand_over(router, attempt_new(router, call, choice_for_call(router, call)));
        return;
    }
    admission_wait(router, call);
}

void admission_request(struct router *router, struct call *call)
{
    if (call->request.kind == ROUTER_DELETE) {
        request_for_delete(router, call);
        return;
    }
    if (call->no_room || router->now < router->store.closed_until)
        admission_watch(router, call);
    router->store.wants_entries |= !call->no_room;
    call->awaits_entry = true;
    admission_wait(router, call);
}

/* The answer to a running call may be old news to a new caller: another front may have had
 * proof of its end, and sent its opposite since. So they merge only on word that is newer. */
static void merge_if_safe(struct router *router, struct call *call)
{
    if (call->attempt || call->repair || call->stale || router->store.synced <= call->arrived_in)
        return;
    struct call *before =
        queue_call_to_join(TAILQ_PREV(call, call_queue, in_volume), &call->request);
    if (!before || before->stale ||
        (before->attempt && before->attempt->written && !before->attempt->entry.in_record))
        return;
    router->stats.coalesced += call->caller_count;
    callers_move(router, call, before);
    call->merged = true;
    call_wake(router, before);
    call_drop(router, call);
}

void admission_conclude(struct router *router, bool saved)
{
    struct store *store = &router->store;
    router_time send_by = store->started_at + SEND_WINDOW;
    struct call *next;
    for (struct call *call = TAILQ_FIRST(&router->calls); call; call = next) {
        next = TAILQ_NEXT(call, in_router);
        if (!admission_is_needed(router, call))
            continue;
        call->has_rival |= store->synced > call->arrived_in &&
                           another_front_attaches(call->volume, (struct router_bytes){0});
        struct router_attempt *attempt = call->attempt;
        if (attempt && attempt->awaits_claims) {
            if (attempt->struck || !attempt->entry.in_record)
                attempt_cancel(router, attempt);
        } else if (attempt && !attempt->stream && saved && router->now < send_by) {
            attempt->send_by = send_by;
            attempt_hand_over(router, attempt);
        } else if (attempt && !attempt->written && (!attempt->stream || attempt->struck)) {
            attempt_cancel(router, attempt);
        }
        store->wants_entries |= call->awaits_entry;
        if (!call->attempt && (call->wait != ROUTER_WAIT_QUEUE || *store->problem))
            call_wake(router, call);
        else if (store->known && !call->is_repeat)
            merge_if_safe(router, call);
    }
}

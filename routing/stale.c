/* Refuses a call that another front may have overtaken.
 *
 * No clock is shared, so a call's arrival is placed among the record's writes: at the first word
 * from the store that follows it promptly, or else at the last word before it. From there on, each
 * new mark is checked against every call in hand. */
#include "routing/internal.h"

/* Too short for an orchestrator to give up on a call, finish it elsewhere, and send its opposite.
 */
#define PROMPT (500 * ROUTER_MILLISECOND)
/* After a pause, the time that it takes to read what has been waiting in sockets. */
#define JUST_AFTER ROUTER_SECOND

/* Fronts of different releases compare these, so they may not change. */
uint32_t stale_volume_mark(struct router_bytes volume)
{
    return (uint32_t)(hash_bytes(volume) & 0xffffff);
}

uint32_t stale_node_mark(struct router_bytes node)
{
    return node.size ? (uint32_t)(hash_bytes(node) % 0xffff + 1) : 0;
}

static struct router_mark mark_of(const struct router *router, const struct router_request *request)
{
    return (struct router_mark){
        .front = (uint32_t)router->config.life,
        .volume = stale_volume_mark(request->volume),
        .node = stale_node_mark(request->node),
        .kind = request->kind,
    };
}

static bool is_same_call(const struct router_mark *one, const struct router_mark *other)
{
    return one->volume == other->volume && one->node == other->node && one->kind == other->kind;
}

/* A create's name cannot be tied to a later delete, but that needs another create's answer. */
static bool overtakes(enum router_kind newer, enum router_kind late, bool same_node,
                      bool whole_volume)
{
    if (newer == ROUTER_CREATE || late == ROUTER_CREATE)
        return newer == late;
    return is_attachment(newer) && would_undo(late, newer, same_node, whole_volume);
}

static bool overtaken_since(const struct router *router, const struct router_request *request,
                            uint64_t sequence)
{
    const struct store *store = &router->store;
    struct router_mark own = mark_of(router, request);
    bool whole_volume = request->is_repair || fences_cover_volume(router);
    for (enum router_kind kind = 0; kind < ROUTER_KINDS; kind++) {
        if (store->forgotten[kind] > sequence && (overtakes(kind, own.kind, true, whole_volume) ||
                                                  overtakes(kind, own.kind, false, whole_volume)))
            return true;
    }
    for (size_t i = store->mark_count; i-- && store->marks[i].sequence > sequence;) {
        const struct router_mark *mark = &store->marks[i];
        bool same_node = !mark->node || !own.node || mark->node == own.node;
        if (mark->volume == own.volume && mark->front != own.front &&
            overtakes(mark->kind, own.kind, same_node, whole_volume))
            return true;
    }
    return false;
}

void stale_place(struct router *router, struct call *call, uint64_t sequence)
{
    call->placed = true;
    call->stale |=
        sequence > router->store.sequence || overtaken_since(router, &call->request, sequence);
}

bool stale_has_mark_since(const struct router *router, struct router_bytes volume,
                          uint64_t sequence)
{
    const struct store *store = &router->store;
    uint32_t hash = stale_volume_mark(volume);
    for (size_t i = store->mark_count; i-- && store->marks[i].sequence > sequence;) {
        if (store->marks[i].volume == hash)
            return true;
    }
    return store->forgotten[ROUTER_PUBLISH] > sequence ||
           store->forgotten[ROUTER_UNPUBLISH] > sequence;
}

static bool another_entered_since(const struct router *router, const struct router_request *request,
                                  uint64_t sequence)
{
    const struct store *store = &router->store;
    struct router_mark own = mark_of(router, request);
    for (size_t i = store->mark_count; i-- && store->marks[i].sequence > sequence;) {
        const struct router_mark *mark = &store->marks[i];
        if (is_same_call(mark, &own) && mark->front != own.front)
            return true;
    }
    return false;
}

/* A later call that would overtake a repair, which is to say any Publish of the volume. Or the same
 * Publish, if it is news: it may have succeeded only just before this one came. */
static void note_rival(const struct router *router, struct call *call, uint64_t sequence)
{
    if (!router->audit || call->request.kind != ROUTER_PUBLISH)
        return;
    struct router_request repair = {
        .kind = ROUTER_UNPUBLISH, .volume = call->request.volume, .is_repair = true};
    call->has_rival |= call->placed ? overtaken_since(router, &repair, sequence)
                                    : another_entered_since(router, &call->request, sequence);
}

void stale_review(struct router *router, bool replaced)
{
    const struct store *store = &router->store;
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router) {
        if (!has_entry(call->request.kind) || call->request.relayed || call->is_repeat)
            continue;
        call->placed |= router->now - call->arrived > PROMPT;
        if (call->placed && !call->stale)
            call->stale = replaced || overtaken_since(router, &call->request, store->sequence);
        note_rival(router, call, store->sequence);
        call->placed |= store->synced > call->arrived_in;
    }
}

void stale_note_pause(struct router *router, router_time began)
{
    struct store *store = &router->store;
    /* A second pause may have cut short the reading after the first. */
    if (began >= store->just_woke_until) {
        store->epoch_before_pause = store->epoch;
        store->sequence_before_pause = store->sequence;
    }
    store->just_woke_until = router->now + JUST_AFTER;
    struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router)
        call->placed = true;
}

void stale_note_arrival(struct router *router, struct call *call)
{
    const struct store *store = &router->store;
    if (router->now >= store->just_woke_until || !has_entry(call->request.kind))
        return;
    call->placed = true;
    call->stale = (store->epoch_before_pause && store->epoch_before_pause != store->epoch) ||
                  overtaken_since(router, &call->request, store->sequence_before_pause);
    note_rival(router, call, store->sequence_before_pause);
}

void stale_add_mark(struct router *router, const struct router_request *request)
{
    struct store *store = &router->store;
    struct router_mark mark = mark_of(router, request);
    mark.sequence = store->sequence + 1;

    size_t old = 0;
    for (const struct router_mark *each = store->marks; old < store->mark_count; old++, each++) {
        if (is_same_call(each, &mark) && each->front == mark.front)
            break;
    }
    if (old == ROUTER_MAX_MARKS) {
        old = 0;
        store->forgotten[store->marks[0].kind] = store->marks[0].sequence;
    }
    if (old < store->mark_count) {
        store->mark_count--;
        memmove(&store->marks[old], &store->marks[old + 1],
                (store->mark_count - old) * sizeof mark);
    }
    store->marks[store->mark_count++] = mark;
}

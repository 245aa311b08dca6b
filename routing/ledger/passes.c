/* A call's way to its entry. In the store it enters only as a write begins, and that write fails if
 * the record has changed since this front judged the call by it. */
#include "routing/ledger/private.h"

/* For the id that another front's create has just returned to reach the record. */
#define TIME_TO_NOTE_ID (2 * ROUTER_SECOND)

static struct pass *add(struct ledger *ledger, struct pass like)
{
    struct pass *pass = base_allocate(ledger->base, sizeof *pass);
    *pass = like;
    TAILQ_INSERT_TAIL(&ledger->passes, pass, in_ledger);
    LIST_INSERT_HEAD(&ledger->shelves[shelf_mark(pass->enter.key) % SHELVES], pass, on_shelf);
    return pass;
}

struct pass *pass_new(struct ledger *ledger, const struct router_request *request, uint32_t order,
                      void *user)
{
    if (!leaves_fence(request->kind) && request->kind != ROUTER_DELETE)
        return NULL;
    struct pass *pass = add(
        ledger, (struct pass){
                    .user = user,
                    .enter = {.does = ENTER,
                              .key = router_key_of(request->kind, request->volume, request->node),
                              .whole_volume = request->takes,
                              .any_node = request->is_repair ||
                                          (request->consent.life && is_in_store(ledger)),
                              .finishes = request->finishes,
                              .is_relayed = request->relayed,
                              .lister = ledger->lister,
                              .order = order},
                    .volume = request->volume,
                    .node = request->node,
                    .arrived = ledger->base->now,
                    .arrived_in = ledger->sync.started,
                    .looks_since = ROUTER_NEVER,
                    .follows_its_like = request->ticket.follows_its_like,
                    /* An exporter leaves the store to the front that sent the call. */
                    .is_shared = is_in_store(ledger) && !request->relayed,
                    .placed = request->is_repair || request->finishes,
                });
    if (pass->is_shared) {
        ledger->sync.wants_read = true;
        stale_note_arrival(ledger, pass);
    }
    return pass;
}

void pass_free(struct ledger *ledger, struct pass *pass)
{
    if (!pass)
        return;
    TAILQ_REMOVE(&ledger->passes, pass, in_ledger);
    LIST_REMOVE(pass, on_shelf);
    if (pass->woken)
        TAILQ_REMOVE(&ledger->woken, pass, in_woken);
    ledger->lacking_room -= pass->lacks_room;
    base_release(ledger->base, pass);
}

bool pass_is_stale(const struct pass *pass)
{
    return pass && pass->enter.is_overtaken;
}

bool pass_is_shared(const struct pass *pass)
{
    return pass && pass->is_shared;
}

bool pass_is_checked(const struct ledger *ledger, const struct pass *pass)
{
    return !pass_is_shared(pass) || ledger->sync.synced > pass->arrived_in;
}

bool pass_has_rival(const struct pass *pass)
{
    return pass->has_rival;
}

bool pass_is_blocked(const struct ledger *ledger, struct pass *pass)
{
    if (!pass || !(ledger->sync.awaits_file ||
                   (*ledger->sync.problem && (pass->is_shared || !is_in_store(ledger)))))
        return false;
    return pass->waits = true;
}

struct operation pass_operation(const struct ledger *ledger, const struct pass *pass,
                                struct route *route)
{
    struct operation enter = pass->enter;
    enter.route = route;
    enter.whole_volume |=
        (enter.any_node && SAFEGUARD(repair_covers_volume)) || ledger->base->traits.whole_volume;
    return enter;
}

/* Only another front's write can end this wait, so the record is read more often. */
static enum judgement watch(struct ledger *ledger, const struct pass *pass,
                            enum judgement judgement)
{
    struct sync *sync = &ledger->sync;
    if (sync->watching_since == ROUTER_NEVER || pass->arrived > sync->watching_since)
        sync->watching_since = pass->arrived;
    return judgement;
}

static enum judgement meet_fence(struct ledger *ledger, struct pass *pass, struct run *fence)
{
    bool is_anothers = pass->is_shared && !run_is_own(ledger->record, fence);
    if (is_anothers && !pass_is_checked(ledger, pass)) /* it may be long gone */
        return MUST_WAIT;
    record_learn_id(ledger->record, pass->volume);
    record_learn_id(ledger->record, pass->node);
    if (is_anothers && ledger->base->now - fence->notes.since >= SEND_WINDOW)
        fence_announce(ledger, fence);
    if (!pass->was_fenced)
        proofs_seek(ledger);
    pass->was_fenced = true;
    fence_note_held_up(ledger, fence);
    return is_anothers ? watch(ledger, pass, IS_FENCED) : IS_FENCED;
}

static bool awaits_an_id(const struct ledger *ledger, struct pass *pass)
{
    router_time now = ledger->base->now;
    pass->looks_since = earlier(pass->looks_since, now);
    return pass->enter.key.kind == ROUTER_DELETE && ledger->record->tally.awaited_creates &&
           now < pass->looks_since + TIME_TO_NOTE_ID;
}

enum judgement pass_judge(struct ledger *ledger, struct pass *pass,
                          const struct router_replica *replica)
{
    struct sync *sync = &ledger->sync;
    pass->enter.process = process_at(&pool_standing(replica)->at);
    struct operation enter = pass_operation(ledger, pass, route_to(ledger, replica));
    enum verdict verdict = record_judge(ledger->record, &enter);
    pass->waits = true;
    if (verdict == STALE)
        return IS_STALE;
    if (verdict == FENCED)
        return meet_fence(ledger, pass, record_fence(ledger->record, &enter));
    if (pass_is_blocked(ledger, pass))
        return MUST_WAIT;
    if (verdict == FULL) {
        ledger->lacking_room += !pass->lacks_room;
        pass->lacks_room = true;
        return watch(ledger, pass, HAS_NO_ROOM);
    }
    if (pass->is_shared && SAFEGUARD(write_before_send)) {
        if (awaits_an_id(ledger, pass) || ledger->base->now < sync->closed_until)
            return watch(ledger, pass, MUST_WAIT);
        sync->wants_entries |= sync->doing != BOARDING;
        if (sync->doing != BOARDING)
            return MUST_WAIT;
    }
    pass->waits = false;
    return MAY_ENTER;
}

static const struct run *fence_before(const struct ledger *ledger, const struct pass *pass)
{
    struct operation enter = pass_operation(ledger, pass, NULL);
    return record_fence(ledger->record, &enter);
}

bool pass_is_fenced(const struct ledger *ledger, struct pass *pass)
{
    if (!pass)
        return false;
    pass->waits = true;
    pass->enter.process = process_at(&pool_standing(pool_active(ledger->pool))->at);
    return fence_before(ledger, pass);
}

struct router_fence_view pass_fence(const struct ledger *ledger, const struct pass *pass)
{
    const struct run *fence = fence_before(ledger, pass);
    assert(fence);
    return fence_view(ledger, fence);
}

router_time pass_finish(struct ledger *ledger, const struct pass *pass, struct router_bytes *node)
{
    const struct row *row = fence_before(ledger, pass)->row;
    struct router_key key = row_key(row);
    bool is_its_node = key.node == pass->enter.key.node;
    if (pass->enter.key.kind != ROUTER_PUBLISH || pass->enter.is_relayed ||
        key.volume != pass->enter.key.volume || (key.node && !is_its_node && !row->node->is_known))
        return ROUTER_NEVER;
    *node = is_its_node ? pass->node : key.node ? row->node->id : (struct router_bytes){0};
    router_time at = settling_may_finish_at(ledger, row);
    if (at <= ledger->base->now)
        settling_put_off_finishing(ledger, key, false);
    return at;
}

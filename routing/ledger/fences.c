/* Runs as fences: what is said of them, and their two ways out, proof and expiry. */
#include "routing/ledger/private.h"

/* A running attempt's run lasts at least this long, since it is renewed no faster. */
#define SHORTEST_LEASE (6 * ROUTER_SECOND)

/* No clocks are compared. Another front's run is timed from when this one last saw it change. */
router_time fence_expires(const struct ledger *ledger, const struct run *run)
{
    if (!is_in_store(ledger) || run_is_own(ledger->record, run))
        return run->notes.doubted_at + ledger->base->config.fence_timeout;
    router_time timeout = run->route->is.fence_timeout;
    return later(ledger->sync.grace_until, run->in_doubt
                                               ? run->notes.doubted_at + timeout
                                               : later(run->notes.since, run->route->renewed_at) +
                                                     later(timeout, SHORTEST_LEASE));
}

struct router_replica *exporter_of(const struct ledger *ledger, const struct route *route)
{
    uint64_t life = route->is.at.exporter;
    struct router_replica *replica = life ? pool_next(ledger->pool, NULL) : NULL;
    while (replica && pool_standing(replica)->at.exporter != life)
        replica = pool_next(ledger->pool, replica);
    return replica;
}

static unsigned possible_proofs(const struct ledger *ledger, const struct run *run)
{
    const struct router_location *at = &run->route->is.at;
    const bool possible[ROUTER_PROOFS] = {
        [ROUTER_PROOF_ANSWER] = has_stream(run),
        [ROUTER_PROOF_ENDED] = at->process[0] || has_stream(run),
        [ROUTER_PROOF_EXPORTER] = exporter_of(ledger, run->route) != NULL,
        [ROUTER_PROOF_SAME_CALL] = at->key && !has_stream(run),
        [ROUTER_PROOF_PLACE] = at->place[0] && is_in_store(ledger),
        [ROUTER_PROOF_FRONT] = is_in_store(ledger) && !run_is_own(ledger->record, run),
        [ROUTER_PROOF_OPERATOR] = true,
    };
    unsigned proofs = 0;
    for (unsigned proof = 0; proof < ROUTER_PROOFS; proof++)
        proofs |= (unsigned)possible[proof] << proof;
    return proofs;
}

struct router_fence_view fence_view(const struct ledger *ledger, const struct run *run)
{
    const struct row *row = run->row;
    struct router_bytes none = {0}, node = row->node ? row->node->id : none;
    bool is_create = row->kind == ROUTER_CREATE;
    return (struct router_fence_view){
        .id = run_id(run),
        .kind = row->kind,
        .volume = !is_create           ? row->volume->id
                  : fences_any_id(row) ? bytes_in("*")
                                       : node,
        .node = is_create ? none : node,
        .name = is_create ? row->volume->id : none,
        .replica = run->notes.entry ? pool_standing(run->notes.entry->replica)->user : NULL,
        .route = &run->route->is,
        .since = run->notes.since,
        .expires = fence_expires(ledger, run),
        .in_doubt = run->in_doubt,
        .whole_volume = run->whole_volume || pool_traits(ledger->pool).whole_volume,
        .proofs = possible_proofs(ledger, run),
    };
}

void ledger_each_fence(const struct ledger *ledger, size_t limit,
                       void (*visit)(void *, const struct router_fence_view *), void *context)
{
    const struct run *run = TAILQ_FIRST(&ledger->record->runs);
    for (; run && limit; run = TAILQ_NEXT(run, in_record)) {
        if (run_is_fence(ledger->record, run) && row_is_listed(run->row)) {
            struct router_fence_view view = fence_view(ledger, run);
            visit(context, &view);
            limit--;
        }
    }
}

static void notify(struct ledger *ledger, const struct run *run, enum router_fence_change change,
                   enum router_proof proof)
{
    struct router_fence_view view = fence_view(ledger, run);
    if (change == ROUTER_FENCE_LIFTED)
        view.proofs = 1U << proof;
    ledger->actions.fence_changed(ledger->base->context, &view, change);
}

void fence_announce(struct ledger *ledger, struct run *run)
{
    if (run->notes.announced || !row_is_listed(run->row))
        return;
    run->notes.announced = true;
    ledger->base->stats.fences_in_doubt++;
    ledger->base->stats.fences_set++;
    notify(ledger, run, ROUTER_FENCE_SET, ROUTER_PROOFS);
}

void fence_note_gone(struct ledger *ledger, struct run *run, enum router_fence_change change,
                     enum router_proof proof)
{
    if (run->notes.announced) {
        ledger->base->stats.fences_in_doubt--;
        notify(ledger, run, change, proof);
    }
    passes_wake_at(ledger, run->row);
    struct entry *entry = run->notes.entry;
    if (!entry)
        return;
    entry->lapsed = true;
    timer_set(ledger->base, &entry->expiry, ROUTER_NEVER);
    /* A call that is running goes on to its answer. */
    if (entry->state != ENTRY_VOID && (!entry->channel || entry->run.in_doubt))
        entry_become(ledger, entry, ENTRY_VOID);
}

void fence_lift(struct ledger *ledger, struct run *run, enum router_proof proof)
{
    /* A front that dies never puts its runs in doubt, so nothing has been said of them yet. An
     * exporter also vouches for a live front's calls as they end, which is news only to one held
     * up.
     */
    if (!run_is_own(ledger->record, run) &&
        (proof != ROUTER_PROOF_EXPORTER || run->notes.has_held_up))
        fence_announce(ledger, run);
    fence_note_gone(ledger, run, ROUTER_FENCE_LIFTED, proof);
    ledger_apply(ledger, operation_on(run, CLOSE));
}

void fence_expire(struct ledger *ledger, struct run *run)
{
    struct operation expiry = operation_on(run, EXPIRE);
    expiry.lister = ledger->lister;
    expiry.order = run->notes.entry ? run->notes.entry->run.order : 0;
    if (run->notes.is_relayed)
        ledger_begin_new_life(ledger);
    struct router_stats *stats = &ledger->base->stats;
    ++*(row_is_listed(run->row) ? &stats->fences_expired : &stats->create_fences_dropped);
    fence_announce(ledger, run);
    fence_note_gone(ledger, run, ROUTER_FENCE_EXPIRED, ROUTER_PROOFS);
    ledger_apply(ledger, expiry);
    suspects_announce(ledger);
}

void fences_expire_others(struct ledger *ledger, router_time as_of)
{
    const struct tally *tally = &ledger->record->tally;
    if (!tally->doubts && !tally->others_running)
        return;
    FOREACH_SAFE (run, run, TAILQ_FIRST(&ledger->record->runs), TAILQ_NEXT, in_record) {
        if (!run_is_own(ledger->record, run) && as_of >= fence_expires(ledger, run))
            fence_expire(ledger, run);
    }
}

/* Runs as fences: what is said of them, and how they are let go, lifted and expired. */
#include "routing/ledger/private.h"

/* A running attempt's run lasts at least this long, since it is renewed no faster. */
#define SHORTEST_LEASE (6 * ROUTER_SECOND)
#define TIME_FOR_PROOF (5 * ROUTER_SECOND) /* before the operator is told to give one */

/* No clocks are compared. Another front's run is timed from when this one last saw it change. */
static router_time lease_ends(const struct ledger *ledger, const struct run *run)
{
    if (!is_in_store(ledger) || run_is_own(ledger->record, run))
        return run->notes.doubted_at + ledger->base->config.fence_timeout;
    router_time timeout = run->route->is.fence_timeout;
    return later(ledger->sync.grace_until, run->in_doubt
                                               ? run->notes.doubted_at + timeout
                                               : later(run->notes.since, run->route->renewed_at) +
                                                     later(timeout, SHORTEST_LEASE));
}

/* An exporter that forgot one attempt could vouch for no other, so it leaves that to the front. */
router_time fence_times_out(const struct ledger *ledger, const struct run *run)
{
    bool stays = run->let_go || run->notes.is_relayed ||
                 (run_guards_disk(run) && SAFEGUARD(guards_do_not_expire));
    return (run->let_go && !run_is_listed(run)) ||
                   (stays && !ledger->base->config.all_fences_expire)
               ? ROUTER_NEVER
               : lease_ends(ledger, run);
}

router_time streamless_since(const struct ledger *ledger, const struct run *run)
{
    if (run->notes.entry)
        return run->notes.entry->broken_at;
    if (is_predecessors(ledger, run->route))
        return ledger->seated_at;
    return run->notes.lost_at ? run->notes.lost_at : ROUTER_NEVER;
}

static bool has_exporter(const struct ledger *ledger, const struct route *route)
{
    const struct router_replica *replica = pool_next(ledger->pool, NULL);
    while (replica && !may_vouch_for(pool_standing(replica), route))
        replica = pool_next(ledger->pool, replica);
    return replica != NULL;
}

static bool is_settling(const struct ledger *ledger, const struct run *run)
{
    return run->let_go && !settling_is_paused(ledger, run);
}

static router_time leaves_at(const struct ledger *ledger, const struct run *run)
{
    return earlier(fence_times_out(ledger, run),
                   is_settling(ledger, run) ? settles_at(ledger, run) : ROUTER_NEVER);
}

static unsigned possible_proofs(const struct ledger *ledger, const struct run *run)
{
    const struct router_location *at = &run->route->is.at;
    bool is_held = !run->let_go, has_none = streamless_since(ledger, run) != ROUTER_NEVER;
    const bool possible[ROUTER_PROOFS] = {
        [ROUTER_PROOF_ANSWER] = is_held && run->notes.entry && !has_none,
        [ROUTER_PROOF_ENDED] = is_held && !at->exporter && (at->key || run->notes.entry),
        [ROUTER_PROOF_EXPORTER] = is_held && has_exporter(ledger, run->route),
        [ROUTER_PROOF_SAME_CALL] =
            run->let_go && (ledger->base->traits.ordered || run->row->kind == ROUTER_CREATE),
        [ROUTER_PROOF_PLACE] = is_held && at->place[0] && is_in_store(ledger),
        [ROUTER_PROOF_FRONT] = is_in_store(ledger) && !run_is_own(ledger->record, run),
        [ROUTER_PROOF_OPERATOR] = true,
        [ROUTER_PROOF_AWAKE] =
            is_held && has_none && !at->exporter && (at->process[0] || run->notes.time_given),
        [ROUTER_PROOF_SETTLED] = is_settling(ledger, run),
    };
    unsigned proofs = 0;
    for (unsigned proof = 0; proof < ROUTER_PROOFS; proof++)
        proofs |= (unsigned)possible[proof] << proof;
    return proofs;
}

static bool is_in_the_way(const struct ledger *ledger, const struct run *run)
{
    if (run->row->volume->digest == ANY_ID)
        return true;
    return run->notes.has_held_up && leaves_at(ledger, run) == ROUTER_NEVER &&
           run->notes.announced && ledger->base->now - run->notes.since >= TIME_FOR_PROOF;
}

struct router_fence_view fence_view(const struct ledger *ledger, const struct run *run)
{
    const struct row *row = run->row;
    const struct router_traits *traits = &ledger->base->traits;
    struct router_bytes none = {0}, node = row->node ? row->node->id : none;
    bool is_create = row->kind == ROUTER_CREATE, is_for_loss = row->volume->digest == ANY_ID;
    return (struct router_fence_view){
        .id = run_id(run),
        .key = row_key(row),
        .kind = row->kind,
        .volume = is_for_loss || fences_any_id(row) ? bytes_in("*")
                  : is_create                       ? node
                                                    : row->volume->id,
        .node = is_create ? none : node,
        .name = is_create ? row->volume->id : none,
        .lacks_id = !is_for_loss && !is_create && !row->volume->is_known,
        .replica = run->notes.entry ? pool_standing(run->notes.entry->replica)->user : NULL,
        .route = &run->route->is,
        .since = run->notes.since,
        .expires = leaves_at(ledger, run),
        .in_doubt = run->in_doubt,
        .let_go = run->let_go,
        .is_for_loss = is_for_loss,
        .is_in_the_way = is_in_the_way(ledger, run),
        .whole_volume = run->whole_volume || traits->whole_volume,
        .whole_node = traits->whole_node && !is_create,
        .proofs = possible_proofs(ledger, run),
    };
}

void ledger_each_fence(const struct ledger *ledger, size_t limit,
                       void (*visit)(void *, const struct router_fence_view *), void *context)
{
    const struct run *run = TAILQ_FIRST(&ledger->record->runs);
    for (; run && limit; run = TAILQ_NEXT(run, in_record)) {
        if (run_is_fence(ledger->record, run) && run_is_listed(run)) {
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
    if (proof != ROUTER_PROOFS)
        view.proofs = 1U << proof;
    ledger->actions.fence_changed(ledger->base->context, &view, change);
}

void fence_announce(struct ledger *ledger, struct run *run)
{
    if (run->notes.announced || !run_is_listed(run))
        return;
    run->notes.announced = true;
    ledger->base->stats.fences_in_doubt++;
    ledger->base->stats.fences_set++;
    notify(ledger, run, ROUTER_FENCE_SET, ROUTER_PROOFS);
}

void fence_note_held_up(struct ledger *ledger, struct run *run)
{
    run->notes.has_held_up = true;
    if (run->notes.was_in_the_way || !is_in_the_way(ledger, run))
        return;
    run->notes.was_in_the_way = true;
    notify(ledger, run, ROUTER_FENCE_IN_THE_WAY, ROUTER_PROOFS);
}

void fence_release_entry(struct ledger *ledger, const struct run *run)
{
    struct entry *entry = run->notes.entry;
    if (!entry)
        return;
    entry->lapsed = true;
    /* A call that is running goes on to its answer. */
    if (entry->state != ENTRY_VOID && (!entry->channel || entry->run.in_doubt))
        entry_become(ledger, entry, ENTRY_VOID);
}

void fence_note_gone(struct ledger *ledger, struct run *run, enum router_fence_change change,
                     enum router_proof proof)
{
    if (run->notes.announced) {
        ledger->base->stats.fences_in_doubt--;
        notify(ledger, run, change, proof);
        run->notes.announced = false;
    }
    passes_wake_at(ledger, run->row);
    fence_release_entry(ledger, run);
}

/* A front that dies never puts its runs in doubt, so nothing has been said of them yet. An exporter
 * also vouches for a live front's calls as they end, which is news only to one held up. */
static void announce_anothers(struct ledger *ledger, struct run *run, enum router_proof proof)
{
    if (!run_is_own(ledger->record, run) &&
        (proof != ROUTER_PROOF_EXPORTER || run->notes.has_held_up))
        fence_announce(ledger, run);
}

void fence_lift(struct ledger *ledger, struct run *run, enum router_proof proof)
{
    announce_anothers(ledger, run, proof);
    fence_note_gone(ledger, run, ROUTER_FENCE_LIFTED, proof);
    if (run->let_go || proof == ROUTER_PROOF_OPERATOR)
        suspects_note_settled(ledger, run->row, run);
    struct operation close = operation_on(run, CLOSE);
    close.spares_let_go = proof == ROUTER_PROOF_EXPORTER && !run->let_go;
    ledger_apply(ledger, close);
}

void fence_note_let_go(struct ledger *ledger, struct run *run, enum router_proof proof)
{
    if (!run_is_listed(run)) {
        fence_note_gone(ledger, run, ROUTER_FENCE_LIFTED, proof);
        return;
    }
    if (run->notes.announced)
        notify(ledger, run, ROUTER_FENCE_LET_GO, proof);
    fence_announce(ledger, run);
    passes_wake_at(ledger, run->row);
    fence_release_entry(ledger, run);
}

/* What can only leak is not worth the room that a live disk may need. */
static bool has_to_settle(const struct ledger *ledger, const struct run *run,
                          enum router_proof proof)
{
    if (run->row->kind == ROUTER_CREATE)
        return proof == ROUTER_PROOF_AWAKE || proof == ROUTER_PROOF_EXPORTER;
    return SAFEGUARD(settling) &&
           (run_guards_disk(run) ||
            (ledger->record->tally.doubts <= ledger->base->config.max_calls / 2 &&
             !record_is_short(ledger->record)));
}

void fence_let_go(struct ledger *ledger, struct run *run, enum router_proof proof)
{
    run->notes.driver_ended |= proof == ROUTER_PROOF_ENDED || proof == ROUTER_PROOF_PLACE;
    if (run->let_go)
        return;
    if (!has_to_settle(ledger, run, proof)) {
        fence_lift(ledger, run, proof);
        return;
    }
    announce_anothers(ledger, run, proof);
    /* One that is to stand for older runs must be there, whatever an exporter has said of it. */
    struct entry *entry = run->notes.entry && run->notes.entry->channel ? run->notes.entry : NULL;
    struct operation let_go = operation_on(run, entry && entry->follows_its_like ? KEEP : LET_GO);
    let_go.in_doubt = let_go.let_go = true;
    let_go.is_final |= run->notes.finishes || run->notes.is_relayed;
    ledger_apply(ledger, let_go);
    if (entry && entry->has_ended)
        settling_absorb(ledger, run, entry);
    fence_note_let_go(ledger, run, proof);
    proofs_seek(ledger);
}

void fence_expire(struct ledger *ledger, struct run *run)
{
    struct operation expiry = operation_on(run, EXPIRE);
    expiry.lister = ledger->lister;
    expiry.order = run->notes.order;
    if (run->notes.is_relayed && !run->let_go) {
        ledger_begin_new_life(ledger);
        ledger->has_forgotten = true;
    }
    struct router_stats *stats = &ledger->base->stats;
    ++*(row_is_listed(run->row) ? &stats->fences_expired : &stats->create_fences_dropped);
    fence_announce(ledger, run);
    fence_note_gone(ledger, run, ROUTER_FENCE_EXPIRED, ROUTER_PROOFS);
    ledger_apply(ledger, expiry);
    suspects_announce(ledger);
}

/* A run that nobody renews is in doubt, even if it may not expire. */
void fences_time_others(struct ledger *ledger, router_time as_of)
{
    const struct tally *tally = &ledger->record->tally;
    if (!tally->doubts && !tally->others_running)
        return;
    FOREACH_SAFE (run, run, TAILQ_FIRST(&ledger->record->runs), TAILQ_NEXT, in_record) {
        if (run_is_own(ledger->record, run))
            continue;
        if (as_of >= fence_times_out(ledger, run)) {
            fence_expire(ledger, run);
        } else if (!run->in_doubt && as_of >= lease_ends(ledger, run)) {
            ledger_apply(ledger, operation_on(run, DOUBT));
            fence_announce(ledger, run);
        }
    }
}

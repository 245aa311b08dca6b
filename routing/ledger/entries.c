/* This front's own attempts, each of which is a run in the record until it is known to be over. */
#include "routing/ledger/private.h"

static struct run *run_of(const struct ledger *ledger, const struct entry *entry)
{
    return run_find(row_find(ledger->record, entry->run.key),
                    (struct router_id){ledger->base->config.life, entry->run.number});
}

static void on_expired(void *ledger, struct timer *timer)
{
    struct run *run = run_of(ledger, CONTAINER_OF(timer, struct entry, expiry));
    assert(run);
    fence_expire(ledger, run);
}

static struct run *attach(struct ledger *ledger, struct entry *entry, const struct pass *pass)
{
    struct run *run = run_of(ledger, entry);
    assert(run);
    run->notes.entry = entry;
    name_learn(ledger->record, run->row->volume, pass->volume);
    name_learn(ledger->record, run->row->node, pass->node);
    return run;
}

struct entry *entry_new(struct ledger *ledger, struct pass *pass, struct router_replica *replica,
                        void *user)
{
    struct sync *sync = &ledger->sync;
    struct entry *entry = base_allocate(ledger->base, sizeof *entry);
    *entry = (struct entry){.user = user,
                            .replica = replica,
                            .run = pass_operation(ledger, pass, route_to(ledger, replica)),
                            .state = ENTRY_SAVED,
                            .saved_by = sync->started + 1,
                            .send_by = ROUTER_NEVER,
                            .broken_at = ROUTER_NEVER,
                            .expiry = {.fire = on_expired, .room = ledger}};
    entry->run.route->operations++;
    bool has_row = entry->run.key.kind != ROUTER_DELETE;
    if (has_row) {
        entry->run.number = ++ledger->next_number;
        ledger_apply(ledger, entry->run);
        attach(ledger, entry, pass);
        stale_note_entry(ledger, pass);
    }
    /* A delete rides a write too. That shows the record to be fresh, and takes out of it any fence
     * that was lifted here, which another front could otherwise yet repeat. */
    bool is_saved_first = pass->is_shared
                              ? SAFEGUARD(write_before_send)
                              : has_row && sync->file_is_behind && SAFEGUARD(file_before_send);
    if (is_saved_first) {
        assert(!pass->is_shared || sync->doing == BOARDING);
        entry->state = ENTRY_SAVING;
        TAILQ_INSERT_TAIL(&ledger->saving, entry, in_saving);
    }
    uint64_t key = entry->run.route->is.at.key;
    if (pass->is_shared && has_row && key && replica == pool_active(ledger->pool))
        sync->writing.active = key;
    return entry;
}

enum entry_state entry_state(const struct entry *entry)
{
    return entry ? entry->state : ENTRY_SAVED;
}

uint64_t entry_number(const struct entry *entry)
{
    return entry ? entry->run.number : 0;
}

bool entry_has_stood(const struct entry *entry)
{
    return !entry->lapsed;
}

bool entry_may_go(const struct ledger *ledger, const struct entry *entry)
{
    /* Proof is sought where the run says that it went. */
    return entry->state == ENTRY_SAVED && ledger->base->now < entry->send_by &&
           (!entry->run.number ||
            locations_equal(&entry->run.route->is.at, &pool_standing(entry->replica)->at));
}

void entry_note_written(struct ledger *ledger, struct entry *entry, uint64_t channel)
{
    assert(entry->state == ENTRY_SAVED && !entry->channel);
    assert(!entry->run.number || run_of(ledger, entry)); /* nothing goes that is not entered */
    entry->channel = channel;
    entry->written_at = ledger->base->now;
}

/* With no stream, whatever proves this attempt over proves so of an older one on its connection.
 * One run stands for both, so that a call which keeps timing out does not fill its row. */
static void absorb_older(struct ledger *ledger, const struct entry *entry)
{
    const struct run *newest = run_of(ledger, entry);
    if (!newest || !newest->in_doubt || has_stream(newest))
        return;
    FOREACH_SAFE (run, run, LIST_FIRST(&newest->row->runs), LIST_NEXT, in_row) {
        const struct entry *older = run->notes.entry;
        if (!older || !run->in_doubt || has_stream(run) || run->number >= newest->number ||
            run->route != newest->route || older->channel != entry->channel ||
            run->notes.is_relayed != newest->notes.is_relayed ||
            (run->whole_volume && !newest->whole_volume))
            continue;
        ledger->base->stats.fences_in_doubt -= run->notes.announced;
        run->notes.announced = false;
        fence_lift(ledger, run, ROUTER_PROOF_SAME_CALL);
    }
}

void entry_note_broken(struct ledger *ledger, struct entry *entry)
{
    entry->broken_at = ledger->base->now;
    absorb_older(ledger, entry);
}

void entry_doubt(struct ledger *ledger, struct entry *entry, const struct pass *pass)
{
    struct base *base = ledger->base;
    assert(entry->channel && entry->run.number && !entry->run.in_doubt);
    entry->run.does = KEEP;
    entry->run.in_doubt = true;
    ledger->entries_in_doubt++;
    ledger_apply(ledger, entry->run);
    struct run *run = attach(ledger, entry, pass);
    run->notes.since = base->now;
    timer_set(base, &entry->expiry, base->now + base->config.fence_timeout);
    fence_announce(ledger, run);
    absorb_older(ledger, entry);
    proofs_seek(ledger);
}

void entry_note_success(struct ledger *ledger, struct entry *entry, struct router_bytes created)
{
    struct operation success = entry->run;
    proofs_note_success(ledger, entry);
    if (success.key.kind != ROUTER_CREATE) {
        if (!success.is_relayed) /* only the front sees how a call ends, and keeps the list */
            suspects_disprove(ledger, &success);
        return;
    }
    success.does = NAME;
    success.key.node = router_key_of(ROUTER_DELETE, created, created).node;
    if (!success.key.node)
        return;
    const struct row *row = row_get(ledger->record, success.key);
    passes_wake_at(ledger, row);
    ledger_apply(ledger, success);
    name_learn(ledger->record, row->node, created);
    struct run *run;
    LIST_FOREACH (run, &row->runs, in_row) {
        if (run->in_doubt && run->notes.entry != entry)
            fence_announce(ledger, run);
    }
}

void entry_end(struct ledger *ledger, struct entry *entry, enum router_proof proof)
{
    struct run *run = run_of(ledger, entry);
    if (run && entry->channel && proof == ROUTER_PROOFS) {
        assert(
            ledger->base->stopping); /* nothing else gives up on an attempt that may be running */
        run->notes.entry = NULL;
        run->notes.is_left = true;
    } else if (run) {
        fence_lift(ledger, run, proof);
    }
    if (entry->state == ENTRY_SAVING)
        TAILQ_REMOVE(&ledger->saving, entry, in_saving);
    if (entry->has_news)
        TAILQ_REMOVE(&ledger->news, entry, in_news);
    timer_set(ledger->base, &entry->expiry, ROUTER_NEVER);
    ledger->entries_in_doubt -= entry->run.in_doubt;
    entry->run.route->operations--;
    base_release(ledger->base, entry);
}

size_t ledger_own_fences(const struct ledger *ledger)
{
    return is_in_store(ledger) ? ledger->entries_in_doubt : ledger->record->tally.doubts;
}

/* This front's own attempts, each of which is a run in the record until it is known to be over. */
#include "routing/ledger/private.h"

static struct run *run_of(const struct ledger *ledger, const struct entry *entry)
{
    return run_find(row_find(ledger->record, entry->run.key),
                    (struct router_id){ledger->base->config.life, entry->run.number});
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

static bool is_settling(const struct row *row)
{
    const struct run *run = LIST_FIRST(&row->runs);
    while (run && !run->let_go)
        run = LIST_NEXT(run, in_row);
    return run != NULL;
}

/* If this attempt is told that such a run is still under way, it stands for that one. */
static bool has_wide_run(const struct row *row)
{
    const struct run *run = row ? LIST_FIRST(&row->runs) : NULL;
    while (run && !(run->let_go && run->whole_volume))
        run = LIST_NEXT(run, in_row);
    return run != NULL;
}

static void note_what_is_settling(struct entry *entry, const struct row *own)
{
    const struct row *row;
    LIST_FOREACH (row, &own->volume->rows, in_volume) {
        if (!is_settling(row))
            continue;
        entry->follows_its_like |= row == own;
        if (own->kind == ROUTER_UNPUBLISH && row->kind == ROUTER_PUBLISH &&
            same_node(row_key(row).node, row_key(own).node))
            entry->follows_attach_to = row_key(row).node ? row_key(row).node : row_key(own).node;
    }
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
                            .made_in = ++ledger->base->next_id,
                            .saved_by = sync->started + 1,
                            .send_by = ROUTER_NEVER,
                            .broken_at = ROUTER_NEVER,
                            .follows_its_like = pass->follows_its_like};
    entry->run.route->operations++;
    bool has_row = entry->run.key.kind != ROUTER_DELETE;
    if (has_row) {
        entry->run.number = ++ledger->next_number;
        entry->run.whole_volume |=
            ledger->record->tally.doubts && has_wide_run(row_find(ledger->record, entry->run.key));
        ledger_apply(ledger, entry->run);
        const struct run *run = attach(ledger, entry, pass);
        if (ledger->record->tally.doubts)
            note_what_is_settling(entry, run->row);
    }
    uint64_t key = entry->run.route->is.at.key;
    if (ledger->base->traits.sticky) { /* where other calls leave the nodes' lists alone */
        if (key && is_attachment(entry->run.key.kind) && !pass->enter.is_relayed)
            caches_note_entry(ledger, key);
    } else if (has_row && key && pass->is_shared && replica == pool_active(ledger->pool)) {
        sync->writing.active = key;
    }
    /* A delete rides a write too, which shows the record to be fresh. */
    bool is_saved_first = pass->is_shared
                              ? SAFEGUARD(write_before_send)
                              : has_row && sync->file_is_behind && SAFEGUARD(file_before_send);
    if (is_saved_first) {
        assert(!pass->is_shared || sync->doing == BOARDING);
        entry->state = ENTRY_SAVING;
        TAILQ_INSERT_TAIL(&ledger->saving, entry, in_saving);
    }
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

bool entry_follows_an_attach(const struct entry *entry)
{
    return entry && entry->follows_attach_to;
}

bool entry_follows_its_like(const struct entry *entry)
{
    return entry && entry->follows_its_like;
}

bool entry_may_go(const struct ledger *ledger, const struct entry *entry)
{
    /* A create may have learned its id while the delete's write was out. */
    if (entry->run.key.kind == ROUTER_DELETE && record_fence(ledger->record, &entry->run))
        return false;
    /* Proof is sought where the run says that it went. */
    return entry->state == ENTRY_SAVED && ledger->base->now < entry->send_by &&
           (!entry->run.number ||
            locations_equal(&entry->run.route->is.at, &pool_standing(entry->replica)->at));
}

void entry_note_written(struct ledger *ledger, struct entry *entry, uint64_t channel,
                        router_time deadline)
{
    assert(entry->state == ENTRY_SAVED && !entry->channel);
    entry->channel = channel;
    if (!entry->run.number)
        return;
    struct run *run = run_of(ledger, entry);
    assert(run); /* nothing goes that is not entered */
    run->notes.time_given =
        deadline == ROUTER_NEVER ? deadline : later(deadline - ledger->base->now, 1);
}

void entry_note_broken(struct ledger *ledger, struct entry *entry)
{
    entry->broken_at = ledger->base->now;
    if (entry->run.in_doubt)
        proofs_seek(ledger);
}

void entry_doubt(struct ledger *ledger, struct entry *entry, const struct pass *pass)
{
    assert(entry->channel && entry->run.number && !entry->run.in_doubt);
    entry->run.does = KEEP;
    entry->run.in_doubt = true;
    ledger_apply(ledger, entry->run);
    struct run *run = attach(ledger, entry, pass);
    run->notes.since = ledger->base->now;
    fence_announce(ledger, run);
    if (run->let_go) /* on the word of another front, so there is nothing left to hear */
        fence_release_entry(ledger, run);
    proofs_seek(ledger);
}

static void note_created(struct ledger *ledger, const struct entry *entry,
                         struct router_bytes created)
{
    struct operation success = entry->run;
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

static void note_success(struct ledger *ledger, const struct entry *entry,
                         struct router_bytes created)
{
    settling_note_success(ledger, entry);
    if (entry->run.key.kind == ROUTER_CREATE)
        note_created(ledger, entry, created);
    else if (!entry->run.is_relayed) /* only the front sees how a call ends, and keeps the list */
        suspects_note_success(ledger, &entry->run, entry->follows_attach_to);
}

/* With any other code the driver may only have stopped waiting. */
bool code_is_verdict(int code)
{
    return code == ROUTER_OK || code == ROUTER_ABORTED || code == ROUTER_INVALID_ARGUMENT ||
           code == ROUTER_NOT_FOUND || code == ROUTER_ALREADY_EXISTS ||
           code == ROUTER_FAILED_PRECONDITION || code == ROUTER_RESOURCE_EXHAUSTED ||
           code == ROUTER_UNAUTHENTICATED || code == ROUTER_PERMISSION_DENIED ||
           code == ROUTER_UNIMPLEMENTED || !SAFEGUARD(failure_is_no_verdict);
}

void entry_note_answer(struct ledger *ledger, struct entry *entry, int code,
                       struct router_bytes created)
{
    if (code == ROUTER_OK)
        note_success(ledger, entry, created);
    /* ABORTED says that the earlier one is still under way, so its time starts again. An exporter
     * keeps that too, since the front may die before it hears. */
    bool is_pending = code == ROUTER_ABORTED && entry->follows_its_like && SAFEGUARD(aborted_waits);
    if (is_pending && !run_of(ledger, entry)) {
        entry->run.does = KEEP;
        ledger_apply(ledger, entry->run);
    }
    struct run *run = run_of(ledger, entry);
    if (!run)
        return;
    run->notes.entry = entry;
    entry->has_ended = true;
    run->notes.finishes &= !is_pending;
    if (code_is_verdict(code) && !is_pending)
        fence_lift(ledger, run, ROUTER_PROOF_ANSWER);
    else
        fence_let_go(ledger, run, ROUTER_PROOF_ANSWER);
    if (is_pending || entry->run.finishes)
        settling_put_off_finishing(ledger, entry->run.key, !is_pending && code != ROUTER_OK);
}

void entry_note_refused(struct ledger *ledger, struct entry *entry)
{
    struct run *run = run_of(ledger, entry);
    if (run)
        fence_lift(ledger, run, ROUTER_PROOF_ANSWER);
}

void entry_note_lost(struct ledger *ledger, struct entry *entry, bool was_by_driver)
{
    struct run *run = run_of(ledger, entry);
    entry->has_ended = true;
    if (run && was_by_driver) {
        fence_let_go(ledger, run, ROUTER_PROOF_ENDED);
    } else if (run) {
        ledger_apply(ledger, operation_on(run, DOUBT));
        run->notes.lost_at = later(ledger->base->now, 1);
        fence_announce(ledger, run);
        proofs_seek(ledger);
    }
}

void entry_free(struct ledger *ledger, struct entry *entry)
{
    struct run *run = run_of(ledger, entry);
    if (run && !entry->channel) {
        fence_lift(ledger, run, ROUTER_PROOF_ANSWER);
    } else if (run) {
        assert(run->in_doubt || ledger->base->stopping); /* or it would hold nothing back */
        run->notes.entry = NULL;
        run->notes.is_left = true;
    }
    if (entry->state == ENTRY_SAVING)
        TAILQ_REMOVE(&ledger->saving, entry, in_saving);
    if (entry->has_news)
        TAILQ_REMOVE(&ledger->news, entry, in_news);
    entry->run.route->operations--;
    base_release(ledger->base, entry);
}

size_t ledger_own_fences(const struct ledger *ledger)
{
    const struct tally *tally = &ledger->record->tally;
    return is_in_store(ledger) ? tally->own_doubts : tally->doubts;
}

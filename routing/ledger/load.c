/* Takes up a record that has just been read: that record, with this front's operations applied
 * again, becomes the ledger. That it lacks a run is by itself no word that the attempt is over. */
#include "routing/ledger/private.h"

/* For every front that has runs to notice that the record was lost, and put them back. */
#define TIME_TO_REBUILD (3 * ROUTER_SECOND)
enum {
    MAX_RESTORED = 100000 /* runs; far more than `max_calls` ever lets a front write */
};

/* A write of this front's may have succeeded unheard. It came next, and its run is still there. */
static bool was_entered_here(const struct ledger *ledger, const struct row *row)
{
    const struct run *run = LIST_FIRST(&row->runs);
    while (run && !(run_is_own(ledger->record, run) && run->number >= ledger->sync.first_unsaved))
        run = LIST_NEXT(run, in_row);
    return run && row->sequence == ledger->sync.read_before + 1;
}

static void note_new_marks(struct ledger *ledger, struct row *row)
{
    for (; row; row = TAILQ_NEXT(row, in_record)) {
        if (row->sequence <= ledger->sync.read_before || was_entered_here(ledger, row))
            continue;
        row->notes.others_sequence = row->sequence;
    }
}

/* One that changes nothing now has reached the store already, or been done by another front. */
static void apply_again(struct ledger *ledger, uint64_t sequence)
{
    FOREACH_SAFE (operation, each, TAILQ_FIRST(&ledger->operations), TAILQ_NEXT, in_ledger) {
        each->sequence = sequence;
        if (!record_apply(ledger->record, each))
            operation_drop(ledger, each);
    }
}

static struct run *same_run(const struct record *record, const struct run *run)
{
    return run_find(row_find(record, row_key(run->row)), run_id(run));
}

static bool must_be_kept(const struct ledger *ledger, const struct run *run, bool replaced)
{
    const struct entry *entry = run->notes.entry;
    /* After a loss, another front may have put it back as it stood long ago. */
    if (run->notes.is_relayed || (run_is_own(ledger->record, run) && same_run(ledger->record, run)))
        return true;
    if (entry && !entry->channel) /* it is simply not sent */
        return false;
    if (row_is_of_process(run->row)) /* it went with a write that failed, or has had its time */
        return replaced;
    const struct row *row = row_find(ledger->record, row_key(run->row));
    return replaced || (run_is_own(ledger->record, run) && !(row && row->lifted));
}

static void put_back_runs(struct ledger *ledger, const struct record *from, bool replaced)
{
    const struct run *run;
    TAILQ_FOREACH (run, &from->runs, in_record) {
        if (!must_be_kept(ledger, run, replaced))
            continue;
        if (run->notes.entry && !run->notes.is_relayed &&
            (replaced || !same_run(ledger->record, run)))
            run->notes.entry->lapsed = true;
        ledger_apply(ledger, operation_on(run, KEEP));
    }
}

static void put_back_suspects(struct ledger *ledger, const struct record *from)
{
    const struct suspect *each;
    TAILQ_FOREACH (each, &from->suspects, in_record) {
        if (!suspect_find(row_find(ledger->record, row_key(each->row)), each->cause, each->route))
            ledger_apply(ledger, operation_to_list(each));
    }
}

static void carry_ids(struct record *to, const struct record *from)
{
    for (const struct name *name = from->volumes; name; name = name->hh.next) {
        if (name->is_known)
            name_learn(to, name_find(to->volumes, name->digest), name->id);
    }
    for (const struct name *name = from->nodes; name; name = name->hh.next) {
        if (name->is_known)
            name_learn(to, name_find(to->nodes, name->digest), name->id);
    }
}

static void carry_row_notes(struct record *to, const struct row *old)
{
    for (; old; old = TAILQ_NEXT(old, in_record)) {
        struct row *row = row_find(to, row_key(old));
        if (row && !row->notes.others_sequence)
            row->notes.others_sequence = old->notes.others_sequence;
        if (row && old->is_mark && row->sequence == old->sequence)
            row->notes.closed_at = old->notes.closed_at;
    }
}

static void carry_suspect_notes(struct record *to, const struct record *from)
{
    const struct suspect *old;
    TAILQ_FOREACH_REVERSE (old, &from->suspects, suspect_list, in_record) {
        const struct row *row = row_find(to, row_key(old->row));
        for (struct suspect *each = suspect_find(row, old->cause, NULL); each;
             each = LIST_NEXT(each, in_row)) {
            const struct suspect *same = suspect_find(old->row, each->cause, each->route);
            if (each->cause != old->cause || (same && same != old))
                continue;
            each->notes = old->notes;
            if (!same || each->order != old->order)
                each->notes.raised_at = to->base->now;
            TAILQ_REMOVE(&to->suspects, each, in_record);
            TAILQ_INSERT_HEAD(&to->suspects, each, in_record);
        }
    }
}

static void carry_run_notes(struct ledger *ledger, const struct record *from)
{
    struct run *old;
    TAILQ_FOREACH (old, &from->runs, in_record) {
        struct run *run = same_run(ledger->record, old);
        if (!run) {
            fence_note_gone(ledger, old, ROUTER_FENCE_LIFTED, ROUTER_PROOF_FRONT);
            const struct row *row = row_find(ledger->record, row_key(old->row));
            if (row && old->let_go)
                suspects_note_settled(ledger, row, old);
            continue;
        }
        struct run_notes fresh = run->notes;
        run->notes = old->notes;
        if (run->in_doubt && !old->in_doubt)
            run->notes.doubted_at = fresh.doubted_at;
        if (run->let_go && !old->let_go) {
            run->notes.let_go_in = fresh.let_go_in;
            run->notes.settles_from = fresh.settles_from;
            fence_note_let_go(ledger, run, ROUTER_PROOF_FRONT);
        }
    }
}

static void review_runs(struct ledger *ledger)
{
    struct record *record = ledger->record;
    bool has_new_fence = false;
    FOREACH_SAFE (run, run, TAILQ_FIRST(&record->runs), TAILQ_NEXT, in_record) {
        /* Only this front knows that such a run was never sent, or has ended since. */
        if (run_is_own(record, run) && !run->notes.entry && !run->notes.is_left &&
            run->row->volume->digest != ANY_ID) {
            fence_lift(ledger, run, ROUTER_PROOF_ANSWER);
            continue;
        }
        has_new_fence |= run_is_fence(record, run) && run->notes.since == ledger->base->now;
        if (run->in_doubt)
            fence_announce(ledger, run);
    }
    if (has_new_fence)
        proofs_seek(ledger);
    suspects_announce(ledger);
    ledger_count(ledger);
    ledger->has_spare_routes = true;
}

void load_record(struct ledger *ledger, const struct router_record *stored)
{
    struct sync *sync = &ledger->sync;
    struct heading was = sync->seen;
    bool went_back = was.epoch && stored->epoch == was.epoch && stored->sequence < was.sequence;
    bool replaced = went_back || (was.epoch && stored->epoch != was.epoch) ||
                    (sync->expects_record && !stored->epoch);
    sync->expects_record = false;
    if (replaced) { /* someone deleted the record, or put an old one back */
        sync->closed_until = ledger->base->now + TIME_TO_REBUILD;
        sync->lost_epoch = was.epoch;
        ledger->actions.record_lost(ledger->base->context);
    }
    sync->read_before = replaced ? 0 : was.sequence;
    sync->seen =
        (struct heading){stored->epoch == sync->lost_epoch ? 0 : stored->epoch, stored->sequence,
                         stored->active, stored->audits, stored->follows_loss};
    /* Whichever front makes the record again, or finds that another has unawares, says so in it. */
    sync->owes_word_of_loss =
        (replaced || sync->owes_word_of_loss) && !(sync->seen.epoch && stored->follows_loss);
    if (!stored->active && ledger->base->traits.sticky)
        sync->seen.active = was.active;
    sync->another_audited |= stored->audits != was.audits && !replaced;
    sync->is_older = stored->is_older;

    struct record *old = ledger->record;
    struct record *record = ledger->record = record_new(ledger->base, &ledger->routes);
    record_import(record, &ledger->routes, stored);
    note_new_marks(ledger, TAILQ_FIRST(&record->rows));
    note_new_marks(ledger, TAILQ_FIRST(&record->marks));
    if (stored->sequence != was.sequence) /* no earlier write can land now */
        sync->first_unsaved = ledger->next_number + 1;
    sync->has_missed_rows = replaced || record->forgotten[ROUTER_PUBLISH] > sync->read_before ||
                            record->forgotten[ROUTER_UNPUBLISH] > sync->read_before;
    apply_again(ledger, stored->sequence + 1);
    put_back_runs(ledger, old, replaced);
    if (replaced)
        put_back_suspects(ledger, old);

    carry_ids(record, old);
    if (!replaced) {
        carry_row_notes(record, TAILQ_FIRST(&old->rows));
        carry_row_notes(record, TAILQ_FIRST(&old->marks));
    }
    carry_suspect_notes(record, old);
    carry_run_notes(ledger, old);
    record_free(old);
    review_runs(ledger);
    if (replaced && sync->owes_word_of_loss)
        ledger_note_loss(ledger);
    stale_review(ledger, replaced);
}

void ledger_take_seat(struct ledger *ledger, uint64_t seat)
{
    ledger->seat = seat;
    ledger->seated_at = ledger->base->now;
    struct route *route;
    LIST_FOREACH (route, &ledger->routes, in_ledger) {
        if (route->is.front == ledger->base->config.life)
            route->is.seat = seat;
    }
}

/* Whoever wrote the file is dead, so all that it had running is in doubt. */
bool ledger_restore(struct ledger *ledger, const struct router_record *part)
{
    if (!ledger->restored)
        ledger->restored = record_new(ledger->base, &ledger->routes);
    struct record *restored = ledger->restored;
    if (part) {
        record_import(restored, &ledger->routes, part);
        record_forget_marks(restored);
        if (part->active && !is_in_store(ledger))
            pool_follow(ledger->pool, ledger->sync.writing.active = part->active, false);
        return restored->tally.runs < MAX_RESTORED;
    }
    const struct run *run;
    TAILQ_FOREACH (run, &restored->runs, in_record) {
        struct operation keep = operation_on(run, KEEP);
        keep.in_doubt = true;
        keep.has_stood = !is_in_store(ledger);
        run->route->is.seat = ledger->seat;
        /* It may have been answered, with no time left to write the id that fences the others. */
        if (!run->in_doubt && !row_is_listed(run->row) && run->row->run_count > 1)
            keep.key.node = ANY_ID;
        ledger_apply(ledger, keep);
    }
    put_back_suspects(ledger, restored);
    carry_ids(ledger->record, restored);
    record_free(restored);
    ledger->restored = NULL;
    review_runs(ledger);
    return true;
}

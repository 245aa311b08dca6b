/* Finds the calls that another front may have overtaken.
 *
 * No clock is shared, so a call's arrival is placed among the record's writes: at the first word
 * from the store that follows it promptly, or else at the last word before it. From there on, each
 * row that another front enters is checked against every call in hand. */
#include "routing/ledger/private.h"

/* Too short for an orchestrator to give up on a call, finish it elsewhere, and send its opposite.
 */
#define PROMPT (500 * ROUTER_MILLISECOND)
/* After a pause, the time that it takes to read what has been waiting in sockets. */
#define JUST_AFTER ROUTER_SECOND
#define PAUSE (2 * PULSE) /* with no event for this long, the process was not running */

static bool covers_volume(const struct ledger *ledger, const struct pass *pass)
{
    return pass->enter.any_node || pass->enter.whole_volume || ledger->base->traits.whole_volume;
}

/* To `node`, or if that is 0, to any. */
static bool another_front_attaches(const struct record *record, uint64_t volume, uint32_t node)
{
    const struct name *name = record->tally.fences ? name_find(record->volumes, volume) : NULL;
    for (const struct row *row = name ? LIST_FIRST(&name->rows) : NULL; row;
         row = LIST_NEXT(row, in_volume)) {
        const struct run *run;
        LIST_FOREACH (run, &row->runs, in_row) {
            if (row->kind == ROUTER_PUBLISH && !run_is_own(record, run) && !run->let_go &&
                same_node(row_key(row).node, node))
                return true;
        }
    }
    return false;
}

/* A rival is a later call that would overtake a repair, which is to say any Publish of the volume.
 * Or the same Publish, if it is news: it may have succeeded only just before this one came. */
static bool has_rival_since(const struct record *record, const struct pass *pass, uint64_t sequence)
{
    struct router_key key = pass->enter.key;
    if (pass->placed)
        return record_overtakes(record, (struct router_key){ROUTER_UNPUBLISH, 0, key.volume}, true,
                                sequence);
    const struct row *same = row_find(record, key);
    return same && same->notes.others_sequence > sequence;
}

/* However prompt the word, a detach may be the duplicate of one that has only just succeeded, and
 * been followed by an attach. To refuse a new one instead costs a retry, and not a disk. */
static bool may_be_a_duplicate(const struct ledger *ledger, const struct pass *pass, uint64_t since)
{
    struct router_key key = pass->enter.key;
    const struct row *like = key.kind == ROUTER_UNPUBLISH ? row_find(ledger->record, key) : NULL;
    if (!like || !(pass->met_its_like || like->notes.others_sequence > since))
        return false;
    since = like->sequence > since ? like->sequence : since;
    const struct row *row = LIST_FIRST(&like->volume->rows);
    while (row && !(row->notes.others_sequence > since &&
                    overtakes(row_key(row), key, covers_volume(ledger, pass))))
        row = LIST_NEXT(row, in_volume);
    return row != NULL;
}

static void check(struct ledger *ledger, struct pass *pass, uint64_t since, bool replaced)
{
    struct operation *enter = &pass->enter;
    if (enter->key.kind == ROUTER_PUBLISH)
        pass->has_rival |= has_rival_since(ledger->record, pass, since);
    if (!leaves_fence(enter->key.kind) ||
        (!pass->placed && SAFEGUARD(prompt_word) && !may_be_a_duplicate(ledger, pass, since)))
        return;
    enter->is_overtaken |= SAFEGUARD(stale_check) &&
                           (replaced || record_overtakes(ledger->record, enter->key,
                                                         covers_volume(ledger, pass), since));
}

void stale_review(struct ledger *ledger, bool replaced)
{
    struct pass *pass;
    TAILQ_FOREACH (pass, &ledger->passes, in_ledger) {
        pass->placed |= ledger->base->now - pass->arrived > PROMPT;
        if (pass->is_shared)
            check(ledger, pass, ledger->sync.read_before, replaced);
    }
}

void stale_note_word(struct ledger *ledger, struct pass *pass)
{
    if (ledger->sync.synced <= pass->arrived_in)
        return;
    pass->placed = true;
    pass->has_rival |= another_front_attaches(ledger->record, pass->enter.key.volume, 0);
}

void ledger_note_time(struct ledger *ledger, router_time before)
{
    struct sync *sync = &ledger->sync;
    router_time now = ledger->base->now;
    if (!is_in_store(ledger) || !before || !SAFEGUARD(pause_rule) ||
        !(ledger->actions.was_stopped(ledger->base->context) || now - before > PAUSE))
        return;
    /* A second pause may have cut short the reading after the first. */
    if (before >= sync->just_woke_until)
        sync->before_pause = sync->seen;
    sync->just_woke_until = now + JUST_AFTER;
    struct pass *pass;
    TAILQ_FOREACH (pass, &ledger->passes, in_ledger)
        pass->placed = true;
}

void stale_note_arrival(struct ledger *ledger, struct pass *pass)
{
    const struct sync *sync = &ledger->sync;
    const struct row *like = row_find(ledger->record, pass->enter.key);
    for (const struct run *run = like ? LIST_FIRST(&like->runs) : NULL; run;
         run = LIST_NEXT(run, in_row))
        pass->met_its_like |= !run->let_go;
    pass->has_rival =
        another_front_attaches(ledger->record, pass->enter.key.volume, pass->enter.key.node);
    if (ledger->base->now >= sync->just_woke_until)
        return;
    pass->placed = true;
    check(ledger, pass, sync->before_pause.sequence,
          sync->before_pause.epoch && sync->before_pause.epoch != sync->seen.epoch);
}

void stale_note_entry(struct ledger *ledger, const struct pass *pass)
{
    if (is_attachment(pass->enter.key.kind))
        ledger->entered_at[pass->enter.key.volume % SHELVES] = ledger->moment;
}

uint64_t ledger_moment(struct ledger *ledger)
{
    return ++ledger->moment;
}

bool ledger_entered_since(const struct ledger *ledger, struct router_bytes volume, uint64_t moment)
{
    struct router_key key = router_key_of(ROUTER_PUBLISH, volume, (struct router_bytes){0});
    return ledger->all_entered_at >= moment || ledger->entered_at[key.volume % SHELVES] >= moment;
}

static bool is_taken_back(const struct row *detach)
{
    const struct row *row = LIST_FIRST(&detach->volume->rows);
    while (row && !(row->kind == ROUTER_PUBLISH && row->sequence > detach->sequence &&
                    same_node(row_key(row).node, row_key(detach).node)))
        row = LIST_NEXT(row, in_volume);
    return row != NULL;
}

void ledger_each_new_detach(const struct ledger *ledger, void (*visit)(void *, struct router_key),
                            void *context)
{
    for (const struct name *volume = ledger->record->volumes; volume; volume = volume->hh.next) {
        const struct row *row;
        LIST_FOREACH (row, &volume->rows, in_volume) {
            if (row->kind == ROUTER_UNPUBLISH &&
                row->notes.others_sequence > ledger->sync.read_before && !is_taken_back(row))
                visit(context, row_key(row));
        }
    }
}

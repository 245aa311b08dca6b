/* The attachments that may be stuck. They inform the operator, and give the audit leads. */
#include "routing/ledger/private.h"

/* NULL if unknown, or all. */
static const struct name *suspect_holder(const struct suspect *suspect)
{
    /* ALREADY_EXISTS means that this node has it; any other refusal, that another does. */
    bool elsewhere =
        suspect->cause == ROUTER_PUBLISH_REFUSED && suspect->code != ROUTER_ALREADY_EXISTS;
    return elsewhere ? suspect->last_seen_on : suspect->row->node;
}

static bool is_cleared_by(const struct suspect *suspect, const struct operation *success)
{
    /* A slow attach that lands after its detach gave up is the very case to keep listed. */
    if (is_after(suspect->notes.own_order, success->order) || suspect->cause == ROUTER_TWINS)
        return false;
    struct router_key key = success->key;
    if (key.kind == ROUTER_DELETE || (key.kind == ROUTER_UNPUBLISH && !key.node))
        return true;
    const struct name *holder = suspect_holder(suspect);
    uint32_t named = row_key(suspect->row).node;
    /* After a Publish, the node is meant to have the volume: detaching it would do harm. */
    if (key.kind == ROUTER_PUBLISH && same_node(named, key.node))
        return true;
    if (key.kind == ROUTER_UNPUBLISH && suspect->cause == ROUTER_PUBLISH_REFUSED && !holder)
        return named != key.node; /* the holder is unknown, but is another node */
    return holder && holder->digest == key.node;
}

static bool is_listed(const struct suspect *suspect)
{
    return suspect->cause != ROUTER_TWINS &&
           suspect == suspect_find(suspect->row, suspect->cause, NULL);
}

static struct router_bytes id_of(const struct name *name)
{
    return name ? name->id : (struct router_bytes){0};
}

static router_time running_since(const struct row *row)
{
    const struct run *run = row->kind == ROUTER_UNPUBLISH ? LIST_FIRST(&row->runs) : NULL;
    while (run && run->in_doubt)
        run = LIST_NEXT(run, in_row);
    return run ? run->notes.since : ROUTER_NEVER;
}

static struct router_suspect_view view_of(const struct suspect *suspect)
{
    const struct name *holder = suspect_holder(suspect);
    return (struct router_suspect_view){
        .may_yet_land = suspect->cause == ROUTER_PUBLISH_UNFINISHED && suspect->row->run_count,
        .running_since = running_since(suspect->row),
        .cause = suspect->cause,
        .volume = suspect->row->volume->id,
        .node = id_of(suspect->row->node),
        .attached_to = id_of(suspect->last_seen_on),
        .detach_from = id_of(holder),
        .lacks_id = !suspect->row->volume->is_known || (holder && !holder->is_known),
        .code = suspect->code,
        .route = &suspect->route->is,
        .since = suspect->notes.since,
    };
}

void ledger_each_suspect(const struct ledger *ledger, size_t limit,
                         void (*visit)(void *, const struct router_suspect_view *), void *context)
{
    const struct suspect *suspect = TAILQ_LAST(&ledger->record->suspects, suspect_list);
    for (; suspect && limit; suspect = TAILQ_PREV(suspect, suspect_list, in_record)) {
        struct router_suspect_view view = view_of(suspect);
        if (is_listed(suspect)) {
            visit(context, &view);
            limit--;
        }
    }
}

/* The new ones are last. */
void suspects_announce(struct ledger *ledger)
{
    struct suspect *suspect, *first = NULL;
    TAILQ_FOREACH_REVERSE (suspect, &ledger->record->suspects, suspect_list, in_record) {
        if (suspect->notes.announced)
            break;
        first = suspect;
    }
    for (suspect = first; suspect; suspect = TAILQ_NEXT(suspect, in_record)) {
        suspect->notes.announced = true;
        struct router_suspect_view view = view_of(suspect);
        if (is_listed(suspect))
            ledger->actions.suspect_added(ledger->base->context, &view);
    }
}

static void clear(struct ledger *ledger, const struct suspect *suspect)
{
    ledger_apply(ledger, (struct operation){.does = CLEAR,
                                            .key = row_key(suspect->row),
                                            .lister = suspect->route,
                                            .order = suspect->order,
                                            .cause = suspect->cause});
}

/* While no write takes them, failures must not pile up: the latest for a row stands for all. */
static void make_way(struct ledger *ledger, const struct operation *raise)
{
    struct operation *oldest = NULL;
    size_t position = 0, count = 0;
    FOREACH_SAFE (operation, each, TAILQ_FIRST(&ledger->operations), TAILQ_NEXT, in_ledger) {
        if (position++ < ledger->being_written || each->does != SUSPECT)
            continue;
        if (each->cause == raise->cause && memcmp(&each->key, &raise->key, sizeof each->key) == 0)
            operation_drop(ledger, each);
        else if (count++ == 0)
            oldest = each;
    }
    if (count >= ROUTER_MAX_SUSPECTS)
        operation_drop(ledger, oldest);
}

void ledger_suspect(struct ledger *ledger, const struct pass *pass, enum router_suspicion cause,
                    int code, struct router_bytes last_seen_on)
{
    if (pass->volume.size > ROUTER_MAX_REMEMBERED_ID ||
        pass->node.size > ROUTER_MAX_REMEMBERED_ID) {
        ledger->base->stats.suspects_dropped++;
        return;
    }
    struct operation raise = pass->enter;
    raise.does = SUSPECT;
    raise.cause = cause;
    raise.code = code;
    raise.last_seen_on = router_key_of(raise.key.kind, pass->volume, last_seen_on).node;
    if (*ledger->sync.problem || ledger->sync.is_older || !ledger->sync.known)
        make_way(ledger, &raise);
    ledger_apply(ledger, raise);
    const struct row *row = row_find(ledger->record, raise.key);
    FOREACH_SAFE (suspect, each, LIST_FIRST(&row->suspects), LIST_NEXT, in_row) {
        if (each->cause == cause && each->route != raise.lister)
            clear(ledger, each);
    }
    record_learn_id(ledger->record, pass->volume);
    record_learn_id(ledger->record, pass->node);
    record_learn_id(ledger->record, last_seen_on);
    suspects_announce(ledger);
}

static const struct row *first_row(const struct ledger *ledger, struct router_bytes volume)
{
    struct router_key key = router_key_of(ROUTER_PUBLISH, volume, (struct router_bytes){0});
    const struct name *name = name_find(ledger->record->volumes, key.volume);
    return name ? LIST_FIRST(&name->rows) : NULL;
}

/* Just those that are listed now: the write may come much later, and meet newer ones. */
static void disprove(struct ledger *ledger, const struct operation *success, bool follows_an_attach)
{
    const struct record *record = ledger->record;
    const struct name *volume =
        record->tally.suspects ? name_find(record->volumes, success->key.volume) : NULL;
    for (struct row *row = volume ? LIST_FIRST(&volume->rows) : NULL; row;
         row = LIST_NEXT(row, in_volume)) {
        FOREACH_SAFE (suspect, each, LIST_FIRST(&row->suspects), LIST_NEXT, in_row) {
            if (is_cleared_by(each, success) &&
                !(follows_an_attach && each->cause == ROUTER_PUBLISH_UNFINISHED))
                clear(ledger, each);
        }
    }
}

size_t suspects_dismiss(struct ledger *ledger, struct router_key subject)
{
    size_t count = 0;
    const struct name *volume = name_find(ledger->record->volumes, subject.volume);
    for (struct row *row = volume ? LIST_FIRST(&volume->rows) : NULL; row;
         row = LIST_NEXT(row, in_volume)) {
        FOREACH_SAFE (suspect, each, LIST_FIRST(&row->suspects), LIST_NEXT, in_row) {
            const struct name *holder = suspect_holder(each);
            if (each->cause == ROUTER_TWINS || (subject.node && row_key(row).node != subject.node &&
                                                !(holder && holder->digest == subject.node)))
                continue;
            count += is_listed(each);
            clear(ledger, each);
        }
    }
    return count;
}

static void list_unless_listed(struct ledger *ledger, struct router_key key,
                               enum router_suspicion cause, uint32_t order)
{
    if (!suspect_find(row_find(ledger->record, key), cause, NULL))
        ledger_apply(ledger, (struct operation){.does = SUSPECT,
                                                .key = key,
                                                .lister = ledger->lister,
                                                .order = order,
                                                .cause = cause});
}

static void list_unfinished(struct ledger *ledger, const struct operation *detach, uint32_t node)
{
    ledger->base->stats.attaches_given_up++;
    list_unless_listed(ledger, (struct router_key){ROUTER_PUBLISH, node, detach->key.volume},
                       ROUTER_PUBLISH_UNFINISHED, detach->order);
}

/* Its front may have died, or taken its failure for a refusal. If another front has tried the
 * attach since, that one knows better. */
static void list_if_it_may_have_landed(struct ledger *ledger, const struct row *row,
                                       const struct run *run)
{
    if (!is_in_store(ledger) || row->kind != ROUTER_PUBLISH || row_is_of_process(row) ||
        run->notes.is_relayed || run->notes.is_outdone ||
        row->notes.others_sequence > run->notes.row_sequence || !SAFEGUARD(settled_is_listed))
        return;
    list_unless_listed(ledger, row_key(row), ROUTER_PUBLISH_UNFINISHED, 0);
    suspects_announce(ledger);
}

static struct router_key key_of_twins(struct router_bytes volume)
{
    return router_key_of(ROUTER_PUBLISH, volume, (struct router_bytes){0});
}

void ledger_note_twins(struct ledger *ledger, struct router_bytes volume)
{
    list_unless_listed(ledger, key_of_twins(volume), ROUTER_TWINS, 0);
    suspects_announce(ledger);
}

bool ledger_knows_of_twins(const struct ledger *ledger, struct router_bytes volume)
{
    return ledger->record->tally.suspects &&
           suspect_find(row_find(ledger->record, key_of_twins(volume)), ROUTER_TWINS, NULL);
}

/* A driver says OK to a detach when it sees no attachment, though the provider may yet make one. */
void suspects_note_success(struct ledger *ledger, const struct operation *success,
                           uint32_t follows_attach_to)
{
    disprove(ledger, success, follows_attach_to != 0);
    if (!follows_attach_to || !SAFEGUARD(unfinished_is_listed))
        return;
    list_unfinished(ledger, success, follows_attach_to); /* which may have settled since */
    const struct name *volume = name_find(ledger->record->volumes, success->key.volume);
    for (const struct row *row = volume && !success->key.node ? LIST_FIRST(&volume->rows) : NULL;
         row; row = LIST_NEXT(row, in_volume)) {
        if (row->kind == ROUTER_PUBLISH && row->run_count)
            list_unfinished(ledger, success, row_key(row).node);
    }
    suspects_announce(ledger);
}

/* Only a look that begins from now on can disprove them. */
void suspects_note_settled(struct ledger *ledger, const struct row *row, const struct run *run)
{
    list_if_it_may_have_landed(ledger, row, run);
    struct suspect *suspect;
    LIST_FOREACH (suspect, &row->suspects, in_row) {
        if (suspect->cause == ROUTER_PUBLISH_UNFINISHED)
            suspect->notes.raised_at = ledger->base->now;
    }
}

bool ledger_has_open_row(const struct ledger *ledger, struct router_bytes volume)
{
    for (const struct row *row = first_row(ledger, volume); row; row = LIST_NEXT(row, in_volume)) {
        const struct run *run;
        LIST_FOREACH (run, &row->runs, in_row) {
            if (is_attachment(row->kind) && run_is_listed(run))
                return true;
        }
    }
    return false;
}

void ledger_each_suspect_of(const struct ledger *ledger, struct router_bytes volume,
                            void (*visit)(void *, const struct router_suspect_view *),
                            void *context)
{
    for (const struct row *row = first_row(ledger, volume); row; row = LIST_NEXT(row, in_volume)) {
        const struct suspect *suspect;
        LIST_FOREACH (suspect, &row->suspects, in_row) {
            struct router_suspect_view view = view_of(suspect);
            visit(context, &view);
        }
    }
}

void ledger_learn_id(struct ledger *ledger, struct router_bytes id, bool is_attached)
{
    if (!ledger->record->tally.rows)
        return;
    record_learn_id(ledger->record, id);
    for (const struct row *row = is_attached ? first_row(ledger, id) : NULL; row;
         row = LIST_NEXT(row, in_volume)) {
        struct suspect *suspect;
        LIST_FOREACH (suspect, &row->suspects, in_row)
            suspect->notes.raised_at = ledger->base->now;
    }
}

void ledger_clear_suspects(struct ledger *ledger, router_time raised_before,
                           bool (*is_disproved)(const void *, const struct router_suspect_view *),
                           const void *context)
{
    FOREACH_SAFE (suspect, each, TAILQ_FIRST(&ledger->record->suspects), TAILQ_NEXT, in_record) {
        struct router_suspect_view view = view_of(each);
        if (each->notes.raised_at < raised_before && !view.may_yet_land &&
            is_disproved(context, &view))
            clear(ledger, each);
    }
}

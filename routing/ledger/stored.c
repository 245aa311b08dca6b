/* The record to and from its stored form, and what gives way when that has no room. Open rows never
 * do. After them come suspects and their ids, then marks, and then the ids of open rows. */
#include "routing/ledger/record.h"

/* A front with a call in hand reads the record every second, and has to see each mark. */
#define MARK_LIFE (3 * ROUTER_SECOND)
enum {
    FEW_MARKS = 64,         /* which stay, however old */
    SMALL_RECORD = 3584,    /* the ids of calls that run as usual may bring it up to this */
    MAX_IDS = 96 * 1024,    /* bytes of them in the store, of which suspects may take half */
    MAX_FILE_IDS = 8 << 20, /* in one write to the file */
};

void record_import(struct record *record, struct routes *routes, const struct router_record *stored)
{
    const struct router_route *last = NULL;
    struct route *route = NULL;
    for (size_t i = 0; i < stored->item_count; i++) {
        const struct router_item *item = &stored->items[i];
        if (item->is == ROUTER_ROW) {
            struct row *row = row_get(record, item->key);
            row_empty(record, row);
            row->sequence = item->sequence;
            row->lifted = item->lifted;
            continue;
        }
        if (item->route != last)
            route = route_get(record->base, routes, last = item->route);
        record_apply(record, &(struct operation){
                                 .does = item->is == ROUTER_RUN ? KEEP : SUSPECT,
                                 .key = item->key,
                                 .route = route,
                                 .number = item->number,
                                 .in_doubt = item->in_doubt,
                                 .let_go = item->let_go,
                                 .whole_volume = item->whole_volume,
                                 .is_final = item->is_final,
                                 .is_relayed = item->is_relayed,
                                 .has_stood = true,
                                 .lister = route,
                                 .order = item->is == ROUTER_SUSPECT ? (uint32_t)item->number : 0,
                                 .cause = item->cause,
                                 .code = item->code,
                                 .last_seen_on = item->last_seen_on});
    }
    for (size_t i = 0; i < stored->id_count; i++)
        record_learn_id(record, stored->ids[i]);
    memcpy(record->forgotten, stored->forgotten, sizeof record->forgotten);
}

void record_forget_marks(struct record *record)
{
    FOREACH_SAFE (row, row, TAILQ_FIRST(&record->marks), TAILQ_NEXT, in_record)
        row_forget(record, row);
}

struct draft {
    struct record *record;
    struct router_record *stored;
    struct router_item *items;
    struct router_bytes *ids;
    uint64_t stamp;
    size_t size;
};

static void add_row(struct draft *draft, struct row *row)
{
    struct router_item *item = draft->items + draft->stored->item_count;
    struct router_key key = row_key(row);
    *item++ = (struct router_item){ROUTER_ROW, key, row->sequence, .lifted = row->lifted};
    const struct run *run;
    LIST_FOREACH (run, &row->runs, in_row) {
        /* The front that relayed a call has entered it there already. */
        if (!run->notes.is_relayed || draft->record->base->config.home != ROUTER_IN_STORE)
            *item++ = (struct router_item){ROUTER_RUN,
                                           key,
                                           .route = &run->route->is,
                                           .number = run->number,
                                           .in_doubt = run->in_doubt,
                                           .whole_volume = run->whole_volume,
                                           .let_go = run->let_go,
                                           .is_final = run->is_final,
                                           .is_relayed = run->notes.is_relayed};
    }
    const struct suspect *each;
    LIST_FOREACH (each, &row->suspects, in_row)
        *item++ = (struct router_item){
            ROUTER_SUSPECT,
            key,
            .route = &each->route->is,
            .number = each->order,
            .cause = each->cause,
            .code = each->code,
            .last_seen_on = each->last_seen_on ? (uint32_t)each->last_seen_on->digest : 0};
    draft->stored->item_count = (size_t)(item - draft->items);
    row->changed = false;
}

static bool is_wanted(const struct draft *draft, const struct name *name)
{
    return name && name->is_known && name->stored_in != draft->stamp;
}

/* All of a row's ids, or none. Returns false if they would take the record past `limit`. */
static bool add_ids(struct draft *draft, const struct row *row, struct name *another, size_t limit)
{
    struct name *names[] = {row->volume, row->node, another == row->node ? NULL : another};
    size_t size = draft->size;
    for (size_t i = 0; i < 3; i++)
        size += is_wanted(draft, names[i]) ? router_id_cost(names[i]->id) : 0;
    if (size > limit)
        return false;
    draft->size = size;
    for (size_t i = 0; i < 3; i++) {
        if (is_wanted(draft, names[i])) {
            names[i]->stored_in = draft->stamp;
            draft->ids[draft->stored->id_count++] = names[i]->id;
        }
    }
    return true;
}

static void add_ids_of_suspects(struct draft *draft, size_t limit)
{
    const struct suspect *suspect = TAILQ_FIRST(&draft->record->suspects);
    while (suspect && add_ids(draft, suspect->row, suspect->last_seen_on, limit))
        suspect = TAILQ_NEXT(suspect, in_record);
}

static void add_ids_of_runs(struct draft *draft, bool in_doubt, size_t limit)
{
    const struct run *run = TAILQ_FIRST(&draft->record->runs);
    while (run && ((run->in_doubt && run_is_listed(run)) != in_doubt ||
                   add_ids(draft, run->row, NULL, limit)))
        run = TAILQ_NEXT(run, in_record);
}

/* Without marks and ids. It is past any limit if there are more routes than can be told apart. */
static size_t size_with_suspects(const struct record *record)
{
    const struct tally *tally = &record->tally;
    size_t routes = 0, size = record_open_size(record) + tally->suspects * ROUTER_SUSPECT_COST +
                              (tally->rows - tally->open_rows) * ROUTER_ROW_COST;
    const struct route *route;
    LIST_FOREACH (route, record->routes, in_ledger) {
        routes += route->runs || route->suspects;
        size += route->suspects && !route->runs ? route->cost : 0;
    }
    return routes > ROUTER_MAX_ROUTES ? SIZE_MAX / 2 : size;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void draft_for_store(struct draft *draft)
{
    struct record *record = draft->record;
    const size_t *marks = &record->tally.marks, limit = record->base->config.record_size;
    size_t for_ids = smaller(MAX_IDS, limit / 8 * 3),
           for_suspects_ids =
               smaller(for_ids, limit - smaller(limit, record_open_size(record))) / 2;
    while (record->tally.suspects && size_with_suspects(record) + for_suspects_ids > limit)
        suspects_drop_one(record);
    size_t bare = draft->size = size_with_suspects(record);
    add_ids_of_suspects(draft, bare + for_suspects_ids);

    size_t few = smaller(FEW_MARKS, record->base->config.record_rows);
    FOREACH_SAFE (row, oldest, TAILQ_FIRST(&record->marks), TAILQ_NEXT, in_record) {
        bool is_old = record->base->now - oldest->notes.closed_at >= MARK_LIFE;
        if (draft->size + *marks * ROUTER_ROW_COST <= limit && (*marks <= few || !is_old))
            break;
        row_forget(record, oldest);
    }
    draft->size += *marks * ROUTER_ROW_COST;
    add_ids_of_runs(draft, true, smaller(limit, bare + *marks * ROUTER_ROW_COST + for_ids));
    add_ids_of_runs(draft, false, smaller(limit, SMALL_RECORD));

    struct row *row;
    TAILQ_FOREACH (row, &record->rows, in_record)
        add_row(draft, row);
}

static void draft_for_file(struct draft *draft, struct row *first)
{
    for (struct row *row = first; row; row = TAILQ_NEXT(row, in_record)) {
        add_ids(draft, row, NULL, MAX_FILE_IDS);
        const struct suspect *suspect;
        LIST_FOREACH (suspect, &row->suspects, in_row)
            add_ids(draft, row, suspect->last_seen_on, MAX_FILE_IDS);
        add_row(draft, row);
    }
}

void record_export(struct record *record, struct router_record *stored)
{
    struct base *base = record->base;
    const struct tally *tally = &record->tally;
    struct row *first = NULL;
    size_t most = tally->marks + 1;
    for (struct row *row = TAILQ_LAST(&record->rows, row_list);
         row && (row->changed || !stored->is_part); row = TAILQ_PREV(row, row_list, in_record)) {
        first = row;
        most += 1 + row->run_count;
        for (const struct suspect *each = LIST_FIRST(&row->suspects); each;
             each = LIST_NEXT(each, in_row))
            most++;
    }
    struct draft draft = {record,
                          stored,
                          base_allocate(base, most * sizeof *draft.items),
                          base_allocate(base, 2 * most * sizeof *draft.ids),
                          ++base->next_id,
                          0};
    stored->items = draft.items;
    stored->ids = draft.ids;
    if (base->config.home == ROUTER_IN_STORE)
        draft_for_store(&draft);
    else
        draft_for_file(&draft, first);
    struct row *mark;
    TAILQ_FOREACH (mark, &record->marks, in_record) /* which in a file take their rows out */
        add_row(&draft, mark);
    assert(stored->item_count <= most && stored->id_count <= 2 * most);
    memcpy(stored->forgotten, record->forgotten, sizeof stored->forgotten);
}

void record_export_free(const struct record *record, const struct router_record *stored)
{
    base_release(record->base, (void *)stored->items);
    base_release(record->base, (void *)stored->ids);
}

/* The ledger's rules: which call may go, and what each operation does to a record. */
#include "routing/ledger/record.h"

enum {
    RESERVE_PARTS = 10, /* past `record_rows` come a tenth more */
    SHARE = 2,          /* of which a node gets none once it has this many rows */
};

bool would_undo(enum router_kind late, enum router_kind newer, bool same_node, bool whole_volume)
{
    if (!is_attachment(late) || !is_attachment(newer))
        return false;
    return same_node ? late != newer : whole_volume && newer == ROUTER_PUBLISH;
}

/* A create's name cannot be tied to a later delete, but that needs another create's answer. */
bool overtakes(struct router_key newer, struct router_key late, bool whole_volume)
{
    return (newer.kind == ROUTER_CREATE && late.kind == ROUTER_CREATE) ||
           would_undo(late.kind, newer.kind, same_node(late.node, newer.node), whole_volume);
}

bool record_overtakes(const struct record *record, struct router_key late, bool whole_volume,
                      uint64_t sequence)
{
    /* A forgotten row could have been for this volume, and for this node or any other. */
    for (enum router_kind kind = 0; kind < ROUTER_KINDS; kind++) {
        if (record->forgotten[kind] > sequence &&
            (overtakes((struct router_key){.kind = kind}, late, whole_volume) ||
             would_undo(late.kind, kind, false, whole_volume)))
            return true;
    }
    const struct name *volume = name_find(record->volumes, late.volume);
    const struct row *row = volume ? LIST_FIRST(&volume->rows) : NULL;
    while (row &&
           !(row->notes.others_sequence > sequence && overtakes(row_key(row), late, whole_volume)))
        row = LIST_NEXT(row, in_volume);
    return row != NULL;
}

/* The front that relayed a call has looked at the shared record, and more recently. It also knows
 * best whether the provider has settled, since the same call may have gone by another way. */
static bool is_left_to_front(const struct record *record, const struct run *run,
                             const struct operation *enter)
{
    return enter->is_relayed &&
           ((run->let_go && run->notes.is_relayed) ||
            (!run_is_own(record, run) && record->base->config.home == ROUTER_IN_STORE));
}

static bool could_undo_on_volume(const struct record *record, const struct run *run,
                                 const struct operation *enter)
{
    bool same = enter->any_node || same_node(row_key(run->row).node, enter->key.node);
    if (run->let_go && run->row->kind == ROUTER_PUBLISH && (same || !run->whole_volume))
        return false;
    return run_is_fence(record, run) && SAFEGUARD(fence) &&
           would_undo(run->row->kind, enter->key.kind, same,
                      run->whole_volume || record->base->traits.whole_volume);
}

/* One process takes a node's changes in turn. Another's list of disks would lack this one's. */
static bool could_undo_on_node(const struct record *record, const struct run *run,
                               const struct operation *enter)
{
    const struct row *row = run->row;
    return is_attachment(row->kind) && run_is_listed(run) &&
           process_at(&run->route->is.at) != enter->process &&
           !(row->kind == enter->key.kind && row->volume->digest == enter->key.volume);
}

/* Where a call writes its node's whole list, a detach can drop a live disk too. */
static bool stands_for_loss(const struct record *record, const struct run *run,
                            const struct operation *enter)
{
    return run->row->kind == ROUTER_UNPUBLISH &&
           (enter->key.kind == ROUTER_PUBLISH || record->base->traits.whole_node);
}

static bool could_make_again(const struct record *record, const struct run *run,
                             const struct operation *enter)
{
    return run->row->kind == ROUTER_CREATE && SAFEGUARD(create_fence);
}

struct search {
    const struct record *record;
    const struct operation *enter;
    struct run *found; /* if there is a choice, one that is not let go */
};

static void search_rows(struct search *search, bool of_node, uint64_t digest,
                        bool (*could_undo)(const struct record *, const struct run *,
                                           const struct operation *))
{
    const struct record *record = search->record;
    const struct name *name = name_find(of_node ? record->nodes : record->volumes, digest);
    for (const struct row *row = name ? LIST_FIRST(&name->rows) : NULL; row;
         row = of_node ? LIST_NEXT(row, in_node) : LIST_NEXT(row, in_volume)) {
        struct run *run;
        LIST_FOREACH (run, &row->runs, in_row) {
            if ((!search->found || search->found->let_go > run->let_go) &&
                !is_left_to_front(record, run, search->enter) &&
                could_undo(record, run, search->enter))
                search->found = run;
        }
    }
}

struct run *record_fence(const struct record *record, const struct operation *enter)
{
    struct search search = {record, enter, NULL};
    struct router_key key = enter->key;
    if (key.kind == ROUTER_DELETE) {
        search_rows(&search, true, key.node, could_make_again);
        search_rows(&search, true, ANY_ID, could_make_again);
        return search.found;
    }
    if (is_attachment(key.kind) && !enter->is_relayed && record->tally.doubts)
        search_rows(&search, false, ANY_ID, stands_for_loss);
    search_rows(&search, false, key.volume, could_undo_on_volume);
    if (is_attachment(key.kind) && !enter->is_relayed && record->base->traits.whole_node)
        search_rows(&search, true, key.node, could_undo_on_node);
    return search.found;
}

bool row_may_be_finished(const struct row *row)
{
    if (!row || row->kind != ROUTER_UNPUBLISH || !row->run_count)
        return false;
    const struct run *run = LIST_FIRST(&row->runs);
    while (run && run->let_go && (!run->is_final || !SAFEGUARD(finishing_has_an_end)))
        run = LIST_NEXT(run, in_row);
    return !run;
}

size_t record_open_size(const struct record *record)
{
    size_t size = ROUTER_HEADING_COST + record->tally.open_rows * ROUTER_ROW_COST +
                  record->tally.runs * ROUTER_RUN_COST;
    const struct route *route;
    LIST_FOREACH (route, record->routes, in_ledger)
        size += route->runs ? route->cost : 0;
    return size;
}

static size_t room_for_runs(const struct router_config *config)
{
    return config->record_size - room_for_suspects(config);
}

bool record_is_short(const struct record *record)
{
    const struct router_config *config = &record->base->config;
    size_t room = room_for_runs(config);
    return config->home == ROUTER_IN_STORE &&
           (record->tally.open_rows >= config->record_rows ||
            record_open_size(record) > room - room / RESERVE_PARTS);
}

static bool has_room_for_route(const struct record *record, const struct route *wanted)
{
    size_t count = 0;
    const struct route *route;
    LIST_FOREACH (route, record->routes, in_ledger)
        count += route->runs > 0;
    return wanted->runs || count < ROUTER_MAX_ROUTES / 2; /* the rest are for suspects */
}

/* Calls to dead nodes hang, and pile up. The last rows therefore go only to nodes that have next to
 * none. Memory and the file are bounded by `max_calls`. */
static bool has_room(const struct record *record, const struct operation *enter)
{
    const struct router_config *config = &record->base->config;
    const struct row *row = row_find(record, enter->key);
    if (row && row->run_count >= ROUTER_MAX_RUNS)
        return false;
    if (config->home != ROUTER_IN_STORE || enter->is_relayed || !SAFEGUARD(bounds))
        return true;
    bool is_open = row && row->run_count;
    size_t cost = ROUTER_RUN_COST + (is_open ? 0 : ROUTER_ROW_COST) +
                  (enter->route->runs ? 0 : enter->route->cost);
    if (record_open_size(record) + cost > room_for_runs(config) ||
        !has_room_for_route(record, enter->route))
        return false;
    if (is_open || !record_is_short(record))
        return true;
    const struct name *node = name_find(record->nodes, enter->key.node);
    size_t has = !enter->key.node ? record->tally.open_for_no_node : node ? node->open_rows : 0;
    return has < SHARE &&
           record->tally.open_rows <= config->record_rows + config->record_rows / RESERVE_PARTS;
}

enum verdict record_judge(const struct record *record, const struct operation *enter)
{
    assert(enter->does == ENTER);
    if (enter->is_overtaken ||
        (enter->finishes && !row_may_be_finished(row_find(record, enter->key))))
        return STALE;
    if (record_fence(record, enter))
        return FENCED;
    /* A delete undoes nothing, so it needs no row. */
    return enter->key.kind == ROUTER_DELETE || has_room(record, enter) ? GO : FULL;
}

static bool enter(struct record *record, const struct operation *operation)
{
    assert(record_judge(record, operation) == GO);
    struct row *row = row_get(record, operation->key);
    if (!row->run_count) /* a create's name may be in use for a second time */
        row_set_made(record, row, 0);
    run_add(record, row, operation);
    /* To finish a detach is no newer a wish than that detach. */
    if (!operation->finishes && !operation->is_relayed)
        row->sequence = operation->sequence;
    return true;
}

static bool keep(struct record *record, struct run *run, const struct operation *operation)
{
    bool changed = !run;
    if (!run) {
        /* While it was missing the volume may have been attached, and be in use by now. */
        run = run_add(record, row_get(record, operation->key), operation);
        run->is_final |= !operation->has_stood;
    } else if (operation->in_doubt) {
        changed = run_advance(record, run, operation->let_go, operation->is_final);
    }
    if (row_is_listed(run->row) || !operation->key.node)
        return changed;
    row_set_made(record, run->row, operation->key.node);
    return true;
}

static bool close_run(struct record *record, struct run *run, bool spares_let_go)
{
    if (!run || (run->let_go && spares_let_go))
        return false;
    run->row->lifted |= !run_is_own(record, run);
    run_remove(record, run);
    return true;
}

static bool suspect(struct record *record, const struct operation *operation)
{
    struct suspect *put = suspect_put(record, row_get(record, operation->key), operation);
    if (operation->lister->is.front == record->base->config.life &&
        !is_after(put->notes.own_order, operation->order))
        put->notes.own_order = operation->order;
    if (record->tally.suspects > ROUTER_MAX_SUSPECTS)
        suspects_drop_one(record);
    return true;
}

/* Other fronts may have creates of that name. Those that are entered now fence the delete, and the
 * mark makes stale those that are not. */
static bool name_created(struct record *record, const struct operation *operation)
{
    struct row *row = row_get(record, operation->key);
    row->sequence = operation->sequence;
    row_set_made(record, row, operation->key.node);
    row_touch(record, row);
    return true;
}

static bool clear(struct record *record, const struct operation *operation)
{
    struct suspect *known =
        suspect_find(row_find(record, operation->key), operation->cause, operation->lister);
    if (!known || known->order != operation->order)
        return false;
    suspect_remove(record, known);
    return true;
}

static struct run *run_of(const struct record *record, const struct operation *operation)
{
    return run_find(row_find(record, operation->key),
                    (struct router_id){operation->route->is.front, operation->number});
}

static bool expire(struct record *record, const struct operation *operation)
{
    struct run *run = run_of(record, operation);
    if (!run || run->in_doubt != operation->in_doubt ||
        (!run->in_doubt && run->route->is.renewals != operation->renewals))
        return false;
    if (is_attachment(operation->key.kind) && !operation->is_relayed &&
        operation->key.volume != ANY_ID)
        suspect(record, &(struct operation){.key = operation->key,
                                            .lister = operation->lister,
                                            .order = operation->order,
                                            .cause = operation->key.kind == ROUTER_PUBLISH
                                                         ? ROUTER_PUBLISH_FENCE_EXPIRED
                                                         : ROUTER_UNPUBLISH_FENCE_EXPIRED});
    return close_run(record, run, false);
}

static bool advance(struct record *record, struct run *run, const struct operation *operation)
{
    return run && run_advance(record, run, operation->does == LET_GO, operation->is_final);
}

bool record_apply(struct record *record, const struct operation *operation)
{
    switch (operation->does) {
    case ENTER:
        return enter(record, operation);
    case KEEP:
        return keep(record, run_of(record, operation), operation);
    case DOUBT:
    case LET_GO:
        return advance(record, run_of(record, operation), operation);
    case CLOSE:
        return close_run(record, run_of(record, operation), operation->spares_let_go);
    case EXPIRE:
        return expire(record, operation);
    case NAME:
        return name_created(record, operation);
    case SUSPECT:
        return suspect(record, operation);
    case CLEAR:
        return clear(record, operation);
    }
    return false;
}

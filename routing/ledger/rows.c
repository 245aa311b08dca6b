/* The record's rows, runs, suspects and names, and the tally that is kept of them. */
#include "routing/ledger/record.h"

enum {
    STAND_IN_SIZE = 1 + ROUTER_VOLUME_BITS / 4,
    USUAL_ID_SIZE = 40, /* an id up to this needs no memory of its own */
};

static uint64_t volume_digest(uint64_t hash)
{
    return hash >> (64 - ROUTER_VOLUME_BITS);
}

static uint32_t node_digest(uint64_t hash)
{
    return (uint32_t)hash > ANY_ID ? (uint32_t)hash : ANY_ID + 1;
}

struct router_key router_key_of(enum router_kind kind, struct router_bytes volume,
                                struct router_bytes node)
{
    node = kind == ROUTER_DELETE ? volume : node;
    return (struct router_key){kind, node.size ? node_digest(hash_bytes(node)) : 0,
                               volume_digest(hash_bytes(volume))};
}

struct name *name_find(struct name *names, uint64_t digest)
{
    struct name *name;
    HASH_FIND_BYHASHVALUE(hh, names, &digest, sizeof digest, (unsigned)digest, name);
    return name;
}

static struct name *name_use(struct record *record, struct name **names, uint64_t digest)
{
    const struct base *base = record->base;
    struct name *name = name_find(*names, digest);
    if (!name) {
        name = base_allocate(base, sizeof *name + USUAL_ID_SIZE);
        *name = (struct name){.digest = digest, .id = {name->storage, STAND_IN_SIZE}};
        name->storage[0] = '#';
        for (int i = 1; i < STAND_IN_SIZE; i++)
            name->storage[i] = "0123456789abcdef"[digest >> (ROUTER_VOLUME_BITS - 4 * i) & 15];
        HASH_ADD_BYHASHVALUE(hh, *names, digest, sizeof digest, (unsigned)digest, name);
    }
    name->uses++;
    return name;
}

static void name_drop(struct record *record, struct name **names, struct name *name)
{
    const struct base *base = record->base;
    if (!name || --name->uses)
        return;
    assert(LIST_EMPTY(&name->rows) && !name->open_rows);
    HASH_DEL(*names, name); /* NOLINT(clang-analyzer-core.NullDereference) */
    if (name->id.data != name->storage)
        bytes_clear(base, &name->id);
    base_release(base, name);
}

void name_learn(struct record *record, struct name *name, struct router_bytes id)
{
    if (!name || name->is_known || !id.size || id.size > ROUTER_MAX_REMEMBERED_ID)
        return;
    uint8_t *copy = id.size > USUAL_ID_SIZE ? base_allocate(record->base, id.size) : name->storage;
    name->id = (struct router_bytes){memcpy(copy, id.data, id.size), id.size};
    name->is_known = true;
}

void record_learn_id(struct record *record, struct router_bytes id)
{
    uint64_t hash = hash_bytes(id);
    name_learn(record, name_find(record->volumes, volume_digest(hash)), id);
    name_learn(record, name_find(record->nodes, node_digest(hash)), id);
}

/* Adds the row to the tally, with a `sign` of 1, or takes it out, with -1. */
static void count(struct record *record, const struct row *row, int sign)
{
    if (!row->run_count)
        return;
    struct tally *tally = &record->tally;
    size_t one = (size_t)sign;
    bool another_runs = false;
    const struct run *run;
    LIST_FOREACH (run, &row->runs, in_row) {
        bool is_anothers = !run->in_doubt && !run_is_own(record, run);
        another_runs |= is_anothers;
        tally->others_running += one * is_anothers;
        tally->doubts += one * run->in_doubt;
        tally->own_doubts += one * (run->in_doubt && run_is_own(record, run));
        tally->fences += one * (run_is_fence(record, run) && run_is_listed(run));
    }
    tally->open_rows += one;
    tally->runs += one * row->run_count;
    tally->awaited_creates += one * (another_runs && row->run_count > 1 && !row_is_listed(row));
    *(row->node && row->kind != ROUTER_CREATE ? &row->node->open_rows : &tally->open_for_no_node) +=
        one;
}

struct router_key row_key(const struct row *row)
{
    return (struct router_key){row->kind, row->node ? (uint32_t)row->node->digest : 0,
                               row->volume->digest};
}

struct row *row_find(const struct record *record, struct router_key key)
{
    const struct name *volume = name_find(record->volumes, key.volume);
    struct row *row = volume ? LIST_FIRST(&volume->rows) : NULL;
    while (row &&
           (row->kind != key.kind || (key.kind != ROUTER_CREATE && row_key(row).node != key.node)))
        row = LIST_NEXT(row, in_volume);
    return row;
}

struct row *row_get(struct record *record, struct router_key key)
{
    assert(leaves_fence(key.kind));
    struct row *row = row_find(record, key);
    if (row)
        return row;
    row = base_allocate(record->base, sizeof *row);
    *row = (struct row){.kind = key.kind,
                        .volume = name_use(record, &record->volumes, key.volume),
                        .is_mark = true,
                        .notes.closed_at = record->base->now};
    if (key.node && key.kind != ROUTER_CREATE) {
        row->node = name_use(record, &record->nodes, key.node);
        LIST_INSERT_HEAD(&row->node->rows, row, in_node);
    }
    LIST_INSERT_HEAD(&row->volume->rows, row, in_volume);
    TAILQ_INSERT_TAIL(&record->marks, row, in_record);
    record->tally.marks++;
    return row;
}

void row_touch(struct record *record, struct row *row)
{
    TAILQ_REMOVE(row->is_mark ? &record->marks : &record->rows, row, in_record);
    --*(row->is_mark ? &record->tally.marks : &record->tally.rows);
    row->is_mark = LIST_EMPTY(&row->runs) && LIST_EMPTY(&row->suspects);
    row->changed = true;
    row->notes.closed_at = record->base->now;
    TAILQ_INSERT_TAIL(row->is_mark ? &record->marks : &record->rows, row, in_record);
    ++*(row->is_mark ? &record->tally.marks : &record->tally.rows);
}

void row_set_made(struct record *record, struct row *row, uint32_t made)
{
    if (row->kind != ROUTER_CREATE || made == row_key(row).node)
        return;
    count(record, row, -1);
    if (row->node)
        LIST_REMOVE(row, in_node);
    name_drop(record, &record->nodes, row->node);
    row->node = made ? name_use(record, &record->nodes, made) : NULL;
    if (row->node)
        LIST_INSERT_HEAD(&row->node->rows, row, in_node);
    count(record, row, 1);
    row_touch(record, row);
}

void row_empty(struct record *record, struct row *row)
{
    FOREACH_SAFE (run, run, LIST_FIRST(&row->runs), LIST_NEXT, in_row)
        run_remove(record, run);
    FOREACH_SAFE (suspect, suspect, LIST_FIRST(&row->suspects), LIST_NEXT, in_row)
        suspect_remove(record, suspect);
    row_set_made(record, row, 0);
}

void row_forget(struct record *record, struct row *row)
{
    assert(row->is_mark); /* nothing but proof or expiry takes a fence out */
    row_set_made(record, row, 0);
    if (row->sequence > record->forgotten[row->kind])
        record->forgotten[row->kind] = row->sequence;
    TAILQ_REMOVE(&record->marks, row, in_record);
    record->tally.marks--;
    LIST_REMOVE(row, in_volume);
    if (row->node)
        LIST_REMOVE(row, in_node);
    name_drop(record, &record->volumes, row->volume);
    name_drop(record, &record->nodes, row->node);
    base_release(record->base, row);
}

struct run *run_find(const struct row *row, struct router_id id)
{
    struct run *run = row ? LIST_FIRST(&row->runs) : NULL;
    while (run && (run->number != id.number || run->route->is.front != id.front))
        run = LIST_NEXT(run, in_row);
    return run;
}

struct run *run_add(struct record *record, struct row *row, const struct operation *operation)
{
    struct run *run = base_allocate(record->base, sizeof *run);
    *run = (struct run){.row = row,
                        .route = operation->route,
                        .number = operation->number,
                        .in_doubt = operation->in_doubt || operation->let_go,
                        .let_go = operation->let_go,
                        .whole_volume = operation->whole_volume,
                        .is_final = operation->is_final,
                        .notes = {.order = operation->order,
                                  .row_sequence = row->sequence,
                                  .since = record->base->now,
                                  .doubted_at = record->base->now,
                                  .finishes = operation->finishes,
                                  .is_relayed = operation->is_relayed,
                                  .let_go_in = ++record->base->next_id,
                                  .settles_from = record->base->now}};
    count(record, row, -1);
    LIST_INSERT_HEAD(&row->runs, run, in_row);
    TAILQ_INSERT_TAIL(&record->runs, run, in_record);
    row->run_count++;
    run->route->runs++;
    count(record, row, 1);
    row_touch(record, row);
    return run;
}

bool run_advance(struct record *record, struct run *run, bool let_go, bool is_final)
{
    if (run->in_doubt && run->let_go >= let_go && run->is_final >= is_final)
        return false;
    count(record, run->row, -1);
    if (!run->in_doubt)
        run->notes.doubted_at = record->base->now;
    if (let_go && !run->let_go) {
        run->notes.let_go_in = ++record->base->next_id;
        run->notes.settles_from = record->base->now;
    }
    run->in_doubt = true;
    run->let_go |= let_go;
    run->is_final |= is_final;
    count(record, run->row, 1);
    row_touch(record, run->row);
    return true;
}

void run_remove(struct record *record, struct run *run)
{
    struct row *row = run->row;
    count(record, row, -1);
    LIST_REMOVE(run, in_row);
    TAILQ_REMOVE(&record->runs, run, in_record);
    row->run_count--;
    run->route->runs--;
    base_release(record->base, run);
    count(record, row, 1);
    row_touch(record, row);
}

struct suspect *suspect_find(const struct row *row, enum router_suspicion cause,
                             const struct route *lister)
{
    struct suspect *suspect = row ? LIST_FIRST(&row->suspects) : NULL;
    while (suspect && (suspect->cause != cause || (lister && suspect->route != lister)))
        suspect = LIST_NEXT(suspect, in_row);
    return suspect;
}

struct suspect *suspect_put(struct record *record, struct row *row,
                            const struct operation *operation)
{
    assert(is_attachment(row->kind));
    struct suspect *suspect = suspect_find(row, operation->cause, operation->lister);
    if (!suspect) {
        const struct suspect *like = suspect_find(row, operation->cause, NULL);
        suspect = base_allocate(record->base, sizeof *suspect);
        *suspect = (struct suspect){.row = row,
                                    .route = operation->lister,
                                    .cause = operation->cause,
                                    .notes.since = record->base->now};
        if (like)
            suspect->notes = like->notes;
        record->tally.listed_suspects += !like && suspect->cause != ROUTER_TWINS;
        suspect->route->suspects++;
        LIST_INSERT_HEAD(&row->suspects, suspect, in_row);
        TAILQ_INSERT_TAIL(&record->suspects, suspect, in_record);
        record->tally.suspects++;
    }
    struct name *before = suspect->last_seen_on;
    suspect->last_seen_on =
        operation->last_seen_on ? name_use(record, &record->nodes, operation->last_seen_on) : NULL;
    name_drop(record, &record->nodes, before);
    suspect->order = operation->order;
    suspect->code = operation->code;
    suspect->notes.raised_at = record->base->now;
    row_touch(record, row);
    return suspect;
}

void suspect_remove(struct record *record, struct suspect *suspect)
{
    LIST_REMOVE(suspect, in_row);
    TAILQ_REMOVE(&record->suspects, suspect, in_record);
    record->tally.suspects--;
    record->tally.listed_suspects -=
        !suspect_find(suspect->row, suspect->cause, NULL) && suspect->cause != ROUTER_TWINS;
    suspect->route->suspects--;
    name_drop(record, &record->nodes, suspect->last_seen_on);
    row_touch(record, suspect->row);
    base_release(record->base, suspect);
}

/* The oldest of the front that lists most, so that one front's burst costs the others nothing. */
void suspects_drop_one(struct record *record)
{
    const struct route *route, *most = LIST_FIRST(record->routes);
    LIST_FOREACH (route, record->routes, in_ledger)
        most = route->suspects > most->suspects ? route : most;
    assert(most);
    struct suspect *suspect = TAILQ_FIRST(&record->suspects);
    while (suspect && suspect->route != most)
        suspect = TAILQ_NEXT(suspect, in_record);
    suspect_remove(record, suspect ? suspect : TAILQ_FIRST(&record->suspects));
    record->base->stats.suspects_dropped++;
}

struct record *record_new(struct base *base, const struct routes *routes)
{
    struct record *record = base_allocate(base, sizeof *record);
    *record = (struct record){.base = base, .routes = routes};
    TAILQ_INIT(&record->rows);
    TAILQ_INIT(&record->marks);
    TAILQ_INIT(&record->runs);
    TAILQ_INIT(&record->suspects);
    return record;
}

void record_free(struct record *record)
{
    while (!TAILQ_EMPTY(&record->rows))
        row_empty(record, TAILQ_FIRST(&record->rows));
    FOREACH_SAFE (row, row, TAILQ_FIRST(&record->marks), TAILQ_NEXT, in_record)
        row_forget(record, row);
    assert(!record->volumes && !record->nodes);
    assert(memcmp(&record->tally, &(struct tally){0}, sizeof record->tally) == 0);
    base_release(record->base, record);
}

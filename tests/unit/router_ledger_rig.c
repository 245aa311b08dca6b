#include "tests/unit/router_ledger_rig.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_ITEMS = 8192,
    MAX_ROUTES = 8,
    MAX_IDS = 4096,
    ID_SIZE = 256,
};

struct copy {
    struct router_record record; /* epoch 0: there is none */
    struct router_item items[MAX_ITEMS];
    uint8_t route_of[MAX_ITEMS];
    struct router_route routes[MAX_ROUTES];
    size_t route_count;
    char ids[MAX_IDS][ID_SIZE];
};

struct store_rig store_rig;

static struct {
    struct copy stored, written;
    uint64_t version, seen_version, other_number;
    bool reading, writing;
    char place[ROUTER_PLACE_SIZE]; /* that has been asked about */
} server;

static struct router_item *add_item(struct copy *copy, const struct router_item *item)
{
    size_t route = 0, at = copy->record.item_count++;
    while (item->route && route < copy->route_count &&
           (copy->routes[route].front != item->route->front ||
            copy->routes[route].serial != item->route->serial))
        route++;
    assert_true(at < MAX_ITEMS && route < MAX_ROUTES);
    if (item->route) {
        copy->routes[route] = *item->route;
        copy->route_count += route == copy->route_count;
    }
    copy->route_of[at] = (uint8_t)route;
    copy->items[at] = *item;
    return &copy->items[at];
}

static void add_id(struct copy *copy, struct router_bytes id)
{
    assert_true(copy->record.id_count < MAX_IDS && id.size < ID_SIZE);
    snprintf(copy->ids[copy->record.id_count++], ID_SIZE, "%.*s", BYTES_ARGS(id));
}

static void read_record(void *context)
{
    server.reading = true;
}

static void write_record(void *context, const struct router_record *record)
{
    struct copy *copy = &server.written;
    server.writing = true;
    copy->record = *record;
    copy->record.item_count = copy->record.id_count = copy->route_count = 0;
    for (size_t i = 0; i < record->item_count; i++)
        add_item(copy, &record->items[i]);
    for (size_t i = 0; i < record->id_count; i++)
        add_id(copy, record->ids[i]);
}

static bool was_stopped(void *context)
{
    return false;
}

static void ask_place(void *context, const char *place)
{
    snprintf(server.place, sizeof server.place, "%s", place);
}

static void ignore_problem(void *context, const char *problem)
{
}

static void ignore_loss(void *context)
{
}

static struct router_record stored_record(void)
{
    static struct router_bytes ids[MAX_IDS];
    struct copy *copy = &server.stored;
    struct router_record record = copy->record;
    for (size_t i = 0; i < record.item_count; i++)
        copy->items[i].route =
            copy->items[i].is == ROUTER_ROW ? NULL : &copy->routes[copy->route_of[i]];
    for (size_t i = 0; i < record.id_count; i++)
        ids[i] = bytes_of_text(copy->ids[i]);
    record.items = copy->items;
    record.ids = ids;
    return record;
}

static void save(void)
{
    server.stored = server.written;
    server.seen_version = ++server.version;
    assert_true(store_size() <= rig.config.record_size);
}

static void serve(void)
{
    if (*server.place) {
        router_place_answered(rig.router, rig.now, server.place, store_rig.pod);
        *server.place = '\0';
    }
    while (!store_rig.frozen && (server.reading || server.writing)) {
        bool reading = server.reading;
        if (!reading && store_rig.freezes_at_a_write) {
            store_rig.freezes_at_a_write = false;
            store_rig.frozen = true;
            break;
        }
        server.reading = server.writing = false;
        if (store_rig.down || (store_rig.refuses_writes && !reading)) {
            router_record_failed(rig.router, rig.now, "it is down");
        } else if (reading) {
            struct router_record record = stored_record();
            server.seen_version = server.version;
            router_record_loaded(rig.router, rig.now, record.epoch ? &record : NULL);
        } else if (server.seen_version != server.version) {
            router_record_conflict(rig.router, rig.now);
        } else if (store_rig.answers_to_lose) {
            store_rig.answers_to_lose--;
            save();
            router_record_failed(rig.router, rig.now, "no answer");
        } else {
            save();
            router_record_saved(rig.router, rig.now);
        }
    }
}

void store_prepare(void)
{
    memset(&server, 0, sizeof server);
    store_rig = (struct store_rig){
        .pod = ROUTER_PLACE_PRESENT,
        .others = {.front = OTHER_LIFE, .fence_timeout = rig.config.fence_timeout},
    };
    rig.actions.ledger.read_record = read_record;
    rig.actions.ledger.write_record = write_record;
    rig.actions.ledger.was_stopped = was_stopped;
    rig.actions.ledger.ask_place = ask_place;
    rig.actions.ledger.store_changed = ignore_problem;
    rig.actions.ledger.record_lost = ignore_loss;
    rig.each_turn = serve;
}

void store_share(void)
{
    assert_true(router_share(rig.router, rig.now));
    rig_pass(10);
}

void file_start_rig(const char *replicas)
{
    store_prepare();
    rig.config.home = ROUTER_IN_FILE;
    rig_start(replicas);
}

void store_start_rig(const char *replicas)
{
    store_prepare();
    rig.config.home = ROUTER_IN_STORE;
    rig.config.record_is_named = true;
    rig_start(replicas);
    for (const char *name = replicas; *name; name++)
        rig_locate(*name);
    rig_pass(1000);
}

static void note_write(void)
{
    server.stored.record.sequence++;
    server.version++;
}

static struct router_item *row_of(struct router_key key)
{
    struct copy *copy = &server.stored;
    for (struct router_item *row = copy->items; row < copy->items + copy->record.item_count;
         row++) {
        if (row->is == ROUTER_ROW && row->key.kind == key.kind && row->key.volume == key.volume &&
            (key.kind == ROUTER_CREATE || row->key.node == key.node))
            return row;
    }
    return add_item(copy, &(struct router_item){ROUTER_ROW, .key = key});
}

static struct router_item *other_adds(int is, enum router_kind kind, const char *volume,
                                      const char *node)
{
    struct router_key key = router_key_of(kind, bytes_of_text(volume), bytes_of_text(node));
    note_write();
    struct router_item *row = row_of(key);
    row->sequence = is == ROUTER_RUN ? server.stored.record.sequence : row->sequence;
    add_id(&server.stored, bytes_of_text(volume));
    add_id(&server.stored, bytes_of_text(node));
    return add_item(&server.stored, &(struct router_item){is, key, .route = &store_rig.others,
                                                          .number = ++server.other_number});
}

uint64_t other_enters(enum router_kind kind, const char *volume, const char *node)
{
    return other_adds(ROUTER_RUN, kind, volume, node)->number;
}

void other_suspects(const char *volume, const char *node)
{
    other_adds(ROUTER_SUSPECT, ROUTER_UNPUBLISH, volume, node)->code = ROUTER_INTERNAL;
}

static size_t place_of_run(struct router_id id)
{
    struct copy *copy = &server.stored;
    size_t at = 0;
    while (copy->items[at].is != ROUTER_RUN || copy->items[at].number != id.number ||
           copy->routes[copy->route_of[at]].front != id.front)
        assert_true(++at < copy->record.item_count);
    return at;
}

void other_puts_back(struct router_id id)
{
    struct router_item *run = &server.stored.items[place_of_run(id)];
    run->in_doubt = run->let_go = false;
    row_of(run->key)->lifted = true;
    note_write();
}

static struct router_key remove_run(struct router_id id)
{
    struct copy *copy = &server.stored;
    size_t at = place_of_run(id);
    struct router_key key = copy->items[at].key;
    size_t after = --copy->record.item_count - at;
    memmove(copy->items + at, copy->items + at + 1, after * sizeof *copy->items);
    memmove(copy->route_of + at, copy->route_of + at + 1, after);
    note_write();
    return key;
}

void other_strikes(struct router_id id)
{
    row_of(remove_run(id))->lifted |= id.front != OTHER_LIFE;
}

void store_lose_run(struct router_id id)
{
    remove_run(id);
}

void other_runs(enum router_kind kind, const char *volume, const char *node)
{
    other_strikes((struct router_id){OTHER_LIFE, other_enters(kind, volume, node)});
}

void other_audits(void)
{
    server.stored.record.audits++;
    note_write();
}

void store_make_record(void)
{
    server.stored.record.epoch = OTHER_LIFE;
    note_write();
}

void store_lose_record(void)
{
    server.stored.record = (struct router_record){0};
    server.version++;
}

void store_make_older(void)
{
    server.stored.record.is_older = true;
    note_write();
}

bool store_is_older(void)
{
    return server.stored.record.is_older;
}

static const char *id_with(struct router_key key, bool of_node)
{
    for (size_t i = 0; i < server.stored.record.id_count; i++) {
        struct router_bytes id = bytes_of_text(server.stored.ids[i]);
        struct router_key digests = router_key_of(ROUTER_PUBLISH, id, id);
        if (of_node ? digests.node == key.node : digests.volume == key.volume)
            return server.stored.ids[i];
    }
    return "?";
}

const char *store_entries(void)
{
    static char text[1024];
    char *end = text;
    *end = '\0';
    for (size_t i = 0; i < server.stored.record.item_count; i++) {
        const struct router_item *item = &server.stored.items[i];
        assert_true(end - text < 512);
        if (item->is == ROUTER_RUN)
            end +=
                snprintf(end, 256, "%s%s %.20s%s%.20s%s", end > text ? "; " : "",
                         KIND_WORDS[item->key.kind], id_with(item->key, false),
                         item->key.node ? " " : "", item->key.node ? id_with(item->key, true) : "",
                         item->let_go     ? " (let go)"
                         : item->in_doubt ? " (in doubt)"
                                          : "");
    }
    return text;
}

size_t store_count(int is)
{
    size_t count = 0;
    for (size_t i = 0; i < server.stored.record.item_count; i++)
        count += (int)server.stored.items[i].is == is;
    return count;
}

bool store_has_id(const char *id)
{
    return strcmp(
               id_with(router_key_of(ROUTER_PUBLISH, bytes_of_text(id), bytes_of_text("")), false),
               id) == 0;
}

size_t store_size(void)
{
    struct router_record record = stored_record();
    return stored_size(&record);
}

#include "tests/unit/router_ledger_rig.h"

#include <stdio.h>
#include <string.h>

/* In a mark. They are part of the format, so they never change. */
enum {
    HASH_OF_V = 0x04c9bc,
    HASH_OF_N1 = 0x0da6,
    HASH_OF_N2 = 0x6554
};

struct item {
    struct router_entry entry;
    struct router_route route;
    char volume[ROUTER_MAX_SHARED_ID + 1], node[ROUTER_MAX_SHARED_ID + 1];
};

struct copy {
    struct router_record record; /* epoch 0: there is none */
    struct item items[STORE_CAPACITY];
    struct router_mark marks[ROUTER_MAX_MARKS];
};

struct store_rig store_rig;

static struct {
    struct copy stored, written;
    uint64_t version, seen_version, other_number;
    bool reading, writing;
    char place[ROUTER_PLACE_SIZE]; /* that has been asked about */
} server;

static void add_item(struct copy *copy, const struct router_entry *entry)
{
    assert_true(copy->record.entry_count < STORE_CAPACITY);
    struct item *item = &copy->items[copy->record.entry_count++];
    *item = (struct item){.entry = *entry, .route = *entry->route};
    snprintf(item->volume, sizeof item->volume, "%.*s", BYTES_ARGS(entry->volume));
    snprintf(item->node, sizeof item->node, "%.*s", BYTES_ARGS(entry->node));
}

static struct router_entry entry_of(const struct item *item)
{
    struct router_entry entry = item->entry;
    entry.route = &item->route;
    entry.volume = bytes_of_text(item->volume);
    entry.node = bytes_of_text(item->node);
    return entry;
}

static void read_record(void *context)
{
    server.reading = true;
}

static void write_record(void *context, const struct router_record *record)
{
    server.writing = true;
    server.written.record = *record;
    server.written.record.entry_count = 0;
    for (size_t i = 0; i < record->entry_count; i++) {
        if (!record->entries[i].is_suspect)
            add_item(&server.written, &record->entries[i]);
    }
    memcpy(server.written.marks, record->marks, record->mark_count * sizeof *record->marks);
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

static void load(void)
{
    struct router_entry entries[STORE_CAPACITY];
    struct router_record record = server.stored.record;
    for (size_t i = 0; i < record.entry_count; i++)
        entries[i] = entry_of(&server.stored.items[i]);
    record.entries = entries;
    record.marks = server.stored.marks;
    server.seen_version = server.version;
    router_record_loaded(rig.router, rig.now, record.epoch ? &record : NULL);
}

static void serve(void)
{
    if (*server.place) {
        router_place_answered(rig.router, rig.now, server.place, store_rig.pod);
        *server.place = '\0';
    }
    while (!store_rig.frozen && (server.reading || server.writing)) {
        bool reading = server.reading;
        server.reading = server.writing = false;
        if (store_rig.down || (store_rig.refuses_writes && !reading)) {
            router_record_failed(rig.router, rig.now, "it is down");
        } else if (reading) {
            load();
        } else if (server.seen_version != server.version) {
            router_record_conflict(rig.router, rig.now);
        } else {
            server.stored = server.written;
            server.seen_version = ++server.version;
            router_record_saved(rig.router, rig.now);
        }
    }
}

void store_start_rig(const char *replicas)
{
    memset(&server, 0, sizeof server);
    store_rig = (struct store_rig){
        .pod = ROUTER_PLACE_PRESENT,
        .others = {.front = OTHER_LIFE, .fence_timeout = rig.config.fence_timeout},
    };
    rig.config.home = ROUTER_IN_STORE;
    rig.config.record_is_named = true;
    rig.actions.read_record = read_record;
    rig.actions.write_record = write_record;
    rig.actions.was_stopped = was_stopped;
    rig.actions.ask_place = ask_place;
    rig.actions.store_changed = ignore_problem;
    rig.actions.record_lost = ignore_loss;
    rig.each_turn = serve;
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

uint64_t other_enters(enum router_kind kind, const char *volume, const char *node)
{
    struct router_entry entry = {
        .route = &store_rig.others,
        .number = ++server.other_number,
        .kind = kind,
        .volume = bytes_of_text(volume),
        .node = bytes_of_text(node),
    };
    add_item(&server.stored, &entry);
    note_write();
    struct router_record *record = &server.stored.record;
    server.stored.marks[record->mark_count++] = (struct router_mark){
        .sequence = record->sequence,
        .front = OTHER_LIFE,
        .volume = strcmp(volume, "v") == 0 ? HASH_OF_V : 0,
        .node = strcmp(node, "n1") == 0   ? HASH_OF_N1
                : strcmp(node, "n2") == 0 ? HASH_OF_N2
                                          : 0,
        .kind = kind,
    };
    return entry.number;
}

void other_strikes(struct router_id id)
{
    struct item *item = server.stored.items;
    while (item->route.front != id.front || item->entry.number != id.number)
        assert_true(++item < server.stored.items + server.stored.record.entry_count);
    *item = server.stored.items[--server.stored.record.entry_count];
    note_write();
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

void store_lose_record(void)
{
    server.stored.record = (struct router_record){0};
    server.version++;
}

const char *store_entries(void)
{
    static char text[1024];
    char *end = text;
    *end = '\0';
    for (size_t i = 0; i < server.stored.record.entry_count; i++) {
        const struct item *item = &server.stored.items[i];
        assert_true(end - text < 512);
        end += snprintf(end, 256, "%s%s %.20s%s%.20s%s", i ? "; " : "",
                        KIND_WORDS[item->entry.kind], item->volume, *item->node ? " " : "",
                        item->node, item->entry.in_doubt ? " (in doubt)" : "");
    }
    return text;
}

size_t store_cost(void)
{
    size_t cost = 0;
    for (size_t i = 0; i < server.stored.record.entry_count; i++) {
        struct router_entry entry = entry_of(&server.stored.items[i]);
        cost += router_entry_cost(&entry);
    }
    return cost;
}

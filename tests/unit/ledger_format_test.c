/* The ledger's stored formats, and the costs that the router counts on. */
#include "proxy/store/state/ledger_journal.h"
#include "proxy/store/state/ledger_record.h"
#include "tests/unit/proxy_checks.h"
#include "tests/unit/router_words.h"

#define DATA "tests/blackbox/data/"

static struct router_key key_of(enum router_kind kind, const char *volume, const char *node)
{
    return router_key_of(kind, bytes_of(volume), bytes_of(node));
}

static const struct router_item *find(const struct router_record *record, int is,
                                      struct router_key key)
{
    for (const struct router_item *item = record->items; item < record->items + record->item_count;
         item++) {
        if ((int)item->is == is && memcmp(&item->key, &key, sizeof key) == 0)
            return item;
    }
    fail_msg("the record lacks an item");
    abort();
}

static void expect_id(const struct router_record *record, const char *id)
{
    size_t i = 0;
    while (!bytes_are(record->ids[i], id))
        assert_true(++i < record->id_count);
}

static void read_fixture(struct ledger_part *decoded, struct buffer *text, const char *path)
{
    assert_null(buffer_read_file(text, path, 4096));
    assert_null(ledger_record_decode(decoded, buffer_bytes(text)));
    const struct router_record *record = &decoded->record;
    const struct router_item *detach =
        find(record, ROUTER_RUN, key_of(ROUTER_UNPUBLISH, "vol-1", "node-1"));
    assert_true(record->epoch == 0xb40c6e1f7d29a853 && record->active == detach->route->at.key);
    assert_true(detach->in_doubt && detach->number == 1 && detach->route->place_seen);
    assert_true(
        find(record, ROUTER_RUN, key_of(ROUTER_PUBLISH, "données 100%", "node-2"))->whole_volume);
    assert_int_equal(find(record, ROUTER_RUN, key_of(ROUTER_CREATE, "pvc-1", "vol-9"))->number, 4);
    const struct router_item *suspect =
        find(record, ROUTER_SUSPECT, key_of(ROUTER_PUBLISH, "vol-3", "node-2"));
    assert_true(suspect->cause == ROUTER_PUBLISH_REFUSED &&
                suspect->code == ROUTER_FAILED_PRECONDITION);
    assert_int_equal(suspect->last_seen_on, key_of(ROUTER_PUBLISH, "", "node-1").node);
    expect_id(record, "données 100%");
    expect_id(record, "vol-9");
}

static void format_1_opens_whole(void **state)
{
    struct buffer text = {0};
    struct ledger_part decoded;
    read_fixture(&decoded, &text, DATA "record-v1");
    assert_true(decoded.record.is_older);
    assert_int_equal(decoded.record.item_count, 4);
    assert_int_equal(decoded.record.forgotten[ROUTER_UNPUBLISH], 1195); /* its marks */
    assert_int_equal(decoded.record.forgotten[ROUTER_PUBLISH], 1207);
    ledger_part_free(&decoded);
    buffer_free(&text);
}

static void expect_settling(const struct router_record *record)
{
    const struct router_item *run =
        find(record, ROUTER_RUN, key_of(ROUTER_UNPUBLISH, "vol-1", "node-1"));
    assert_true(run->in_doubt && run->let_go && run->is_final && !run->whole_volume);
    assert_true(run->route->seat == 0x6b1f04d2c98e7a35 &&
                run->route->at.seat == 0xe2a90c47d1b8365f);
    assert_true(record->active == 0x8d1e0b7c2a944f10);
}

static void a_settling_record_opens_whole_and_is_written_the_same(void **state)
{
    struct buffer text = {0}, again = {0};
    struct ledger_part decoded;
    assert_null(buffer_read_file(&text, DATA "record-v2-settling", 4096));
    assert_null(ledger_record_decode(&decoded, buffer_bytes(&text)));
    expect_settling(&decoded.record);
    assert_true(decoded.record.follows_loss);
    assert_true(ledger_record_encode(&again, &decoded.record));
    buffer_add_char(&again, '\n');
    expect_text(&again, buffer_text(&text));
    ledger_part_free(&decoded);
    buffer_free(&text);
}

struct copy {
    struct ledger_file_heading heading;
    struct buffer text;
};

/* Its last part is empty. */
static bool copy_settling(void *context, const struct router_record *part)
{
    struct copy *copy = context;
    if (part->item_count) {
        expect_settling(part);
        ledger_journal_write(&copy->text, &(struct ledger_routes){0}, &copy->heading, part);
    }
    return true;
}

static void a_settling_file_opens_whole_and_is_written_the_same(void **state)
{
    struct buffer text = {0};
    struct copy copy = {0};
    assert_null(buffer_read_file(&text, DATA "ledger-v2-settling", 4096));
    ledger_journal_read_heading(buffer_bytes(&text), &copy.heading);
    assert_true(copy.heading.seat == 0x6b1f04d2c98e7a35 && !*copy.heading.record);
    assert_null(ledger_journal_read(buffer_bytes(&text), copy_settling, &copy));
    expect_text(&copy.text, buffer_text(&text));
    buffer_free(&text);
}

static void the_heading_of_a_shared_ledger_is_read_and_written_the_same(void **state)
{
    struct buffer text = {0}, again = {0};
    struct ledger_file_heading heading;
    assert_null(buffer_read_file(&text, DATA "ledger-v2-shared", 4096));
    ledger_journal_read_heading(buffer_bytes(&text), &heading);
    assert_string_equal(heading.record, "csimux/test");
    ledger_journal_write(&again, &(struct ledger_routes){0}, &heading, &(struct router_record){0});
    expect_text(&again, buffer_text(&text));
    buffer_free(&text);
}

static void format_2_opens_whole_and_is_written_the_same(void **state)
{
    struct buffer text = {0}, again = {0};
    struct ledger_part decoded;
    read_fixture(&decoded, &text, DATA "record-v2");
    assert_false(decoded.record.is_older);
    assert_true(ledger_record_encode(&again, &decoded.record));
    buffer_add_char(&again, '\n');
    expect_text(&again, buffer_text(&text));
    ledger_part_free(&decoded);
    buffer_free(&text);
}

static void every_byte_of_an_id_and_every_bit_of_an_item_come_back(void **state)
{
    uint8_t id[256];
    for (size_t i = 0; i < sizeof id; i++)
        id[i] = (uint8_t)i;
    struct router_route route = {.renewals = UINT32_MAX};
    struct router_key key = {ROUTER_UNPUBLISH, UINT32_MAX, (UINT64_C(1) << ROUTER_VOLUME_BITS) - 1};
    const struct router_item items[] = {
        {ROUTER_ROW, key, 70000 - 65535, .lifted = true},
        {ROUTER_RUN, key, .route = &route, .number = (UINT64_C(1) << 34) - 1, true, true,
         .is_relayed = true},
        {ROUTER_SUSPECT, key, .route = &route, .number = UINT32_MAX,
         .cause = ROUTER_PUBLISH_UNFINISHED, 16, UINT32_MAX},
    };
    struct buffer text = {0};
    struct ledger_part back;
    ledger_record_encode(
        &text, &(struct router_record){1, 70000, .items = items, 3, &(bytes){id, sizeof id}, 1});
    assert_null(ledger_record_decode(&back, buffer_bytes(&text)));
    assert_true(bytes_same(back.record.ids[0], (bytes){id, sizeof id}));
    for (const struct router_item *item = items; item < items + 3; item++) {
        const struct router_item *same = find(&back.record, item->is, key);
        assert_true(same->sequence == item->sequence && same->lifted == item->lifted &&
                    same->number == item->number && same->in_doubt == item->in_doubt &&
                    same->is_relayed == item->is_relayed &&
                    same->whole_volume == item->whole_volume && same->cause == item->cause &&
                    same->code == item->code && same->last_seen_on == item->last_seen_on);
    }
    assert_int_equal(back.record.items[1].route->renewals, UINT32_MAX);
    ledger_part_free(&back);
    buffer_free(&text);
}

static const char *problem_with(const char *version, const char *rest)
{
    struct buffer text = {0};
    struct ledger_part decoded;
    buffer_format(&text,
                  "{\"format\":\"csimux-ledger\",\"version\":%s,\"epoch\":\"1\",\"sequence\":1,"
                  "\"active\":\"0\",\"forgotten\":[0,0,0]%s}",
                  version, rest);
    const char *problem = ledger_record_decode(&decoded, buffer_bytes(&text));
    ledger_part_free(&decoded);
    buffer_free(&text);
    return problem ? problem : "";
}

static void a_later_or_damaged_record_is_named_as_such(void **state)
{
    assert_string_equal(problem_with("2", ",\"rows\":\"\",\"later\":1"), "");
    assert_string_equal(problem_with("3", ",\"rows\":\"\""), "its format is from a later release");
    static const char *const DAMAGED[] = {
        "", ",\"rows\":\"AAAAAAAA\"", ",\"rows\":\"AAAAAAA!AAAAAAAA\"",
        ",\"rows\":\"AAAAAAAAAAAAAAAAgAAAAAAB\"", /* a run with no route */
    };
    for (size_t i = 0; i < sizeof DAMAGED / sizeof *DAMAGED; i++)
        assert_string_equal(problem_with("2", DAMAGED[i]), LEDGER_DAMAGED);
    assert_string_equal(problem_with("1", ""), LEDGER_DAMAGED);
}

static void nothing_takes_more_than_the_router_reckons(void **state)
{
    for (int byte = 0; byte < 256; byte++) {
        char three[] = {(char)byte, (char)byte, (char)byte, 0};
        struct router_route route = {.fence_timeout = ROUTER_SECOND * 3600 * 24 * 366,
                                     .renewals = UINT32_MAX};
        memcpy(route.replica, three, sizeof three);
        const struct router_item items[] = {{ROUTER_ROW, .key.kind = ROUTER_PUBLISH},
                                            {ROUTER_RUN, .route = &route},
                                            {ROUTER_SUSPECT, .route = &route}};
        const bytes ids[] = {{(const uint8_t *)three, 3}, {(const uint8_t *)three, 3}};
        const uint64_t large = UINT64_C(1) << 40;
        struct router_record record = {
            1, large, .forgotten = {[ROUTER_PUBLISH] = large, large, [ROUTER_CREATE] = large},
            .items = items, .ids = ids};
        size_t size = 0, cost = 0;
        for (size_t step = 0; step < 6; step++) { /* each of which adds one thing */
            record.item_count = step < 3 ? step : 3;
            record.id_count = step - record.item_count;
            struct buffer text = {0};
            ledger_record_encode(&text, &record);
            assert_true(text.size <= stored_size(&record));
            assert_true(step == 4 || text.size - size <= stored_size(&record) - cost);
            size = text.size;
            cost = stored_size(&record);
            buffer_free(&text);
        }
    }
}

static bool count_runs(void *by_front, const struct router_record *part)
{
    for (const struct router_item *item = part->items; item < part->items + part->item_count;
         item++) {
        if (item->is == ROUTER_RUN) {
            assert_int_equal(item->route->front, item->key.volume % 1000);
            ++*(size_t *)by_front;
        }
    }
    return true;
}

static void a_file_holds_more_rows_and_routes_than_one_line_can(void **state)
{
    enum {
        ROWS = 10000,
        ROUTES = 1000
    };
    static struct router_route routes[ROUTES];
    static struct router_item items[2 * ROWS];
    for (uint64_t i = 0; i < ROWS; i++) {
        routes[i % ROUTES] = (struct router_route){.serial = i % ROUTES, .front = i % ROUTES};
        items[2 * i] = (struct router_item){ROUTER_ROW, .key = {ROUTER_PUBLISH, 1, i}};
        items[2 * i + 1] = (struct router_item){ROUTER_RUN, .route = &routes[i % ROUTES]};
    }
    struct buffer text = {0};
    ledger_journal_write(&text, &(struct ledger_routes){0},
                         &(struct ledger_file_heading){.seat = 1},
                         &(struct router_record){.items = items, .item_count = 2 * (size_t)ROWS});
    size_t runs = 0;
    assert_null(ledger_journal_read(buffer_bytes(&text), count_runs, &runs));
    assert_int_equal(runs, ROWS);
    buffer_free(&text);
}

static void a_row_with_far_more_runs_than_a_front_enters_is_damage(void **state)
{
    static struct router_item items[2 + 4 * ROUTER_MAX_RUNS] = {
        {ROUTER_ROW, .key = {ROUTER_PUBLISH, 2, 3}}};
    static const struct router_route route;
    for (size_t i = 1; i < COUNT_OF(items); i++)
        items[i] = (struct router_item){ROUTER_RUN, .route = &route, .number = i};
    for (size_t count = COUNT_OF(items) - 1; count <= COUNT_OF(items); count++) {
        struct buffer text = {0};
        struct ledger_part read;
        ledger_record_encode(&text,
                             &(struct router_record){1, .items = items, .item_count = count});
        assert_int_equal(ledger_record_decode(&read, buffer_bytes(&text)) != NULL,
                         count == COUNT_OF(items));
        ledger_part_free(&read);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_1_opens_whole),
        cmocka_unit_test(format_2_opens_whole_and_is_written_the_same),
        cmocka_unit_test(a_settling_record_opens_whole_and_is_written_the_same),
        cmocka_unit_test(a_settling_file_opens_whole_and_is_written_the_same),
        cmocka_unit_test(the_heading_of_a_shared_ledger_is_read_and_written_the_same),
        cmocka_unit_test(every_byte_of_an_id_and_every_bit_of_an_item_come_back),
        cmocka_unit_test(a_later_or_damaged_record_is_named_as_such),
        cmocka_unit_test(a_row_with_far_more_runs_than_a_front_enters_is_damage),
        cmocka_unit_test(nothing_takes_more_than_the_router_reckons),
        cmocka_unit_test(a_file_holds_more_rows_and_routes_than_one_line_can),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The shared record's encoding: the stored format, and the bound that the router counts on. */
#include "proxy/store/orchestrator/orchestrator.h"
#include "proxy/store/state/ledger_record.h"
#include "tests/unit/proxy_checks.h"

static void format_1_opens_whole_and_is_written_the_same(void **state)
{
    struct buffer stored = {0}, again = {0};
    struct ledger_record decoded;
    assert_null(buffer_read_file(&stored, "tests/blackbox/data/record-v1", 4096));
    assert_null(ledger_record_decode(&decoded, buffer_bytes(&stored)));
    const struct router_record *record = &decoded.record;
    const struct router_entry *entries = record->entries;
    assert_true(record->epoch == 0xb40c6e1f7d29a853 && record->active == entries[0].route->at.key);
    assert_int_equal(record->entry_count, 4);
    assert_true(entries[0].kind == ROUTER_UNPUBLISH && entries[0].in_doubt &&
                entries[0].route->place_seen);
    assert_true(bytes_are(entries[1].volume, "donn\xc3\xa9"
                                             "es 100%") &&
                entries[1].whole_volume);
    assert_true(entries[2].kind == ROUTER_CREATE && bytes_are(entries[2].node, "vol-9"));
    assert_true(entries[3].is_suspect && bytes_are(entries[3].attached_to, "node-1"));
    assert_true(record->marks[0].kind == ROUTER_UNPUBLISH && record->marks[0].sequence == 1195);
    assert_int_equal(record->forgotten[ROUTER_UNPUBLISH], 655);

    ledger_record_encode(&again, record);
    buffer_add_char(&again, '\n');
    expect_text(&again, buffer_text(&stored));
    ledger_record_free(&decoded);
    buffer_free(&stored);
}

static void every_byte_of_an_id_and_the_largest_number_come_back(void **state)
{
    uint8_t id[256];
    for (size_t i = 0; i < sizeof id; i++)
        id[i] = (uint8_t)i;
    struct router_route route = {0};
    struct router_entry entry = {.route = &route,
                                 .number = INT64_MAX,
                                 .kind = ROUTER_PUBLISH,
                                 .volume = {id, sizeof id},
                                 .node = BYTES(" \"\\%41 ")};
    struct buffer text = {0};
    ledger_add_item(&text, &entry, 0);
    json_t *json = json_read(buffer_bytes(&text));
    struct ledger_item item;
    assert_true(ledger_item_from_json(json, &route, 1, &item));
    assert_true(bytes_same(item.entry.volume, entry.volume) &&
                bytes_same(item.entry.node, entry.node) && item.entry.number == INT64_MAX);
    ledger_item_free(&item);
    json_decref(json);
    buffer_free(&text);
}

static void a_later_or_damaged_record_is_named_as_such(void **state)
{
    struct ledger_record decoded;
    assert_string_equal(
        ledger_record_decode(&decoded, BYTES("{\"format\":\"csimux-ledger\",\"version\":2}")),
        "its format is from a later release");
    assert_string_equal(
        ledger_record_decode(&decoded, BYTES("{\"format\":\"csimux-ledger\",\"version\":1}")),
        LEDGER_DAMAGED);
    assert_string_equal(ledger_record_decode(&decoded, BYTES("")), LEDGER_DAMAGED);
}

static void a_later_releases_additions_do_not_make_it_unreadable(void **state)
{
    struct router_route route = {0};
    struct ledger_item item;
    json_t *suspect = json_read(BYTES("[0,5,\"dangling\",\"v\",\"n\",\"\",0,\"more\"]"));
    json_t *entry = json_read(BYTES("[0,5,\"unpublish\",\"v\",\"n\",0,65]"));
    assert_true(ledger_item_from_json(suspect, &route, 1, &item) && item.entry.is_suspect);
    ledger_item_free(&item);
    assert_true(ledger_item_from_json(entry, &route, 1, &item) && item.entry.in_doubt);
    ledger_item_free(&item);
    json_decref(suspect);
    json_decref(entry);
}

static size_t encoded_size(const struct router_record *record)
{
    struct buffer text = {0};
    ledger_record_encode(&text, record);
    size_t size = text.size;
    buffer_free(&text);
    return size;
}

static void no_item_takes_more_than_the_router_reckons(void **state)
{
    struct router_record record = {.epoch = 1};
    size_t empty = encoded_size(&record);
    for (int byte = 0; byte < 256; byte++) {
        char text[] = {(char)byte, (char)byte, (char)byte, 0};
        struct router_route route = {.fence_timeout = ROUTER_SECOND * 3600 * 24 * 366};
        memcpy(route.replica, text, sizeof text);
        bytes id = {(const uint8_t *)text, 3};
        const struct router_entry items[] = {
            {&route, INT64_C(1) << 50, id, id, .kind = ROUTER_UNPUBLISH, .renewals = UINT32_MAX,
             .in_doubt = true},
            {&route, INT64_C(1) << 50, id, id, true, .cause = ROUTER_UNPUBLISH_FENCE_EXPIRED,
             .code = INT32_MAX, .attached_to = id},
        };
        for (size_t i = 0; i < COUNT_OF(items); i++) {
            record.entries = (struct router_entry[]){items[i], items[i]};
            record.entry_count = 1;
            size_t one = encoded_size(&record);
            record.entry_count = 2;
            size_t item = encoded_size(&record) - one;
            assert_true(item + 3 <= router_entry_cost(&items[i])); /* with a longer route number */
            assert_true(one - empty - item < router_route_cost(&route));
        }
    }
}

static void a_full_record_fits_the_store(void **state)
{
    struct router_mark marks[ROUTER_MAX_MARKS];
    for (size_t i = 0; i < ROUTER_MAX_MARKS; i++)
        marks[i] = (struct router_mark){1, UINT32_MAX, 0xffffff, 0xffff, ROUTER_CREATE};
    struct router_record record = {
        .epoch = 1, .sequence = INT64_C(1) << 36, .marks = marks, .mark_count = ROUTER_MAX_MARKS};
    assert_true(encoded_size(&record) + ROUTER_RECORD_BUDGET * 33 / 32 <= ORCHESTRATOR_MAX_RECORD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_1_opens_whole_and_is_written_the_same),
        cmocka_unit_test(every_byte_of_an_id_and_the_largest_number_come_back),
        cmocka_unit_test(a_later_or_damaged_record_is_named_as_such),
        cmocka_unit_test(a_later_releases_additions_do_not_make_it_unreadable),
        cmocka_unit_test(no_item_takes_more_than_the_router_reckons),
        cmocka_unit_test(a_full_record_fits_the_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

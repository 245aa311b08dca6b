#include "proxy/wire/exporter_protocol.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"
#include "tests/unit/proxy_checks.h"

static void every_timeout_unit_is_read(void **state)
{
    const struct {
        const char *text;
        router_time timeout;
    } cases[] = {{"1n", 1},    {"2000n", 2},        {"3u", 3},
                 {"4m", 4000}, {"5S", 5000000},     {"6M", 360000000},
                 {"0S", 0},    {"7H", 25200000000}, {"99999999H", 359999996400000000}};
    router_time timeout;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(grpc_parse_timeout(bytes_of(cases[i].text), &timeout));
        assert_int_equal(timeout, cases[i].timeout);
    }
    const char *bad[] = {"", "S", "5", "5s", "-5S", "1.5S", "99999999999H"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(grpc_parse_timeout(bytes_of(bad[i]), &timeout));
}

static void timeouts_are_written_in_eight_digits_rounded_up(void **state)
{
    uint8_t storage[GRPC_TIMEOUT_SIZE];
    assert_true(bytes_are(grpc_format_timeout(99999999, storage), "99999999u"));
    assert_true(bytes_are(grpc_format_timeout(100000001, storage), "100001m"));
    assert_true(bytes_are(grpc_format_timeout(-5, storage), "1u"));
    assert_true(bytes_are(grpc_format_timeout(INT64_MAX, storage), "99999999H"));
}

static void framing_survives_every_split(void **state)
{
    bytes stream = BYTES("\0\0\0\0\3abc"
                         "\1\0\0\0\0"
                         "\0\x80\0\0\0x");
    for (size_t cut = 0; cut <= stream.size; cut++) {
        struct grpc_framing framing = {0};
        grpc_framing_feed(&framing, (bytes){stream.data, cut});
        grpc_framing_feed(&framing, bytes_after(stream, cut));
        assert_int_equal(framing.messages, 2);
        assert_int_equal(framing.partial, 6);
        assert_int_equal(framing.longest, 0x80000000);
        assert_int_equal(framing.flags, 1);
    }
}

static void status_messages_are_made_safe_without_changing_their_meaning(void **state)
{
    struct buffer out = {0};
    grpc_encode_message(&out, BYTES(" 5% a\n\xff "), false);
    expect_text(&out, "%205%25 a%0A%FF%20");
    grpc_encode_message(&out, BYTES("5%25 "), true);
    expect_text(&out, "5%25%20");
    grpc_decode_message(&out, BYTES("a%20b%zz%4"));
    expect_text(&out, "a b%zz%4");
}

static void a_later_exporters_words_are_read_with_caution(void **state)
{
    struct buffer list = {0};
    struct exporter_report report;
    assert_false(exporter_read(&list, &report));
    headers_add_text(&list, "csimux-replica", "hibernating");
    headers_add_text(&list, "csimux-outcome", "postponed");
    assert_true(exporter_read(&list, &report));
    assert_int_equal(report.state, ROUTER_UNREADY);
    assert_int_equal(report.outcome, ROUTER_OUTCOME_UNKNOWN);
    buffer_free(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_timeout_unit_is_read),
        cmocka_unit_test(timeouts_are_written_in_eight_digits_rounded_up),
        cmocka_unit_test(framing_survives_every_split),
        cmocka_unit_test(status_messages_are_made_safe_without_changing_their_meaning),
        cmocka_unit_test(a_later_exporters_words_are_read_with_caution),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "proxy/base/json.h"
#include "proxy/base/text.h"
#include "proxy/base/units.h"
#include "proxy/config/secrets.h"
#include "proxy/wire/headers.h"
#include "tests/unit/proxy_checks.h"

#define HOSTILE BYTES("a\"b\\c\n\x1b[0m<i>\0\xff\xc3\xa9")

static void plain_text_is_printable_and_cut(void **state)
{
    struct buffer out = {0};
    text_add_plain(&out, HOSTILE, 100);
    expect_text(&out, "a\"b\\c\\x0a\\x1b[0m<i>\\x00\\xff\\xc3\\xa9");
    text_add_plain(&out, BYTES("abcdef"), 3);
    expect_text(&out, "abc...");
}

static void a_word_cannot_end_early(void **state)
{
    struct buffer out = {0};
    text_add_word(&out, BYTES("vol-1/a.b"), 100);
    expect_text(&out, "vol-1/a.b");
    text_add_word(&out, BYTES("x code=OK\"\\"), 100);
    expect_text(&out, "\"x code=OK\\\"\\\\\"");
    text_add_word(&out, BYTES(""), 100);
    expect_text(&out, "\"\"");
}

static void json_keeps_characters_and_marks_stray_bytes(void **state)
{
    struct buffer out = {0};
    json_write(&out, json_from_text(HOSTILE, 100));
    expect_text(&out, "\"a\\\"b\\\\c\\u000a\\u001b[0m\\u003ci>\\u0000\\\\xff\\u00e9\"");
    json_write(&out, json_from_text(BYTES("\xf0\x9f\x92\xbe"), 100));
    expect_text(&out, "\"\\ud83d\\udcbe\"");
    json_write(&out,
               json_from_text(BYTES("\xc0\xaf\xed\xa0\x80"), 100)); /* overlong, then a surrogate */
    expect_text(&out, "\"\\\\xc0\\\\xaf\\\\xed\\\\xa0\\\\x80\"");
}

static void shell_words_are_quoted(void **state)
{
    struct buffer out = {0};
    text_add_shell(&out, BYTES("it's $(x)"));
    expect_text(&out, "'it'\\''s $(x)'");
    text_add_shell(&out, BYTES("a\n'\\"));
    expect_text(&out, "$'a\\x0a\\x27\\\\'");
}

static void durations_need_a_unit(void **state)
{
    router_time duration;
    assert_true(units_parse_duration("1m30s", &duration));
    assert_int_equal(duration, 90000000);
    assert_true(units_parse_duration("0.29s", &duration));
    assert_int_equal(duration, 290000);
    const char *bad[] = {"", "5", "s", "-1s", "1s ", "1d", "1..5s", "9000h", "1e3s"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(units_parse_duration(bad[i], &duration));
}

static void sizes_are_exact(void **state)
{
    size_t size;
    assert_true(units_parse_size("16MiB", &size));
    assert_int_equal(size, 16777216);
    assert_true(units_parse_size("2kb", &size));
    assert_int_equal(size, 2000);
    assert_false(units_parse_size("16M", &size)); /* which of the two? */
    assert_false(units_parse_size("9999GiB", &size));
}

static void secrets_are_read_and_hidden(void **state)
{
    struct buffer secrets = {0}, out = {0};
    size_t line;
    assert_null(secrets_parse(&secrets, BYTES("\xef\xbb\xbf# c\r\na = abc=#\r\n\nb=#de"), &line));
    secrets_redact(&out, BYTES("1 abc=#de 2 #de"), &secrets);
    expect_text(&out, "1 [secret] 2 [secret]");
    assert_non_null(secrets_parse(&secrets, BYTES("c=1\na=2\n"), &line));
    assert_int_equal(line, 2);
    assert_non_null(secrets_parse(&secrets, BYTES("d=1 # a comment, or not"), &line));
    assert_null(secrets_parse(&secrets, BYTES("e=\" 1 # \"\nf='\"2\"'"), &line));
    assert_true(bytes_are(headers_find(&secrets, "e"), " 1 # "));
    assert_true(bytes_are(headers_find(&secrets, "f"), "\"2\""));
    buffer_free(&secrets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_text_is_printable_and_cut),
        cmocka_unit_test(a_word_cannot_end_early),
        cmocka_unit_test(json_keeps_characters_and_marks_stray_bytes),
        cmocka_unit_test(shell_words_are_quoted),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(sizes_are_exact),
        cmocka_unit_test(secrets_are_read_and_hidden),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "proxy/base/json.h"
#include "proxy/base/text.h"
#include "proxy/base/units.h"
#include "proxy/config/secrets.h"
#include "proxy/config/secrets_text.h"
#include "proxy/wire/headers.h"
#include "tests/unit/proxy_checks.h"

#define HOSTILE BYTES("a\"b\\c\n\x1b[0m<i>\0\xff\xc3\xa9")

static void plain_text_is_printable_and_cut(void **state)
{
    struct buffer out = {0};
    text_add_plain(&out, HOSTILE, 100);
    expect_text(&out, "a\"b\\c\\x0a\\x1b[0m<i>\\x00\\xffé");
    text_add_plain(&out, BYTES("abcdef"), 3);
    expect_text(&out, "abc...");
}

static void any_script_is_readable(void **state)
{
    const char *words[] = {"données-7", "donne\u0301es", "ディスク", "том-1", "דיסק", "डिस्क"};
    struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        text_add_word(&out, bytes_of(words[i]), 100);
        expect_text(&out, words[i]);
        text_add_shell(&out, bytes_of(words[i]));
        expect_text(&out, words[i]);
        text_add_html(&out, bytes_of(words[i]));
        expect_text(&out, words[i]);
    }
    text_add_word(&out, BYTES("“💾”"), 100);
    expect_text(&out, "\"“💾”\"");
    text_add_shell(&out, BYTES("l'été"));
    expect_text(&out, "'l'\\''été'");
    text_add_plain(&out, BYTES("ééé"), 5);
    expect_text(&out, "éé...");
    assert_int_equal(text_width(BYTES("ée\u0301デ💾")), 1 + 1 + 2 + 2);
}

static void what_cannot_be_seen_is_escaped(void **state)
{
    static const char *const hidden[][2] = {
        {"\xc2\x9b", "\\xc2\\x9b"},             /* a C1 control */
        {"\u00a0", "\\xc2\\xa0"},               /* no-break space */
        {"\u00ad", "\\xc2\\xad"},               /* soft hyphen */
        {"\u061c", "\\xd8\\x9c"},               /* Arabic letter mark */
        {"\u200b", "\\xe2\\x80\\x8b"},          /* zero width space */
        {"\u2028", "\\xe2\\x80\\xa8"},          /* line separator */
        {"\u202c", "\\xe2\\x80\\xac"},          /* the end of an override of direction */
        {"\u2069", "\\xe2\\x81\\xa9"},          /* the end of an isolate */
        {"\u2800", "\\xe2\\xa0\\x80"},          /* blank Braille */
        {"\u3164", "\\xe3\\x85\\xa4"},          /* Hangul filler, which is a letter */
        {"\ue000", "\\xee\\x80\\x80"},          /* private use */
        {"\ufe0f", "\\xef\\xb8\\x8f"},          /* a variation selector, which is a mark */
        {"\ufeff", "\\xef\\xbb\\xbf"},          /* byte order mark */
        {"\uffff", "\\xef\\xbf\\xbf"},          /* not a character */
        {"\U000e0041", "\\xf3\\xa0\\x81\\x81"}, /* a tag */
        {"-\u0301", "-\\xcc\\x81"},             /* an accent with no letter */
    };
    for (size_t i = 0; i < COUNT_OF(hidden); i++) {
        struct buffer text = {0}, out = {0}, wanted = {0};
        buffer_format(&text, "é%s", hidden[i][0]);
        buffer_format(&wanted, "$'é%s'", hidden[i][1]);
        text_add_shell(&out, buffer_bytes(&text));
        expect_text(&out, buffer_text(&wanted));
        text_add_plain(&out, bytes_of(hidden[i][0]), 100);
        expect_text(&out, hidden[i][1]);
        buffer_free(&text);
        buffer_free(&wanted);
    }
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
    expect_text(&out, "\"a\\\"b\\\\c\\n\\u001B[0m\\u003Ci>\\u0000\\\\xff\\u00E9\"");
    json_write(&out, json_from_text(BYTES("\xf0\x9f\x92\xbe"), 100));
    expect_text(&out, "\"\\uD83D\\uDCBE\"");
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
        cmocka_unit_test(any_script_is_readable),
        cmocka_unit_test(what_cannot_be_seen_is_escaped),
        cmocka_unit_test(a_word_cannot_end_early),
        cmocka_unit_test(json_keeps_characters_and_marks_stray_bytes),
        cmocka_unit_test(shell_words_are_quoted),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(sizes_are_exact),
        cmocka_unit_test(secrets_are_read_and_hidden),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Escaping. The input is a limit, and the text. */
#include "proxy/base/json.h"
#include "proxy/base/text.h"
#include "tests/fuzz/fuzz.h"

/* Takes one quoted run off `*text`, whose opening quote is gone, and appends what it stands for. */
static void unquote(struct buffer *out, bytes *text, uint8_t quote, bool has_escapes)
{
    for (uint8_t byte; (byte = take_byte(text)) != quote; buffer_add_char(out, (char)byte)) {
        assert(text->size);
        if (byte == '\\' && has_escapes && (byte = take_byte(text)) == 'x') {
            int high = text_hex_digit(take_byte(text));
            byte = (uint8_t)(high * 16 + text_hex_digit(take_byte(text)));
        }
    }
}

/* Reads `word` as a shell does. A log's double quotes are like a shell's $'...'. */
static void assert_means(bytes word, bytes text)
{
    struct buffer read = {0};
    assert(word.size && is_readable(word));
    while (word.size) {
        uint8_t byte = take_byte(&word);
        if (byte == '\'' || byte == '"') {
            unquote(&read, &word, byte, byte == '"');
        } else if (byte == '$') {
            assert(take_byte(&word) == '\'');
            unquote(&read, &word, '\'', true);
        } else {
            assert(!strchr(" !#&()*;<=>?[]`{|}~", byte));
            buffer_add_char(&read, (char)(byte == '\\' ? take_byte(&word) : byte));
        }
    }
    assert(bytes_same(buffer_bytes(&read), text));
    buffer_free(&read);
}

/* A table escapes a suggested command again, which must leave it the same command. */
static void check_shown_as_it_is(bytes command)
{
    struct buffer shown = {0};
    text_add_plain(&shown, command, command.size);
    assert(bytes_same(buffer_bytes(&shown), command));
    buffer_free(&shown);
}

static void check_json(bytes json, bytes text, size_t limit)
{
    assert(is_printable(json) && !contains(json, bytes_of("<")) && json.size <= 6 * limit + 17);
    json_t *read = parse_json(json), *if_utf8 = json_stringn((const char *)text.data, text.size);
    assert(json_is_string(read));
    assert(!if_utf8 || text.size > limit || json_equal(read, if_utf8));
    json_decref(read);
    json_decref(if_utf8);
}

static void check_lines(bytes text)
{
    for (bytes line; text_next_line(&text, &line);) {
        assert(!contains(line, bytes_of("\n")) && !contains(line, bytes_of("\r")));
        assert(bytes_same(text_trim(line), text_trim(text_trim(line))));
    }
    assert(text.size == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes text = {data, size};
    size_t limit = take_byte(&text);
    struct buffer out = {0};
    text_add_plain(&out, text, limit);
    assert(is_readable(buffer_bytes(&out)) && out.size <= 4 * limit + 3);
    assert(!is_printable(text) || text.size > limit || bytes_same(buffer_bytes(&out), text));

    out.size = 0;
    text_add_word(&out, text, text.size);
    assert_means(buffer_bytes(&out), text);

    out.size = 0;
    if (!memchr(text.data, 0, text.size)) {
        text_add_shell(&out, text);
        assert(out.data[0] != '"');
        assert_means(buffer_bytes(&out), text);
        check_shown_as_it_is(buffer_bytes(&out));
    }

    out.size = 0;
    text_add_html(&out, text);
    assert(is_readable(buffer_bytes(&out)) && !strpbrk(buffer_text(&out), "<>\"'"));
    for (const char *at = buffer_text(&out); (at = strchr(at, '&')); at++)
        assert(at[1] == '#');

    out.size = 0;
    json_write(&out, json_from_text(text, limit));
    check_json(buffer_bytes(&out), text, limit);
    buffer_free(&out);
    check_lines(text);
    return 0;
}

#include "proxy/config/secrets_text.h"

#include "proxy/base/text.h"
#include "proxy/wire/headers.h"

#include <ctype.h>

#define KEY_CHARACTERS "letters, digits, '-', '_' and '.'"
#define IF_BARE "if this is one bare value of a Secret, give the directory that it is mounted at"

enum {
    MAX_SECRETS = 1024
};

/* CSI allows only these characters, which also catches JSON, YAML and `export KEY=`. */
static bool is_key(bytes key)
{
    for (size_t i = 0; i < key.size; i++) {
        uint8_t byte = key.data[i];
        if (!isalnum(byte) && byte != '-' && byte != '_' && byte != '.')
            return false;
    }
    return key.size > 0;
}

const char *secrets_add(struct buffer *secrets, bytes key, bytes value)
{
    if (!is_key(key))
        return "a file's name is its key, which may have only " KEY_CHARACTERS;
    size_t count = 0;
    struct header secret;
    for (size_t position = 0; headers_next(secrets, &position, &secret); count++) {
        if (bytes_same(secret.name, key))
            return "this key was given before";
    }
    if (count == MAX_SECRETS)
        return "too many secrets: at most 1024 are allowed";
    headers_add(secrets, (struct header){key, value, true});
    return NULL;
}

static size_t count_of(bytes text, uint8_t byte)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == byte;
    return count;
}

static const char *check_encoding(bytes text)
{
    struct buffer mended = {0};
    text_add_utf8(&mended, text, SIZE_MAX);
    bool is_plain = mended.size == text.size && !count_of(text, 0);
    buffer_free(&mended);
    return is_plain ? NULL : "the file is not plain text; save it as UTF-8";
}

const char *secrets_add_typed(struct buffer *secrets, bytes key, bytes value)
{
    const char *problem = check_encoding(value);
    return problem ? problem : secrets_add(secrets, key, value);
}

static const char *unquote(bytes *value)
{
    uint8_t quote = value->data[0];
    const uint8_t *end = memchr(value->data + 1, quote, value->size - 1);
    if (!end)
        return "the value's quote is not closed on this line; for a value of several lines, give "
               "a directory with a file for each key";
    bytes rest = bytes_after(*value, (size_t)(end + 1 - value->data));
    bool is_comment = bytes_begin(text_trim(rest), "#") && rest.data[0] != '#';
    /* Then the quote that seems to end the value may be a part of it. */
    bool may_end_later =
        count_of(rest, quote) % 2 && (end[-1] == '\\' || rest.data[rest.size - 1] == quote);
    if (rest.size && (!is_comment || may_end_later))
        return "it is not clear which quote ends the value; put a comment on its own line, and a "
               "value that has quotes in the other kind, as there are no escapes";
    *value = (bytes){value->data + 1, (size_t)(end - value->data - 1)};
    return NULL;
}

/* `*value` is at first all that follows the =. */
static const char *read_value(bytes *value, bool is_only_entry)
{
    bool may_have_comment =
        memmem(value->data, value->size, " #", 2) || memmem(value->data, value->size, "\t#", 2);
    *value = text_trim(*value);
    if (bytes_begin(*value, "\"") || bytes_begin(*value, "'"))
        return unquote(value);
    if (may_have_comment)
        return "is that # a comment? Move it to its own line, or put the value in quotes";
    if (count_of(*value, '=') == value->size && (value->size || is_only_entry))
        return "this is more like base64 than KEY=VALUE; " IF_BARE ", or else quote the value";
    return NULL;
}

static bool is_entry(bytes line)
{
    line = text_trim(line);
    return line.size && line.data[0] != '#';
}

static const char *add_entry(struct buffer *secrets, bytes line, bool is_only_entry)
{
    const char *problem = check_encoding(line);
    if (problem)
        return problem;
    const uint8_t *equals = memchr(line.data, '=', line.size);
    size_t key_size = equals ? (size_t)(equals - line.data) : 0;
    bytes key = text_trim((bytes){line.data, key_size});
    if (!is_key(key))
        return "write KEY=VALUE, with a key of " KEY_CHARACTERS "; " IF_BARE;
    bytes value = bytes_after(line, key_size + 1);
    problem = read_value(&value, is_only_entry);
    return problem ? problem : secrets_add(secrets, key, value);
}

const char *secrets_parse(struct buffer *secrets, bytes text, size_t *line_number)
{
    bytes line;
    size_t entries = 0;
    for (bytes rest = text; text_next_line(&rest, &line);)
        entries += is_entry(line);
    for (*line_number = 1; text_next_line(&text, &line); ++*line_number) {
        const char *problem = is_entry(line) ? add_entry(secrets, line, entries == 1) : NULL;
        if (problem)
            return problem;
    }
    return NULL;
}

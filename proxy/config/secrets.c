#include "proxy/config/secrets.h"

#include "proxy/base/text.h"
#include "proxy/wire/headers.h"

#include <ctype.h>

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

static bool has_key(const struct buffer *secrets, bytes key)
{
    struct header secret;
    for (size_t position = 0; headers_next(secrets, &position, &secret);) {
        if (bytes_same(secret.name, key))
            return true;
    }
    return false;
}

/* Takes off one pair of quotes. Returns false if an unquoted value may end in a comment. */
static bool unquote(bytes *value)
{
    const uint8_t *data = value->data;
    if (value->size >= 2 && (data[0] == '"' || data[0] == '\'') &&
        data[value->size - 1] == data[0]) {
        *value = (bytes){data + 1, value->size - 2};
        return true;
    }
    return !memmem(data, value->size, " #", 2) && !memmem(data, value->size, "\t#", 2);
}

const char *secrets_parse(struct buffer *secrets, bytes text, size_t *line_number)
{
    bytes line;
    size_t count = 0;
    for (*line_number = 1; text_next_line(&text, &line); ++*line_number) {
        line = text_trim(line);
        if (line.size == 0 || line.data[0] == '#')
            continue;
        if (memchr(line.data, 0, line.size))
            return "the file is not plain text; save it as UTF-8";
        const uint8_t *equals = memchr(line.data, '=', line.size);
        size_t key_size = equals ? (size_t)(equals - line.data) : 0;
        bytes key = text_trim((bytes){line.data, key_size});
        if (!is_key(key))
            return "write KEY=VALUE, with a key of letters, digits, '-', '_' and '.'";
        if (has_key(secrets, key))
            return "this key was given before";
        if (++count > MAX_SECRETS)
            return "too many secrets: at most 1024 are allowed";
        bytes value = text_trim(bytes_after(line, key_size + 1));
        if (!unquote(&value))
            return "is that # a comment? Move it to its own line, or put the value in quotes";
        headers_add(secrets, (struct header){key, value, true});
    }
    return NULL;
}

static size_t longest_secret_at(bytes text, const struct buffer *secrets)
{
    size_t longest = 0;
    struct header secret;
    for (size_t position = 0; headers_next(secrets, &position, &secret);) {
        size_t size = secret.value.size;
        if (size > longest && size <= text.size && memcmp(text.data, secret.value.data, size) == 0)
            longest = size;
    }
    return longest;
}

void secrets_redact(struct buffer *out, bytes text, const struct buffer *secrets)
{
    size_t hidden_until = 0; /* secrets may overlap */
    for (size_t at = 0; at < text.size; at++) {
        size_t size = longest_secret_at(bytes_after(text, at), secrets);
        if (size && at >= hidden_until)
            buffer_add_text(out, "[secret]");
        if (at + size > hidden_until)
            hidden_until = at + size;
        if (at >= hidden_until)
            buffer_add_char(out, (char)text.data[at]);
    }
}

bool secrets_read(struct buffer *secrets, const char *path,
                  const char *(*read)(struct buffer *, const char *, size_t), struct buffer *error)
{
    enum {
        MAX_FILE_SIZE = 1 << 20,
        LONGEST_PATH = 8192
    };
    struct buffer text = {0};
    size_t line = 0;
    const char *problem = read(&text, path, MAX_FILE_SIZE);
    if (!problem)
        problem = secrets_parse(secrets, buffer_bytes(&text), &line);
    if (problem) {
        buffer_add_text(error, "--secrets-file ");
        text_add_plain(error, bytes_of(path), LONGEST_PATH);
        if (line)
            buffer_format(error, ":%zu", line);
        buffer_format(error, ": %s", problem);
    }
    buffer_free(&text);
    return !problem;
}

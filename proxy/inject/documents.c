#include "proxy/inject/documents.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/inject/yaml_read.h"
#include "proxy/inject/yaml_write.h"

#include <ctype.h>

static bytes after_space(bytes text)
{
    while (text.size && isspace(text.data[0]))
        text = bytes_after(text, 1);
    return text;
}

/* Its text runs to the end, until another is found. */
static void add(void *context, json_t *value, struct yaml_place place)
{
    struct documents *documents = context;
    size_t count = documents->count++;
    if ((count & (count + 1)) == 0)
        documents->items =
            memory_resize(documents->items, 2 * (count + 1) * sizeof *documents->items);
    struct document *document = &documents->items[count];
    *document = (struct document){.value = value};
    if (place.start < 0)
        return;
    size_t start = count ? (size_t)place.start : 0;
    document->text = bytes_after(buffer_bytes(&documents->text), start);
    const uint8_t *newline = memrchr(document->text.data, '\n', (size_t)place.content - start);
    document->heading = newline ? (size_t)(newline + 1 - document->text.data) : 0;
    if (count)
        document[-1].text.size -= document->text.size;
}

static bool read_json(struct documents *documents, struct buffer *error)
{
    for (bytes rest = buffer_bytes(&documents->text); after_space(rest).size;) {
        json_error_t end;
        json_t *value = json_loadb((const char *)rest.data, rest.size,
                                   JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &end);
        if (!value) {
            const char *quote = strstr(end.text, " near '"); /* which could be of a secret */
            buffer_format(error, "line %d of JSON value %zu: %.*s", end.line, documents->count + 1,
                          quote ? (int)(quote - end.text) : JSON_ERROR_TEXT_LENGTH, end.text);
            return false;
        }
        ptrdiff_t start = after_space(rest).data - documents->text.data;
        add(documents, value, (struct yaml_place){start, start});
        rest = bytes_after(rest, (size_t)end.position);
    }
    return true;
}

/* Files that were joined may each begin with a byte order mark. */
static void add_unmarked(struct buffer *out, bytes text)
{
    while (text.size) {
        text = bytes_begin(text, "\xef\xbb\xbf") ? bytes_after(text, 3) : text;
        const uint8_t *newline = memchr(text.data, '\n', text.size);
        size_t size = newline ? (size_t)(newline + 1 - text.data) : text.size;
        buffer_add(out, text.data, size);
        text = bytes_after(text, size);
    }
}

static void drop_items(struct documents *documents)
{
    while (documents->count)
        json_decref(documents->items[--documents->count].value);
}

bool documents_read(struct documents *documents, bytes text, struct buffer *error)
{
    *documents = (struct documents){0};
    add_unmarked(&documents->text, text);
    bytes unmarked = buffer_bytes(&documents->text), content = after_space(unmarked);
    bool is_like_json = bytes_begin(content, "{") || bytes_begin(content, "[");
    documents->is_json = is_like_json && read_json(documents, error);
    if (documents->is_json)
        return true;
    /* YAML can begin like JSON. If it is neither, JSON's complaint is the better one. */
    struct buffer complaint = {0};
    drop_items(documents);
    bool is_read = yaml_read(unmarked, add, documents, is_like_json ? &complaint : error);
    if (is_read)
        error->size = 0;
    buffer_free(&complaint);
    return is_read;
}

void documents_free(struct documents *documents)
{
    drop_items(documents);
    free(documents->items);
    buffer_free(&documents->text);
}

static void end_line(struct buffer *out)
{
    if (out->size && out->data[out->size - 1] != '\n')
        buffer_add_char(out, '\n');
}

static bool has_separator(bytes heading)
{
    for (bytes line; text_next_line(&heading, &line);) {
        if (bytes_begin(line, "---"))
            return true;
    }
    return false;
}

void documents_write(const struct documents *documents, const struct document *was,
                     const json_t *value, struct buffer *out)
{
    end_line(out);
    if (was && was->text.data && json_equal(was->value, value)) {
        buffer_add(out, was->text.data, was->text.size);
    } else if (documents->is_json) {
        char *text = json_dumps(value, JSON_INDENT(4) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
                                           JSON_REAL_PRECISION(15));
        buffer_format(out, "%s\n", text);
        free(text);
    } else {
        bytes heading =
            was && was->text.data ? (bytes){was->text.data, was->heading} : bytes_of("");
        if (out->size && !has_separator(heading))
            buffer_add_text(out, "---\n");
        if (!memchr(heading.data, '%', heading.size) ||
            has_separator(heading)) /* a directive needs one */
            buffer_add(out, heading.data, heading.size);
        yaml_write(out, value);
    }
}

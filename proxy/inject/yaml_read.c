#include "proxy/inject/yaml_read.h"

#include "proxy/base/memory.h"

#include <errno.h>
#include <math.h>
#include <utf8proc.h>
#include <yaml.h>

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors; /* by name: [value, how many values that is, how deep it goes] */
    size_t values, deepest;
    const char *problem;
    bytes text;
    size_t characters, offset; /* the same place, as libyaml counts it and in bytes */
};

static bool is_among(const char *word, const char *words)
{
    size_t size = strlen(word);
    for (const char *at = words; *at; at += strcspn(at, " ") + 1) {
        if (strncmp(at, word, size) == 0 && at[size] == ' ')
            return true;
    }
    return false;
}

static json_t *number_in(const char *digits)
{
    const char *unsigned_part = digits + (*digits == '-' || *digits == '+');
    int base = strncasecmp(unsigned_part, "0o", 2) == 0   ? 8
               : strncasecmp(unsigned_part, "0b", 2) == 0 ? 2
                                                          : 0;
    const char *from = base ? unsigned_part + 2 : unsigned_part;
    char *end;
    errno = 0;
    long long whole = strtoll(from, &end, base);
    if (*from >= '0' && *from <= '9' && !*end && !errno)
        return json_integer(*digits == '-' ? -whole : whole);
    double real = strtod(digits, &end);
    bool is_real = end > digits && !*end && !digits[strspn(digits, "0123456789+-.eE")];
    return is_real && isfinite(real) ? json_real(real) : NULL;
}

/* YAML 1.1, so `on` is true and 0440 is octal. */
json_t *yaml_meaning(bytes plain)
{
    char word[64] = "";
    size_t size = 0;
    bool may_be_number = plain.size && strchr("0123456789+-.", plain.data[0]);
    bool is_word = plain.size < sizeof word && !memchr(plain.data, '\0', plain.size);
    for (size_t i = 0; is_word && i < plain.size; i++) {
        if (plain.data[i] != '_' || !may_be_number)
            word[size++] = (char)plain.data[i];
    }
    is_word = is_word && !strchr(word, ' ');
    if (!plain.size || (is_word && is_among(word, "~ null Null NULL ")))
        return json_null();
    if (is_word && is_among(word, "y Y yes Yes YES true True TRUE on On ON "))
        return json_true();
    if (is_word && is_among(word, "n N no No NO false False FALSE off Off OFF "))
        return json_false();
    json_t *number = is_word && may_be_number ? number_in(word) : NULL;
    return number ? number : json_stringn_nocheck((const char *)plain.data, plain.size);
}

static json_t *fail(struct reader *reader, const char *problem)
{
    reader->problem = reader->problem ? reader->problem : problem;
    return NULL;
}

static bool advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event);
}

static bytes scalar_text(const struct reader *reader)
{
    return (bytes){reader->event.data.scalar.value, reader->event.data.scalar.length};
}

static json_t *read_scalar(struct reader *reader)
{
    const char *tag = (const char *)reader->event.data.scalar.tag;
    bytes text = scalar_text(reader);
    if (tag ? strcmp(tag, YAML_STR_TAG) == 0 || strcmp(tag, "!") == 0
            : reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return json_stringn_nocheck((const char *)text.data, text.size);
    if (tag &&
        !is_among(tag, YAML_INT_TAG " " YAML_BOOL_TAG " " YAML_FLOAT_TAG " " YAML_NULL_TAG " "))
        return fail(reader, "a value has a tag that JSON has no type for");
    return yaml_meaning(text);
}

static bool count(struct reader *reader, size_t values, size_t depth)
{
    reader->values += values;
    reader->deepest = depth > reader->deepest ? depth : reader->deepest;
    if (depth > YAML_MAX_DEPTH)
        fail(reader, "it is nested over 100 deep");
    if (reader->values > YAML_MAX_VALUES)
        fail(reader, "it has over 4,000,000 values");
    return !reader->problem;
}

/* A copy, so that a change in one place is made nowhere else. */
static json_t *read_alias(struct reader *reader, size_t depth)
{
    json_t *known = json_object_get(reader->anchors, (const char *)reader->event.data.alias.anchor);
    if (!known)
        return fail(reader, "an alias has no anchor before it");
    size_t values = (size_t)json_integer_value(json_array_get(known, 1));
    size_t height = (size_t)json_integer_value(json_array_get(known, 2));
    return count(reader, values, depth + height) ? json_deep_copy(json_array_get(known, 0)) : NULL;
}

/* The mapping's own keys win, and then the earlier of a list. */
static bool merge_into(json_t *mapping, json_t *merged)
{
    if (!json_is_array(merged))
        return json_object_update_missing(mapping, merged) == 0;
    bool is_sound = true;
    for (size_t i = 0; i < json_array_size(merged); i++)
        is_sound &= json_object_update_missing(mapping, json_array_get(merged, i)) == 0;
    return is_sound;
}

static json_t *read_value(struct reader *reader, size_t depth);

static bool read_member(struct reader *reader, json_t *mapping, size_t depth)
{
    bytes name = reader->event.type == YAML_SCALAR_EVENT ? scalar_text(reader) : (bytes){0};
    if (!name.data || memchr(name.data, '\0', name.size))
        return fail(reader, "a key is not text");
    bool merges = bytes_are(name, "<<") && reader->event.data.scalar.plain_implicit;
    char *key = memory_copy_text((const char *)name.data);
    json_t *value = advance(reader) ? read_value(reader, depth) : NULL;
    if (value && !merges)
        json_object_set_nocheck(mapping, key, value); /* of two, kubectl takes the last */
    else if (value && !merge_into(mapping, value))
        fail(reader, "<< must name a mapping");
    json_decref(value);
    free(key);
    return value && !reader->problem;
}

static json_t *read_collection(struct reader *reader, size_t depth)
{
    bool is_mapping = reader->event.type == YAML_MAPPING_START_EVENT;
    json_t *collection = is_mapping ? json_object() : json_array();
    while (advance(reader)) {
        if (reader->event.type == (is_mapping ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
            return collection;
        if (is_mapping ? !read_member(reader, collection, depth + 1)
                       : json_array_append_new(collection, read_value(reader, depth + 1)) != 0)
            break;
    }
    json_decref(collection);
    return NULL;
}

static json_t *read_value(struct reader *reader, size_t depth)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    const yaml_char_t *name = event->type == YAML_SCALAR_EVENT ? event->data.scalar.anchor
                              : event->type == YAML_MAPPING_START_EVENT
                                  ? event->data.mapping_start.anchor
                                  : event->data.sequence_start.anchor;
    char *anchor = name ? memory_copy_text((const char *)name) : NULL;
    size_t before = reader->values, deepest = reader->deepest;
    reader->deepest = 0;
    json_t *value = !count(reader, 1, depth)           ? NULL
                    : event->type == YAML_SCALAR_EVENT ? read_scalar(reader)
                                                       : read_collection(reader, depth);
    size_t values = reader->values - before + json_string_length(value) / 16;
    reader->values = before + values; /* long text counts for more, since aliases copy it */
    if (value && anchor)
        json_object_set_new_nocheck(
            reader->anchors, anchor,
            json_pack("[OII]", value, (json_int_t)values, (json_int_t)(reader->deepest - depth)));
    reader->deepest = deepest > reader->deepest ? deepest : reader->deepest;
    free(anchor);
    return value;
}

/* Marks must be asked for in order. */
static size_t offset_of(struct reader *reader, yaml_mark_t mark)
{
    for (; reader->characters < mark.index && reader->offset < reader->text.size;
         reader->characters++)
        reader->offset += (size_t)utf8proc_utf8class[reader->text.data[reader->offset]];
    return reader->offset;
}

static ptrdiff_t offset_of_event(struct reader *reader)
{
    bool is_utf8 = reader->parser.encoding == YAML_UTF8_ENCODING;
    return is_utf8 ? (ptrdiff_t)offset_of(reader, reader->event.start_mark) : -1;
}

static bool read_stream(struct reader *reader, yaml_found *found, void *context)
{
    while (advance(reader) && reader->event.type != YAML_STREAM_END_EVENT) {
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct yaml_place place = {.start = offset_of_event(reader)};
        if (!advance(reader))
            return false;
        place.content = offset_of_event(reader);
        json_t *value = read_value(reader, 0);
        if (!value)
            return false;
        json_object_clear(reader->anchors);
        found(context, value, place);
    }
    return reader->event.type == YAML_STREAM_END_EVENT;
}

/* libyaml's words do not name these two, and nobody can see them. */
static const char *unseen_cause(struct reader *reader)
{
    bytes before = reader->text, after = {0};
    if (reader->parser.encoding == YAML_UTF8_ENCODING) {
        before.size = offset_of(reader, reader->parser.problem_mark);
        after = bytes_after(reader->text, before.size);
    }
    return bytes_begin(after, "\t") ? "; indent with spaces, not tabs"
           : after.data && memmem(before.data, before.size, "\xc2\xa0", 2)
               ? "; look for a no-break space before it"
               : "";
}

bool yaml_read(bytes text, yaml_found *found, void *context, struct buffer *error)
{
    struct reader reader = {.anchors = json_object(), .text = text};
    if (!yaml_parser_initialize(&reader.parser))
        memory_exhausted();
    yaml_parser_set_input_string(&reader.parser, text.size ? text.data : (const uint8_t *)"",
                                 text.size);
    bool is_read = read_stream(&reader, found, context);
    if (reader.parser.error == YAML_MEMORY_ERROR)
        memory_exhausted();
    if (reader.problem)
        buffer_format(error, "line %zu: %s", reader.event.start_mark.line + 1, reader.problem);
    else if (reader.parser.error == YAML_READER_ERROR)
        buffer_format(error, "byte %zu: %s; save it as UTF-8", reader.parser.problem_offset + 1,
                      reader.parser.problem);
    else if (!is_read)
        buffer_format(error, "line %zu: %s%s", reader.parser.problem_mark.line + 1,
                      reader.parser.problem, unseen_cause(&reader));
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    json_decref(reader.anchors);
    return is_read;
}

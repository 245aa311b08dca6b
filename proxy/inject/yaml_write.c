#include "proxy/inject/yaml_write.h"

#include "proxy/inject/yaml_read.h"

#include "proxy/base/memory.h"

#include <ctype.h>
#include <yaml.h>

static int add_text(void *out, unsigned char *text, size_t size)
{
    buffer_add(out, text, size);
    return 1;
}

/* The events are in order and their text is UTF-8, so only an allocation can fail. */
static void emit(yaml_emitter_t *emitter, int is_made, yaml_event_t *event)
{
    if (!is_made || !yaml_emitter_emit(emitter, event))
        memory_exhausted();
}

static void write_scalar(yaml_emitter_t *emitter, bytes text, yaml_scalar_style_t style)
{
    yaml_event_t event;
    emit(emitter,
         yaml_scalar_event_initialize(&event, NULL, NULL, text.data, (int)text.size, 1, 1, style),
         &event);
}

/* Parsers disagree on dates, numbers and the like, so only what begins as a word, a path or a flag
 * goes without quotes. libyaml adds those that the syntax needs. */
static void write_text(yaml_emitter_t *emitter, bytes text)
{
    json_t *meaning = yaml_meaning(text);
    bool is_bare = json_is_string(meaning) &&
                   (isalpha(text.data[0]) || text.data[0] == '/' || bytes_begin(text, "--"));
    json_decref(meaning);
    bool is_one_line = !memchr(text.data, '\n', text.size);
    write_scalar(emitter, text,
                 is_bare && is_one_line ? YAML_PLAIN_SCALAR_STYLE
                                        : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

static void write_value(yaml_emitter_t *emitter, const json_t *value)
{
    yaml_event_t event;
    if (json_is_object(value)) {
        emit(emitter,
             yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE),
             &event);
        const char *key;
        json_t *member;
        json_object_foreach ((json_t *)value, key, member) {
            write_text(emitter, bytes_of(key));
            write_value(emitter, member);
        }
        emit(emitter, yaml_mapping_end_event_initialize(&event), &event);
    } else if (json_is_array(value)) {
        emit(emitter,
             yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE),
             &event);
        for (size_t i = 0; i < json_array_size(value); i++)
            write_value(emitter, json_array_get(value, i));
        emit(emitter, yaml_sequence_end_event_initialize(&event), &event);
    } else if (json_is_string(value)) {
        write_text(emitter,
                   (bytes){(const uint8_t *)json_string_value(value), json_string_length(value)});
    } else {
        struct buffer text = {0};
        json_write(&text, json_incref((json_t *)value));
        write_scalar(emitter, buffer_bytes(&text), YAML_PLAIN_SCALAR_STYLE);
        buffer_free(&text);
    }
}

void yaml_write(struct buffer *out, const json_t *value)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    if (!yaml_emitter_initialize(&emitter))
        memory_exhausted();
    yaml_emitter_set_output(&emitter, add_text, out);
    yaml_emitter_set_width(&emitter, -1);
    emit(&emitter, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING), &event);
    emit(&emitter, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1), &event);
    write_value(&emitter, value);
    emit(&emitter, yaml_document_end_event_initialize(&event, 1), &event);
    emit(&emitter, yaml_stream_end_event_initialize(&event), &event);
    yaml_emitter_delete(&emitter);
}

#include "proxy/inject/injection.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"

enum {
    LONGEST_MESSAGE = 2048
};

__attribute__((format(printf, 3, 0))) static void
say(struct injection *injection, struct buffer *out, const char *format, va_list arguments)
{
    struct buffer raw = {0};
    if (injection->subject.size)
        buffer_format(&raw, "%s: ", buffer_text(&injection->subject));
    buffer_vformat(&raw, format, arguments);
    text_add_plain(out, buffer_bytes(&raw), LONGEST_MESSAGE);
    buffer_free(&raw);
}

bool injection_refuse(struct injection *injection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(injection, &injection->error, format, arguments);
    va_end(arguments);
    return false;
}

void injection_note(struct injection *injection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_add_text(&injection->notes, "note: ");
    say(injection, &injection->notes, format, arguments);
    buffer_add_char(&injection->notes, '\n');
    va_end(arguments);
}

json_t *list_of_texts(const char *const *texts)
{
    json_t *list = json_array();
    for (; texts && *texts; texts++)
        json_array_append_new(list, json_string(*texts));
    return list;
}

bool injection_add_flags(struct injection *injection, json_t *arguments, const char *const *implied,
                         struct options *options)
{
    json_t *own = list_of_texts((const char *const *)injection->settings->flags),
           *all = list_of_texts(implied), *each;
    json_array_extend(arguments, own);
    json_array_extend(all, arguments);
    char **argv = memory_zeroed((json_array_size(all) + 2) * sizeof *argv);
    int argc = 0;
    argv[argc++] = "csimux";
    FOREACH_ITEM (each, all)
        argv[argc++] = (char *)json_string_value(each);

    struct buffer problem = {0};
    bool is_sound = options_parse(options, argc, argv, &problem);
    if (is_sound && (options->command != COMMAND_SERVE || options->help || options->version))
        buffer_add_text(&problem, "only flags for serving can go there");
    else if (is_sound && options->listen.count > 1)
        buffer_add_text(&problem, "--listen is inject's to set");
    is_sound = !problem.size || injection_refuse(injection, "after --: %s", buffer_text(&problem));
    buffer_free(&problem);
    free(argv);
    json_decref(own);
    json_decref(all);
    return is_sound;
}

json_t *member_at(const json_t *object, const char *path)
{
    for (size_t size;; path += size + 1) {
        size = strcspn(path, ".");
        json_t *member = json_object_getn(object, path, size);
        if (!path[size])
            return member;
        object = member;
    }
}

const char *text_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(member_at(object, path));
    return text ? text : "";
}

json_t *item_named(const json_t *list, const char *key, const char *name)
{
    json_t *item;
    FOREACH_ITEM (item, list) {
        if (strcmp(text_at(item, key), name) == 0)
            break;
    }
    return item;
}

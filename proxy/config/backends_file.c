#include "proxy/config/backends_file.h"

#include "proxy/base/text.h"

#include <ctype.h>

enum {
    MAX_FILE_SIZE = 1 << 20,
    LONGEST_ECHO = 200
};

/* A # begins a comment unless it is inside a path. */
static bytes without_comment(bytes line)
{
    for (size_t i = 0; i < line.size; i++) {
        if (line.data[i] == '#' && (i == 0 || isblank(line.data[i - 1])))
            line.size = i;
    }
    return text_trim(line);
}

/* Nearly any text is a valid path, so a slip here would otherwise become a replica that is down
 * in place of those that were meant. */
static const char *check_shape(bytes line)
{
    for (size_t i = 0; i < line.size; i++) {
        uint8_t byte = line.data[i];
        if (byte == 0)
            return "the file is not plain text; save it as UTF-8";
        if (isblank(byte) || byte == ',' || byte == ';' || byte == '"' || byte == '\'')
            return "write one endpoint a line, with no spaces, commas or quotes";
    }
    if (!memchr(line.data, '/', line.size) && !memchr(line.data, ':', line.size))
        return "not an endpoint; use unix:///path, tcp://host:port or tls://host:port";
    return NULL;
}

static const char *add_line(struct endpoint_list *list, bytes line, const struct options *options)
{
    struct endpoint endpoint;
    const char *problem = check_shape(line);
    if (!problem)
        problem = endpoint_parse(&endpoint, line, false);
    if (!problem)
        problem = options_check_backend(options, &endpoint);
    if (problem || endpoint_list_has(list, endpoint.name))
        return problem;
    if (list->count == MAX_REPLICAS)
        return "too many replicas: at most 256 are allowed";
    endpoint_list_add(list, &endpoint);
    return NULL;
}

static void name_file(struct buffer *error, const struct options *options)
{
    buffer_add_text(error, "--backends-file ");
    text_add_plain(error, bytes_of(options->backends_file), 1024);
}

bool backends_file_parse(struct endpoint_list *list, bytes text, const struct options *options,
                         struct buffer *error)
{
    bytes line;
    for (size_t number = 1; text_next_line(&text, &line); number++) {
        line = without_comment(line);
        const char *problem = line.size ? add_line(list, line, options) : NULL;
        if (problem) {
            name_file(error, options);
            buffer_format(error, ":%zu: '", number);
            text_add_plain(error, line, LONGEST_ECHO);
            buffer_format(error, "': %s", problem);
            endpoint_list_free(list);
            return false;
        }
    }
    return true;
}

bool backends_file_read(struct endpoint_list *list, const struct options *options,
                        struct buffer *error)
{
    struct buffer text = {0};
    const char *problem = buffer_read_file(&text, options->backends_file, MAX_FILE_SIZE);
    if (problem) {
        name_file(error, options);
        buffer_format(error, ": %s", problem);
    }
    bool read = !problem && backends_file_parse(list, buffer_bytes(&text), options, error);
    buffer_free(&text);
    return read;
}

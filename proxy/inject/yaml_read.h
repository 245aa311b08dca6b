/* YAML as JSON values, with the meaning that kubectl gives it. */
#ifndef PROXY_INJECT_YAML_READ_H
#define PROXY_INJECT_YAML_READ_H

#include "proxy/base/json.h"

enum {
    YAML_MAX_DEPTH = 100,
    YAML_MAX_VALUES = 4000000 /* in a stream, with its aliases written out */
};

/* Where a document and its first value begin, in bytes. Both are -1 unless the text is UTF-8. */
struct yaml_place {
    ptrdiff_t start, content;
};
/* Takes the value. */
typedef void yaml_found(void *context, json_t *value, struct yaml_place place);

/* UTF-8 must have no byte order mark. Returns false with `error`, which quotes none of the text. */
bool yaml_read(bytes text, yaml_found *found, void *context, struct buffer *error);
/* What the text stands for if it has no quotes. */
json_t *yaml_meaning(bytes plain);

#endif

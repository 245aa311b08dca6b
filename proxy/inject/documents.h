/* A stream of YAML or JSON documents. One that does not change keeps its text. */
#ifndef PROXY_INJECT_DOCUMENTS_H
#define PROXY_INJECT_DOCUMENTS_H

#include "proxy/base/json.h"

struct document {
    json_t *value;
    bytes text;     /* with its separator; `data` is NULL if it cannot be used again */
    size_t heading; /* how much of that is whole lines that come before the value */
};

struct documents {
    struct document *items;
    size_t count;
    bool is_json;
    struct buffer text;
};

/* Call `documents_free` either way. */
bool documents_read(struct documents *documents, bytes text, struct buffer *error);
void documents_free(struct documents *documents);
/* Adds `value` to the stream in `out`, in place of `was` if that is not NULL. */
void documents_write(const struct documents *documents, const struct document *was,
                     const json_t *value, struct buffer *out);

#endif

/* What csimux adds to jansson: values from bytes that nobody vouches for, and harmless output. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "proxy/base/buffer.h"

#include <jansson.h>

/* For people to read: see `text_add_utf8`. */
json_t *json_from_text(bytes text, size_t limit);
/* RFC 3339, from microseconds since 1970; null for 0. */
json_t *json_from_time(int64_t wall_time);
json_t *json_from_seconds(int64_t seconds); /* the same; also null for one that is absurd */
/* A member that is a string; `data` is NULL if it is anything else, or absent. */
bytes json_text_at(const json_t *object, const char *key);
/* A member that is an integer; otherwise 0. */
int64_t json_integer_at(const json_t *object, const char *key);

/* NULL unless the text is one object or array. jansson also refuses all of it for one integer past
 * int64_t, a repeated key, a NUL in a key, bad UTF-8, or nesting deeper than 2048. */
json_t *json_read(bytes text);
/* One line of printable ASCII with no '<'. Takes the reference. */
void json_write(struct buffer *out, json_t *value);

#endif

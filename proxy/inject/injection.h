/* One run of `csimux inject`, and what its parts share. */
#ifndef PROXY_INJECT_INJECTION_H
#define PROXY_INJECT_INJECTION_H

#include "proxy/base/json.h"
#include "proxy/config/options.h"

#define FOREACH_ITEM(item, list)                                                                   \
    for (size_t item##_at = 0; ((item) = json_array_get((list), item##_at)); item##_at++)

/* With these, docs/reference.md allows csimux 208 MiB. */
#define INJECTED_LIMITS "--max-buffered=32MiB", "--max-calls=4096", "--max-connections=512"

#define CANNOT_BE_UNDONE                                                                           \
    "it repeats a name or has a field of the wrong type, so --remove could not undo the change"

struct injection {
    const struct inject_settings *settings;
    struct buffer subject;      /* what is being changed, to begin a message with */
    struct buffer notes, error; /* lines, and one line; both are safe for a terminal */
    size_t controllers;
};

/* Sets the error, and returns false. */
bool injection_refuse(struct injection *injection, const char *format, ...) PRINTF_LIKE(2);
void injection_note(struct injection *injection, const char *format, ...) PRINTF_LIKE(2);
/* Adds the user's flags to `arguments`, and reads all as csimux will, after those in `implied`.
 * Both lists end with NULL. Call `options_free` either way. */
bool injection_add_flags(struct injection *injection, json_t *arguments, const char *const *implied,
                         struct options *options);

json_t *list_of_texts(const char *const *texts);
/* The member at the end of a path such as "spec.template", or NULL. */
json_t *member_at(const json_t *object, const char *path);
/* Likewise, for a string; otherwise "". */
const char *text_at(const json_t *object, const char *path);
json_t *item_named(const json_t *list, const char *key, const char *name);

#endif

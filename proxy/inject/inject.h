/* `csimux inject` as a function from text to text. README.md here says what it
 * adds. */
#ifndef PROXY_INJECT_INJECT_H
#define PROXY_INJECT_INJECT_H

#include "proxy/config/options.h"

enum {
    INJECT_MAX_INPUT = 64 << 20
};

/* On success, `out` and `notes` are added to; otherwise only `error`. */
bool inject(const struct inject_settings *settings, bytes input, struct buffer *out,
            struct buffer *notes, struct buffer *error);

#endif

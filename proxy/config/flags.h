/* The table of flags: what each is called, how its value is read, and its help. */
#ifndef PROXY_CONFIG_FLAGS_H
#define PROXY_CONFIG_FLAGS_H

#include "proxy/config/options.h"

#include <stdio.h>

enum {
    MAX_FLAGS = 80
};

struct flag {
    const char *name;
    const char *placeholder; /* NULL for a switch */
    /* Stores the value in the field at `offset`. Returns NULL, or what would be right. */
    const char *(*read)(void *field, const char *value);
    size_t offset;
    const char *fallback;
    const char *help;
    bool repeats;
    unsigned only_for;   /* a bit for each command that takes it; 0 for all but inject */
    const char *heading; /* begins a section of the help */
};

extern const struct flag flags[]; /* ends with a NULL name */

void flags_print_help(FILE *out);

#endif

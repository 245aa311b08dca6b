/* Shell commands that end a volume's trouble. Each adds nothing if none can be given. */
#ifndef PROXY_CORE_REMEDY_H
#define PROXY_CORE_REMEDY_H

#include "proxy/config/options.h"

struct remedy {
    const struct options *options;
    const char
        *place; /* if not empty, the command is for the operator's own shell, and enters it */
    bytes volume;
};

/* `verb` may have flags after it. A detach with no node is from every node. */
bool remedy_add_own(struct buffer *out, struct remedy remedy, const char *verb, bytes node);
/* For a verdict with a blocker. */
void remedy_add_release(struct buffer *out, struct remedy remedy, const struct verdict *verdict);

#endif

/* `csimux`: starting, signals, and the drain. */
#ifndef CLI_SERVE_H
#define CLI_SERVE_H

#include "proxy/config/options.h"

/* Returns the exit code, and may leave a line in `error`. */
int serve(struct options *options, struct buffer *error);

#endif

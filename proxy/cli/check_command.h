/* `csimux check`, whose exit code is the health. */
#ifndef CLI_CHECK_COMMAND_H
#define CLI_CHECK_COMMAND_H

#include "proxy/config/options.h"

/* Returns the exit code, and may leave a line in `error`. */
int check_command(struct options *options, struct buffer *error);

#endif

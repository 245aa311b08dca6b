/* `csimux status`. */
#ifndef CLI_STATUS_COMMAND_H
#define CLI_STATUS_COMMAND_H

#include "proxy/config/options.h"

/* Returns the exit code, and may leave a line in `error`. */
int status_command(struct options *options, struct buffer *error);

#endif

/* `csimux detach`: one Unpublish through the CSI socket, so that it takes its turn in the queue. */
#ifndef CLI_DETACH_COMMAND_H
#define CLI_DETACH_COMMAND_H

#include "proxy/config/options.h"

/* Returns the exit code, and may leave a line in `error`. */
int detach_command(struct options *options, struct buffer *error);

#endif

/* `csimux inject`: from stdin to stdout. */
#ifndef CLI_INJECT_COMMAND_H
#define CLI_INJECT_COMMAND_H

#include "proxy/config/options.h"

int inject_command(struct options *options, struct buffer *error);

#endif

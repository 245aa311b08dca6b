/* What `csimux` can be asked to do. Each returns the exit code, and may leave a line in `error`. */
#ifndef PROXY_CLI_COMMANDS_H
#define PROXY_CLI_COMMANDS_H

#include "proxy/config/options.h"

int command_serve(struct options *options, struct buffer *error);
int command_status(struct options *options, struct buffer *error);
int command_check(struct options *options, struct buffer *error);
int command_detach(struct options *options, struct buffer *error);

#endif

/* `csimux audit`: has the csimux at --listen audit now, and prints what it finds. */
#ifndef CLI_AUDIT_COMMAND_H
#define CLI_AUDIT_COMMAND_H

#include "proxy/config/options.h"

int audit_command(struct options *options, struct buffer *error);

#endif

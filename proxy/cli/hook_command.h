/* `csimux hook`: the small programs that `inject` puts beside a driver. Those that judge it dial it
 * themselves, so that no fault of the proxy can end it. proxy/inject/README.md lists them. */
#ifndef CLI_HOOK_COMMAND_H
#define CLI_HOOK_COMMAND_H

#include "proxy/config/options.h"

int hook_command(struct options *options, struct buffer *error);

#endif

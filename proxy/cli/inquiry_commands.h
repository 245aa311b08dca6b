/* `csimux audit` and `csimux why`. Each exits 0 if all is well, 1 if not, and 2 if it cannot tell.
 */
#ifndef CLI_INQUIRY_COMMANDS_H
#define CLI_INQUIRY_COMMANDS_H

#include "proxy/config/options.h"

int audit_command(struct options *options, struct buffer *error);
int why_command(struct options *options, struct buffer *error);

#endif

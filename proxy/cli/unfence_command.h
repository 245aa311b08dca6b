/* `csimux unfence`: the operator's word that a volume's doubtful calls are over. */
#ifndef CLI_UNFENCE_COMMAND_H
#define CLI_UNFENCE_COMMAND_H

#include "proxy/config/options.h"

/* Returns the exit code, and may leave a line in `error`. */
int unfence_command(struct options *options, struct buffer *error); /* also `csimux dismiss` */

#endif

/* Asks a running csimux for its status, over HTTP. */
#ifndef CLI_STATUS_CLIENT_H
#define CLI_STATUS_CLIENT_H

#include "proxy/base/json.h"
#include "proxy/config/options.h"

/* Returns NULL, with a line in `error`, unless a csimux answers at --health-listen. */
json_t *status_client_ask(struct options *options, struct buffer *error);

#endif

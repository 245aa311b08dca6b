/* The read-only HTTP routes. */
#ifndef PROXY_REPORT_HTTP_H
#define PROXY_REPORT_HTTP_H

#include "proxy/config/options.h"

/* Takes the listening socket. Past `max_connections`, the oldest connection is dropped. */
void http_start(int fd, const struct options *options, size_t max_connections);
void http_stop(void);

#endif

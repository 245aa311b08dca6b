/* The HTTP server behind --health-listen, and its limits. */
#ifndef REPORT_HTTP_H
#define REPORT_HTTP_H

#include "proxy/core/core.h"

struct http;

/* Takes the listening socket. Past `max_connections`, the oldest connection is dropped. */
struct http *http_start(int fd, const struct core *core, size_t max_connections);
/* Serves on until a successor wants the port. */
void http_offer_port(struct http *http);
void http_stop(struct http *http); /* takes NULL */

#endif

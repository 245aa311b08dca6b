/* The status in its three forms. */
#ifndef PROXY_REPORT_STATUS_H
#define PROXY_REPORT_STATUS_H

#include "proxy/config/options.h"

enum {
    STATUS_LIST_LIMIT = 100
}; /* longer lists are cut, with their full count beside them */

void status_write_json(struct buffer *out, const struct options *options, router_time started);
/* Printable ASCII and newlines. */
void status_write_text(struct buffer *out);
void status_write_page(struct buffer *out);

#endif

/* The status as one page with no script and nothing to fetch. */
#ifndef REPORT_STATUS_PAGE_H
#define REPORT_STATUS_PAGE_H

#include "proxy/base/json.h"

/* `status` is this process's own. */
void status_page_write(struct buffer *out, const json_t *status);

#endif

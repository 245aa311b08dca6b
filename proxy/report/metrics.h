/* Prometheus metrics. No label holds anything that a client chose. */
#ifndef REPORT_METRICS_H
#define REPORT_METRICS_H

#include "proxy/core/core.h"

/* A front's host is often a node, so without `names_hosts` that label is empty. */
void metrics_write(struct buffer *out, const struct core *core, bool names_hosts);

#endif

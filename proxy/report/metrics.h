/* Prometheus metrics. No label holds anything that a client chose. */
#ifndef REPORT_METRICS_H
#define REPORT_METRICS_H

#include "proxy/core/core.h"

void metrics_write(struct buffer *out, const struct core *core);

#endif

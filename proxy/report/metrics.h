/* Prometheus metrics. No label holds anything that a client chose. */
#ifndef PROXY_REPORT_METRICS_H
#define PROXY_REPORT_METRICS_H

#include "proxy/wire/csi.h"

void metrics_count_call(const struct csi_method *method, int code, router_time duration);
void metrics_write(struct buffer *out);

#endif

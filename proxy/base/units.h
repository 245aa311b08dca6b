/* Durations and sizes as people write them. */
#ifndef PROXY_BASE_UNITS_H
#define PROXY_BASE_UNITS_H

#include "routing/router.h"

/* 100ms, 1.5s, 1m30s; at most a year. */
bool units_parse_duration(const char *text, router_time *duration);
/* 4096, 512KiB, 16MiB, 1GB; at most a tebibyte. */
bool units_parse_size(const char *text, size_t *size);

#endif

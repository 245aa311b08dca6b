/* Finds an orchestrator's API and the record's address: from the flags first, and then from that
 * orchestrator's usual variables and files. */
#ifndef PROXY_STORE_DISCOVER_H
#define PROXY_STORE_DISCOVER_H

#include "proxy/store/orchestrator/dialect.h"

/* Each fills in two structures that start as zeroes, or returns false with one line in `error`. */
bool discover_nomad(const struct orchestrator_settings *settings, struct api_settings *api,
                    struct record_address *address, struct buffer *error);
bool discover_kubernetes(const struct orchestrator_settings *settings, struct api_settings *api,
                         struct record_address *address, struct buffer *error);

#endif

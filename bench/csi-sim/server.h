// Serves a plugin over gRPC: connections, delays, per-volume locks, and the graceful stop.
#pragma once

#include "bench/common/endpoint.h"
#include "bench/csi-sim/plugin.h"

struct server_config {
    struct endpoint endpoint;
    uint32_t max_streams;
    bool stops_abruptly;
};

// Returns after SIGTERM or SIGINT, once the last call has ended.
void server_run(const struct server_config *config, struct plugin *plugin);

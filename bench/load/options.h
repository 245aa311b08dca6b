// csi-load's command line.
#pragma once

#include "bench/common/endpoint.h"

#include <stdint.h>
#include <sys/types.h>

enum workload {
    WORKLOAD_PROBE,
    WORKLOAD_LIST,
    WORKLOAD_SCRIPT, // names its own volumes
    WORKLOAD_GET,
    // From here on they need nodes.
    WORKLOAD_CYCLE,
    WORKLOAD_STORM,
    WORKLOAD_ATTACH,
    WORKLOAD_DETACH,
};

enum {
    MAX_SECRETS = 64
};

struct strings {
    char **items;
    size_t count;
};

struct options {
    struct endpoint endpoint;
    const char *tls_cert;
    const char *tls_key;
    const char *tls_ca;

    enum workload workload;
    const char *workload_name;
    struct strings volumes;
    struct strings nodes;
    struct strings secrets; // each a key, a NUL, then its value

    size_t connections;
    size_t streams;
    bool dial_each_call;
    int64_t rate;        // 0: closed loop
    int64_t duration_ns; // 0: no limit
    int64_t calls;       // 0: no limit
    int64_t warm_up_ns;
    int64_t timeout_ns;

    pid_t watch; // or 0
    bool json;
    bool quiet;
};

// Exits on a usage error.
void options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);

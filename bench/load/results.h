// What a run measured, and its report.
#pragma once

#include "bench/load/client.h"

// 256 buckets for each power of two: a percentile is off by less than 0.4%.
enum {
    SUB_BUCKET_BITS = 8,
    LATENCY_BUCKETS = 64 << SUB_BUCKET_BITS
};

struct results {
    int64_t calls;
    int64_t by_status[GRPC_STATUS_COUNT];
    char first_message[GRPC_STATUS_COUNT][MESSAGE_BYTES];
    int64_t latencies[LATENCY_BUCKETS]; // failed calls included
    int64_t longest_ns;
    int64_t elapsed_ns;
    int64_t watched_cpu_ns;
};

void results_add(struct results *results, enum grpc_status status, const char *message,
                 int64_t latency_ns);
int64_t results_failed(const struct results *results);

void results_print_table(const struct results *results, const struct options *options);
void results_print_json(const struct results *results, const struct options *options);

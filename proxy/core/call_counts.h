/* How many client calls have ended, how, and after how long. */
#ifndef CORE_CALL_COUNTS_H
#define CORE_CALL_COUNTS_H

#include "proxy/wire/csi.h"
#include "proxy/wire/grpc.h"

enum {
    CALL_BUCKETS = 12
};
extern const int CALL_BUCKET_LIMITS[CALL_BUCKETS]; /* milliseconds */

struct call_counts {
    uint64_t total, by_code[GRPC_CODES], by_bucket[CALL_BUCKETS];
    router_time time;
};

void call_counts_add(struct call_counts counts[CSI_METHODS], const struct csi_method *method,
                     int code, router_time duration);

#endif

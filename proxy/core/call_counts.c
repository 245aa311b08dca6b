#include "proxy/core/call_counts.h"

/* From a cached answer to a cloud detach at its timeout. */
const int CALL_BUCKET_LIMITS[] = {1,    5,    25,    100,   250,   1000,
                                  2500, 5000, 10000, 30000, 60000, 120000};

void call_counts_add(struct call_counts counts[CSI_METHODS], const struct csi_method *method,
                     int code, router_time duration)
{
    struct call_counts *count = &counts[csi_index(method)];
    count->total++;
    count->by_code[code >= 0 && code < GRPC_CODES ? code : GRPC_UNKNOWN]++;
    count->time += duration;
    for (size_t i = 0; i < CALL_BUCKETS; i++) {
        if (duration <= CALL_BUCKET_LIMITS[i] * ROUTER_MILLISECOND) {
            count->by_bucket[i]++;
            break;
        }
    }
}

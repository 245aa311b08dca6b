/* The orchestrator's API server: one record, changed by compare-and-swap, and word of pods. */
#ifndef TESTS_ROUTER_SIM_FLEET_STORE_H
#define TESTS_ROUTER_SIM_FLEET_STORE_H

#include "tests/router-sim/fleet/fleet.h"

enum store_result {
    STORE_OK,
    STORE_CONFLICT,
    STORE_FAILED
};

/* Its sender fills in the first part, and prepares `answer`. */
struct store_request {
    struct csimux *sender;
    const struct pod *pod;               /* to ask about; otherwise it is for the record */
    const struct router_record *written; /* NULL for a read */
    uint64_t version;                    /* to replace, and then as found or made; 0: none */
    struct task answer;

    router_time began;
    struct event arrival;
    enum store_result result;
    const struct router_record *found;
    enum router_place place;
};

void store_send(struct store_request *request);

#endif

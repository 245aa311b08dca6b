/* Gives the rig's router a shared store, a cluster to read and a driver to ask. */
#ifndef TESTS_UNIT_ROUTER_AUDIT_RIG_H
#define TESTS_UNIT_ROUTER_AUDIT_RIG_H

#include "tests/unit/router_ledger_rig.h"

enum {
    VOLUMES = 500,
    AUDIT_INTERVAL = 60000, /* in milliseconds */
};

/* Volume 0 is "v", and then come "v1" and so on. None is claimed, and those that are attached are
 * on "n1". The other node is "n2". */
struct audit_rig {
    struct cluster cluster;
    struct cluster_node nodes[2];
    struct cluster_volume volumes[VOLUMES];
    bool attached[VOLUMES], left_out[VOLUMES];
    bool driver_is_blind, driver_fails;
    int reading_takes, listing_takes; /* milliseconds */
    void (*between_passes)(void);     /* before each reading of some volumes */
    int stuck; /* the detaches of this many volumes, from the first, always fail */

    int whole_readings, partial_readings, cancelled_readings, listings, refusals_answered;
    size_t last_scope; /* the volumes that the last partial reading gave */
    unsigned last_rest;
};
extern struct audit_rig audit_rig;

/* The first `dangling` volumes are attached. */
void audit_rig_start(size_t volumes, int dangling, struct audit_config config);
void audit_rig_start_unscheduled(size_t volumes, int dangling); /* with --repair cluster */
void audit_rig_claim(int volume, const struct cluster_claim *claim);
void audit_rig_pass(int milliseconds); /* as `rig_pass`, for answers that take time */
struct audit_view audit_rig_view(void);

/* Lets the driver answer each detach that goes out, and returns how many they were. It takes the
 * trace. */
int mend(void);
int audit_and_mend(void);
int publish_to_n2(void); /* of "v" */
void refuse(int call, const char *text);

#endif

/* A fleet: an orchestrator, fronts, exporters, replicas and a provider. Each front and exporter
 * runs a real router, and they know of each other only through their connections. */
#ifndef TESTS_ROUTER_SIM_FLEET_FLEET_H
#define TESTS_ROUTER_SIM_FLEET_FLEET_H

#include "tests/router-sim/fleet/network.h"

enum {
    MAX_FRONTS = 3,
    MAX_REPLICAS = 4,
    MAX_SERVICES = MAX_FRONTS + 2 * MAX_REPLICAS,
    MAX_HOSTS = 1 + MAX_FRONTS + MAX_REPLICAS,
    ORCHESTRATOR_HOST = 0,
    MAX_VOLUMES = 3,
    MAX_NODES = 3,
};

enum invariant {
    ONE_ANSWER,
    HONEST_ANSWER,
    HONEST_NEVER_RAN,
    NO_LATE_DETACH,
    NO_LATE_ATTACH,
    MUTE_IS_DOUBT,
    FINISHES,
    NOTHING_LEFT,
    INVARIANTS
};

enum sighting {
    SAW_STEP,
    SAW_OK,
    SAW_DUPLICATE,
    SAW_ATTACH_GIVEN_UP,
    SAW_NEVER_RAN,
    SAW_STALE_READ,
    SAW_JOIN_AT_EXPORTER,
    SAW_TURNED_BACK,
    SAW_EXPORTER_FENCE,
    SAW_EXPORTER_LOST,
    SAW_EXPORTER_UNKNOWN,
    SAW_ANSWER_ON_RETIRED,
    SAW_ABOVE_GOAWAY,
    SAW_PROBE_CUT_OFF,
    SAW_FENCE_LIFTED,
    /* The causes of harm. */
    HARM_FENCE_EXPIRED,
    HARM_CALL_TIMEOUT,
    HARM_OUTLIVED,
    HARM_OVERTAKEN,
    HARM_CROSS_FRONT,
    HARM_RESTART,
    SIGHTINGS
};

/* A call that a replica has started. */
struct work {
    LIST_ENTRY(work) in_replica;
    struct socket *socket;
    struct frame request;
    struct task step;
    struct event without_process;
    bool applied, was_reset;
    router_time carried_out;
    int code;
};

/* A volume on a node. */
struct attachment {
    bool attached;
    const struct work *changed_by;
    struct frame promise; /* the OK that the orchestrator relies on; `work` is NULL if none */
};

struct fleet {
    struct router_config front_config, exporter_config;
    router_time faults_end;
    router_time calm_at; /* when the last fault wears off */

    struct service services[MAX_SERVICES];
    struct service *fronts[MAX_FRONTS];
    struct service *backends[MAX_REPLICAS]; /* what fronts dial: an exporter, or a replica */
    int service_count, front_count, backend_count;

    router_time cut_until[MAX_HOSTS][MAX_HOSTS];
    STAILQ_HEAD(, packet) spare_packets;

    struct attachment attachments[MAX_VOLUMES][MAX_NODES];
    bool multi_attach;

    const struct service *busiest; /* the latest to be sent a call */
    int streams, arrivals, unfinished_work;
    struct block *blocks;
};

extern struct fleet fleet;
extern const struct program CSIMUX, REPLICA;

/* world.c */
void *fleet_allocate(size_t size); /* zeroed, and kept to the end of the run as evidence */

/* orchestrator.c */
void orchestrator_start(void);
bool orchestrator_is_done(void);

/* csimux.c */
bool csimux_is_at_rest(const struct process *process);

/* replica.c */
void replica_turn_unready(struct process *process, router_time until);
void replica_refuse_calls(struct process *process, router_time until);
void replica_reset_call(struct process *process);

/* provider.c */
int provider_carry_out(struct work *work);

/* faults.c */
void faults_begin(void);

/* checks.c */
void check_started(const struct work *work);
bool check_ok(const struct frame *reply, struct operation asked);

/* harm.c */
void promise_make(const struct frame *ok);
void promise_release(struct operation operation);
void promise_check(struct attachment *attachment);

static inline struct attachment *attachment_of(struct operation operation)
{
    return &fleet.attachments[operation.volume][operation.node];
}

#define OPERATION_FORMAT "%s v%d n%d"
#define OPERATION_ARGS(operation) KIND_WORDS[(operation).kind], (operation).volume, (operation).node

#define FOREACH_SERVICE(each)                                                                      \
    for (struct service * (each) = fleet.services; (each) < fleet.services + fleet.service_count;  \
         (each)++)

#endif

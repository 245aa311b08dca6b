/* A close-up of one front, among clients, replicas and a storage provider that are models.
 * It sees the router only through routing/router.h, and one seed decides all that happens. */
#ifndef TESTS_ROUTER_SIM_ONE_FRONT_WORLD_H
#define TESTS_ROUTER_SIM_ONE_FRONT_WORLD_H

#include "tests/router-sim/sim.h"

enum {
    MAX_REPLICAS = 4,
    MAX_VOLUMES = 3,
    MAX_NODES = 3,
    ALL_NODES = MAX_NODES,
    MAX_CALLERS = 48,
};

enum invariant {
    ONE_ANSWER,
    IN_TIME,
    ARRIVAL_ORDER,
    NO_OVERLAP,
    HONEST_ANSWER,
    HONEST_NEVER_RAN,
    NO_LATE_DETACH,
    NO_LATE_ATTACH,
    REPLAY_LIMIT,
    SHARING,
    FENCING,
    CANCELLATION,
    LIVE_ONLY,
    CHOICE,
    QUIET_FAILBACK,
    FAIR_DEMOTION,
    NO_CIRCLES,
    NO_NEEDLESS_WAIT,
    SUSPECTS_LISTED,
    BOUNDED,
    FINISHES,
    NOTHING_LEFT,
    INVARIANTS
};

/* What a run came across. A long run that misses any of these has tested too little. */
enum sighting {
    SAW_STEP,
    SAW_OK,
    SAW_JOIN,
    SAW_JOINED_PUBLISH,
    SAW_OVERLAP,
    SAW_RETRY_ALONE,
    SAW_DEMOTION,
    SAW_ALL_DEMOTED,
    SAW_LAST_RESORT,
    SAW_GIVEN_UP,
    SAW_REPLAY,
    SAW_REFUSAL,
    SAW_UNWRITTEN_CANCEL,
    SAW_FAILOVER,
    SAW_FAILBACK,
    SAW_FOREIGN,
    SAW_OVERLOAD,
    SAW_FENCED_CALL,
    SAW_FENCE_LIFTED,
    SAW_FENCE_EXPIRED,
    SAW_LATE_EFFECT,
    SAW_HARM_AFTER_FENCE,
    SAW_HARM_AFTER_TIMEOUT,
    SIGHTINGS
};

struct replica {
    const char *name;
    bool exported; /* reached through an exporter */
    const char *plugin;
    /* A fault lasts until its time. */
    router_time dead_until, frozen_until, unready_until, refusing_until, full_until;
    router_time closed_until;      /* takes no connection, though it may run on */
    router_time partitioned_until; /* no frame passes, though it runs on */
    router_time late_probes_until, failing_probes_until; /* while calls work */
    router_time failing_until, hanging_until;            /* calls, while probes pass */
    router_time frozen_since;
    struct event probe, cheap_call;

    /* What the router was told. */
    struct router_replica *handle;
    bool listed, identified;
    unsigned order;
    const char *told_plugin;
    bool told_failed; /* down, or an exporter's word, with no good probe since */
    router_time told_well_at, told_anything_at;
    bool failed_volumes[MAX_VOLUMES];      /* an attach or detach of each, ever */
    enum router_probe_result told_verdict; /* BUSY until there is one */
    unsigned told_failures; /* of calls, since the last attach or detach to succeed */

    /* What the router said. */
    enum router_state state;
    router_time live_since;
    bool demoted;
};

struct call {
    int id; /* in arrival order */
    enum router_kind kind;
    int key_space, volume, node, secret;
    bool multi_node;
    bool poison; /* crashes the replica that starts it */
    router_time deadline;
    char label[40];

    bool open; /* from its arrival until `call_ended` */
    size_t waiting, callers_ever;
    struct stream *current; /* the attempt whose answer would be the call's */
    router_time held_since; /* as of the last step, or ROUTER_NEVER */
    router_time replay_due; /* after a loss */
    int may_have_run;       /* attempts written and not refused */
    bool ran, was_refused, was_fenced, answer_begun, answered;
    bool goes_alone;                 /* since the driver turned it away for the company it had */
    const struct replica *failed_on; /* where it was last written and not turned away */
};

struct caller {
    struct call own; /* unused if it joined another */
    struct call *call;
    struct router_caller *handle;
    bool waiting;
    router_time arrived;
    struct event leave;
};

enum phase {
    UNWRITTEN,
    IN_TRANSIT,
    RUNNING,
    ANSWER_DUE,
    OVER
};

/* The two limits of the contract: after either, an attempt may still do harm. */
enum excuse {
    NO_EXCUSE,
    FENCE_EXPIRED,
    PUBLISH_TIMED_OUT
};

/* An attempt, which the replica works on whether or not the router still cares. */
struct stream {
    TAILQ_ENTRY(stream) in_world, in_held;
    int id;
    struct call *call;
    struct replica *replica;
    struct router_attempt *handle; /* NULL once the router is done with it */
    struct event step, deadline;
    enum phase phase;
    int code;
    bool written;
    bool broken;   /* no answer can arrive */
    bool silenced; /* its replica fell silent, and has not been heard since */
    bool overdue;  /* its time ran out while its replica was not live */
    bool fenced, had_company;
    router_time opened, times_out, fenced_at;
    enum excuse excuse;
};

struct attachment {
    bool attached;
    const struct stream *changed_by;
    const struct caller *promised_to; /* the last to arrive of those told OK */
};

struct world {
    router_time faults_end;
    router_time tick_lag;   /* a real loop runs its timers a little late */
    router_time grace_ends; /* for replicas listed before the first attempt */
    struct event next_arrival, next_fault;
    router_time arrival_gap, fault_gap;
    unsigned fault_kinds; /* a bit for each kind that this seed uses */
    bool multi_attach, shutting_down;
    bool all_fail;         /* every call on every replica, and there is no other fault */
    bool all_were_demoted; /* at once */
    int bad_volume;        /* on which every call fails, or -1 */
    bool drivers_lock, drivers_honour_deadlines;
    bool multi_node[MAX_VOLUMES];           /* as most of its Publishes say */
    bool published_multi_node[MAX_VOLUMES]; /* as the last to succeed said */

    struct router_config config;
    struct router *router;
    size_t allocations;

    struct replica replicas[MAX_REPLICAS];
    struct caller callers[MAX_CALLERS];
    TAILQ_HEAD(, stream) streams, held; /* all; those with a handle */
    struct attachment attachments[MAX_VOLUMES][MAX_NODES];
    int replica_count, volume_count, node_count, caller_count, stream_count;

    bool has_mutated, full_on_arrival;
    struct caller *arriving;   /* during `router_submit` */
    struct stream *delivering; /* during `router_attempt_answered` */
    struct replica *active;
    const char *served_plugin;
    const struct replica *last_for_node[MAX_NODES], *hashed[MAX_NODES][1 << MAX_REPLICAS];
    /* The latest Unpublish that failed, until a call that arrived no earlier settles it. */
    const struct call *unsettled[MAX_VOLUMES][MAX_NODES + 1];
};

extern struct world world;

/* actions.c */
extern const struct router_actions ACTIONS;

/* clients.c */
void clients_start(void);
void caller_done(struct caller *caller);

/* replicas.c */
void replicas_start(void);
void replica_list(struct replica *replica, unsigned order);
void replica_unlist(struct replica *replica, bool blank);
void replica_probe(struct replica *replica, enum router_heartbeat what);
void replica_stop_heartbeats(struct replica *replica);
void replica_disconnect(struct replica *replica, const char *reason);
void replica_kill(struct replica *replica);

/* streams.c */
struct stream *stream_open(struct call *call, struct replica *replica,
                           struct router_attempt *handle);
struct router_attempt *stream_let_go(struct stream *stream);
void stream_stop(struct stream *stream);
void stream_refuse(struct stream *stream);
void stream_break(struct stream *stream);

/* faults.c */
void faults_start(void);

/* provider.c */
int provider_apply(const struct stream *stream);

/* queues.c */
bool same_queue(const struct call *a, const struct call *b);
bool may_start_beside(const struct call *call, const struct call *running);
const struct call *call_to_follow(const struct call *call); /* the last before it, or NULL */
bool may_start(const struct call *call);
bool holds_up_others(const struct call *call);

/* invariants.c. Each `check_` of an action comes before the world takes note of that action. */
extern const char *const INVARIANT_NAMES[INVARIANTS];
void check_arrival(const struct caller *caller, const struct call *tail, bool room_for_caller);
void check_send(const struct call *call, const struct replica *replica);
void check_write(const struct stream *stream);
enum excuse check_cancel(const struct stream *stream);
void check_interrupt(const struct stream *stream);
void check_answer(const struct caller *caller, const struct stream *stream);
void check_failure(const struct caller *caller, const struct router_failure *failure);
void check_call_ended(const struct call *call);
struct stream *check_fence_set(const struct router_fence_view *fence);
void check_switch(const struct replica *replica);
void check_demotion(const struct replica *replica);
void check_step(void);
bool all_finished(void);
void check_finished(void);
void check_nothing_left(void);

static inline bool is_attachment(const struct call *call)
{
    return call->kind == ROUTER_PUBLISH || call->kind == ROUTER_UNPUBLISH;
}

static inline bool names_node(const struct call *call, int node)
{
    return call->node == node || call->node == ALL_NODES;
}

#define FOREACH_REPLICA(each)                                                                      \
    for (struct replica * (each) = world.replicas; (each) < world.replicas + world.replica_count;  \
         (each)++)
#define FOREACH_CALLER(each)                                                                       \
    for (struct caller * (each) = world.callers; (each) < world.callers + world.caller_count;      \
         (each)++)

#endif

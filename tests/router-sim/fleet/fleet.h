/* A fleet: an orchestrator, fronts, exporters, replicas and a provider. Each front and exporter
 * runs a real router, and they know of each other only through their connections. */
#ifndef TESTS_ROUTER_SIM_FLEET_FLEET_H
#define TESTS_ROUTER_SIM_FLEET_FLEET_H

#include "routing/router.h"
#include "tests/router-sim/fleet/network.h"

enum {
    MAX_FRONTS = 3,
    MAX_REPLICAS = 4,
    MAX_SERVICES = MAX_FRONTS + 2 * MAX_REPLICAS,
    MAX_HOSTS = 1 + MAX_FRONTS + MAX_REPLICAS,
    ORCHESTRATOR_HOST = 0,
    MAX_VOLUMES = 3,
    ALL_VOLUMES = -1,
    MAX_NODES = 3,
    ALL_NODES = MAX_NODES,
    MAX_DISKS = 10, /* that are created and deleted, one after another */
};

enum invariant {
    ONE_ANSWER,
    HONEST_ANSWER,
    HONEST_NEVER_RAN,
    NO_LATE_DETACH,
    NO_LATE_ATTACH,
    NO_LEAKED_CREATE,
    ENTERED_FIRST,
    STALE_IS_REFUSED,
    HONEST_VOUCH,
    BOUNDED,
    RENEWED,
    ONE_REPLICA,
    QUIET_FAILBACK,
    NEVER_STALE_IN_CALM,
    PROOF_IS_SOUGHT,
    IDLE_IS_QUIET,
    MUTE_IS_DOUBT,
    FINISHES,
    NOTHING_LEFT,
    NO_PULL,
    IN_BOUNDS,
    MENDED,
    IN_TIME,
    ARRIVAL_ORDER,
    NO_OVERLAP,
    REPLAY_LIMIT,
    SHARING,
    FENCING,
    CANCELLATION,
    LIVE_ONLY,
    CHOICE,
    FAIR_DEMOTION,
    NO_CIRCLES,
    NO_NEEDLESS_WAIT,
    SUSPECTS_LISTED,
    SUSPECTS_SHARED,
    SETTLING,
    FINISHING,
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
    SAW_DEMOTION,
    SAW_LAST_RESORT,
    SAW_SUCCESSOR,
    SAW_OVERLAP,
    SAW_GIVEN_UP,
    SAW_JOIN,
    SAW_REPLAY,
    SAW_OVERLOAD,
    SAW_ALL_DEMOTED,
    SAW_RETRY_ALONE,
    SAW_FAILBACK,
    SAW_RELEASED,
    SAW_FOREIGN,
    SAW_PARTIAL_ANSWER,
    SAW_FENCE_LIFTED, /* by each kind of proof, in their order */
    SAW_FINISHING = SAW_FENCE_LIFTED + ROUTER_PROOFS,
    SAW_LATE_LANDING,
    SAW_OPERATOR_NEEDED,
    SAW_SET_ASIDE,
    SAW_FULL_DISK,
    SAW_LATE_SHARING,
    SAW_BARRED,
    SAW_DELETE_FENCED,
    SAW_RESTORED,
    SAW_STALE_CALL,
    SAW_NO_STORE,
    SAW_NO_ROOM,
    SAW_CONFLICT,
    SAW_UNHEARD_WRITE,
    SAW_RECORD_DELETED,
    SAW_FLEET_FAILBACK,
    /* The causes of harm. */
    HARM_FENCE_EXPIRED,
    HARM_UNFINISHED,
    HARM_OUTLIVED,
    HARM_OVERTAKEN,
    HARM_PROMPT,
    HARM_RECORD_DELETED,
    HARM_CREATED_AGAIN,
    HARM_ID_UNWRITTEN,
    HARM_CROSS_FRONT,
    HARM_RESTART,
    /* Only where there are claims. */
    HARM_OK_UNHEARD,
    SAW_PULL,
    SAW_REPAIR, /* by each outcome, in their order */
    SIGHTINGS = SAW_REPAIR + AUDIT_OUTCOMES,
    NO_CAUSE = -1
};

/* What a driver does with a second call for a volume. */
enum locking {
    NO_LOCK,
    LOCK_ABORTS,
    LOCK_WAITS
};

struct driver {
    const char *plugin;
    enum locking locking;
    bool keeps_order;       /* its provider, of a disk's operations */
    int busy_node;          /* the code for a second change to a node, or 0 if that is allowed */
    bool detaches_from_any; /* node that has the disk when the provider gets to it */
    bool does_not_look;     /* where the disk is, before it detaches */
    bool takes;             /* an attach takes the disk from its holder */
    bool writes_lists; /* of a node's disks, whole, from a cache and under a lock for the node */
};

enum driver_kind {
    LIKE_GCE,
    LIKE_EBS,
    LIKE_DIGITALOCEAN,
    LIKE_HETZNER,
    LIKE_LINODE,
    LIKE_AZURE,
    DRIVER_KINDS
};

/* A call that a replica has started. */
struct work {
    TAILQ_ENTRY(work) in_replica, in_provider;
    struct work *older; /* in the whole fleet */
    struct socket *socket;
    struct frame request;
    struct task step, deadline;
    struct event landing;
    enum {
        LOOKING,
        ASKING,
        WAITING,
        ANSWERING
    } stage;
    bool was_reset;
    const struct attempt *extended_for; /* that was told that it is still under way */
    bool is_unheeded;                   /* its driver has no caller to tell */
    unsigned list;                      /* of its node's disks, a bit for each */
    router_time carried_out;
    router_time let_go; /* by its driver, or ROUTER_NEVER */
    int code;
    struct router_bytes holder; /* the node that had the volume, if that is why it was refused */
};

enum claim {
    CLAIM_NONE,
    CLAIM_PENDING,
    CLAIM_MET,
    CLAIM_LEAVING
};

/* A volume on a node, or a disk at the provider. */
struct attachment {
    bool attached;
    const struct work *changed_by;
    struct frame promise; /* the OK that the orchestrator relies on; `work` is NULL if none */
    const struct attempt *named_by; /* the create from which the orchestrator has a disk's id */
    enum claim claim;
    router_time met_at; /* until when a claim that has been met is still on record as pending */
    const struct attempt *last_ok; /* that the orchestrator heard */
    router_time last_repair;       /* when one was made, or 0 */
};

/* All that is going on with one volume or disk. */
struct activity {
    int requests; /* that routers hold */
    int works;
    bool refused; /* ever, by the provider */
    bool unfencing, was_finished;
    router_time detached_at; /* when a front last sent a detach that was not its own */
};

struct api_server {
    const struct router_record *record; /* or NULL */
    uint64_t version;
    router_time slow_until, flaky_until, down_until;
    router_time deleted; /* when the record last was, or 0 */
    bool knows_no_pods;  /* as when it is asked about the wrong namespace */
};

struct fleet {
    struct router_config front_config, exporter_config;
    const struct driver *driver;
    bool faultless;  /* and the orchestrator makes one call at a time for each volume */
    bool has_rested; /* once; only mending is left */
    router_time faults_end, work_ends;
    router_time demoted_until; /* fronts may disagree, while one of them has demoted a replica */
    router_time calm_at;       /* when the last fault wears off */

    struct service services[MAX_SERVICES];
    struct service *fronts[MAX_FRONTS];
    struct service *backends[MAX_REPLICAS]; /* what fronts dial: an exporter, or a replica */
    int service_count, front_count, backend_count;
    bool small; /* each front has just the one replica, in its own pod */
    bool replicas_have_keys, sees_pids, long_ids;
    bool short_of_room;        /* the shared record takes only a few rows */
    struct process *processes; /* newest first, the dead included */
    struct pod *pods[MAX_HOSTS];
    struct api_server store;

    router_time cut_until[MAX_HOSTS][MAX_HOSTS];
    STAILQ_HEAD(, packet) spare_packets;

    struct attachment attachments[MAX_VOLUMES][MAX_NODES + 1], disks[MAX_DISKS];
    struct activity activities[MAX_VOLUMES + MAX_DISKS];
    int orderly_volumes; /* the orchestrator's; the rest are the crowd's */
    bool has_bad_volume; /* the last, on which every call fails */
    bool all_fail;       /* every call on every replica, and there is no other fault */
    bool multi_attach;
    bool multi_node; /* one volume, which each node attaches and detaches as it pleases */
    bool locks_each_node, honours_deadlines;
    bool restarts_set_aside, operator_is_busy;
    router_time exporter_expired; /* a fence for the first time, or ROUTER_NEVER */
    bool has_unfenced_all, has_shared, has_damaged_a_file, has_lost_a_seat, strikes_in_mid_call;
    bool shares_late;         /* its one front starts with the file, and moves to the store */
    int percent_given_up;     /* of what the provider accepts, by a driver that stops waiting */
    bool freezes_in_mid_call; /* until the call's deadline has passed, and its fence has not */
    enum locking locking;

    bool has_claims;   /* and its fronts audit and repair */
    bool has_defaults; /* no flag weakens csimux, and nothing excuses a pulled disk */
    bool is_unscaled;  /* the long times are the defaults too */
    router_time longest_fault;
    struct audit_config audit_config;
    bool driver_is_blind, refusals_name_holder, refusals_are_internal;
    bool repairs_ignore_node; /* though fences cover a node, so only a repair's own keeps it safe */
    int percent_slow_answers, own_calls;
    router_time node_deleted[MAX_NODES], deregistered[MAX_VOLUMES]; /* when, or 0 */
    struct router_bytes leads[MAX_FRONTS][MAX_VOLUMES];             /* each front's file of them */

    const struct service *busiest; /* the latest to be sent a call */
    int streams, arrivals, unfinished_work;
    const struct service *hashed[MAX_NODES][1 << MAX_REPLICAS]; /* by the set of fit replicas */
    unsigned ever_failed; /* a bit for each volume and node, of its detach */
    struct history *histories;
    struct work *works;
    TAILQ_HEAD(, work) under_way; /* at the provider, oldest first */
    struct block *blocks;
};

extern struct fleet fleet;
extern const struct program CSIMUX, REPLICA;
extern const struct driver DRIVERS[DRIVER_KINDS];
extern const char FOREIGN_PLUGIN[];

/* world.c */
void *fleet_allocate(size_t size); /* zeroed, and kept to the end of the run as evidence */

/* settings.c */
void settings_draw(void);

/* names.c */
struct operation_text {
    char text[32];
};
struct router_request request_for(struct operation operation);
struct router_bytes name_of_disk(int index);
struct router_bytes name_of_volume(int index);
struct router_bytes name_of_node(int index);
struct operation operation_named(enum router_kind kind, struct router_bytes volume,
                                 struct router_bytes node);
int index_of(struct router_bytes name);
struct router_bytes lasting_name(struct router_bytes borrowed);
struct router_bytes true_name(struct router_bytes shown); /* also for one that a view lacks */
struct router_bytes name_with_digest(uint64_t digest);    /* empty for 0 */
struct operation_text text_of(struct operation operation);
#define NAME_ARGS(name) (name).size ? 2 : 0, (name).size ? (const char *)true_name(name).data : ""

/* store.c */
void store_delete_record(void);
bool store_has_entries(void);

/* operator.c */
void operator_unfence(struct process *front);
void operator_look_round(void);

/* orchestrator.c */
void orchestrator_start(void);
void orchestrator_hurry(int volume); /* if it is resting, it soon takes its next step */
bool orchestrator_is_done(void);

/* crowd.c */
void crowd_start(void);
bool crowd_is_done(void);

/* listing.c */
void csimux_change_list(struct process *front, router_time until);

/* suspect_checks.c */
void check_suspects_are_shared(void);

/* cluster.c */
void claim_note_wanted(struct operation operation);
void claim_note_achieved(const struct frame *ok);
void claim_drop(struct operation operation);
const struct cluster *cluster_snapshot(int only); /* a volume, or ALL_VOLUMES */

/* repair_checks.c */
bool all_is_mended(void);

/* csimux.c */
void csimux_run_out_of_streams(struct process *process, router_time until);
bool csimux_is_at_rest(const struct process *process);
const char *csimux_plugin(const struct process *process); /* NULL until it serves one */

/* replica.c */
enum ailment {
    NOT_READY,
    FAILS_PROBES,
    SLOW_PROBES,
    REFUSES_CALLS,
    FAILS_CALLS,
    HANGS_ON_CALLS,
    AILMENTS
};
void replica_fall_ill(struct process *process, enum ailment ailment, router_time until);
void replica_reset_call(struct process *process);
void replica_hear_provider(struct work *work);

/* provider.c */
int provider_accept(struct work *work, router_time takes); /* returns OK, or its refusal */
unsigned provider_list_of(const struct work *work);        /* its node */
void provider_note_let_go(struct work *work);

/* faults.c */
void faults_begin(void);
void fault_restart(struct process *process);
void faults_note_call(struct process *replica, struct operation operation); /* as it starts */

/* checks.c */
void check_started(const struct work *work);
bool check_ok(const struct frame *reply, struct operation asked);

/* ledger_checks.c */
void check_not_vouched_for(const struct work *work, bool is_landing);
void check_fences_are_needed(const struct process *front);

/* ledger_file.c */
void file_fill_disk(const struct process *process, router_time until);
void file_damage(const struct service *service);

/* harm.c */
void promise_make(const struct frame *ok);
void promise_make_if_latest(const struct frame *ok);
void promise_release(struct operation operation);
void promise_check(struct attachment *attachment);

/* As the fence of a create shows its disk, once the id may have been lost with a process. */
static inline bool is_any_disk(struct router_bytes shown)
{
    return shown.size == 1 && shown.data[0] == '*';
}

static inline bool is_provisioning(struct operation operation)
{
    return operation.kind == ROUTER_CREATE ||
           (operation.kind == ROUTER_DELETE && !operation.is_of_volume);
}

static inline bool is_attachment(struct operation operation)
{
    return operation.kind == ROUTER_PUBLISH || operation.kind == ROUTER_UNPUBLISH;
}

static inline bool needs_ledger(struct operation operation)
{
    return is_attachment(operation) || operation.kind == ROUTER_CREATE ||
           operation.kind == ROUTER_DELETE;
}

static inline bool names_node(struct operation operation, int node)
{
    return operation.node == node || operation.node == ALL_NODES;
}

static inline bool is_multi_node(struct operation operation)
{
    return fleet.multi_node && operation.kind == ROUTER_PUBLISH && !operation.single_node;
}

static inline bool always_fails(struct operation operation)
{
    return fleet.all_fail || (fleet.has_bad_volume && !is_provisioning(operation) &&
                              operation.volume == MAX_VOLUMES - 1);
}

static inline bool adds(struct operation operation)
{
    return operation.kind == ROUTER_CREATE || operation.kind == ROUTER_PUBLISH;
}

static inline bool same_operation(struct operation one, struct operation other)
{
    return one.kind == other.kind && one.volume == other.volume && one.node == other.node;
}

static inline struct attachment *attachment_of(struct operation operation)
{
    return is_provisioning(operation) ? &fleet.disks[operation.volume]
                                      : &fleet.attachments[operation.volume][operation.node];
}

static inline struct activity *activity_of(struct operation operation)
{
    return &fleet.activities[operation.volume + (is_provisioning(operation) ? MAX_VOLUMES : 0)];
}

static inline void work_count(const struct work *work, int change)
{
    fleet.unfinished_work += change;
    activity_of(work->request.operation)->works += change;
}

static inline bool reaches_moved_disks(void)
{
    return fleet.driver->detaches_from_any || fleet.driver->takes;
}

static inline bool could_pull(struct operation operation)
{
    return operation.kind == ROUTER_UNPUBLISH ||
           (operation.kind == ROUTER_PUBLISH && reaches_moved_disks());
}

static inline bool outlives_callers(struct operation operation)
{
    return is_attachment(operation) || operation.kind == ROUTER_CREATE;
}

static inline void trouble_lasts(router_time until)
{
    fleet.calm_at = latest(fleet.calm_at, until);
}

/* The margin is for a request to time out, a connection to be dialled and a probe to follow. */
static inline bool is_calm_since(router_time time)
{
    return fleet.faultless || time >= fleet.calm_at + 5 * SECOND;
}

#define FOREACH_SERVICE(each)                                                                      \
    for (struct service * (each) = fleet.services; (each) < fleet.services + fleet.service_count;  \
         (each)++)

#endif

/* The router: every decision about liveness, replica choice, ordering and failover.
 *
 * Events and the time go in; actions come out through `struct router_actions` before the event
 * returns. An action may use the read-only views at the end of this file, but must not send the
 * router an event. The time never goes backwards.
 *
 * A caller is one client waiting for an answer. A call is one piece of work, which identical
 * Publishes or Unpublishes share. An attempt is one try of a call on one replica. A channel is one
 * connection to a replica: the current one takes new calls and heartbeats, and retired ones finish
 * theirs.
 *
 * Each attempt at a Publish, Unpublish or CreateVolume has an entry in the ledger, from before it
 * is sent until it is over. An entry whose attempt is in doubt, or that this life of this process
 * did not write, is a fence: it holds back the calls that the attempt could undo. */
#ifndef ROUTING_ROUTER_H
#define ROUTING_ROUTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t router_time; /* microseconds on any monotonic clock */
#define ROUTER_NEVER INT64_MAX
#define ROUTER_MILLISECOND INT64_C(1000)
#define ROUTER_SECOND INT64_C(1000000)
/* After this, a call for a replica's capabilities is made again with the next heartbeat. */
#define ROUTER_CAPABILITIES_TIMEOUT (10 * ROUTER_SECOND)

enum {
    ROUTER_MAX_SUSPECTS = 1000,      /* past it, the oldest is dropped */
    ROUTER_MAX_REMEMBERED = 10000,   /* volumes whose last attachment is remembered */
    ROUTER_MAX_REMEMBERED_ID = 1024, /* a longer id is routed, but not remembered or listed */
    ROUTER_REASON_SIZE = 256,
    ROUTER_NAME_SIZE = 272,
    ROUTER_HOST_SIZE = 72,
    ROUTER_PLACE_SIZE = 384,
    ROUTER_PROCESS_SIZE = 96,
    ROUTER_BEATS = 60,
    ROUTER_MAX_REACH = 32,
    ROUTER_KEY_SPACES = 8,
    ROUTER_VOLUME_NAMES = 1,     /* the key space of ROUTER_CREATE */
    ROUTER_MAX_QUESTIONS = 1024, /* to an exporter at once */
};

/* The bounds of the shared record. An item's cost is at least the size of its encoding. */
enum {
    ROUTER_MAX_ENTRIES = 400,
    ROUTER_MAX_MARKS = 512,
    ROUTER_RECORD_BUDGET = 34 * 1024, /* for entries, their routes, and suspects */
    ROUTER_MAX_SHARED_ID = 1024,      /* a call with a longer one is refused */
};

/* The gRPC status codes that the router reads or gives. */
enum {
    ROUTER_OK = 0,
    ROUTER_CANCELLED = 1,
    ROUTER_UNKNOWN = 2,
    ROUTER_INVALID_ARGUMENT = 3,
    ROUTER_DEADLINE_EXCEEDED = 4,
    ROUTER_ALREADY_EXISTS = 6,
    ROUTER_PERMISSION_DENIED = 7,
    ROUTER_FAILED_PRECONDITION = 9,
    ROUTER_ABORTED = 10,
    ROUTER_INTERNAL = 13,
    ROUTER_UNAVAILABLE = 14,
    ROUTER_DATA_LOSS = 15,
    ROUTER_UNAUTHENTICATED = 16,
};

struct router;
struct router_replica;
struct router_channel; /* a retired one */
struct router_caller;
struct router_attempt;

struct router_bytes {
    const uint8_t *data;
    size_t size;
};

enum router_policy {
    ROUTER_ACTIVE,
    ROUTER_SPREAD
};

/* Where the ledger lives. */
enum router_home {
    ROUTER_IN_MEMORY,
    ROUTER_IN_FILE,
    ROUTER_IN_STORE, /* which other fronts share */
};

/* Whether a doubtful attach or detach also fences a Publish to any other node. */
enum router_scope {
    ROUTER_SCOPE_BY_PLUGIN,
    ROUTER_SCOPE_NODE,
    ROUTER_SCOPE_VOLUME,
};

struct router_config {
    enum router_policy policy;
    router_time probe_interval, probe_timeout;
    router_time silence_timeout; /* with no frame at all, a heartbeat is missed; 0: probe_timeout */
    router_time ready_interval;  /* between Probes; a cheaper call is the heartbeat meanwhile */
    unsigned probe_fall, probe_rise;
    unsigned demote_after;      /* failed calls in a row; 0: never */
    router_time failback_after; /* ROUTER_NEVER: off */
    router_time hold_timeout, call_timeout, fence_timeout, fence_hold;
    enum router_scope fence_scope;
    enum router_home home;
    bool record_is_named; /* otherwise the store is left alone until the plugin's name is known */
    uint64_t life;        /* random, and not 0: tells this process from every other */
    char host[ROUTER_HOST_SIZE];
    /* Replicas often die together. This is the time that the others get to be seen dead, before
     * a lost call spends its one replay. */
    router_time replay_pause;
    /* At start, how long the first calls wait for a better-ranked replica's first result. */
    router_time start_grace;
    size_t max_calls; /* admits no more callers than this, nor calls and fences together */
    uint64_t seed;    /* for reconnection jitter */
};

/* Sets `replay_pause` and `start_grace`, which are not the operator's to choose, and
 * squares `ready_interval` with `probe_interval`. */
void router_config_complete(struct router_config *config);

enum router_state {
    ROUTER_DOWN,
    ROUTER_SILENT,
    ROUTER_UNREADY,
    ROUTER_LIVE
};

/* What the orchestrator says of a pod or an allocation. */
enum router_place {
    ROUTER_PLACE_UNKNOWN, /* an error, or word that proves nothing */
    ROUTER_PLACE_PRESENT, /* it exists, and is not known to have ended */
    ROUTER_PLACE_ENDED,
    ROUTER_PLACE_GONE, /* no such pod, which proves its end only if it was once seen */
};

enum router_kind {
    ROUTER_READ,      /* no queue; replayed */
    ROUTER_PUBLISH,   /* queued; replayed; outlives its callers; shared; fences */
    ROUTER_UNPUBLISH, /* as Publish */
    ROUTER_DELETE,    /* as MUTATE; its success forgets the volume */
    ROUTER_MUTATE,    /* queued; never replayed */
    ROUTER_OPAQUE,    /* effect unknown: no queue; never replayed */
    ROUTER_CREATE,    /* as MUTATE; fences a DELETE of the volume that its name turns out to have */
    ROUTER_KINDS
};

/* Tells one entry, or suspect, from all others in the fleet. */
struct router_id {
    uint64_t front; /* the life of the process that wrote it */
    uint64_t number;
};

/* What is known of the process that a replica's calls reach. Unknown parts are 0 or empty. */
struct router_location {
    uint64_t key;      /* the same for every front that reaches this process */
    uint64_t exporter; /* the life of the exporter in between, if that can vouch */
    char host[ROUTER_HOST_SIZE];
    char place[ROUTER_PLACE_SIZE];     /* its pod or allocation */
    char process[ROUTER_PROCESS_SIZE]; /* for `has_ended` */
};

/* The way that an attempt took. */
struct router_route {
    uint64_t serial; /* never reused by this router; not stored */
    uint64_t front;
    router_time fence_timeout; /* that front's */
    char front_host[ROUTER_HOST_SIZE];
    char replica[ROUTER_NAME_SIZE];
    struct router_location at;
    bool place_seen; /* the orchestrator has said that `at.place` exists */
};

enum router_suspicion {
    ROUTER_UNPUBLISH_FAILED,
    ROUTER_PUBLISH_REFUSED,
    ROUTER_PUBLISH_FENCE_EXPIRED,
    ROUTER_UNPUBLISH_FENCE_EXPIRED,
    ROUTER_PUBLISH_UNFINISHED, /* given up, though the provider may still finish it */
};

/* An entry or a suspect, as it is stored. */
struct router_entry {
    const struct router_route *route; /* has the rest of its id */
    uint64_t number;
    struct router_bytes volume, node; /* for a create: its name, and the volume's id once known */
    bool is_suspect;

    enum router_kind kind;
    uint32_t renewals; /* changes while its front lives and runs it */
    bool in_doubt, whole_volume;

    enum router_suspicion cause;
    int code;
    struct router_bytes attached_to;
};

/* The trace of an entry, which outlasts it so that a front can tell what it has missed. */
struct router_mark {
    uint64_t sequence;            /* of the write that made the entry */
    uint32_t front, volume, node; /* hashes; node 0 is every node */
    enum router_kind kind;
};

/* All of the shared ledger. */
struct router_record {
    uint64_t epoch;    /* new each time that the record is made; never 0 */
    uint64_t sequence; /* counts its writes */
    uint64_t active;   /* the key of the fleet's replica, or 0 */
    uint64_t audits;   /* changes when some front has finished one */
    const struct router_entry *entries;
    size_t entry_count;
    const struct router_mark *marks; /* oldest first; at most ROUTER_MAX_MARKS */
    size_t mark_count;
    uint64_t forgotten[ROUTER_KINDS]; /* the sequence of the last mark to be dropped */
};

/* Sent with an attempt, so that an exporter can refuse one that it has vouched for. */
struct router_ticket {
    struct router_id id; /* number 0: there is no ticket */
    uint64_t exporter;   /* the life that it is meant for */
};

/* To an exporter: is this attempt over? */
struct router_question {
    struct router_id id;
    enum router_kind kind;
    struct router_bytes volume, node;
};

struct router_request {
    enum router_kind kind;
    /* These bytes are borrowed until `call_ended`. */
    struct router_bytes volume;      /* the queue's key; unused for READ and OPAQUE */
    struct router_bytes node;        /* empty: every node */
    struct router_bytes fingerprint; /* whatever else must be equal to share a call */
    uint8_t key_space;               /* 0 for volume ids; keeps names and snapshot ids apart */
    bool relayed;    /* from a front, which does the holding, replaying and timing out */
    bool multi_node; /* a Publish whose access mode lets several nodes have the volume */
    bool is_repair;  /* the router's own Unpublish, which holds back a Publish to any node */
    struct router_ticket ticket;
    router_time deadline; /* or ROUTER_NEVER */
    void *user;
};

enum router_wait {
    ROUTER_RUNNING,
    ROUTER_WAIT_QUEUE,  /* behind an earlier call on its volume */
    ROUTER_WAIT_STREAM, /* given to a live replica, which has no free stream yet */
    ROUTER_WAIT_PAUSE,  /* in `replay_pause` or `start_grace` */
    ROUTER_WAIT_LEDGER, /* for the store, which has not taken long yet */
    ROUTER_WAIT_REPAIR, /* a refused Publish, for its repair; that, for the claims to be read */
    /* In these the call is held, and `hold_timeout` runs. */
    ROUTER_WAIT_REPLICA,
    ROUTER_WAIT_FENCE,
    ROUTER_WAIT_RETRY, /* backing off after refusals */
    ROUTER_WAIT_DOUBT, /* on a replica in doubt, with no other to go to */
    ROUTER_WAIT_STORE, /* for a store that is slow, or cannot be reached */
    ROUTER_WAIT_ROOM,  /* for room in the shared record */
};

struct router_call_view {
    void *request;
    enum router_kind kind;
    struct router_bytes volume, node;
    enum router_wait wait;
    void *replica; /* of the current attempt, or NULL */
    router_time arrived;
    size_t callers;      /* waiting now */
    size_t callers_ever; /* including those answered or gone */
    bool replayed;
    bool answered; /* in `call_ended`: the code is the replica's own */
    bool repeat;   /* the router's own, made to lift a fence */
    bool repair;   /* the router's own, made to free a volume */
    bool merged;   /* in `call_ended`: its callers have joined the call before it */
};

enum router_proof {
    ROUTER_PROOF_ANSWER,    /* the driver answered or refused the attempt */
    ROUTER_PROOF_ENDED,     /* its connection closed, or its process ended */
    ROUTER_PROOF_EXPORTER,  /* its exporter vouched */
    ROUTER_PROOF_SAME_CALL, /* the same call succeeded there */
    ROUTER_PROOF_PLACE,     /* its pod or allocation ended */
    ROUTER_PROOF_FRONT,     /* another front struck it out */
    ROUTER_PROOF_OPERATOR,
    ROUTER_PROOFS
};

struct router_fence_view {
    struct router_id id;
    enum router_kind kind; /* of the doubtful call; its opposite is fenced */
    struct router_bytes volume, node;
    struct router_bytes name; /* a create's; `volume` is then the id that it fences */
    void *replica;            /* NULL unless this life sent it */
    const struct router_route *route;
    router_time since, expires;
    bool in_doubt; /* otherwise its front last said that it was running as usual */
    bool whole_volume;
    unsigned proofs; /* a bit for each that could lift it; when it lifts, for the one that did */
};

enum router_fence_change {
    ROUTER_FENCE_SET,
    ROUTER_FENCE_LIFTED,
    ROUTER_FENCE_EXPIRED
};

struct router_suspect_view {
    enum router_suspicion cause;
    struct router_bytes volume;
    struct router_bytes node;         /* the one that the call named */
    struct router_bytes attached_to;  /* where the volume was last seen attached, or empty */
    struct router_bytes detach_from;  /* the node to free it from; empty if unknown or all */
    int code;                         /* the call's status; OK for a fence */
    const struct router_route *route; /* says only which front listed it */
    router_time since;
};

struct router_store_view {
    const char *problem; /* why it cannot be used, or NULL */
    router_time since;   /* when that last changed */
    size_t entries;      /* in the record as last seen */
    bool unsaved;        /* a write is due or under way */
    uint64_t reads, writes, conflicts, failures, stale_calls;
};

enum router_beat {
    ROUTER_BEAT_NONE,
    ROUTER_BEAT_GOOD,
    ROUTER_BEAT_BAD,
    ROUTER_BEAT_MISSED
};

/* Why a replica ranks last. */
struct router_demotion {
    router_time until; /* 0: it does not */
    unsigned failures; /* in a row; 0 if one call ran into the call timeout */
    int code;          /* of the last of them; ROUTER_NO_STATUS if it had none */
};
#define ROUTER_NO_STATUS (-1)

/* A csimux that some replica leads to, and how many others are in between. */
struct router_hop {
    uint64_t life;
    unsigned distance;
};

struct router_replica_view {
    void *user;
    enum router_state state;
    const char *reason;
    router_time since;
    router_time last_heartbeat; /* last answered one, or ROUTER_NEVER */
    router_time round_trip;
    bool active;
    bool removed;
    bool last_resort; /* not live, but it takes calls, since no replica is */
    struct router_demotion demotion;
    bool foreign; /* kept out, because it is another plugin */
    struct router_bytes plugin;
    const struct router_location *location;
    size_t attempts;
    uint8_t beats[ROUTER_BEATS]; /* enum router_beat, oldest first */
};

enum router_cause {
    ROUTER_NO_REPLICA,
    ROUTER_KEPT_REFUSED,
    ROUTER_CALL_LOST,     /* the replica's own connection closed under it */
    ROUTER_CALL_IN_DOUBT, /* it may still be running */
    ROUTER_FENCED,
    ROUTER_CALLER_DEADLINE,
    ROUTER_CALL_TIMEOUT,
    ROUTER_OVERLOADED,
    ROUTER_SHUTDOWN,
    ROUTER_NO_STORE,
    ROUTER_NO_ROOM,
    ROUTER_ID_TOO_LONG,
    ROUTER_STALE,  /* another front may have sent what it would undo, since it arrived */
    ROUTER_BARRED, /* this exporter has vouched that it will not run, or is not the one meant */
};

/* What an exporter tells a front of a call that it failed itself. */
enum router_outcome {
    ROUTER_OUTCOME_NONE, /* no such failure */
    ROUTER_OUTCOME_NOT_RUN,
    ROUTER_OUTCOME_LOST,    /* the replica's own connection closed */
    ROUTER_OUTCOME_UNKNOWN, /* it may still be running */
};

struct router_failure {
    enum router_cause cause;
    int code; /* never OK */
    bool never_ran;
    enum router_outcome outcome;
    struct router_call_view call;
    struct router_fence_view fence; /* for ROUTER_FENCED */
};

enum router_switch {
    ROUTER_CHOSEN,
    ROUTER_FAILOVER,
    ROUTER_FAILBACK
};

enum router_heartbeat {
    /* A Probe, in place of any earlier one. First comes a GetPluginInfo, on a channel where the
     * plugin has not said who it is. */
    ROUTER_ASK_READY,
    ROUTER_ASK_READY_AFRESH, /* the same, but a GetPluginInfo that is still out starts over */
    ROUTER_ASK_ALIVE, /* a call that costs the driver nothing; a Probe that is out stays out */
};

/* `replica`, `request`, `caller` and `stream` are the user's own pointers. */
struct router_actions {
    void *context;
    void *(*allocate)(void *context, size_t size); /* never returns NULL */
    void (*release)(void *context, void *memory);

    /* Start an attempt and return its stream. */
    void *(*send)(void *context, struct router_attempt *attempt, void *replica, void *request);
    /* The attempt is gone. If it was not written it must never be; otherwise reset its stream. */
    void (*cancel)(void *context, void *stream);
    /* Reset its stream, but still report if the replica's connection closes. */
    void (*interrupt)(void *context, void *stream);
    /* A caller that has not left gets exactly one of these two. */
    void (*answer)(void *context, void *caller, void *stream);
    void (*fail)(void *context, void *caller, const struct router_failure *failure);
    /* The router is done with the request. */
    void (*call_ended)(void *context, const struct router_call_view *call, int code);
    /* The router needs the request for longer: until one more `call_ended`, or a `let_go`. */
    void (*keep)(void *context, void *request);
    void (*let_go)(void *context, void *request);

    /* Open the replica's current channel. The plugin must say who it is before a call goes out. */
    void (*dial)(void *context, void *replica);
    /* Return the current channel, which takes no more calls, and closes after its last one. */
    void *(*retire)(void *context, void *replica, struct router_channel *handle);
    /* Ask for any frame back on a retired channel. */
    void (*ping)(void *context, void *channel);
    void (*probe)(void *context, void *replica, enum router_heartbeat what);
    /* Whether the path of a local replica now leads to another socket than it did when dialled. */
    bool (*has_successor)(void *context, void *replica);
    /* A removed replica has no attempts or fences left; its handle and its channels' are gone. */
    void (*replica_released)(void *context, void *replica);

    /* ROUTER_IN_FILE. What was entered must be in the file before another byte goes to a replica.
     * An entry replaces one with the same id. */
    void (*enter)(void *context, const struct router_entry *entry);
    void (*strike)(void *context, struct router_id id);
    /* ROUTER_IN_STORE. One at a time; a write replaces exactly what was last loaded or saved. */
    void (*read_record)(void *context);
    void (*write_record)(void *context, const struct router_record *record);
    /* Whether the process has been stopped and continued, since this was last asked. */
    bool (*was_stopped)(void *context);

    /* The search for proof. Questions to an exporter may go unanswered; those of a place may not.
     */
    void (*ask_exporter)(void *context, void *replica, uint64_t life,
                         const struct router_question *questions, size_t count);
    void (*ask_place)(void *context, const char *place);
    bool (*has_ended)(void *context, const char *process);
    /* The end of `router_unfence`. With a `problem`, other fronts may not know. */
    void (*unfenced)(void *context, void *user, size_t lifted, const char *problem);

    /* Notices. `replica_changed` also reports a new reason for the same state. */
    void (*replica_changed)(void *context, const struct router_replica_view *replica,
                            enum router_state before);
    void (*demotion_changed)(void *context, const struct router_replica_view *replica);
    void (*active_changed)(void *context, void *replica, enum router_switch why);
    void (*fence_changed)(void *context, const struct router_fence_view *fence,
                          enum router_fence_change change);
    void (*suspect_added)(void *context, const struct router_suspect_view *suspect);
    void (*store_changed)(void *context, const char *problem); /* NULL: it works again */
    void (*record_lost)(void *context);
};

struct router *router_new(const struct router_config *config, const struct router_actions *actions);
/* Ends what is left, as `router_shut_down` does, then cancels fences and releases replicas. */
void router_free(struct router *router, router_time now);
/* Fails every caller and cancels every call. From here on, nothing is struck from the ledger. */
void router_shut_down(struct router *router, router_time now);

void router_tick(struct router *router, router_time now);
router_time router_next_tick(const struct router *router);

/* Replicas. Rank is by `order`, then by `name`, which is borrowed until the replica's release. */
struct router_replica *router_replica_add(struct router *router, router_time now, const char *name,
                                          unsigned order, void *user);
/* Lists a replica again, or changes its order. */
void router_replica_keep(struct router *router, router_time now, struct router_replica *replica,
                         unsigned order);
/* `blank`: its whole source came back empty, which removes only a replica that is down. */
void router_replica_remove(struct router *router, router_time now, struct router_replica *replica,
                           bool blank);

/* Must precede a connection's first heartbeat result. */
void router_replica_identified(struct router *router, router_time now,
                               struct router_replica *replica, struct router_bytes plugin);
/* Before that, and whenever it changes. It only takes note. */
void router_replica_located(struct router *router, struct router_replica *replica,
                            const struct router_location *location);
/* The csimuxes that its exporter says it leads to, itself included. It only takes note. */
void router_replica_leads_to(struct router *router, struct router_replica *replica,
                             const struct router_hop *hops, size_t count);
/* The same for this one to say. Returns how many. */
size_t router_reach(const struct router *router, struct router_hop hops[ROUTER_MAX_REACH]);
/* A client has been told this plugin name, so it can no longer change. */
void router_pin_plugin(struct router *router, struct router_bytes plugin);

enum router_probe_result {
    ROUTER_PROBE_READY,
    ROUTER_PROBE_NOT_READY, /* it says so, or cannot say who it is */
    ROUTER_PROBE_FAILED,
    ROUTER_PROBE_LAST_RESORT, /* an exporter's word that its replica is not live, but takes calls */
    ROUTER_PROBE_ALIVE,       /* the answer to ROUTER_ASK_ALIVE */
    ROUTER_PROBE_BUSY,        /* it responds, but had no stream free for the Probe */
    ROUTER_PROBE_CUT_OFF,     /* it got no answer on a channel that has been retired since */
};
void router_replica_probed(struct router *router, router_time now, struct router_replica *replica,
                           enum router_probe_result result, const char *reason);

/* The current channel. The first two only take note, so an action may call them. A `local`
 * connection cannot be left half open by a network. */
void router_replica_connected(struct router_replica *replica, bool local);
void router_replica_heard(struct router_replica *replica); /* any frame arrived */
/* The peer sent GOAWAY. */
void router_replica_going_away(struct router *router, router_time now,
                               struct router_replica *replica);
/* It was lost or refused. Report this before the attempts on it. */
void router_replica_down(struct router *router, router_time now, struct router_replica *replica,
                         const char *reason);

/* Retired channels. */
void router_channel_heard(struct router_channel *channel);
void router_channel_closed(struct router *router, struct router_channel *channel);

/* An exporter's word that its replica is not live, in answer to a heartbeat. It has done the
 * counting already. The plugin must then say who it is again. */
void router_replica_reported(struct router *router, router_time now, struct router_replica *replica,
                             enum router_state state, const char *reason);
/* The same word, with a call that it failed. Returns false if the word changes nothing. */
bool router_replica_turned_back(struct router *router, router_time now,
                                struct router_replica *replica, enum router_state state,
                                const char *reason);

/* Callers. `*handle` is set now, and cleared when the caller is answered, failed or leaves.
 * Returns false if the caller joined another's call: no `call_ended` comes for this request. */
bool router_submit(struct router *router, router_time now, const struct router_request *request,
                   void *caller, struct router_caller **handle);
/* `cancelled`: it reset the stream on purpose, as opposed to losing its connection. */
void router_caller_left(struct router *router, router_time now, struct router_caller *caller,
                        bool cancelled);

/* Attempts. Ask this at the last moment before writing one. If false, it has been cancelled. */
bool router_attempt_may_go(struct router *router, router_time now, struct router_attempt *attempt);
struct router_ticket router_attempt_ticket(const struct router *router,
                                           const struct router_attempt *attempt);
/* Of its entry, and of any fence that it leaves. The number is 0 for a call that has none. */
struct router_id router_attempt_id(const struct router *router,
                                   const struct router_attempt *attempt);
/* The deadline to tell the replica, if it is written now; or ROUTER_NEVER. */
router_time router_attempt_deadline(const struct router *router, router_time now,
                                    const struct router_attempt *attempt);
/* From here on, the replica may run it. */
void router_attempt_written(struct router *router, router_time now, struct router_attempt *attempt);
/* Part of the answer is about to go out, which rules out a replay. Returns the one caller.
 * Not for an attempt with an entry, whose answer goes out whole. */
void *router_attempt_answering(struct router_attempt *attempt);
/* The id in a create's OK. It is borrowed until `router_attempt_answered`, which comes next. */
void router_attempt_created(struct router_attempt *attempt, struct router_bytes volume);
/* Ask this first of an answer. True for a failure that only says that the deadline has passed: the
 * provider may go on regardless, so report it as broken. */
bool router_attempt_is_given_up(struct router *router, router_time now,
                                struct router_attempt *attempt, int code);
/* These three end the attempt, with no `cancel`. */
void router_attempt_answered(struct router *router, router_time now, struct router_attempt *attempt,
                             int code);
void router_attempt_refused(struct router *router, router_time now, struct router_attempt *attempt);
/* The replica's own connection closed, so the attempt is no longer running. */
void router_attempt_lost(struct router *router, router_time now, struct router_attempt *attempt);
/* The stream ended with no word on its fate: a reset, no status, or a lost exporter. The attempt
 * lasts until `cancel`, which may come at once, or until `router_attempt_lost`. */
void router_attempt_broken(struct router *router, router_time now, struct router_attempt *attempt);

/* Which of those four an attempt's end is. */
enum router_end {
    ROUTER_END_ANSWERED,
    ROUTER_END_REFUSED,
    ROUTER_END_LOST,
    ROUTER_END_BROKEN,
};
/* For a reply with a status, which may be an exporter's own. */
enum router_end router_end_of_outcome(enum router_outcome outcome, int code);

/* The ledger's file: an entry that an earlier life left, and all that a new file must hold. */
void router_restore(struct router *router, router_time now, const struct router_entry *entry);
/* While its last writer has it, no call goes that one of its entries might fence. */
void router_await_file(struct router *router, router_time now, bool is_awaited);
void router_each_entry(const struct router *router,
                       void (*visit)(void *, const struct router_entry *), void *context);

/* The store: each read or write ends in one of these. `record` is NULL if there is none. */
void router_record_loaded(struct router *router, router_time now,
                          const struct router_record *record);
void router_record_saved(struct router *router, router_time now);
void router_record_conflict(struct router *router, router_time now);
/* Also for a record that cannot be understood, which is then never overwritten. */
void router_record_failed(struct router *router, router_time now, const char *reason);
size_t router_entry_cost(const struct router_entry *entry);
size_t router_route_cost(const struct router_route *route);

/* Proof. */
void router_exporter_vouched(struct router *router, router_time now,
                             const struct router_question *question);
void router_place_answered(struct router *router, router_time now, const char *place,
                           enum router_place answer);
/* Lifts the volume's fences, or those that cover `node` if that is not empty. Ends in `unfenced`.
 */
void router_unfence(struct router *router, router_time now, struct router_bytes volume,
                    struct router_bytes node, void *user);

/* As an exporter. True means that the attempt is over, or has not come and will be refused. */
bool router_vouch(struct router *router, uint64_t life, const struct router_question *question);
uint64_t router_exporter_life(const struct router *router);

/* Views. They are valid until the next event. */
struct router_stats {
    size_t replicas, live;  /* neither counts removed replicas */
    size_t usable;          /* the live ones, or with none of those, the last resorts */
    size_t fences_in_doubt; /* not other fronts' calls that run as usual, and hold nothing up */
    size_t callers, calls, held, fences, suspects;
    uint64_t demotions, failovers, failbacks, replays, retries, coalesced, held_total;
    uint64_t fences_set, fences_expired, suspects_dropped, create_fences_dropped;
    uint64_t lead_changes; /* to where volumes were last seen attached */
};
const struct router_stats *router_stats(const struct router *router);
struct router_store_view router_store_view(const struct router *router);
/* The name being served; `data` is NULL until one is known. */
struct router_bytes router_plugin(const struct router *router);
/* Whether a better-ranked replica, still on its first try, may yet change that name. */
bool router_plugin_in_question(const struct router *router, router_time now);
/* The best state of any listed replica: what an exporter tells its fronts. */
enum router_state router_best_state(const struct router *router);
void router_replica_view(const struct router *router, const struct router_replica *replica,
                         struct router_replica_view *view);

/* Replicas come by rank, calls and fences oldest first, suspects newest first. */
void router_each_replica(const struct router *router,
                         void (*visit)(void *, const struct router_replica_view *), void *context);
void router_each_call(const struct router *router, size_t limit,
                      void (*visit)(void *, const struct router_call_view *), void *context);
void router_each_fence(const struct router *router, size_t limit,
                       void (*visit)(void *, const struct router_fence_view *), void *context);
void router_each_suspect(const struct router *router, size_t limit,
                         void (*visit)(void *, const struct router_suspect_view *), void *context);

#endif

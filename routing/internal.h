/* Shared by the files of routing/, and by nothing else. */
#ifndef ROUTING_INTERNAL_H
#define ROUTING_INTERNAL_H

#include "routing/router.h"

#include <string.h>
#include <sys/queue.h>

/* The hash macros allocate through whichever `router` is in scope. */
#define uthash_malloc(size) router_allocate(router, size)
#define uthash_free(memory, size) router_release(router, memory)
#define uthash_fatal(message) __builtin_trap()
#include <uthash.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct timer {
    size_t position; /* in the heap, from 1; 0 when not set */
    void (*fire)(struct router *router, struct timer *timer);
};

struct current_channel {
    uint64_t id; /* 0: there is none */
    router_time dialled;
    bool connected, local;
    bool identified;  /* the plugin has said who it is, and is the right one */
    bool awaits_name; /* it has been asked, and has given no answer of any kind */
};

struct router_channel {
    LIST_ENTRY(router_channel) in_replica;
    uint64_t id;
    void *user;
    router_time mute_since; /* when it was pinged, if it has not been heard since */
};

struct router_replica {
    TAILQ_ENTRY(router_replica) by_rank;
    void *user;
    const char *name;
    unsigned order;
    uint64_t id;   /* never reused, so it may be kept after the replica is gone */
    uint64_t hash; /* of the name, so that independent fronts agree */
    bool removed;
    size_t attempts; /* fences included */

    struct router_bytes plugin; /* owned */
    bool foreign;
    bool may_name_plugin; /* listed before any name was known, and has not failed yet */

    enum router_state state;
    char reason[ROUTER_REASON_SIZE];
    router_time since;
    router_time healthy_since; /* ROUTER_NEVER unless live with its last heartbeat good */
    bool tried;                /* its first dial and heartbeat have had a result */
    bool ever_live;

    struct current_channel channel;
    LIST_HEAD(, router_channel) retired;
    unsigned unused_dials; /* in a row, that carried neither a call nor a heartbeat */

    struct timer heartbeat; /* the timeout while probing, otherwise the next probe */
    bool probing, heard;
    unsigned name_waited, name_patience;  /* heartbeats for which GetPluginInfo has run, and may */
    bool was_busy;                        /* this heartbeat's Probe had to wait for a stream */
    enum router_probe_result late_result; /* of such a Probe; BUSY if there is none */
    unsigned good_in_row, bad_in_row, silent_in_row;
    router_time probe_sent, last_heartbeat, round_trip, backoff;
    uint8_t beats[ROUTER_BEATS];
};

struct router_caller {
    TAILQ_ENTRY(router_caller) in_call;
    struct call *call;
    void *user;
    struct router_caller **handle;
    router_time arrived, deadline;
    struct timer patience;
};

struct call {
    TAILQ_ENTRY(call) in_router, in_volume, in_woken;
    TAILQ_HEAD(, router_caller) callers;
    size_t caller_count, callers_ever;
    uint64_t id; /* rises with arrival */
    struct router_request request;
    struct volume *volume; /* NULL for a call with no queue */
    struct router_attempt *attempt;
    enum router_wait wait;
    bool woken, was_held;
    bool may_have_run; /* on an earlier attempt */
    bool replayed;
    unsigned refusals;   /* in a row */
    uint64_t refused_by; /* replica id */
    int last_code;       /* what the latest caller to go was told */
    void *answered_by;   /* the replica, while the call ends */
    router_time arrived, held_since, retry_at;
    struct timer timer;
};

/* Belongs to a call, or after that to a fence. */
struct router_attempt {
    struct call *call;
    struct fence *fence;
    struct router_replica *replica;
    struct node_pin *pin;
    void *stream;
    uint64_t channel_id; /* once written */
    bool written, answering;
    bool stranded; /* its channel is retired, and has stayed mute */
    bool silenced; /* its replica went silent and has not been heard since */
    bool overdue;  /* it reached the call timeout while its replica was not live */
    router_time expires;
};

struct fence {
    TAILQ_ENTRY(fence) in_router;
    LIST_ENTRY(fence) in_volume;
    struct volume *volume;
    struct router_attempt *attempt;
    enum router_kind kind;
    struct router_bytes node; /* owned */
    uint64_t call_id;
    bool relayed;
    router_time since, expires;
    struct timer expiry;
};

struct suspect {
    TAILQ_ENTRY(suspect) in_router;
    LIST_ENTRY(suspect) in_volume;
    struct volume *volume;
    enum router_suspicion cause;
    struct router_bytes node, attached_to; /* owned */
    int code;
    uint64_t call_id; /* the last to arrive of the calls that raised it */
    router_time since;
};

/* Exists while it has calls, fences, suspects or a remembered attachment. */
struct volume {
    UT_hash_handle hh;
    TAILQ_HEAD(call_queue, call) queue;
    LIST_HEAD(, fence) fences;
    LIST_HEAD(, suspect) suspects;
    TAILQ_ENTRY(volume) in_remembered;
    struct router_bytes attached_to; /* owned; `data` is set just while in `remembered` */
    uint8_t key_space;
    struct router_bytes id; /* points into `storage` */
    uint8_t storage[];
};

struct router {
    struct router_config config;
    struct router_actions actions;
    struct router_stats stats;
    router_time now;
    uint64_t random, next_id;

    struct heap_entry *timers; /* a binary heap, from index 1; one timer at most per object */
    size_t timer_count, timer_capacity;

    TAILQ_HEAD(, router_replica) replicas;
    struct router_replica *active;
    uint64_t last_active_id;
    bool has_sent, has_mutated;
    size_t mutations_in_flight;
    bool has_removed_replicas;
    struct router_bytes plugin; /* owned */
    bool plugin_pinned;
    struct node_pin *pins;

    TAILQ_HEAD(, call) calls, woken;
    struct volume *volumes[ROUTER_KEY_SPACES];
    TAILQ_HEAD(, volume) remembered;
    size_t remembered_count;
    TAILQ_HEAD(, fence) fences;
    TAILQ_HEAD(suspect_list, suspect) suspects;
};

static inline void *router_allocate(struct router *router, size_t size)
{
    return router->actions.allocate(router->actions.context, size);
}

static inline void router_release(struct router *router, void *memory)
{
    router->actions.release(router->actions.context, memory);
}

static inline bool bytes_equal(struct router_bytes a, struct router_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool is_attachment(enum router_kind kind)
{
    return kind == ROUTER_PUBLISH || kind == ROUTER_UNPUBLISH;
}

static inline bool is_held(enum router_wait wait)
{
    return wait >= ROUTER_WAIT_REPLICA;
}

static inline bool replica_usable(const struct router_replica *replica)
{
    return replica->state == ROUTER_LIVE && !replica->removed;
}

static inline router_time earlier(router_time a, router_time b)
{
    return a < b ? a : b;
}

static inline router_time later(router_time a, router_time b)
{
    return a > b ? a : b;
}

/* router.c */
void router_settle(struct router *router); /* every event that can wake a call ends with this */
void bytes_assign(struct router *router, struct router_bytes *owned, struct router_bytes value);
void bytes_clear(struct router *router, struct router_bytes *owned);
uint64_t hash_bytes(struct router_bytes bytes);
uint64_t hash_mix(uint64_t value);

/* timers.c */
void timer_set(struct router *router, struct timer *timer, router_time at); /* NEVER clears it */
struct timer *timer_due(const struct router *router);

/* replicas.c */
void replicas_changed(struct router *router);
void replicas_release_idle(struct router *router);

/* health.c */
void health_start(struct router *router, struct router_replica *replica);
void health_keep_out(struct router *router, struct router_replica *replica);

/* channels.c */
void channel_ensure(struct router *router, struct router_replica *replica);
void channels_review(struct router *router, struct router_replica *replica); /* at each heartbeat */

/* exporters.c */
enum router_outcome outcome_of_failure(const struct call *call, enum router_cause cause);

/* choice.c */
router_time choice_ready_at(const struct router *router);
void choice_review_active(struct router *router);
struct router_replica *choice_for_call(struct router *router, const struct call *call);
void choice_attempt_started(struct router *router, struct router_attempt *attempt);
void choice_attempt_stopped(struct router *router, struct router_attempt *attempt);

/* callers.c */
void caller_add(struct router *router, struct call *call, router_time deadline, void *user,
                struct router_caller **handle);
void callers_rearm(struct router *router, struct call *call);
void callers_answer(struct router *router, struct call *call, void *stream);
void callers_fail(struct router *router, struct call *call, enum router_cause cause);
enum router_cause cause_of_hold(const struct call *call);

/* calls.c */
void call_wake(struct router *router, struct call *call);
void call_advance(struct router *router, struct call *call);
bool call_never_ran(const struct call *call);
/* Each of these three frees the call, and cancels an attempt that it still has. */
void call_end(struct router *router, struct call *call, int code);
void call_fail(struct router *router, struct call *call, enum router_cause cause);
void call_drop(struct router *router, struct call *call);

/* attempts.c */
void attempt_start(struct router *router, struct call *call, struct router_replica *replica);
void attempt_cancel(struct router *router, struct router_attempt *attempt);
/* Gives up on an attempt that may still be running; the call is replayed or failed. */
void attempt_abandon(struct router *router, struct router_attempt *attempt, bool may_replay,
                     enum router_cause cause);

/* fences.c */
void fence_set(struct router *router, struct router_attempt *attempt, const struct call *call);
void fence_remove(struct router *router, struct fence *fence, enum router_fence_change change);
struct fence *fence_blocking(const struct call *call);

/* volumes.c */
struct volume *volume_get(struct router *router, uint8_t key_space, struct router_bytes id);
void volume_release_if_unused(struct router *router, struct volume *volume);
void volume_remember(struct router *router, struct volume *volume, struct router_bytes node);
void volume_forget(struct router *router, struct volume *volume);

/* suspects.c. `volume` must have a call or a fence, which keeps it alive throughout. */
void suspects_note_result(struct router *router, struct volume *volume, enum router_kind kind,
                          struct router_bytes node, uint64_t call_id, int code);
void suspect_add(struct router *router, struct volume *volume, enum router_suspicion cause,
                 struct router_bytes node, uint64_t call_id, int code);
void suspect_remove(struct router *router, struct suspect *suspect);

/* views.c */
struct router_call_view call_view(const struct call *call);
struct router_fence_view fence_view(const struct fence *fence);
struct router_suspect_view suspect_view(const struct suspect *suspect);

#endif

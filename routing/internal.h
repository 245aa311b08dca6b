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

/* Shared by the entries that took it, and by the replica whose next entry will. */
struct route {
    LIST_ENTRY(route) in_router;
    struct router_route is;
    size_t references, fences;
    uint64_t counted_in; /* the last write to pay for it */
    router_time ask_at;  /* for its place; ROUTER_NEVER while a question is out */
};

/* What an attempt, a fence or a suspect has in the ledger. */
struct entry {
    struct route *route; /* NULL: nothing */
    uint64_t number;
    bool in_record;
    uint64_t seen_in; /* the last read that had it, or write that was given it */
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

    struct route *route;
    uint64_t asked_in; /* the last search to question its exporter */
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

    bool is_repeat, merged;  /* a repeat is in no queue, and has no callers */
    struct fence *repeat_of; /* until it has its answer */

    /* With a shared ledger. A `_in` is the number of a read or write. */
    uint64_t arrived_in, waits_in; /* the last to start before it arrived, and began to wait */
    router_time waits_since;       /* for the store, or ROUTER_NEVER */
    bool awaits_entry, no_room;
    bool placed; /* what other fronts enter from now on comes after it */
    bool stale;
};

/* Belongs to a call, or after that to a fence. */
struct router_attempt {
    struct call *call;
    struct fence *fence;
    struct router_replica *replica;
    struct node_pin *pin;
    struct entry entry;
    struct router_bytes created; /* borrowed */
    void *stream;                /* NULL while its entry is on the way to the store */
    router_time send_by, written_at;
    bool struck;         /* another front took its entry out */
    bool broken;         /* no answer can come */
    uint64_t channel_id; /* once written */
    bool written, answering;
    bool stranded; /* its channel is retired, and has stayed mute */
    bool silenced; /* its replica went silent and has not been heard since */
    bool overdue;  /* it reached the call timeout while its replica was not live */
    router_time expires;
};

enum origin {
    THIS_LIFE,
    EARLIER_LIFE, /* from the file, so its writer is dead */
    OTHER_FRONT,  /* from the store, so its writer may yet send it */
};

struct fence {
    TAILQ_ENTRY(fence) in_router;
    LIST_ENTRY(fence) in_volume, in_created;
    struct volume *volume;
    struct volume *created; /* for a create, the volume that has its name, once known */
    struct entry entry;
    enum origin origin;
    struct router_attempt *attempt; /* just for THIS_LIFE */
    enum router_kind kind;
    struct router_bytes node; /* owned */
    uint64_t call_id;
    bool relayed, in_doubt, whole_volume, announced;
    uint32_t renewals;
    router_time since, expires;
    router_time provable_at; /* the same call, written from then on, comes after it */
    struct timer expiry;

    struct router_request request; /* to repeat; `user` is NULL if there is none */
    struct call *repeat;
    bool repeats_are_over;
    router_time repeat_at, repeat_gap;
};

struct suspect {
    struct entry entry;
    bool left_out; /* of the record, for want of room */
    TAILQ_ENTRY(suspect) in_router;
    LIST_ENTRY(suspect) in_volume;
    struct volume *volume;
    enum router_suspicion cause;
    struct router_bytes node, attached_to; /* owned */
    int code;
    uint64_t call_id; /* the last to arrive of the calls that raised it */
    router_time since;
};

/* Exists while it has calls, fences, suspects, pins or a remembered attachment. */
struct volume {
    UT_hash_handle hh;
    TAILQ_HEAD(call_queue, call) queue;
    LIST_HEAD(, fence) fences, create_fences;
    unsigned pins;
    LIST_HEAD(, suspect) suspects;
    TAILQ_ENTRY(volume) in_remembered;
    struct router_bytes attached_to; /* owned; `data` is set just while in `remembered` */
    uint8_t key_space;
    struct router_bytes id; /* points into `storage` */
    uint8_t storage[];
};

/* Another front's item that this one has done with, until the record agrees. */
struct struck {
    LIST_ENTRY(struck) in_store;
    struct router_id id;
    bool unless_renewed;
    uint32_t renewals;
    uint64_t struck_in, seen_in;
};

/* This front's side of the shared ledger. */
struct store {
    enum {
        STORE_IDLE,
        STORE_READING,
        STORE_WRITING
    } doing;
    uint64_t started, synced; /* the last read or write to start, and to succeed; from 1 */
    router_time started_at, ended_at, rest_until, backoff;
    unsigned in_a_row; /* writes with no gap */
    struct timer next, pulse;

    /* The record as last seen. Without `known`, it has to be read before it is written. */
    bool known;
    uint64_t epoch, sequence, active, forgotten[ROUTER_KINDS];
    struct router_mark *marks;
    size_t mark_count;
    uint64_t next_epoch, next_active; /* of the write under way */
    router_time followed_at;          /* when the fleet last changed its replica */
    router_time closed_until;         /* to new entries, while a lost record is rebuilt */

    bool dirty;                 /* the record lacks a change */
    bool wants_entries;         /* some call awaits one */
    bool wants_read;            /* some call needs word that is newer than itself */
    router_time watching_since; /* for another front's change; ROUTER_NEVER if no call is */
    LIST_HEAD(, struck) struck;
    LIST_HEAD(, created) created;
    LIST_HEAD(, unfencing) unfencings;
    uint32_t renewals;
    router_time renewed_at;

    router_time just_woke_until; /* after a pause, with the record as it was known before that */
    uint64_t epoch_before_pause, sequence_before_pause;

    char problem[ROUTER_REASON_SIZE];
    bool writes_fail;
    struct router_store_view view;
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

    bool stopping;
    uint64_t next_number;
    size_t own_fences;     /* which count towards `max_calls` */
    size_t others_running; /* other fronts' entries that are not in doubt */
    LIST_HEAD(, route) routes;
    struct route *own_route; /* to no replica, for suspects */
    struct timer search;
    uint64_t searches;
    router_time searched_at;
    struct store store;

    uint64_t exporter_life;
    struct bar *bars;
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

static inline bool has_entry(enum router_kind kind)
{
    return is_attachment(kind) || kind == ROUTER_CREATE;
}

/* An exporter leaves the shared ledger to the front that sent the call. */
static inline bool is_shared(const struct router *router, bool relayed)
{
    return router->config.home == ROUTER_IN_STORE && !relayed;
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

/* An entry allows its attempt to be written for this long after the write that made it began. So a
 * front that has seen the entry for longer knows that the attempt is out, or never will be. */
#define SEND_WINDOW (2 * ROUTER_SECOND)

/* router.c */
void router_set_clock(struct router *router, router_time now); /* every event begins with this */
void text_copy(char *to, size_t size, const char *text);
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
bool exporter_refuses(const struct router *router, const struct router_ticket *ticket);
/* It has lost track of a call that may still run, so it can vouch for nothing sent so far. */
void exporter_begin_new_life(struct router *router);

/* choice.c */
router_time choice_ready_at(const struct router *router);
void choice_review_active(struct router *router);
struct router_replica *choice_for_call(struct router *router, const struct call *call);
/* The replica that the fleet should now go back to, or NULL. */
struct router_replica *choice_fleet_failback(const struct router *router);
void choice_attempt_started(struct router *router, struct router_attempt *attempt);
void choice_attempt_stopped(struct router *router, struct router_attempt *attempt);

/* callers.c */
void caller_add(struct router *router, struct call *call, router_time deadline, void *user,
                struct router_caller **handle);
void callers_rearm(struct router *router, struct call *call);
void callers_move(struct router *router, struct call *from, struct call *to);
void callers_answer(struct router *router, struct call *call, void *stream);
void callers_fail(struct router *router, struct call *call, enum router_cause cause);
enum router_cause cause_of_hold(const struct call *call);

/* calls.c */
void call_wake(struct router *router, struct call *call);
void call_advance(struct router *router, struct call *call);
bool call_never_ran(const struct call *call);
struct call *call_new(struct router *router, const struct router_request *request,
                      struct volume *volume);
bool calls_are_identical(const struct call *call, const struct router_request *request);
/* Parks the call until it is woken, at `review_at` if not before. It may end the call instead. */
void call_wait(struct router *router, struct call *call, enum router_wait wait,
               router_time review_at);
/* Each of these four frees the call, and cancels an attempt that it still has. */
void call_end(struct router *router, struct call *call, int code);
void call_fail(struct router *router, struct call *call, enum router_cause cause);
void call_drop(struct router *router, struct call *call);
void call_withdraw(struct router *router, struct call *call); /* as nobody wants it any more */

/* attempts.c */
struct router_attempt *attempt_new(struct router *router, struct call *call,
                                   struct router_replica *replica);
void attempt_hand_over(struct router *router, struct router_attempt *attempt);
void attempt_cancel(struct router *router, struct router_attempt *attempt);
/* Parts it from its call. */
void attempt_leave_fence(struct router *router, struct router_attempt *attempt);
/* Gives up on an attempt that may still be running; the call is replayed or failed. */
void attempt_abandon(struct router *router, struct router_attempt *attempt, bool may_replay,
                     enum router_cause cause);

/* fences.c */
void fence_set(struct router *router, struct router_attempt *attempt, const struct call *call);
struct fence *fence_adopt(struct router *router, const struct router_entry *entry,
                          enum origin origin);
void fence_note_created(struct router *router, struct fence *fence, struct router_bytes id);
void fence_announce(struct router *router, struct fence *fence);
/* The attempt stays, for the caller to free. */
void fence_remove(struct router *router, struct fence *fence, enum router_proof proof);
/* These two cancel it. Lifting may set a new fence, for a repeat that is under way. */
void fence_lift(struct router *router, struct fence *fence, enum router_proof proof);
void fence_expire(struct router *router, struct fence *fence);
void fences_drop_superseded(struct router *router, const struct fence *newest);
struct fence *fence_find(const struct volume *volume, struct router_id id);
struct fence *fence_blocking(const struct router *router, const struct call *call);
bool fences_cover_volume(const struct router *router);
/* Whether a late call of one kind undoes a newer one on the same volume. */
bool would_undo(enum router_kind late, enum router_kind newer, bool same_node, bool whole_volume);

static inline bool fence_is_listed(const struct fence *fence)
{
    return fence->kind != ROUTER_CREATE || fence->created; /* until then it blocks nothing */
}

static inline bool fence_has_stream(const struct fence *fence)
{
    return fence->attempt && !fence->attempt->broken;
}

static inline bool fence_is_like(const struct fence *fence, enum router_kind kind,
                                 struct router_bytes node)
{
    return fence->kind == kind && bytes_equal(fence->node, node);
}

/* routes.c */
struct route *route_get(struct router *router, const struct router_route *like);
struct route *route_of_this_front(struct router *router, const char *replica,
                                  const struct router_location *at);
struct route *route_hold(struct route *route);
void route_drop(struct router *router, struct route *route);
struct router_replica *route_usable_replica(const struct router *router, uint64_t key);

/* entries.c */
struct router_id entry_id(const struct entry *entry);
struct volume *entry_volume(struct router *router, const struct router_entry *entry);
struct router_entry entry_of_attempt(const struct router *router,
                                     const struct router_attempt *attempt);
struct router_entry entry_of_fence(const struct fence *fence);
struct router_entry entry_of_suspect(const struct suspect *suspect);
/* Something of this front's has changed, which the file or the store must hear of. */
void entry_changed(struct router *router, struct router_entry entry, bool relayed);
/* Also drops its route. */
void entry_strike(struct router *router, struct entry *entry, bool relayed);

/* proofs.c */
void proofs_start(struct router *router);
void proofs_seek(struct router *router); /* soon, and then for as long as there are fences */
void proofs_ask_unseen_places(struct router *router);
void proofs_note_success(struct router *router, struct volume *volume,
                         const struct router_attempt *attempt, enum router_kind kind,
                         struct router_bytes node);
unsigned proofs_possible(const struct router *router, const struct fence *fence);

/* repeats.c */
void repeat_keep_request(struct router *router, struct fence *fence, const struct call *call);
void repeat_give_up(struct router *router, struct fence *fence);
void repeat_if_due(struct router *router, struct fence *fence);
void repeat_stop(struct router *router, struct fence *fence);
void repeats_note_answer(struct router *router, struct call *call, int code);
/* The replica on which this call's success would lift a fence, or NULL. */
struct router_replica *repeat_replica_for(const struct router *router, const struct call *call);

/* store.c */
void store_start(struct router *router);
void store_free(struct router *router);
void store_review(struct router *router); /* starts the read or write that is due */
struct struck *store_struck(const struct router *router, struct router_id id);

/* admission.c */
bool admission_is_needed(const struct router *router, const struct call *call);
void admission_note_arrival(struct router *router, struct call *call);
void admission_wait(struct router *router, struct call *call);
void admission_watch(struct router *router, const struct call *call);
void admission_request(struct router *router, struct call *call);
void admission_conclude(struct router *router, bool saved); /* at the end of each read or write */

/* record_in.c, record_out.c */
void record_take(struct router *router, const struct router_record *record);
void record_expire_unrenewed(struct router *router); /* on word that is fresh */
bool record_write(struct router *router);            /* false if there is nothing to write */
void record_note_saved(struct router *router);

/* stale.c */
void stale_note_pause(struct router *router, router_time began);
void stale_note_arrival(struct router *router, struct call *call);
/* For a record that has just been seen, whose marks are in the store, but not yet its sequence. */
void stale_review(struct router *router, bool replaced);
void stale_add_mark(struct router *router, const struct router_request *request);

/* creates.c */
void creates_note_id(struct router *router, const struct call *call, struct router_bytes id);
void creates_name_fences(struct router *router); /* after each read */
void creates_add_marks(struct router *router);   /* to each write */
void creates_forget_before(struct router *router, uint64_t write);

/* unfence.c */
void unfencings_advance(struct router *router, bool saved);
void unfencings_fail(struct router *router, const char *problem);

/* volumes.c */
struct volume *volume_get(struct router *router, uint8_t key_space, struct router_bytes id);
struct volume *volume_find(const struct router *router, uint8_t key_space, struct router_bytes id);
void volume_unpin(struct router *router, struct volume *volume);
void volume_release_if_unused(struct router *router, struct volume *volume);
void volume_remember(struct router *router, struct volume *volume, struct router_bytes node);
void volume_forget(struct router *router, struct volume *volume);

/* suspects.c. `volume` must have a call or a fence, which keeps it alive throughout. */
void suspects_note_result(struct router *router, struct volume *volume, enum router_kind kind,
                          struct router_bytes node, uint64_t call_id, int code);
void suspect_add(struct router *router, struct volume *volume, enum router_suspicion cause,
                 struct router_bytes node, uint64_t call_id, int code);
struct suspect *suspect_adopt(struct router *router, struct volume *volume,
                              const struct router_entry *entry);
void suspect_remove(struct router *router, struct suspect *suspect);

/* views.c */
struct router_call_view call_view(const struct call *call);
struct router_fence_view fence_view(const struct router *router, const struct fence *fence);
struct router_suspect_view suspect_view(const struct suspect *suspect);

#endif

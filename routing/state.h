/* All that a router holds. Only routing/internal.h includes this. */
#ifndef ROUTING_STATE_H
#define ROUTING_STATE_H

#include "routing/router.h"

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
    uint64_t counted_in;     /* the last write to pay for it */
    bool asking;             /* about its place */
    router_time answered_at; /* 0 until the first answer */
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

/* What the replica's Probes have shown, on its present channel. */
struct readiness {
    enum {
        NOT_ASKED,
        READY,
        NOT_READY, /* it said so, which stands until it says otherwise */
        UNCLEAR,   /* its Probe fails or is slow, though it responds */
    } verdict;
    bool is_out, is_slow; /* a Probe */
    router_time asked_at, slow_at, patience;
};

enum {
    REMEMBERED_FAILURES = 32
};

/* What the replica's answers to real calls have shown. */
struct record_of_service {
    unsigned failures; /* in a row */
    uint64_t first_volume;
    uint64_t lost_channel; /* the last whose end was counted */
    bool on_two_volumes;
    uint64_t failed_volumes[REMEMBERED_FAILURES]; /* hashes, in a ring; 0 for none */
    unsigned next_failed;
    unsigned demotions; /* that were not long ago */
    router_time restored_at;
    bool with_all_others; /* it was demoted, and so was every other */
    struct router_demotion demotion;
    struct timer restore;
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
    bool removed;
    uint64_t id;     /* never reused, so it may be kept after the replica is gone */
    uint64_t hash;   /* of the name, so that independent fronts agree */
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
    bool responds; /* it is unready only for its Probe, so it may be a last resort */
    bool usable;   /* it may be given calls */
    bool loops;    /* it leads back to this csimux */
    struct router_hop reach[ROUTER_MAX_REACH];
    size_t reach_count;
    struct record_of_service service;

    struct route *route;
    uint64_t asked_in; /* the last search to question its exporter */
    struct current_channel channel;
    LIST_HEAD(, router_channel) retired;
    unsigned unused_dials; /* in a row, that carried neither a call nor a heartbeat */

    struct timer heartbeat; /* the timeout while probing, otherwise the next probe */
    bool probing, heard;
    unsigned name_waited, name_patience; /* heartbeats for which GetPluginInfo has run, and may */
    bool nudged;                         /* this heartbeat has sent its cheap call */
    struct readiness readiness;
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
    uint64_t failed_on;  /* the replica id of the attempt that is being replayed */
    bool goes_alone;     /* the driver turned it away while it ran another call on the volume */
    bool unfinished;     /* it ended with no word on whether the provider will finish it */
    unsigned refusals;   /* in a row */
    uint64_t refused_by; /* replica id */
    int last_code;       /* what the latest caller to go was told */
    void *answered_by;   /* the replica, while the call ends */
    router_time arrived, held_since, retry_at;
    struct timer timer;

    bool is_repeat, merged; /* a repeat is in no queue, and has no callers */
    struct repair *repair;  /* that this Publish waits for, or that this Unpublish carries out */
    bool was_repaired, kept_refusal;
    bool has_rival; /* another front's Publish of its volume may have met its claim just now */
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
    bool holds_failback;
    struct timer stops_holding; /* an unknown method's, which may be a stream with no end */
    struct entry entry;
    bool awaits_claims;          /* it is a repair's, and has its entry */
    struct router_bytes refusal; /* borrowed */
    struct router_bytes created; /* borrowed */
    void *stream;                /* NULL while its entry is on the way to the store */
    router_time send_by, written_at;
    bool struck;         /* another front took its entry out */
    bool broken;         /* no answer can come */
    uint64_t channel_id; /* once written */
    bool written, answering;
    bool had_company; /* another of its volume's calls ran beside it */
    bool stranded;    /* its channel is retired, and has stayed mute */
    bool silenced;    /* its replica went silent and has not been heard since */
    bool overdue;     /* it reached the call timeout while its replica was not live */
    router_time expires;
    router_time deadline; /* that the driver was told for an attach or detach, or ROUTER_NEVER */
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
    bool relayed, multi_node, in_doubt, whole_volume, announced;
    uint32_t renewals;
    router_time since, expires;
    router_time provable_at;    /* the same call, written from then on, comes after it */
    uint64_t succeeded_through; /* the life of an exporter that has yet to say on which process */
    bool same_call_succeeded;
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
    uint64_t call_id;             /* the last to arrive of the calls that raised it */
    router_time since, raised_at; /* first, and last */
};

/* Exists while it has calls, fences, suspects, pins or a remembered attachment. */
struct volume {
    UT_hash_handle hh;
    TAILQ_HEAD(call_queue, call) queue;
    LIST_HEAD(, fence) fences, create_fences;
    unsigned pins;
    size_t running;  /* calls in the queue that have an attempt */
    bool multi_node; /* as last published; only while in `remembered` */
    LIST_HEAD(, suspect) suspects;
    TAILQ_ENTRY(volume) in_remembered;
    struct router_bytes attached_to; /* owned; `data` is set just while in `remembered` */
    uint32_t mark;                   /* its hash in the record's marks, while in `remembered` */
    uint64_t attached_in; /* the last audit pass to find it attached, though unregistered */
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
    router_time started_at, ended_at, rest_until, linger_until, backoff;
    uint64_t agreed;           /* the last after which the record had all that this front struck */
    uint64_t create_struck_in; /* the last to start before a delete's fence was lifted */
    unsigned in_a_row;         /* writes with no gap */
    unsigned conflicts_in_a_row;
    bool others_write; /* as the last read showed */
    bool known;        /* the record; if not, it has to be read before it is written */
    struct timer next, pulse;

    /* The record as last seen. */
    uint64_t epoch, sequence, active, audits, forgotten[ROUTER_KINDS];
    struct router_mark *marks;
    size_t mark_count;
    uint64_t next_epoch, next_active, next_audits; /* of the write under way */
    router_time followed_at;                       /* when the fleet last changed its replica */
    router_time closed_until; /* to new entries, while a lost record is rebuilt */

    bool dirty;         /* the record lacks a change */
    bool has_audited;   /* and has yet to say so */
    bool wants_entries; /* some call awaits one */
    bool wants_read;    /* some call needs word that is newer than itself */
    uint32_t renewals;
    router_time watching_since; /* for another front's change; ROUTER_NEVER if no call is */
    LIST_HEAD(, struck) struck;
    LIST_HEAD(, created) created;
    LIST_HEAD(, unfencing) unfencings;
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
    bool any_call_failed;       /* until then, a success has no failure to make up for */
    struct router_bytes plugin; /* owned */
    bool plugin_pinned;
    struct node_pin *pins;

    TAILQ_HEAD(, call) calls, woken;
    struct volume *volumes[ROUTER_KEY_SPACES];
    TAILQ_HEAD(, volume) remembered;
    size_t remembered_count;
    TAILQ_HEAD(, fence) fences;
    TAILQ_HEAD(suspect_list, suspect) suspects;

    bool stopping, awaits_file;
    uint64_t next_number;
    size_t own_fences;     /* which count towards `max_calls` */
    size_t others_running; /* other fronts' entries that are not in doubt */
    LIST_HEAD(, route) routes;
    struct route *own_route; /* to no replica, for suspects */
    struct timer search;
    uint64_t searches;
    router_time searched_at;
    struct store store;
    struct audit *audit; /* NULL unless it has been started */

    uint64_t exporter_life;
    struct bar *bars;
};

#endif

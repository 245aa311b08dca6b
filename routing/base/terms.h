/* The words that every room of the router, and its user, have in common. */
#ifndef ROUTING_BASE_TERMS_H
#define ROUTING_BASE_TERMS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t router_time; /* microseconds on any monotonic clock */
#define ROUTER_NEVER INT64_MAX
#define ROUTER_MILLISECOND INT64_C(1000)
#define ROUTER_SECOND INT64_C(1000000)

enum {
    ROUTER_MAX_REMEMBERED_ID =
        1024, /* a longer id is routed and fenced, but its text is not kept */
    ROUTER_REASON_SIZE = 256,
    ROUTER_HOST_SIZE = 72,
    ROUTER_KEY_SPACES = 8,
    ROUTER_VOLUME_NAMES = 1, /* the key space of ROUTER_CREATE */
};

/* The gRPC status codes that the router reads or gives. */
enum {
    ROUTER_NO_STATUS = -1,
    ROUTER_OK = 0,
    ROUTER_CANCELLED = 1,
    ROUTER_UNKNOWN = 2,
    ROUTER_INVALID_ARGUMENT = 3,
    ROUTER_DEADLINE_EXCEEDED = 4,
    ROUTER_NOT_FOUND = 5,
    ROUTER_ALREADY_EXISTS = 6,
    ROUTER_PERMISSION_DENIED = 7,
    ROUTER_RESOURCE_EXHAUSTED = 8,
    ROUTER_FAILED_PRECONDITION = 9,
    ROUTER_ABORTED = 10,
    ROUTER_UNIMPLEMENTED = 12,
    ROUTER_INTERNAL = 13,
    ROUTER_UNAVAILABLE = 14,
    ROUTER_DATA_LOSS = 15,
    ROUTER_UNAUTHENTICATED = 16,
};

struct router_bytes {
    const uint8_t *data;
    size_t size;
};

enum router_kind {
    ROUTER_READ,      /* no queue; replayed */
    ROUTER_PUBLISH,   /* queued; replayed; outlives its callers; shared; fences */
    ROUTER_UNPUBLISH, /* as Publish */
    ROUTER_DELETE,    /* as MUTATE; its success forgets the volume */
    ROUTER_MUTATE,    /* queued; never replayed */
    ROUTER_OPAQUE,    /* effect unknown: no queue; never replayed */
    ROUTER_CREATE,    /* as Publish, with no replay; fences a DELETE of the volume that it makes */
    ROUTER_KINDS
};

/* Tells one attempt from all others in the fleet. */
struct router_id {
    uint64_t front; /* the life of the process that sent it */
    uint64_t number;
};

/* Sent with an attempt, so that an exporter can refuse one that it has vouched for. */
struct router_ticket {
    struct router_id id; /* number 0: there is no ticket */
    uint64_t exporter;   /* the life that it is meant for */
    uint64_t process;    /* the key of the one behind that which it must reach, or 0 */
    bool is_early; /* a detach that an attach may yet land behind, so its OK is for no other */
    bool follows_its_like; /* which has yet to settle, and may have gone by another way */
};

/* What an operator had been shown, when they said yes to a detach. */
struct router_consent {
    uint64_t life; /* of the front that showed it; 0 for any other call */
    router_time as_of;
    uint64_t claims; /* their digest */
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
    bool takes;      /* a Publish that is to take the disk from whichever node has it */
    bool is_repair;  /* the router's own Unpublish, which holds back a Publish to any node */
    bool finishes;   /* the router's own Unpublish, which is to settle an earlier one */
    struct router_ticket ticket;
    struct router_consent consent;
    router_time deadline; /* or ROUTER_NEVER */
    void *user;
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

/* What sets a driver apart. */
struct router_traits {
    bool ordered;      /* its provider keeps a disk's operations in order */
    bool whole_volume; /* a late call can reach a disk that has moved */
    bool whole_node;   /* a late call can undo any disk of its node; this implies `whole_volume` */
    bool one_per_node; /* a node takes one change at a time */
    bool sticky;       /* a process caches each node's disks */
    router_time call_timeout;
};

struct router_config {
    enum router_policy policy;
    router_time probe_interval, probe_timeout;
    router_time silence_timeout; /* with no frame at all, a heartbeat is missed; 0: probe_timeout */
    router_time ready_interval;  /* between Probes; a cheaper call is the heartbeat meanwhile */
    unsigned probe_fall, probe_rise;
    unsigned demote_after;      /* failed calls in a row; 0: never */
    router_time failback_after; /* ROUTER_NEVER: off */
    router_time hold_timeout, fence_timeout, fence_hold, settle_time;
    bool all_fences_expire;   /* also those that guard a live disk */
    router_time call_timeout; /* 0: by the plugin */
    bool has_traits;          /* in place of the plugin's */
    struct router_traits traits;
    enum router_scope fence_scope;
    enum router_home home;
    bool may_have_peers;  /* other fronts, of which it knows nothing until it is in the store */
    bool record_is_named; /* otherwise the store is left alone until the plugin's name is known */
    size_t record_rows;   /* open ones, from which on the store's rows are short */
    size_t record_size;   /* the most that the store takes, in bytes */
    uint64_t life;        /* random, and not 0: tells this process from every other */
    char host[ROUTER_HOST_SIZE];
    /* Replicas often die together. This is the time that the others get to be seen dead, before
     * a lost call spends its one replay. */
    router_time replay_pause;
    /* At start, how long the first calls wait for a better-ranked replica's first result. */
    router_time start_grace;
    size_t max_calls; /* admits no more callers than this, nor calls and fences together */
    uint64_t seed;    /* for jitter */
};

struct router_memory {
    void *(*allocate)(void *context, size_t size); /* never returns NULL */
    void (*release)(void *context, void *memory);
};

struct router_stats {
    size_t replicas, live;  /* neither counts removed replicas */
    size_t usable;          /* the live ones, or with none of those, the last resorts */
    size_t fences_in_doubt; /* not other fronts' calls that run as usual, and hold nothing up */
    size_t callers, calls, held, fences, suspects;
    uint64_t demotions, failovers, failbacks, replays, retries, coalesced, held_total, stale_calls;
    uint64_t fences_set, fences_expired, suspects_dropped, create_fences_dropped;
    uint64_t lead_changes;      /* to where volumes were last seen, or to which front knows */
    uint64_t attaches_given_up; /* detached, while they may yet land */
    uint64_t others_audits;     /* that were seen to begin or end */
};

#endif

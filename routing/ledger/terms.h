/* The ledger, as the router's user sees and stores it. README.md here has the safety argument. */
#ifndef ROUTING_LEDGER_TERMS_H
#define ROUTING_LEDGER_TERMS_H

#include "routing/replicas/terms.h"

enum {
    ROUTER_MAX_SUSPECTS = 1000,         /* past it, the front that lists most loses its oldest */
    ROUTER_MAX_QUESTIONS = 1024,        /* to an exporter at once */
    ROUTER_QUESTIONS_SIZE = 256 * 1024, /* of their ids, but for the last */
    ROUTER_MAX_ROUTES = 255,            /* in the shared record */
    ROUTER_MAX_RUNS = 64,               /* in one row */
    ROUTER_VOLUME_BITS = 44,
};

/* The most that each part of a record may take when it is stored, in bytes. */
enum {
    ROUTER_HEADING_COST = 256,
    ROUTER_ROW_COST = 16,
    ROUTER_RUN_COST = 8,
    ROUTER_SUSPECT_COST = 16,
};

/* Which row a call has. The digests are part of the stored format. */
struct router_key {
    enum router_kind kind;
    uint32_t node;   /* 0: every node. For a create or a delete, the volume's id, once known */
    uint64_t volume; /* for a create, its name */
};
struct router_key router_key_of(enum router_kind kind, struct router_bytes volume,
                                struct router_bytes node);

/* The way that an attempt took. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there are few of these
struct router_route {
    uint64_t serial; /* never reused by this router; not stored */
    uint64_t front;
    uint64_t seat; /* which that front had, and so has ended if another has it now; or 0 */
    router_time fence_timeout; /* that front's */
    uint32_t renewals;         /* changes while that front lives and writes */
    char front_host[ROUTER_HOST_SIZE];
    char replica[ROUTER_NAME_SIZE];
    struct router_location at;
    bool place_seen; /* the orchestrator has said that `at.place` exists */
};
size_t router_route_cost(const struct router_route *route);
size_t router_id_cost(struct router_bytes id);

enum router_suspicion {
    ROUTER_UNPUBLISH_FAILED,
    ROUTER_PUBLISH_REFUSED,
    ROUTER_PUBLISH_FENCE_EXPIRED,
    ROUTER_UNPUBLISH_FENCE_EXPIRED,
    ROUTER_PUBLISH_UNFINISHED, /* given up, though the provider may still finish it */
    ROUTER_TWINS, /* the volume is registered more than once; this one is never listed */
    ROUTER_SUSPICIONS
};

/* A row, or one of the runs and suspects that follow it. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by what they are for
struct router_item {
    enum {
        ROUTER_ROW,
        ROUTER_RUN, /* an attempt that may still be running */
        ROUTER_SUSPECT
    } is;
    struct router_key key;

    uint64_t sequence; /* of the write that last entered the row */
    bool lifted;       /* a front has closed another's run in it */

    const struct router_route *route; /* a suspect's says only which front listed it */
    uint64_t number;                  /* of the attempt; or of the suspect's call, by arrival */
    bool in_doubt, whole_volume;
    bool let_go;     /* by its driver, so that only the provider may still be at work */
    bool is_final;   /* no front may send the same call to settle it */
    bool is_relayed; /* an exporter's, for a front; only ever in a file */

    enum router_suspicion cause;
    int code;
    uint32_t last_seen_on; /* a node, or 0 */
};

/* The ledger, or for a file a part of it, as it is stored. A row replaces any with its key. */
struct router_record {
    uint64_t epoch;    /* new each time that the record is made; never 0 */
    uint64_t sequence; /* counts its writes */
    uint64_t active;   /* the key of the fleet's replica, or in a file of a sticky one; or 0 */
    uint64_t audits;   /* changes when some front begins or finishes one */
    uint64_t forgotten[ROUTER_KINDS]; /* the highest sequence of any row that was dropped */
    const struct router_item *items;
    size_t item_count;
    const struct router_bytes *ids; /* those of the digests' that there was room for */
    size_t id_count;
    bool is_older;     /* its format, which any write would take from the fronts that use it */
    bool follows_loss; /* it was made by a front that knew an earlier one to be lost */
    bool is_awaited;   /* by attempts, so a file must have it even after a power cut */
    bool is_part;      /* just the rows that have changed */
};

/* To an exporter: has its driver let go of this attempt? The ids are empty unless both are known.
 */
struct router_question {
    struct router_id id;
    struct router_key key;
    struct router_bytes volume, node;
    bool has_settled; /* in the answer: the provider is done with it too */
};

/* What the orchestrator says of a pod or an allocation, or the system of a process. */
enum router_place {
    ROUTER_PLACE_UNKNOWN, /* an error, or word that proves nothing */
    ROUTER_PLACE_PRESENT, /* it exists, and is not known to have ended */
    ROUTER_PLACE_ENDED,
    ROUTER_PLACE_GONE, /* no such pod, which proves its end only if it was once seen */
};

enum router_proof {
    ROUTER_PROOF_ANSWER,    /* the driver answered or refused the attempt */
    ROUTER_PROOF_ENDED,     /* its connection closed, or its process ended */
    ROUTER_PROOF_EXPORTER,  /* its exporter vouched */
    ROUTER_PROOF_SAME_CALL, /* the same call has succeeded since it was let go */
    ROUTER_PROOF_PLACE,     /* its pod or allocation ended */
    ROUTER_PROOF_FRONT,     /* another front had proof */
    ROUTER_PROOF_OPERATOR,
    ROUTER_PROOF_AWAKE,   /* the driver has been seen to run since the stream went */
    ROUTER_PROOF_SETTLED, /* `settle_time` has passed since it was let go */
    ROUTER_PROOFS
};

/* In these views, an id that was not kept reads as '#' and its digest. */
struct router_fence_view {
    struct router_id id;
    struct router_key key;
    enum router_kind kind; /* of the doubtful call; its opposite is fenced */
    struct router_bytes volume, node;
    struct router_bytes name; /* a create's; `volume` is then the id that it fences */
    bool lacks_id;            /* of the volume */
    void *replica;            /* NULL unless this life holds the attempt */
    const struct router_route *route;
    router_time since, expires; /* ROUTER_NEVER: time alone does not lift it */
    bool in_doubt;              /* otherwise its front last said that it was running as usual */
    bool let_go;                /* by the driver; the provider has yet to settle */
    bool is_for_loss;   /* it stands for whatever a lost ledger had, and holds back every attach */
    bool is_in_the_way; /* of a call, and it does not expire */
    bool whole_volume, whole_node;
    unsigned proofs; /* a bit for each that it waits for; in a notice, for the one that came */
};

enum router_fence_change {
    ROUTER_FENCE_SET,
    ROUTER_FENCE_LIFTED,
    ROUTER_FENCE_EXPIRED,
    ROUTER_FENCE_LET_GO,
    ROUTER_FENCE_IN_THE_WAY,
};

struct router_suspect_view {
    bool may_yet_land;         /* its call has not settled */
    router_time running_since; /* of a detach that is being tried again; or ROUTER_NEVER */
    enum router_suspicion cause;
    struct router_bytes volume;
    struct router_bytes node;        /* the one that the call named */
    struct router_bytes attached_to; /* where the volume was last seen attached, or empty */
    struct router_bytes detach_from; /* the node to free it from; empty if unknown or all */
    bool lacks_id;                   /* of the volume or of that node */
    int code;                        /* the call's status; OK for a fence */
    const struct router_route *route;
    router_time since;
};

struct router_store_view {
    const char *problem;     /* why the store cannot be used, or NULL */
    router_time since;       /* when that last changed */
    bool has_failed;         /* that is a failure, and not just the wait for its first answer */
    router_time known_as_of; /* when the last read or write to succeed began */
    bool only_writes_fail;
    router_time slow_write; /* how long one has taken, if that is long and recent; else 0 */
    bool is_full;
    bool is_older;
    size_t entries; /* in the store, as last read or written */
    size_t runs, open_rows;
    bool unsaved; /* a write is due or under way */
    uint64_t reads, writes, conflicts, failures;
};

struct router_ledger_actions {
    /* One at a time. In the store, a write replaces exactly what was last loaded or saved. A file
     * is never read this way, and a write to it ends as saved or failed. */
    void (*read_record)(void *context);
    void (*write_record)(void *context, const struct router_record *record);
    /* Whether the process has been stopped and continued, since this was last asked. */
    bool (*was_stopped)(void *context);

    /* Questions to an exporter may go unanswered; those of a place may not. */
    void (*ask_exporter)(void *context, void *replica, uint64_t life,
                         const struct router_question *questions, size_t count);
    void (*ask_place)(void *context, const char *place);
    /* Never GONE. `was_here`: it was on this machine, so another boot means that it has ended. */
    enum router_place (*look_for_process)(void *context, const char *process, bool was_here);
    /* The end of `router_unfence` or `router_dismiss`. With a `problem`, other fronts may not know.
     */
    void (*unfenced)(void *context, void *user, size_t lifted, const char *problem);

    /* Notices. */
    void (*fence_changed)(void *context, const struct router_fence_view *fence,
                          enum router_fence_change change);
    void (*suspect_added)(void *context, const struct router_suspect_view *suspect);
    void (*store_changed)(void *context, const char *problem); /* NULL: it works again */
    void (*record_lost)(void *context);
};

#endif

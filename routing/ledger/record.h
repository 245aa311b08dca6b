/* The record as a value: one row for each volume, node and kind of call, and the operations that
 * change it. What an operation does depends on nothing but the two of them, so a front can apply
 * its own again to whatever it reads. */
#ifndef ROUTING_LEDGER_RECORD_H
#define ROUTING_LEDGER_RECORD_H

#include "routing/base/base.h"
#include "routing/ledger/terms.h"

/* As the id that a create made, or as a volume, this digest stands for any. */
enum {
    ANY_ID = 1
};

/* Kept once, for all the records and operations of a front. */
struct route {
    LIST_ENTRY(route) in_ledger;
    struct router_route is;
    size_t cost, runs, suspects, operations;
    uint64_t replica_serial; /* if it is this front's */
    router_time renewed_at;
    bool asking;             /* about its place */
    router_time answered_at; /* 0 until the first answer */
};
LIST_HEAD(routes, route);

/* A digest in use, and its id if that is known. */
struct name {
    UT_hash_handle hh;
    uint64_t digest;
    LIST_HEAD(, row)
    rows; /* a volume's; or a node's, and the creates that made an id with its digest */
    size_t uses, open_rows;
    struct router_bytes id; /* or what stands in for it */
    bool is_known;
    uint64_t stored_in; /* the last write that had it */
    uint8_t storage[];
};

/* An attempt that may still take effect. It is running, then in doubt, and then also let go. */
struct run {
    LIST_ENTRY(run) in_row;
    TAILQ_ENTRY(run) in_record;
    struct row *row;
    struct route *route;
    uint64_t number;
    bool in_doubt, let_go, whole_volume, is_final;

    /* `notes` are what this front has seen. They are not stored, and pass from record to record. */
    struct run_notes {
        struct entry *entry;   /* if this front holds the attempt */
        uint32_t order;        /* of its call here, or 0 */
        uint64_t row_sequence; /* when this front first saw it */
        router_time since, doubted_at;
        router_time lost_at;              /* when a network took its connection, or 0 */
        router_time time_given, deadline; /* the driver's, as it was told and at the latest; or 0 */
        bool finishes, is_relayed;
        bool is_outdone; /* the same call has succeeded here since */
        bool is_left;    /* it was sent, and this front holds the attempt no more */
        bool announced, has_held_up, was_in_the_way, asked;

        uint64_t let_go_in; /* on the count of `next_id` */
        router_time settles_from, finish_at;
        bool driver_ended;
    } notes;
};

/* Fronts that raise the same one, each unaware of the other, have one each. It is listed once. */
struct suspect {
    LIST_ENTRY(suspect) in_row;
    TAILQ_ENTRY(suspect) in_record;
    struct row *row;
    struct route *route;
    uint32_t order; /* of the call that raised it last */
    enum router_suspicion cause;
    int code;
    struct name *last_seen_on; /* or NULL */
    struct {
        router_time since, raised_at;
        uint32_t own_order; /* of the latest of this front's calls to raise it, or 0 */
        bool announced;
    } notes;
};

/* It is open while it has a run. With neither a run nor a suspect it is just a mark. */
struct row {
    LIST_ENTRY(row) in_volume, in_node;
    TAILQ_ENTRY(row) in_record;
    enum router_kind kind;
    struct name *volume, *node; /* as in its key; `node` is NULL for 0 */
    uint64_t sequence;
    bool lifted;
    LIST_HEAD(, run) runs;
    LIST_HEAD(, suspect) suspects;
    size_t run_count;
    bool is_mark, changed;
    struct {
        uint64_t others_sequence; /* of the last write in which another front entered it */
        router_time closed_at;
    } notes;
};

struct record {
    struct base *base;
    const struct routes *routes;
    struct name *volumes, *nodes;
    TAILQ_HEAD(row_list, row) rows, marks; /* each in the order of its last change */
    TAILQ_HEAD(, run) runs;
    TAILQ_HEAD(suspect_list, suspect) suspects; /* oldest first */
    uint64_t forgotten[ROUTER_KINDS];

    struct tally {
        size_t rows, marks, runs, suspects;
        size_t open_rows, open_for_no_node;
        size_t listed_suspects;
        size_t fences;             /* that are listed */
        size_t doubts, own_doubts; /* the runs in doubt */
        size_t others_running;     /* other fronts' runs that are not */
        size_t awaited_creates;    /* rows in which another front may just have learned the id */
    } tally;
};

struct operation {
    TAILQ_ENTRY(operation) in_ledger;
    enum {
        ENTER,  /* a new run, if the verdict is GO */
        KEEP,   /* a run that must be there, whatever else is: put back, or now in doubt */
        DOUBT,  /* a run is in doubt, if it is still there */
        LET_GO, /* likewise, and its driver has let go */
        CLOSE,  /* a run is over */
        EXPIRE, /* its time is up, unless it has been renewed; it leaves a suspect */
        NAME,   /* a create has succeeded, so the id that it made is known */
        SUSPECT,
        CLEAR, /* one suspect, unless it has been raised again */
    } does;
    struct router_key key;
    uint64_t sequence;     /* of the write that it is meant for */
    bool is_for_one_write; /* as an ENTER always is */

    /* The run. */
    struct route *route;
    uint64_t number;
    bool in_doubt, let_go, whole_volume, is_final;
    bool has_stood; /* for KEEP: the record that it comes from is the one being made again */
    bool any_node, finishes, is_relayed, is_overtaken; /* of the call that enters */
    uint64_t process;                                  /* that it would reach */
    bool spares_let_go; /* for CLOSE: its front may know more than the exporter did */
    uint32_t renewals;  /* when it expired */

    /* The suspect, or the call that may raise or disprove one. */
    struct route *lister;
    uint32_t order;
    enum router_suspicion cause;
    int code;
    uint32_t last_seen_on;
};

enum verdict {
    GO,
    FENCED,
    STALE,
    FULL
};

/* rows.c: the value, and the small changes that operations are made of. */
struct record *record_new(struct base *base, const struct routes *routes);
void record_free(struct record *record);
struct name *name_find(struct name *names, uint64_t digest);
void record_learn_id(struct record *record, struct router_bytes id);
void name_learn(struct record *record, struct name *name, struct router_bytes id);
struct router_key row_key(const struct row *row);
struct row *row_find(const struct record *record, struct router_key key);
struct row *row_get(struct record *record, struct router_key key);
void row_set_made(struct record *record, struct row *row, uint32_t made);
void row_touch(struct record *record, struct row *row);
void row_empty(struct record *record, struct row *row);
void row_forget(struct record *record, struct row *row);          /* a mark */
struct run *run_find(const struct row *row, struct router_id id); /* `row` may be NULL */
struct run *run_add(struct record *record, struct row *row, const struct operation *operation);
/* Returns whether that is news. */
bool run_advance(struct record *record, struct run *run, bool let_go, bool is_final);
void run_remove(struct record *record, struct run *run);
/* Likewise. With no `lister`, it finds the one that is listed. */
struct suspect *suspect_find(const struct row *row, enum router_suspicion cause,
                             const struct route *lister);
struct suspect *suspect_put(struct record *record, struct row *row,
                            const struct operation *operation);
void suspect_remove(struct record *record, struct suspect *suspect);
void suspects_drop_one(struct record *record);

/* apply.c: the rules. */
bool would_undo(enum router_kind late, enum router_kind newer, bool same_node, bool whole_volume);
/* Whether `late` may not go, now that `newer` has been entered. Both are for one volume. */
bool overtakes(struct router_key newer, struct router_key late, bool whole_volume);
/* Whether another front may have entered such a call after that write. */
bool record_overtakes(const struct record *record, struct router_key late, bool whole_volume,
                      uint64_t sequence);
struct run *record_fence(const struct record *record, const struct operation *enter);
/* Whether it has just detaches that are let go, and no attach can have been entered since. */
bool row_may_be_finished(const struct row *row);
size_t record_open_size(const struct record *record); /* of its open rows, as stored */
bool record_is_short(const struct record *record);
enum verdict record_judge(const struct record *record, const struct operation *enter);
/* Returns whether anything changed. An ENTER must have been judged GO on this very record. */
bool record_apply(struct record *record, const struct operation *operation);

/* routes.c */
struct route *route_get(struct base *base, struct routes *routes, const struct router_route *like);

/* stored.c */
void record_import(struct record *record, struct routes *routes,
                   const struct router_record *stored);
void record_forget_marks(struct record *record);
/* Fills in the items, ids and `forgotten`, once it has dropped what there is no room for. */
void record_export(struct record *record, struct router_record *stored);
void record_export_free(const struct record *record, const struct router_record *stored);

static inline struct router_id run_id(const struct run *run)
{
    return (struct router_id){run->route->is.front, run->number};
}

static inline bool run_is_own(const struct record *record, const struct run *run)
{
    return run->route->is.front == record->base->config.life;
}

/* This front's other runs are kept in order by their volume's queue. */
static inline bool run_is_fence(const struct record *record, const struct run *run)
{
    return run->in_doubt || !run_is_own(record, run);
}

/* A create blocks nothing until its volume's id is known. */
static inline bool row_is_listed(const struct row *row)
{
    return row->kind != ROUTER_CREATE || row->node;
}

/* An attach that its driver has let go of can only leak, unless it takes the disk. */
static inline bool run_is_listed(const struct run *run)
{
    return row_is_listed(run->row) &&
           !(run->let_go && run->row->kind == ROUTER_PUBLISH && !run->whole_volume);
}

/* Whether it could take a disk from a workload. */
static inline bool run_guards_disk(const struct run *run)
{
    return run->row->kind == ROUTER_UNPUBLISH ||
           (run->row->kind == ROUTER_PUBLISH && run->whole_volume);
}

/* caches.c keeps these. */
static inline bool row_is_of_process(const struct row *row)
{
    return row->kind == ROUTER_PUBLISH && row->volume->digest == ANY_ID;
}

/* As far as can be told. */
static inline uint64_t process_at(const struct router_location *at)
{
    return at->key ? at->key : at->exporter;
}

static inline bool fences_any_id(const struct row *row)
{
    return row->node && row->node->digest == ANY_ID;
}

static inline bool same_node(uint32_t one, uint32_t other)
{
    return !one || !other || one == other;
}

/* Orders wrap round. 0 is no call of this front's. */
static inline bool is_after(uint32_t order, uint32_t other)
{
    return order && order != other && order - other < UINT32_C(1) << 31;
}

/* The part of the store's room that open rows leave to suspects. */
static inline size_t room_for_suspects(const struct router_config *config)
{
    return config->record_size / 10;
}

#endif

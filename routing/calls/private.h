/* All that the calls' room holds, and what its files call in one another. */
#ifndef ROUTING_CALLS_PRIVATE_H
#define ROUTING_CALLS_PRIVATE_H

#include "routing/calls/calls.h"

struct router_caller {
    TAILQ_ENTRY(router_caller) in_call;
    struct call *call;
    void *user;
    struct router_caller **handle;
    router_time arrived, deadline;
    struct timer patience;
};

struct call {
    TAILQ_ENTRY(call) in_calls, in_volume, in_woken;
    TAILQ_HEAD(, router_caller) callers;
    size_t caller_count, callers_ever;
    struct router_request request;
    struct volume *volume; /* NULL for a call with no queue */
    struct pass *pass;     /* NULL for one that the ledger does not care about */
    struct router_attempt *attempt;
    struct holder *holder;

    enum router_wait wait;
    enum {
        NEVER_RAN,
        MAY_HAVE_RUN, /* on an earlier attempt */
        REPLAYED
    } past;
    bool woken, was_held, was_kept, is_vetted;
    const struct router_objection *objection; /* while it ends for that */
    bool is_unfinished; /* an attempt has ended with no verdict, or is in doubt */
    bool goes_alone;    /* the driver turned it away while it ran another on the volume */
    unsigned refusals;  /* in a row */
    uint64_t failed_on, refused_by; /* replica ids */
    int last_code;                  /* what the latest caller to go was told */
    router_time arrived, held_since, held_until, retry_at, awaits_ledger_since,
        awaited_ledger_until;
    struct timer timer;
};

struct ending {
    enum {
        DROPPED,
        ANSWERED,
        MERGED /* its callers have joined the call before it */
    } how;
    int code;
    void *replica; /* that answered */
};

/* Belongs to a call, or once it is in doubt, to its volume. */
struct router_attempt {
    LIST_ENTRY(router_attempt) in_doubts, in_volume;
    struct call *call;
    struct use use;
    struct entry *entry; /* NULL if its call has no pass */
    void *stream;        /* NULL until its entry is saved */
    router_time expires;
    router_time deadline; /* that the driver was told, if the call outlives its callers */
    bool broken;          /* no answer can come */
    bool is_exported;
    bool answering;
    bool had_company; /* another of its volume's calls ran beside it */
    bool overdue;     /* it reached the call timeout while its replica was not live */

    struct volume *volume;         /* pinned, while in doubt */
    struct router_request request; /* likewise; only its `node`, which is owned, and its flags */
    struct timer timeout;          /* likewise */
};

/* Exists while it has calls, pins or a remembered attachment. */
struct volume {
    UT_hash_handle hh, by_digest;
    TAILQ_HEAD(call_queue, call) queue;
    LIST_HEAD(, router_attempt) doubts;
    unsigned pins;
    size_t running; /* calls in the queue that have an attempt */

    TAILQ_ENTRY(volume) in_remembered;
    struct router_bytes attached_to; /* owned; `data` is set just while in `remembered` */
    bool multi_node;                 /* as last published; only while in `remembered` */
    uint64_t digest;                 /* likewise, with a shared ledger; otherwise 0 */
    router_time published_at;        /* by this front; or 0 */
    uint64_t heard_of; /* of a name: the hash of the id that a caller was last given for it */
    bool was_published_twice; /* to `attached_to` */

    uint8_t key_space;
    struct router_bytes id; /* points into `storage` */
    uint8_t storage[];
};

enum {
    MOVE_SHELVES = 4096
};

struct calls {
    struct base *base;
    struct pool *pool;
    struct ledger *ledger;
    struct router_call_actions actions;

    TAILQ_HEAD(, call) all, woken;
    TAILQ_HEAD(, holder) news;
    uint32_t arrivals;
    LIST_HEAD(, router_attempt) doubts;

    struct volume *volumes[ROUTER_KEY_SPACES], *by_digest;
    TAILQ_HEAD(, volume) remembered;
    size_t remembered_count;

    bool has_vetter, twins_attach_apart, may_await_vetting;
    size_t awaiting_node; /* calls */
    struct heard *heard;
    router_time all_moved_at, *moved_at; /* by shelf; NULL until a volume moves, in the store */
};

static inline bool is_held(enum router_wait wait)
{
    return wait >= ROUTER_WAIT_REPLICA;
}

static inline bool is_written(const struct router_attempt *attempt)
{
    return attempt && attempt->use.channel;
}

static inline bool call_never_ran(const struct call *call)
{
    return call->past == NEVER_RAN && !is_written(call->attempt);
}

static inline bool is_own(const struct router_request *request)
{
    return request->is_repair || request->finishes;
}

/* A repair or an operator's. It goes alone on its volume, and takes its turn on its node. */
static inline bool is_remedy(const struct router_request *request)
{
    return request->is_repair || request->consent.life;
}

static inline bool is_being_cleared(const struct call *call)
{
    const struct call *before = call->volume ? TAILQ_PREV(call, call_queue, in_volume) : NULL;
    return before && before->request.finishes;
}

/* A create may take hours, as from a snapshot. It has as long as its caller gives it. */
static inline bool is_open_ended(const struct router_request *request)
{
    return request->kind == ROUTER_CREATE && request->deadline == ROUTER_NEVER;
}

static inline void call_wake(struct calls *calls, struct call *call)
{
    if (!call->woken)
        TAILQ_INSERT_TAIL(&calls->woken, call, in_woken);
    call->woken = true;
}

static inline void holder_give_news(struct calls *calls, struct holder *holder)
{
    if (!holder->has_news)
        TAILQ_INSERT_TAIL(&calls->news, holder, in_news);
    holder->has_news = true;
}

/* queue.c */
bool queue_lets_start(const struct call *call);
bool queue_waits_behind(const struct call *call);
bool queue_gives_turn(const struct calls *calls, const struct call *remedy); /* on its node */
/* The call that `request` may join, if it came next after `last` in the queue; or NULL. */
struct call *queue_call_to_join(const struct calls *calls, struct call *last,
                                const struct router_request *request);
void queue_wake(struct calls *calls, struct call *call); /* and those that could run beside it */
/* For when calls that could overlap no longer can, so that any of them may have to wait again. */
void queue_wake_all(struct calls *calls, const struct volume *volume);
void queue_note_started(struct router_attempt *attempt);
void queue_note_stopped(struct calls *calls, const struct call *call);

/* volumes.c */
struct volume *volume_get(struct calls *calls, uint8_t key_space, struct router_bytes id);
void volume_unpin(struct calls *calls, struct volume *volume);
void volume_release_if_unused(struct calls *calls, struct volume *volume);
void volume_note_success(struct calls *calls, struct volume *volume,
                         const struct router_request *request);
void volume_forget(struct calls *calls, struct volume *volume);
void volume_note_others_detach(struct calls *calls, struct router_key detach);

/* hearsay.c */
void hearsay_note_success(struct calls *calls, struct router_key key, bool multi_node);
void hearsay_clear(struct calls *calls);

/* callers.c */
struct router_call_view call_view(const struct call *call);
void caller_add(struct calls *calls, struct call *call, router_time deadline, void *user,
                struct router_caller **handle);
void *caller_take(struct calls *calls, struct router_caller *caller); /* returns its `user` */
void callers_rearm(struct calls *calls, struct call *call);
void callers_move(struct calls *calls, struct call *from, struct call *to);
void callers_fail(struct calls *calls, struct call *call, enum router_cause cause);
enum router_cause cause_of_hold(const struct call *call);

/* attempts.c */
void attempt_new(struct calls *calls, struct call *call, struct router_replica *replica);
void attempt_free(struct calls *calls, struct router_attempt *attempt);
void attempt_cancel(struct calls *calls, struct router_attempt *attempt);
void attempt_doubt(struct calls *calls,
                   struct router_attempt *attempt); /* parts it from its call */
void attempt_break(struct calls *calls, struct router_attempt *attempt);
void attempt_call_off(struct calls *calls, struct router_attempt *attempt);
void attempts_call_off_like(struct calls *calls, const struct call *call); /* those in doubt */

/* calls.c */
/* With the secrets of `before`, and just ahead of it, if that is not NULL. */
struct call *call_own_detach(struct calls *calls, struct router_request request,
                             struct call *before);
/* Each of these frees the call, and cancels an attempt that it still has. */
void call_end(struct calls *calls, struct call *call, struct ending ending);
void call_drop(struct calls *calls, struct call *call);
void call_fail(struct calls *calls, struct call *call, enum router_cause cause);
void call_refuse(struct calls *calls, struct call *call, const struct router_objection *objection);

/* endings.c */
void call_withdraw(struct calls *calls, struct call *call); /* nobody wants it */
void call_time_out(struct calls *calls, struct call *call); /* on a replica that responds */
/* Gives up on an attempt that may still be running; the call is replayed or failed. */
void call_abandon_attempt(struct calls *calls, struct call *call, bool may_replay,
                          enum router_cause cause);

#endif

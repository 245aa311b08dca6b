/* Calls, as the router's user sees them. A caller is one client waiting for an answer. A call is
 * one piece of work, which identical Publishes, Unpublishes or creates share. An attempt is one try
 * of a call on one replica. */
#ifndef ROUTING_CALLS_TERMS_H
#define ROUTING_CALLS_TERMS_H

#include "routing/ledger/terms.h"

enum {
    ROUTER_MAX_REMEMBERED = 10000 /* volumes whose last attachment is remembered */
};

struct router_caller;
struct router_attempt;

enum router_wait {
    ROUTER_RUNNING,
    ROUTER_WAIT_QUEUE,  /* behind an earlier call on its volume */
    ROUTER_WAIT_NODE,   /* behind another on its node, which takes one change at a time */
    ROUTER_WAIT_STREAM, /* given to a live replica, which has no free stream yet */
    ROUTER_WAIT_PAUSE,  /* in `replay_pause` or `start_grace` */
    ROUTER_WAIT_LEDGER, /* for the file or the store, which has not taken long yet */
    ROUTER_WAIT_REPAIR, /* a refused Publish, for its repair; another call, for the claims */
    /* In these the call is held, and `hold_timeout` runs. */
    ROUTER_WAIT_REPLICA,
    ROUTER_WAIT_FENCE,
    ROUTER_WAIT_RETRY, /* backing off after refusals */
    ROUTER_WAIT_DOUBT, /* on a replica in doubt, with no other to go to */
    ROUTER_WAIT_STORE, /* for one that is slow, or cannot be reached */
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
    bool finishes; /* the router's own, made to settle an earlier detach */
    bool repair;   /* the router's own, made to free a volume */
    bool by_operator, relayed;
    bool is_of_volume; /* so that `volume` is the id of one */
    bool merged;       /* in `call_ended`: its callers have joined the call before it */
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
    ROUTER_STALE,  /* another front may have sent what it would undo, since it arrived */
    ROUTER_BARRED, /* this exporter has vouched that it will not run, or is not the one meant */
    ROUTER_OBJECTED,
};

/* Why a detach or a delete is not to be sent. */
struct router_objection {
    enum {
        ROUTER_CONSENT_IS_ANOTHERS, /* it was given to another front, or an earlier life */
        ROUTER_ATTACHED_SINCE_CONSENT,
        ROUTER_CLAIMED_SINCE_CONSENT,
        ROUTER_CLAIMS_UNREAD,
        ROUTER_TWIN_IS_IN_USE,
        ROUTER_TWIN_IS_REGISTERED,
    } is;
    struct router_bytes holder, node; /* of the claim */
    struct router_bytes name, twin_name;
    const char *problem; /* with reading the claims */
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
    struct router_fence_view fence;           /* for ROUTER_FENCED */
    const struct router_objection *objection; /* for ROUTER_OBJECTED */
};

/* What goes with an attempt that is written now. */
struct router_terms {
    struct router_id
        id; /* of its entry, and of any fence that it leaves; number 0 if it has none */
    struct router_ticket ticket;
    router_time deadline; /* to tell the replica, or ROUTER_NEVER */
};

enum router_end {
    ROUTER_END_ANSWERED,
    ROUTER_END_REFUSED, /* it never ran */
    ROUTER_END_LOST,    /* the replica's own connection closed */
    ROUTER_END_BROKEN,  /* no word on its fate: a reset, no status, or a lost exporter */
};
/* For a reply with a status, which may be an exporter's own. */
enum router_end router_end_of_outcome(enum router_outcome outcome, int code);

struct router_result {
    enum router_end end;
    /* Of an answer. The bytes are borrowed for the event. */
    int code;
    struct router_bytes created; /* the id in a create's OK */
    struct router_bytes refusal; /* a failed Publish's message */
};

/* Part of the answer is about to go out, which rules out a replay. Returns the one caller. Not for
 * an attach, detach or create, whose answer goes out whole. It only takes note. */
void *router_attempt_answering(struct router_attempt *attempt);

/* `replica`, `request`, `caller` and `stream` are the user's own pointers. */
struct router_call_actions {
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
    /* A create has succeeded. If nobody heard so, nobody may know of its volume. */
    void (*created)(void *context, struct router_bytes name, struct router_bytes volume,
                    bool was_heard);
    /* Sets `user` to a new Unpublish, which ends in `call_ended` like any other, and points
     * `volume` and `node` at copies in it. It takes its secrets from `publish`, if not NULL. */
    void (*make_detach)(void *context, struct router_request *request, void *publish);
};

#endif

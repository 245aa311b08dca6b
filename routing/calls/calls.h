/* Calls: their queues, their callers, and their attempts. Each next step is worked out from the
 * facts alone, so the order in which things went wrong does not matter. */
#ifndef ROUTING_CALLS_CALLS_H
#define ROUTING_CALLS_CALLS_H

#include "routing/calls/terms.h"
#include "routing/ledger/ledger.h"

struct calls;
struct call;

struct calls *calls_new(struct base *base, struct pool *pool, struct ledger *ledger,
                        const struct router_call_actions *actions);
void calls_fail_all(struct calls *calls);
void calls_free(struct calls *calls); /* after that */
/* Takes up the news of the pool and the ledger, and takes each call as far as it can go. */
void calls_advance(struct calls *calls);
void calls_note_others_calls(struct calls *calls); /* after each read of the store */

/* routing/router.h describes these. */
bool calls_submit(struct calls *calls, const struct router_request *request, void *caller,
                  struct router_caller **handle);
void calls_caller_left(struct calls *calls, struct router_caller *caller, bool cancelled);
bool calls_attempt_may_go(struct calls *calls, struct router_attempt *attempt,
                          struct router_terms *terms);
void calls_attempt_written(struct calls *calls, struct router_attempt *attempt);
bool calls_attempt_ended(struct calls *calls, struct router_attempt *attempt,
                         const struct router_result *result);
void calls_each(const struct calls *calls, size_t limit,
                void (*visit)(void *, const struct router_call_view *), void *context);

/* A part of the router that has a call of its own, or keeps a refused one from its callers. It has
 * news when its call has been entered and waits to be let go, and when that has ended. */
struct holder {
    TAILQ_ENTRY(holder) in_news;
    void *user;
    struct call *call; /* NULL once it has ended */
    bool is_entered, lets_go, has_news;
    bool was_sent; /* these two, once it has ended */
    int code;
};
struct holder *calls_next_holder(struct calls *calls); /* or NULL */
/* A repair's. It has the secrets of `before`'s call, if there is one, and queues just ahead of it.
 */
void holder_detach(struct calls *calls, struct holder *holder, struct router_bytes volume,
                   struct router_bytes node, const struct holder *before);
/* From now on, a client's call that could take a disk from a workload waits, once it is entered,
 * for a holder to vet it: an operator's detach, and the delete of a volume with twins. So does its
 * detach where twins are attached apart; there, a second attach to one node is a sign of them. */
void calls_have_vetted(struct calls *calls, bool twins_attach_apart);
bool calls_await_vetting(struct calls *calls);
void holder_vet_next(struct calls *calls, struct holder *holder); /* if they do */
/* Sends it on, or with an objection, refuses it. Either way the holder is done with it. */
void holder_end_vetting(struct calls *calls, struct holder *holder,
                        const struct router_objection *objection);
void holder_let_go(struct calls *calls, struct holder *holder);
bool holder_never_ran(const struct holder *holder);
/* Ends its call, if it has one, with `code`, and leaves it with no news. */
void holder_end(struct calls *calls, struct holder *holder, int code);

/* If that result is the driver's refusal of a single-node Publish, returns its request. */
const struct router_request *calls_refused_publish(struct calls *calls,
                                                   struct router_attempt *attempt,
                                                   const struct router_result *result);
/* Keeps that refusal from the callers, and returns its stream; or NULL, if the call has been kept
 * before or is stale. */
void *holder_keep(struct holder *holder, struct router_attempt *attempt);
const struct router_request *holder_request(const struct holder *holder);
bool holder_has_callers(const struct holder *holder);
bool holder_is_in_the_way(const struct holder *holder); /* of a client's later call */
bool holder_has_rival(const struct holder *holder);
void *holder_take_caller(struct calls *calls, struct holder *holder); /* to answer; or NULL */
bool holder_send_again(struct calls *calls, struct holder *holder);   /* if it has a caller */

/* Where each volume was last seen attached. */
struct whereabouts {
    struct router_bytes node; /* empty if unknown */
    bool multi_node;          /* as last published */
    bool is_busy;             /* with a call, or an attempt in doubt */
};
struct whereabouts calls_whereabouts(const struct calls *calls, struct router_bytes volume);
void calls_note_whereabouts(struct calls *calls, struct router_bytes volume,
                            struct router_bytes node); /* empty: nowhere */
void calls_each_whereabouts(const struct calls *calls,
                            void (*visit)(void *, struct router_bytes volume,
                                          struct router_bytes node),
                            void *context); /* oldest first */

/* Whether any front may have attached or detached it since then. It errs towards true. */
bool calls_moved_since(const struct calls *calls, struct router_bytes volume, router_time time);
/* Nodes, by their digests, that other fronts were attaching it to, with no detach since. */
struct hearsay {
    uint32_t nodes[2]; /* the first and the latest; or 0 */
};
struct hearsay calls_hearsay(const struct calls *calls, struct router_bytes volume);
void calls_forget_hearsay(struct calls *calls, struct router_bytes volume);

#endif

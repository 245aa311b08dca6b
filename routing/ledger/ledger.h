/* The ledger: which attempts may still be running, in the whole fleet, and so which calls may go.
 * It calls nothing above it. What happens to a call or an entry waits here to be fetched. */
#ifndef ROUTING_LEDGER_LEDGER_H
#define ROUTING_LEDGER_LEDGER_H

#include "routing/ledger/terms.h"
#include "routing/replicas/pool.h"

struct ledger;
struct pass;  /* a call's standing here, from its arrival to its end */
struct entry; /* an attempt's, from before it is sent until it is over */

struct ledger *ledger_new(struct base *base, struct pool *pool,
                          const struct router_ledger_actions *actions);
void ledger_free(struct ledger *ledger);
void ledger_note_time(struct ledger *ledger, router_time before); /* every event begins with this */
void ledger_review(struct ledger *ledger);                        /* and ends with this */
void ledger_set_aside_stale(struct ledger *ledger);               /* before any call's next step */
/* Each gives the `user` of one that should be looked at again, or NULL. */
void *ledger_next_entry(struct ledger *ledger);
void *ledger_next_pass(struct ledger *ledger);

/* For an attach, detach, create or delete; otherwise NULL. It borrows the request's ids. `order`
 * rises with arrival. */
struct pass *pass_new(struct ledger *ledger, const struct router_request *request, uint32_t order,
                      void *user);
void pass_free(struct ledger *ledger, struct pass *pass); /* takes NULL */
bool pass_is_stale(const struct pass *pass);
bool pass_is_shared(const struct pass *pass);
/* Whether word has come from the store since the call arrived. Always, if it is not shared. */
bool pass_is_checked(const struct ledger *ledger, const struct pass *pass);
/* Whether another front's Publish of its volume may have met its claim just now. */
bool pass_has_rival(const struct pass *pass);
/* Whether the ledger cannot be used. If so, the pass is woken when that may have changed. */
bool pass_is_blocked(const struct ledger *ledger, struct pass *pass);

enum judgement {
    MAY_ENTER,
    IS_STALE,
    /* With these, the pass is woken when it is worth asking again. */
    IS_FENCED,
    HAS_NO_ROOM,
    MUST_WAIT,
};
enum judgement pass_judge(struct ledger *ledger, struct pass *pass,
                          const struct router_replica *replica);
/* The pass is woken when that may have changed. */
bool pass_is_fenced(const struct ledger *ledger, struct pass *pass); /* for the active replica */
struct router_fence_view pass_fence(const struct ledger *ledger, const struct pass *pass);
/* For one that is fenced: when a detach from `*node` may be sent to settle what holds it back, or
 * ROUTER_NEVER. If that is now, the caller is taken to send it. The node is valid until then. */
router_time pass_finish(struct ledger *ledger, const struct pass *pass, struct router_bytes *node);

/* At once after MAY_ENTER. */
struct entry *entry_new(struct ledger *ledger, struct pass *pass, struct router_replica *replica,
                        void *user);
enum entry_state {
    ENTRY_SAVING,
    ENTRY_SAVED,
    ENTRY_VOID, /* the attempt must not be sent; or if it is in doubt, it need not be watched */
};
enum entry_state entry_state(const struct entry *entry);
uint64_t entry_number(const struct entry *entry);
/* Whether the record has had it all along, so that nothing can have overtaken the attempt. */
bool entry_has_stood(const struct entry *entry);
bool entry_follows_an_attach(const struct entry *entry); /* that had yet to settle */
bool entry_follows_its_like(const struct entry *entry);  /* likewise */
bool entry_may_go(const struct ledger *ledger, const struct entry *entry);
void entry_note_written(struct ledger *ledger, struct entry *entry, uint64_t channel,
                        router_time deadline);
void entry_note_broken(struct ledger *ledger, struct entry *entry); /* no answer can come */
void entry_doubt(struct ledger *ledger, struct entry *entry, const struct pass *pass);
/* One of these three ends an attempt that was written, unless it is void or csimux is stopping. */
void entry_note_answer(struct ledger *ledger, struct entry *entry, int code,
                       struct router_bytes created);
void entry_note_refused(struct ledger *ledger, struct entry *entry);
/* Its connection closed: by the driver or with it, or else perhaps by a network. */
void entry_note_lost(struct ledger *ledger, struct entry *entry, bool was_by_driver);
void entry_free(struct ledger *ledger, struct entry *entry);
bool code_is_verdict(int code);                        /* it succeeded, or nothing was begun */
size_t ledger_own_fences(const struct ledger *ledger); /* that no other front answers for */

/* Suspects. `last_seen_on` may be empty. */
void ledger_suspect(struct ledger *ledger, const struct pass *pass, enum router_suspicion cause,
                    int code, struct router_bytes last_seen_on);
void ledger_each_suspect_of(const struct ledger *ledger, struct router_bytes volume,
                            void (*visit)(void *, const struct router_suspect_view *),
                            void *context);
/* That a volume is registered more than once is kept as a suspect, so that every front knows. */
void ledger_note_twins(struct ledger *ledger, struct router_bytes volume);
bool ledger_knows_of_twins(const struct ledger *ledger, struct router_bytes volume);
/* Gives an id to any digest of it. With `is_attached`, that volume's suspects count as new. */
void ledger_learn_id(struct ledger *ledger, struct router_bytes id, bool is_attached);
void ledger_clear_suspects(struct ledger *ledger, router_time raised_before,
                           bool (*is_disproved)(const void *, const struct router_suspect_view *),
                           const void *context);

/* For audits. */
bool ledger_has_open_row(const struct ledger *ledger, struct router_bytes volume);
void ledger_note_audit(struct ledger *ledger);
bool ledger_has_told_of_audit(const struct ledger *ledger);
bool ledger_take_others_audit(struct ledger *ledger); /* which takes the place of one not told of */
/* The attaches and detaches that the last read showed another front to have entered, and not taken
 * back; and whether there were more, which it was too late to see. */
void ledger_each_new_call(const struct ledger *ledger, void (*visit)(void *, struct router_key),
                          void *context);
bool ledger_has_missed_calls(const struct ledger *ledger);

/* As an exporter. */
bool ledger_bars(const struct ledger *ledger, const struct router_ticket *ticket);

/* routing/router.h describes these. */
void ledger_sync(struct ledger *ledger);
void ledger_loaded(struct ledger *ledger, const struct router_record *stored);
void ledger_saved(struct ledger *ledger);
void ledger_conflict(struct ledger *ledger);
void ledger_failed(struct ledger *ledger, const char *reason);
bool ledger_restore(struct ledger *ledger, const struct router_record *part);
void ledger_await_file(struct ledger *ledger, bool is_awaited);
void ledger_rewrite_file(struct ledger *ledger);
void ledger_take_seat(struct ledger *ledger, uint64_t seat);
void ledger_note_loss(struct ledger *ledger);
void ledger_expect_record(struct ledger *ledger);
bool ledger_share(struct ledger *ledger);
void ledger_vouched(struct ledger *ledger, const struct router_question *question);
void ledger_place_answered(struct ledger *ledger, const char *place, enum router_place answer);
void ledger_unfence(struct ledger *ledger, struct router_bytes volume, struct router_bytes node,
                    bool dismisses, void *user);
void ledger_fail_unfencings(struct ledger *ledger, const char *problem);
bool ledger_vouch(struct ledger *ledger, uint64_t life, struct router_question *question);
uint64_t ledger_exporter_life(const struct ledger *ledger);
uint64_t ledger_exporter_seat(const struct ledger *ledger);
struct router_store_view ledger_view(const struct ledger *ledger, router_time now);
void ledger_each_fence(const struct ledger *ledger, size_t limit,
                       void (*visit)(void *, const struct router_fence_view *), void *context);
void ledger_each_suspect(const struct ledger *ledger, size_t limit,
                         void (*visit)(void *, const struct router_suspect_view *), void *context);

#endif

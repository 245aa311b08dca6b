/* What the files of routing/ call in one another. Nothing else includes this. */
#ifndef ROUTING_INTERNAL_H
#define ROUTING_INTERNAL_H

#include "routing/state.h"

#include <string.h>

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

static inline bool needs_ledger(enum router_kind kind)
{
    return has_entry(kind) || kind == ROUTER_DELETE;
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
    return replica->usable;
}

/* A call on it is slow, and not in doubt. */
static inline bool replica_responds(const struct router_replica *replica)
{
    return replica->state == ROUTER_LIVE || replica->usable;
}

static inline bool replica_demoted(const struct router_replica *replica)
{
    return replica->service.demotion.until != 0;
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
void replicas_count(struct router *router); /* and works out which are usable */
void replicas_changed(struct router *router);
void replicas_release_idle(struct router *router);

/* heartbeats.c */
void heartbeats_hurry(struct router *router, struct router_replica *replica);
void heartbeats_start(struct router *router, struct router_replica *replica);

/* health.c */
bool health_keep_out(struct router *router, struct router_replica *replica); /* if it has to be */
bool health_is_urgent(const struct router *router);
void health_count_good(struct router *router, struct router_replica *replica);
void health_count_bad(struct router *router, struct router_replica *replica, const char *reason);
void health_count_missed(struct router *router, struct router_replica *replica);
/* An exporter's, which has done the counting already. */
void health_take_word(struct router *router, struct router_replica *replica,
                      enum router_state state, const char *reason, bool responds);

/* demotion.c */
void demotion_note_answer(struct router *router, const struct router_attempt *attempt, int code);
void demotion_note_restart(struct router *router, struct router_replica *replica);
void demotion_note_timeout(struct router *router, const struct router_attempt *attempt);

/* queue.c */
bool queue_lets_start(const struct call *call);
bool queue_waits_behind(const struct router *router, const struct call *call);
/* The call that `request` may join, if it came next after `last` in the queue; or NULL. */
struct call *queue_call_to_join(struct call *last, const struct router_request *request);
void queue_wake(struct router *router, const struct volume *volume);
/* For when calls that could overlap no longer can, so that any of them may have to wait again. */
void queue_wake_all(struct router *router, const struct volume *volume);
void queue_note_started(struct router_attempt *attempt);

/* channels.c */
/* Returns whether it has moved on to a successor. */
bool channel_follow_successor(struct router *router, struct router_replica *replica);
void channels_strand_mute(struct router *router, const struct router_replica *replica);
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
void *caller_take(struct router *router, struct call *call); /* the first, to be answered */
void callers_answer(struct router *router, struct call *call, void *stream);
void callers_fail(struct router *router, struct call *call, enum router_cause cause);
enum router_cause cause_of_hold(const struct call *call);

/* calls.c */
void call_wake(struct router *router, struct call *call);
void call_advance(struct router *router, struct call *call);
bool call_never_ran(const struct call *call);
bool call_was_sent(const struct call *call); /* also for one that is ending */
struct call *call_new(struct router *router, const struct router_request *request,
                      struct volume *volume);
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
/* Resets its stream, and leaves a fence: that the driver is told to stop is no proof that it has.
 */
void attempt_interrupt_and_fence(struct router *router, struct router_attempt *attempt);
/* Its time is up on a replica that responds. Ends the call. */
void attempt_time_out(struct router *router, struct router_attempt *attempt);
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
void proofs_note_location(struct router *router, const struct router_location *at);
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
/* As if the call had arrived when the record was at `sequence`. */
void stale_place(struct router *router, struct call *call, uint64_t sequence);
bool stale_has_mark_since(const struct router *router, struct router_bytes volume,
                          uint64_t sequence);
uint32_t stale_volume_mark(struct router_bytes volume);
uint32_t stale_node_mark(struct router_bytes node);
void stale_add_mark(struct router *router, const struct router_request *request);

/* creates.c */
void creates_note_id(struct router *router, const struct call *call, struct router_bytes id);
void creates_name_fences(struct router *router); /* after each read */
void creates_add_marks(struct router *router);   /* to each write */
/* Whether this entry's front may just have learned the id that another create's entry lacks. */
bool create_may_name_others(const struct fence *running);
void creates_forget_before(struct router *router, uint64_t write);

/* audit.c, leads.c, repairs.c */
void audit_note_another(struct router *router); /* front's audit */
void audit_free(struct router *router);
void leads_note_marks(struct router *router, uint64_t sequence); /* those that came after it */
/* If true, the Publish is to wait for a repair, which then answers it or has it sent again. */
bool repair_takes_refusal(struct router *router, struct router_attempt *attempt, int code);
bool repair_lets_go(struct router *router, struct router_attempt *attempt); /* now entered */
void repair_note_call_ending(struct router *router, struct call *call, int code);

/* unfence.c */
void unfencings_advance(struct router *router, bool saved);
void unfencings_fail(struct router *router, const char *problem);

/* volumes.c */
struct volume *volume_get(struct router *router, uint8_t key_space, struct router_bytes id);
struct volume *volume_find(const struct router *router, uint8_t key_space, struct router_bytes id);
void volume_unpin(struct router *router, struct volume *volume);
void volume_release_if_unused(struct router *router, struct volume *volume);
void volume_remember(struct router *router, struct volume *volume, struct router_bytes node);
void volume_note_mode(struct router *router, struct volume *volume, bool multi_node);
void volume_forget_node(struct router *router, struct volume *volume); /* but not its mode */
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

/* What the checks know of one csimux's calls and replicas. It comes from the router's actions and
 * views, and from what the router was told. A hook runs before the world acts on its news. */
#ifndef TESTS_ROUTER_SIM_FLEET_WATCH_H
#define TESTS_ROUTER_SIM_FLEET_WATCH_H

#include "tests/router-sim/fleet/csimux.h"

/* A driver's timer can run out this much before the router's. */
#define CLOCK_SLACK (20 * MS)

/* watch.c */
void watch_arriving(struct caller *caller);
void watch_arrived(struct caller *caller, bool joined);
void watch_own_call(struct caller *detach);
void watch_caller_gone(struct caller *caller);
void watch_failure(struct caller *caller, const struct router_failure *failure);
void watch_interrupt(struct attempt *attempt);
void watch_left_silently(struct attempt *attempt);
void watch_call_ended(const struct router_call_view *view, int code);
void watch_send(struct attempt *attempt);
void watch_write(struct attempt *attempt, router_time deadline);
void watch_end(struct attempt *attempt, enum router_end how);
void watch_cancel(struct attempt *attempt);
void watch_let_go(struct attempt *attempt);
void watch_fence(struct csimux *csimux, const struct router_fence_view *fence,
                 enum router_fence_change change);
void watch_step(struct csimux *csimux);

/* queue_checks.c */
bool same_queue(const struct caller *one, const struct caller *other);
bool may_share(const struct caller *one, const struct caller *other);
bool may_have_old_news(const struct caller *call);
const struct caller *call_to_follow(const struct caller *call); /* the last before it, or NULL */
bool has_its_turn(const struct caller *call);
bool holds_up_others(const struct caller *call, bool counts_its_like);
void queue_note_success(const struct attempt *attempt);
void check_joined(const struct caller *caller, const struct caller *call,
                  const struct caller *tail);
void check_merges(struct caller *call);
void check_turn(struct attempt *attempt);

/* fence_checks.c */
bool is_in_doubt(const struct attempt *attempt);
bool has_to_end(const struct attempt *attempt); /* of one in doubt: its call cannot wait for it */
bool meets_fence(const struct caller *call, router_time set_by); /* one that is listed */
bool is_fenced(const struct caller *call);                       /* or may be, by one that is not */
void check_passes_no_fence(const struct attempt *attempt);
void check_fence_set(const struct attempt *attempt);
void check_may_be_cancelled(const struct attempt *attempt);
void check_may_be_interrupted(const struct attempt *attempt);
void check_own_fences(struct csimux *csimux);

/* wait_checks.c */
void hold_note_end(struct caller *call);
bool was_held_in_full(const struct caller *caller);
void check_waits(struct csimux *csimux, bool timers_are_due);

/* failure_checks.c */
void check_failure(const struct caller *caller, const struct router_failure *failure);

/* health_checks.c */
bool responds(const struct link *link);
unsigned usable_set(const struct csimux *csimux);
bool link_is_foreign(const struct link *link);
void health_note_listed(struct link *link);
void health_note_state(struct link *link, enum router_state state, enum router_state before);
void health_note_failed(struct link *link); /* down, or an exporter's word */
void health_note_probe(struct link *link, enum router_probe_result result);
void check_probe_taken(const struct link *link);
void check_target(const struct link *link);
void check_health(const struct csimux *csimux, bool timers_are_due);

/* choice_checks.c */
void check_choice(const struct attempt *attempt);
void check_switch(struct csimux *csimux, const struct link *link);
void check_active(const struct csimux *csimux);
bool has_failed_back(const struct csimux *csimux);

/* demotion_checks.c */
void demotion_note_end(const struct attempt *attempt, enum router_end how);
void check_demotion(const struct link *link);

/* suspect_checks.c */
void suspects_note_start(struct csimux *csimux);
void suspects_note_failure(const struct caller *detach);
void suspicions_note_success(const struct attempt *attempt);
void check_suspects(struct csimux *csimux);

static inline unsigned bit_of(const struct link *link)
{
    return 1U << (link - link->csimux->links);
}

static inline bool other_is_usable(const struct link *link)
{
    return usable_set(link->csimux) & ~bit_of(link);
}

static inline enum router_kind kind_of(const struct caller *call)
{
    return call->request.operation.kind;
}

static inline bool is_replayable(const struct caller *call)
{
    return (kind_of(call) == ROUTER_READ || is_attachment(call->request.operation)) &&
           is_front(call->csimux) && (!is_own(call) || call->is_manual) && !call->answer_begun;
}

static inline bool is_open_ended(const struct caller *call)
{
    return kind_of(call) == ROUTER_CREATE && call->deadline == ROUTER_NEVER;
}

static inline bool is_shared(const struct csimux *csimux)
{
    return is_front(csimux) && csimux->config->home == ROUTER_IN_STORE;
}

/* Then its turn and its replica are settled some time before it is sent. */
static inline bool waits_for_ledger(const struct caller *call)
{
    return needs_ledger(call->request.operation) &&
           (is_shared(call->csimux) || call->csimux->config->home == ROUTER_IN_FILE);
}

/* The earliest that the router can have decided on an attempt which it sends now. */
static inline router_time decided_since(const struct caller *call)
{
    if (!waits_for_ledger(call))
        return sim.now;
    router_time lately = sim.now - 2 * SECOND;
    bool was_frozen = call->csimux->process->frozen_until > lately;
    return call->is_repair || call->was_vetted || was_frozen ? call->read
                                                             : latest(call->read, lately);
}

#define FOREACH_LINK(each, csimux)                                                                 \
    for (const struct link *(each) = (csimux)->links;                                              \
         (each) < (csimux)->links + (csimux)->link_count; (each)++)

#endif

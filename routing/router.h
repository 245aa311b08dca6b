/* The router: every decision about liveness, replica choice, ordering, failover and repair.
 *
 * Events and the time go in; actions come out through `struct router_actions` before the event
 * returns. An action may use the read-only views at the end of this file, but must not send the
 * router an event. The time never goes backwards. Each room's terms.h has its words and actions. */
#ifndef ROUTING_ROUTER_H
#define ROUTING_ROUTER_H

#include "routing/calls/terms.h"
#include "routing/repair/verdict.h"

struct router;

struct router_actions {
    void *context;
    struct router_memory memory;
    struct router_replica_actions replicas;
    struct router_ledger_actions ledger;
    struct router_call_actions calls;
};

/* Sets `replay_pause` and `start_grace`, which are not the operator's to choose, and
 * squares `ready_interval` with `probe_interval`. */
void router_config_complete(struct router_config *config);

struct router *router_new(const struct router_config *config, const struct router_actions *actions);
/* Ends what is left, as `router_shut_down` does, then cancels fences and releases replicas. */
void router_free(struct router *router, router_time now);
/* Fails every caller and cancels every call. Those that were sent stay in the ledger. */
void router_shut_down(struct router *router, router_time now);

void router_tick(struct router *router, router_time now);
router_time router_next_tick(const struct router *router);

/* Replicas. Rank is by `order`, then by `name`, which is borrowed until the replica's release. */
struct router_replica *router_replica_add(struct router *router, router_time now, const char *name,
                                          unsigned order, void *user);
/* Lists a replica again, or changes its order. */
void router_replica_keep(struct router *router, router_time now, struct router_replica *replica,
                         unsigned order);
/* `blank`: its whole source came back empty, which removes only a replica that is down. */
void router_replica_remove(struct router *router, router_time now, struct router_replica *replica,
                           bool blank);

/* Must precede a connection's first heartbeat result. */
void router_replica_identified(struct router *router, router_time now,
                               struct router_replica *replica, struct router_bytes plugin);
/* Before that, and whenever it changes. It only takes note. */
void router_replica_located(struct router *router, struct router_replica *replica,
                            const struct router_location *location);
/* The csimuxes that its exporter says it leads to, itself included. It only takes note. */
void router_replica_leads_to(struct router *router, struct router_replica *replica,
                             const struct router_hop *hops, size_t count);
/* The same for this one to say. Returns how many. */
size_t router_reach(const struct router *router, struct router_hop hops[ROUTER_MAX_REACH]);
/* A client has been told this plugin name, so it can no longer change. */
void router_pin_plugin(struct router *router, struct router_bytes plugin);

void router_replica_probed(struct router *router, router_time now, struct router_replica *replica,
                           enum router_probe_result result, const char *reason);

/* The current channel's peer sent GOAWAY. */
void router_replica_going_away(struct router *router, router_time now,
                               struct router_replica *replica);
/* It was lost or refused. Report this before the attempts on it. */
void router_replica_down(struct router *router, router_time now, struct router_replica *replica,
                         const char *reason);
/* Just before that, if its address turned the connection away. It only takes note. */
void router_replica_refused(struct router *router, router_time now, struct router_replica *replica);

/* A retired channel. */
void router_channel_closed(struct router *router, struct router_channel *channel);

/* An exporter's word that its replica is not live, in answer to a heartbeat. It has done the
 * counting already. The plugin must then say who it is again. */
void router_replica_reported(struct router *router, router_time now, struct router_replica *replica,
                             enum router_state state, const char *reason);
/* The same word, with a call that it failed. Returns false if the word changes nothing. */
bool router_replica_turned_back(struct router *router, router_time now,
                                struct router_replica *replica, enum router_state state,
                                const char *reason);

/* Callers. `*handle` is set now, and cleared when the caller is answered, failed or leaves.
 * Returns false if the caller joined another's call: no `call_ended` comes for this request. */
bool router_submit(struct router *router, router_time now, const struct router_request *request,
                   void *caller, struct router_caller **handle);
/* `cancelled`: it reset the stream on purpose, as opposed to losing its connection. */
void router_caller_left(struct router *router, router_time now, struct router_caller *caller,
                        bool cancelled);

/* Attempts. Ask this at the last moment before writing one. If false, it has been cancelled. */
bool router_attempt_may_go(struct router *router, router_time now, struct router_attempt *attempt,
                           struct router_terms *terms);
/* From here on, the replica may run it. */
void router_attempt_written(struct router *router, router_time now, struct router_attempt *attempt);
/* If true, the attempt is gone, with no `cancel`. Otherwise it may still be running, and lasts
 * until `cancel`, which may have come already, or until it ends again as lost. */
bool router_attempt_ended(struct router *router, router_time now, struct router_attempt *attempt,
                          const struct router_result *result);

/* The ledger. A read or write that is due starts at the next tick, so that the calls of one pass of
 * a loop can share it, or at once with this. */
void router_sync(struct router *router, router_time now);
/* Each read or write ends in one of these. `record` is NULL if there is none. */
void router_record_loaded(struct router *router, router_time now,
                          const struct router_record *record);
void router_record_saved(struct router *router, router_time now);
void router_record_conflict(struct router *router, router_time now);
/* Also for a record that cannot be understood, which is then never overwritten. Until a write to
 * the file works again, which will be a whole one, calls that need the ledger are held. */
void router_record_failed(struct router *router, router_time now, const char *reason);
/* A seat is a number, not 0, that is kept in the file and passes with its lock. So any other life
 * that had it has ended. It comes before `router_restore`, and at most once. */
void router_take_seat(struct router *router, router_time now, uint64_t seat);
/* What an earlier life left in the file, part by part, and then NULL. False if it can take no more.
 */
bool router_restore(struct router *router, router_time now, const struct router_record *part);
/* The file was damaged, so it may have had any fence. */
void router_note_loss(struct router *router, router_time now);
/* Before the first read: an earlier life saw the record, so if there is none it has been lost. */
void router_expect_record(struct router *router);
/* Moves the ledger from memory or the file into the store. False while the file is being written.
 */
bool router_share(struct router *router, router_time now);
/* While this is set, no call goes that the ledger might fence. */
void router_await_file(struct router *router, router_time now, bool is_awaited);
void router_rewrite_file(struct router *router, router_time now); /* the next write is whole */

/* Proof. */
void router_exporter_vouched(struct router *router, router_time now,
                             const struct router_question *question);
void router_place_answered(struct router *router, router_time now, const char *place,
                           enum router_place answer);
/* Lifts the volume's fences, or those that cover `node` if that is not empty. Ends in `unfenced`.
 */
void router_unfence(struct router *router, router_time now, struct router_bytes volume,
                    struct router_bytes node, void *user);
/* The same for its suspects. */
void router_dismiss(struct router *router, router_time now, struct router_bytes volume,
                    struct router_bytes node, void *user);

/* As an exporter. True means that the driver has let go of the attempt, or that it has not come and
 * will be refused. It then sets `has_settled`. */
bool router_vouch(struct router *router, uint64_t life, struct router_question *question);
uint64_t router_exporter_life(const struct router *router);
uint64_t router_exporter_seat(const struct router *router); /* or 0 */

/* Audits and repairs, which need the shared ledger. */
void router_audit_start(struct router *router, router_time now, const struct audit_config *config,
                        const struct audit_actions *actions);
/* Returns what `audits` will be when an audit that began after this call has ended. */
uint64_t router_audit_now(struct router *router, router_time now);
/* The orchestrator has lost a node, so the fleet's next audit comes soon. */
void router_node_lost(struct router *router, router_time now);

/* `cluster` is NULL if there is a `problem`. It is borrowed until `forget_cluster`. */
void router_cluster_read(struct router *router, router_time now, uint64_t question,
                         const struct cluster *cluster, const char *problem);
void router_driver_told(struct router *router, router_time now, uint64_t question,
                        const struct audit_sight *sight);

/* Where each volume was last seen attached, oldest first; and the same after a restart. */
void router_each_lead(const struct router *router,
                      void (*visit)(void *, struct router_bytes volume, struct router_bytes node),
                      void *context);
void router_restore_lead(struct router *router, const struct audit_attachment *lead);

/* Views. They are valid until the next event. */
const struct router_stats *router_stats(const struct router *router);
struct router_store_view router_store_view(const struct router *router, router_time now);
const struct router_traits *router_traits(const struct router *router); /* in force */
/* The name being served; `data` is NULL until one is known. */
struct router_bytes router_plugin(const struct router *router);
/* Whether a better-ranked replica, still on its first try, may yet change that name. */
bool router_plugin_in_question(const struct router *router, router_time now);
/* The best state of any listed replica: what an exporter tells its fronts. */
enum router_state router_best_state(const struct router *router);
void router_replica_view(const struct router *router, const struct router_replica *replica,
                         struct router_replica_view *view);

/* Replicas come by rank, calls and fences oldest first, suspects newest first. */
void router_each_replica(const struct router *router,
                         void (*visit)(void *, const struct router_replica_view *), void *context);
void router_each_call(const struct router *router, size_t limit,
                      void (*visit)(void *, const struct router_call_view *), void *context);
void router_each_fence(const struct router *router, size_t limit,
                       void (*visit)(void *, const struct router_fence_view *), void *context);
void router_each_suspect(const struct router *router, size_t limit,
                         void (*visit)(void *, const struct router_suspect_view *), void *context);
struct router_outage router_outage(const struct router *router, router_time now);
struct verdict router_verdict(const struct router *router, router_time now,
                              const struct verdict_question *question);
struct audit_view router_audit_view(const struct router *router);
/* The sign, if any, that the orchestrator's calls go round this front. */
enum router_bypass router_bypass(const struct router *router, router_time now,
                                 const struct router_setting *setting);
void router_each_finding(const struct router *router, size_t limit,
                         void (*visit)(void *, const struct audit_finding *), void *context);

#endif

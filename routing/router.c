/* The door to the rooms. An event goes to the one that it concerns, and then each takes up the news
 * of those below it, until there is none. */
#include "routing/private.h"

void router_config_complete(struct router_config *config)
{
    if (config->ready_interval <= config->probe_interval)
        config->ready_interval = 0; /* every heartbeat, however they are hurried */
    config->replay_pause = 10 * ROUTER_MILLISECOND;
    config->start_grace = earlier(config->probe_timeout, ROUTER_SECOND);
}

static void begin(struct router *router, router_time now)
{
    router_time before = router->base.now;
    assert(now >= before);
    router->base.now = now;
    ledger_note_time(router->ledger, before);
}

static void settle(struct router *router)
{
    do
        calls_advance(router->calls);
    while (router->audit && audit_advance(router->audit));
    pool_release_idle(router->pool);
    ledger_review(router->ledger);
}

/* What was just heard of the store is at its freshest now. */
static void settle_and_sync(struct router *router)
{
    settle(router);
    ledger_sync(router->ledger);
    settle(router);
}

static void fire_timers(struct router *router)
{
    while (timers_fire_one(&router->base))
        settle(router);
}

struct router *router_new(const struct router_config *config, const struct router_actions *actions)
{
    struct router *router = actions->memory.allocate(actions->context, sizeof *router);
    *router = (struct router){
        .base = {*config, actions->memory, actions->context, .random = config->seed}};
    struct base *base = &router->base;
    if (!config->silence_timeout || config->silence_timeout > config->probe_timeout)
        base->config.silence_timeout = config->probe_timeout;
    router->pool = pool_new(base, &actions->replicas);
    router->ledger = ledger_new(base, router->pool, &actions->ledger);
    router->calls = calls_new(base, router->pool, router->ledger, &actions->calls);
    return router;
}

void router_shut_down(struct router *router, router_time now)
{
    begin(router, now);
    router->base.stopping = true;
    ledger_fail_unfencings(router->ledger, "this csimux is stopping");
    calls_fail_all(router->calls);
    settle(router);
}

void router_free(struct router *router, router_time now)
{
    router_shut_down(router, now);
    if (router->audit)
        audit_free(router->audit);
    calls_free(router->calls);
    ledger_free(router->ledger);
    pool_free(router->pool);
    struct base base = router->base;
    assert(!base.timer_count);
    base_release(&base, base.timers);
    base_release(&base, router);
}

void router_tick(struct router *router, router_time now)
{
    begin(router, now);
    fire_timers(router);
}

struct router_replica *router_replica_add(struct router *router, router_time now, const char *name,
                                          unsigned order, void *user)
{
    begin(router, now);
    struct router_replica *replica = pool_add(router->pool, name, order, user);
    settle(router);
    return replica;
}

void router_replica_keep(struct router *router, router_time now, struct router_replica *replica,
                         unsigned order)
{
    begin(router, now);
    pool_keep(router->pool, replica, order);
    settle(router);
}

void router_replica_remove(struct router *router, router_time now, struct router_replica *replica,
                           bool blank)
{
    begin(router, now);
    pool_remove(router->pool, replica, blank);
    settle(router);
}

void router_replica_identified(struct router *router, router_time now,
                               struct router_replica *replica, struct router_bytes plugin)
{
    begin(router, now);
    pool_identified(router->pool, replica, plugin);
    settle(router);
}

void router_replica_probed(struct router *router, router_time now, struct router_replica *replica,
                           enum router_probe_result result, const char *reason)
{
    begin(router, now);
    pool_probed(router->pool, replica, result, reason);
    settle(router);
}

void router_replica_going_away(struct router *router, router_time now,
                               struct router_replica *replica)
{
    begin(router, now);
    pool_going_away(router->pool, replica);
    settle(router);
}

void router_replica_down(struct router *router, router_time now, struct router_replica *replica,
                         const char *reason)
{
    begin(router, now);
    pool_down(router->pool, replica, reason);
    settle(router);
}

void router_replica_refused(struct router *router, router_time now, struct router_replica *replica)
{
    begin(router, now);
    pool_refused(router->pool, replica);
}

void router_replica_reported(struct router *router, router_time now, struct router_replica *replica,
                             enum router_state state, const char *reason)
{
    begin(router, now);
    pool_reported(router->pool, replica, state, reason);
    settle(router);
}

bool router_replica_turned_back(struct router *router, router_time now,
                                struct router_replica *replica, enum router_state state,
                                const char *reason)
{
    begin(router, now);
    bool is_news = pool_turned_back(router->pool, replica, state, reason);
    settle(router);
    return is_news;
}

void router_replica_located(struct router *router, struct router_replica *replica,
                            const struct router_location *location)
{
    pool_located(router->pool, replica, location);
}

void router_replica_leads_to(struct router *router, struct router_replica *replica,
                             const struct router_hop *hops, size_t count)
{
    pool_leads_to(router->pool, replica, hops, count);
}

void router_pin_plugin(struct router *router, struct router_bytes plugin)
{
    pool_pin_plugin(router->pool, plugin);
}

void router_channel_closed(struct router *router, struct router_channel *channel)
{
    pool_channel_closed(router->pool, channel);
}

bool router_submit(struct router *router, router_time now, const struct router_request *request,
                   void *caller, struct router_caller **handle)
{
    begin(router, now);
    bool is_new = calls_submit(router->calls, request, caller, handle);
    settle(router);
    return is_new;
}

void router_caller_left(struct router *router, router_time now, struct router_caller *caller,
                        bool cancelled)
{
    begin(router, now);
    calls_caller_left(router->calls, caller, cancelled);
    settle(router);
}

bool router_attempt_may_go(struct router *router, router_time now, struct router_attempt *attempt,
                           struct router_terms *terms)
{
    begin(router, now);
    bool may_go = calls_attempt_may_go(router->calls, attempt, terms);
    settle(router);
    return may_go;
}

void router_attempt_written(struct router *router, router_time now, struct router_attempt *attempt)
{
    begin(router, now);
    calls_attempt_written(router->calls, attempt);
    settle(router);
}

bool router_attempt_ended(struct router *router, router_time now, struct router_attempt *attempt,
                          const struct router_result *result)
{
    begin(router, now);
    if (router->audit)
        audit_consider_result(router->audit, attempt, result);
    bool is_gone = calls_attempt_ended(router->calls, attempt, result);
    settle(router);
    /* Servers reset a stream at its deadline. Let ours pass too, before a replay is written. */
    if (!is_gone)
        fire_timers(router);
    return is_gone;
}

void router_sync(struct router *router, router_time now)
{
    begin(router, now);
    ledger_sync(router->ledger);
    settle(router);
}

void router_record_loaded(struct router *router, router_time now,
                          const struct router_record *record)
{
    begin(router, now);
    ledger_loaded(router->ledger, record);
    calls_note_others_calls(router->calls);
    if (ledger_take_others_audit(router->ledger) && router->audit)
        audit_note_another(router->audit);
    settle_and_sync(router);
}

void router_record_saved(struct router *router, router_time now)
{
    begin(router, now);
    ledger_saved(router->ledger);
    settle_and_sync(router);
}

void router_record_conflict(struct router *router, router_time now)
{
    begin(router, now);
    ledger_conflict(router->ledger);
    settle(router);
}

void router_record_failed(struct router *router, router_time now, const char *reason)
{
    begin(router, now);
    ledger_failed(router->ledger, reason);
    settle(router);
}

void router_take_seat(struct router *router, router_time now, uint64_t seat)
{
    begin(router, now);
    ledger_take_seat(router->ledger, seat);
}

void router_note_loss(struct router *router, router_time now)
{
    begin(router, now);
    ledger_note_loss(router->ledger);
    settle(router);
}

void router_expect_record(struct router *router)
{
    ledger_expect_record(router->ledger);
}

bool router_share(struct router *router, router_time now)
{
    begin(router, now);
    bool is_shared = ledger_share(router->ledger);
    settle(router);
    return is_shared;
}

bool router_restore(struct router *router, router_time now, const struct router_record *part)
{
    begin(router, now);
    bool has_room = ledger_restore(router->ledger, part);
    settle(router);
    return has_room;
}

void router_await_file(struct router *router, router_time now, bool is_awaited)
{
    begin(router, now);
    ledger_await_file(router->ledger, is_awaited);
    settle(router);
}

void router_rewrite_file(struct router *router, router_time now)
{
    begin(router, now);
    ledger_rewrite_file(router->ledger);
    settle(router);
}

void router_exporter_vouched(struct router *router, router_time now,
                             const struct router_question *question)
{
    begin(router, now);
    ledger_vouched(router->ledger, question);
    settle(router);
}

void router_place_answered(struct router *router, router_time now, const char *place,
                           enum router_place answer)
{
    begin(router, now);
    ledger_place_answered(router->ledger, place, answer);
    settle(router);
}

void router_unfence(struct router *router, router_time now, struct router_bytes volume,
                    struct router_bytes node, void *user)
{
    begin(router, now);
    ledger_unfence(router->ledger, volume, node, false, user);
    settle(router);
}

void router_dismiss(struct router *router, router_time now, struct router_bytes volume,
                    struct router_bytes node, void *user)
{
    begin(router, now);
    ledger_unfence(router->ledger, volume, node, true, user);
    settle(router);
}

bool router_vouch(struct router *router, uint64_t life, struct router_question *question)
{
    return ledger_vouch(router->ledger, life, question);
}

void router_audit_start(struct router *router, router_time now, const struct audit_config *config,
                        const struct audit_actions *actions)
{
    begin(router, now);
    router->audit =
        audit_new(&router->base, router->pool, router->ledger, router->calls, config, actions);
}

uint64_t router_audit_now(struct router *router, router_time now)
{
    begin(router, now);
    uint64_t audits = audit_now(router->audit);
    settle(router);
    return audits;
}

void router_node_lost(struct router *router, router_time now)
{
    begin(router, now);
    audit_note_lost_node(router->audit);
    settle(router);
}

void router_cluster_read(struct router *router, router_time now, uint64_t question,
                         const struct cluster *cluster, const char *problem)
{
    begin(router, now);
    audit_take_cluster(router->audit, question, cluster, problem);
    settle(router);
}

void router_driver_told(struct router *router, router_time now, uint64_t question,
                        const struct audit_sight *sight)
{
    begin(router, now);
    audit_take_sight(router->audit, question, sight);
    settle(router);
}

void router_restore_lead(struct router *router, const struct audit_attachment *lead)
{
    calls_note_whereabouts(router->calls, lead->volume, lead->node);
}

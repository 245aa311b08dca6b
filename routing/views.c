/* Read-only pictures of the rooms. */
#include "routing/private.h"

router_time router_next_tick(const struct router *router)
{
    return timers_next(&router->base);
}

const struct router_stats *router_stats(const struct router *router)
{
    return &router->base.stats;
}

void router_each_replica(const struct router *router,
                         void (*visit)(void *, const struct router_replica_view *), void *context)
{
    for (const struct router_replica *replica = NULL;
         (replica = pool_next(router->pool, replica));) {
        struct router_replica_view view;
        pool_view(router->pool, replica, &view);
        visit(context, &view);
    }
}

void router_replica_view(const struct router *router, const struct router_replica *replica,
                         struct router_replica_view *view)
{
    pool_view(router->pool, replica, view);
}

size_t router_reach(const struct router *router, struct router_hop hops[ROUTER_MAX_REACH])
{
    return pool_reach(router->pool, hops);
}

struct router_bytes router_plugin(const struct router *router)
{
    return pool_plugin(router->pool);
}

bool router_plugin_in_question(const struct router *router, router_time now)
{
    return pool_plugin_in_question(router->pool, now);
}

enum router_state router_best_state(const struct router *router)
{
    return pool_best_state(router->pool);
}

struct router_store_view router_store_view(const struct router *router, router_time now)
{
    return ledger_view(router->ledger, now);
}

uint64_t router_exporter_life(const struct router *router)
{
    return ledger_exporter_life(router->ledger);
}

uint64_t router_exporter_seat(const struct router *router)
{
    return ledger_exporter_seat(router->ledger);
}

const struct router_traits *router_traits(const struct router *router)
{
    return &router->base.traits;
}

void router_each_fence(const struct router *router, size_t limit,
                       void (*visit)(void *, const struct router_fence_view *), void *context)
{
    ledger_each_fence(router->ledger, limit, visit, context);
}

void router_each_suspect(const struct router *router, size_t limit,
                         void (*visit)(void *, const struct router_suspect_view *), void *context)
{
    ledger_each_suspect(router->ledger, limit, visit, context);
}

void router_each_call(const struct router *router, size_t limit,
                      void (*visit)(void *, const struct router_call_view *), void *context)
{
    calls_each(router->calls, limit, visit, context);
}

void router_each_lead(const struct router *router,
                      void (*visit)(void *, struct router_bytes volume, struct router_bytes node),
                      void *context)
{
    calls_each_whereabouts(router->calls, visit, context);
}

struct router_outage router_outage(const struct router *router, router_time now)
{
    return pool_outage(router->pool, now);
}

struct verdict router_verdict(const struct router *router, router_time now,
                              const struct verdict_question *question)
{
    return verdict_of(&router->base, router->ledger, router->calls, question, now);
}

struct audit_view router_audit_view(const struct router *router)
{
    return audit_view(router->audit);
}

enum router_bypass router_bypass(const struct router *router, router_time now,
                                 const struct router_setting *setting)
{
    return audit_bypass(&router->base, router->audit, setting, now);
}

void router_each_finding(const struct router *router, size_t limit,
                         void (*visit)(void *, const struct audit_finding *), void *context)
{
    audit_each_finding(router->audit, limit, visit, context);
}

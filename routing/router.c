/* The router's lifetime and clock. */
#include "routing/internal.h"

void router_config_complete(struct router_config *config)
{
    if (config->ready_interval <= config->probe_interval)
        config->ready_interval = 0; /* every heartbeat, however they are hurried */
    config->replay_pause = 10 * ROUTER_MILLISECOND;
    config->start_grace = earlier(config->probe_timeout, ROUTER_SECOND);
}

struct router *router_new(const struct router_config *config, const struct router_actions *actions)
{
    struct router *router = actions->allocate(actions->context, sizeof *router);
    *router = (struct router){.config = *config, .actions = *actions, .random = config->seed};
    if (!config->silence_timeout || config->silence_timeout > config->probe_timeout)
        router->config.silence_timeout = config->probe_timeout;
    TAILQ_INIT(&router->replicas);
    TAILQ_INIT(&router->calls);
    TAILQ_INIT(&router->woken);
    TAILQ_INIT(&router->remembered);
    TAILQ_INIT(&router->fences);
    TAILQ_INIT(&router->suspects);
    router->exporter_life = config->life;
    router->own_route = route_of_this_front(router, "", &(struct router_location){0});
    proofs_start(router);
    store_start(router);
    return router;
}

void router_shut_down(struct router *router, router_time now)
{
    router_set_clock(router, now);
    router->stopping = true;
    unfencings_fail(router, "this csimux is stopping");
    while (!TAILQ_EMPTY(&router->calls))
        call_fail(router, TAILQ_FIRST(&router->calls), ROUTER_SHUTDOWN);
}

void router_free(struct router *router, router_time now)
{
    router_shut_down(router, now);
    audit_free(router);
    while (!TAILQ_EMPTY(&router->fences))
        fence_expire(router, TAILQ_FIRST(&router->fences));
    while (!TAILQ_EMPTY(&router->suspects))
        suspect_remove(router, TAILQ_FIRST(&router->suspects));
    while (!TAILQ_EMPTY(&router->remembered))
        volume_forget(router, TAILQ_FIRST(&router->remembered));

    struct router_replica *replica;
    TAILQ_FOREACH (replica, &router->replicas, by_rank)
        replica->removed = true;
    router->active = NULL;
    replicas_release_idle(router);

    route_drop(router, router->own_route);
    exporter_begin_new_life(router);
    store_free(router);
    bytes_clear(router, &router->plugin);
    if (router->timers)
        router_release(router, router->timers);
    router_release(router, router);
}

/* One call's end can start or end the next. A work list keeps that from recursing. */
void router_settle(struct router *router)
{
    do {
        struct call *call;
        while ((call = TAILQ_FIRST(&router->woken))) {
            TAILQ_REMOVE(&router->woken, call, in_woken);
            call->woken = false;
            call_advance(router, call);
        }
        if (router->config.home == ROUTER_IN_STORE)
            store_review(router);
    } while (!TAILQ_EMPTY(&router->woken));
    if (router->has_removed_replicas)
        replicas_release_idle(router);
}

void router_tick(struct router *router, router_time now)
{
    router_set_clock(router, now);
    struct timer *timer;
    while ((timer = timer_due(router))) {
        timer_set(router, timer, ROUTER_NEVER);
        timer->fire(router, timer);
        router_settle(router);
    }
}

void text_copy(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

void bytes_assign(struct router *router, struct router_bytes *owned, struct router_bytes value)
{
    uint8_t *copy = router_allocate(router, value.size + 1);
    if (value.size)
        memcpy(copy, value.data, value.size);
    bytes_clear(router, owned);
    *owned = (struct router_bytes){copy, value.size};
}

void bytes_clear(struct router *router, struct router_bytes *owned)
{
    if (owned->data)
        router_release(router, (void *)owned->data);
    *owned = (struct router_bytes){0};
}

/* FNV-1a and the SplitMix64 finaliser. Fronts of different releases must agree on where a node
 * goes, so neither may change. */
uint64_t hash_bytes(struct router_bytes bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ bytes.data[i]) * UINT64_C(0x100000001b3);
    return hash_mix(hash);
}

uint64_t hash_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

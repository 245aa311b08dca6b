/* The ways that attempts take. Each is kept once, and is equal to another only in every part. */
#include "routing/internal.h"

static bool same_location(const struct router_location *a, const struct router_location *b)
{
    return a->key == b->key && a->exporter == b->exporter && strcmp(a->host, b->host) == 0 &&
           strcmp(a->place, b->place) == 0 && strcmp(a->process, b->process) == 0;
}

static bool same_route(const struct router_route *a, const struct router_route *b)
{
    return a->front == b->front && same_location(&a->at, &b->at) &&
           strcmp(a->replica, b->replica) == 0;
}

struct route *route_get(struct router *router, const struct router_route *like)
{
    struct route *route;
    bool place_seen = like->place_seen;
    LIST_FOREACH (route, &router->routes, in_router) {
        if (same_route(&route->is, like)) {
            route->is.place_seen |= like->place_seen;
            return route_hold(route);
        }
        place_seen |= route->is.place_seen && strcmp(route->is.at.place, like->at.place) == 0;
    }
    route = router_allocate(router, sizeof *route);
    *route = (struct route){.is = *like, .references = 1};
    route->is.serial = ++router->next_id;
    route->is.place_seen = place_seen;
    LIST_INSERT_HEAD(&router->routes, route, in_router);
    return route;
}

struct route *route_of_this_front(struct router *router, const char *replica,
                                  const struct router_location *at)
{
    struct router_route route = {
        .front = router->config.life, .fence_timeout = router->config.fence_timeout, .at = *at};
    text_copy(route.front_host, sizeof route.front_host, router->config.host);
    text_copy(route.replica, sizeof route.replica, replica);
    return route_get(router, &route);
}

struct route *route_hold(struct route *route)
{
    route->references++;
    return route;
}

void route_drop(struct router *router, struct route *route)
{
    if (--route->references)
        return;
    LIST_REMOVE(route, in_router);
    router_release(router, route);
}

struct router_replica *route_usable_replica(const struct router *router, uint64_t key)
{
    if (!key)
        return NULL;
    struct router_replica *replica;
    TAILQ_FOREACH (replica, &router->replicas, by_rank) {
        if (replica->route->is.at.key == key && replica_usable(replica))
            break;
    }
    return replica;
}

void router_replica_located(struct router *router, struct router_replica *replica,
                            const struct router_location *location)
{
    proofs_note_location(router, location);
    if (same_location(&replica->route->is.at, location))
        return;
    struct route *old = replica->route;
    replica->route = route_of_this_front(router, replica->name, location);
    route_drop(router, old);
    proofs_seek(router);
}

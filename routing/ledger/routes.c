/* The ways that attempts take. Each is kept once. */
#include "routing/ledger/private.h"

enum {
    ROUTE_COST = 352, /* besides its texts */
    ID_COST = 3,
    ESCAPE_COST = 6,
};

static size_t cost_of(struct router_bytes text)
{
    size_t cost = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i], letter = byte | 0x20;
        bool plain =
            (byte >= '-' && byte <= ':') || (letter >= 'a' && letter <= 'z') || byte == '_';
        cost += plain ? 1 : ESCAPE_COST;
    }
    return cost;
}

size_t router_id_cost(struct router_bytes id)
{
    return ID_COST + cost_of(id);
}

size_t router_route_cost(const struct router_route *route)
{
    return ROUTE_COST + cost_of(bytes_in(route->front_host)) + cost_of(bytes_in(route->replica)) +
           cost_of(bytes_in(route->at.host)) + cost_of(bytes_in(route->at.place)) +
           cost_of(bytes_in(route->at.process));
}

static bool same_route(const struct router_route *a, const struct router_route *b)
{
    return a->front == b->front && locations_equal(&a->at, &b->at) &&
           strcmp(a->replica, b->replica) == 0;
}

struct route *route_get(struct base *base, struct routes *routes, const struct router_route *like)
{
    struct route *route, *found = NULL;
    bool place_seen = like->place_seen;
    LIST_FOREACH (route, routes, in_ledger) {
        found = same_route(&route->is, like) ? route : found;
        place_seen |= route->is.place_seen && strcmp(route->is.at.place, like->at.place) == 0;
    }
    if (!found) {
        found = base_allocate(base, sizeof *found);
        *found = (struct route){.is = *like, .cost = router_route_cost(like)};
        found->is.serial = ++base->next_id;
        LIST_INSERT_HEAD(routes, found, in_ledger);
    }
    found->is.place_seen = place_seen;
    found->is.seat = found->is.seat ? found->is.seat : like->seat;
    if (like->front != base->config.life && like->renewals != found->is.renewals) {
        found->is.renewals = like->renewals;
        found->renewed_at = base->now;
    }
    return found;
}

struct route *route_of_this_front(struct ledger *ledger, const char *replica,
                                  const struct router_location *at)
{
    const struct router_config *config = &ledger->base->config;
    struct router_route route = {.front = config->life,
                                 .seat = ledger->seat,
                                 .fence_timeout = config->fence_timeout,
                                 .renewals = (uint32_t)ledger->sync.started,
                                 .at = *at};
    text_copy(route.front_host, sizeof route.front_host, config->host);
    text_copy(route.replica, sizeof route.replica, replica);
    return route_get(ledger->base, &ledger->routes, &route);
}

struct route *route_to(struct ledger *ledger, const struct router_replica *replica)
{
    const struct standing *standing = pool_standing(replica);
    struct route *route = LIST_FIRST(&ledger->routes);
    while (route && route->replica_serial != standing->serial)
        route = LIST_NEXT(route, in_ledger);
    if (!route) {
        route = route_of_this_front(ledger, standing->name, &standing->at);
        route->replica_serial = standing->serial;
        ledger->has_spare_routes = true;
    }
    return route;
}

static bool leads_to_a_replica(const struct ledger *ledger, const struct route *route)
{
    const struct router_replica *replica =
        route->replica_serial ? pool_next(ledger->pool, NULL) : NULL;
    while (replica && pool_standing(replica)->serial != route->replica_serial)
        replica = pool_next(ledger->pool, replica);
    return replica != NULL;
}

void routes_sweep(struct ledger *ledger)
{
    ledger->has_spare_routes = false;
    FOREACH_SAFE (route, route, LIST_FIRST(&ledger->routes), LIST_NEXT, in_ledger) {
        if (route->runs || route->suspects || route->operations || route == ledger->lister ||
            leads_to_a_replica(ledger, route))
            continue;
        LIST_REMOVE(route, in_ledger);
        base_release(ledger->base, route);
    }
}

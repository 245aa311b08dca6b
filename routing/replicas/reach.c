/* Where a replica leads: to which process, and through which other csimuxes. */
#include "routing/replicas/private.h"

bool locations_equal(const struct router_location *a, const struct router_location *b)
{
    return a->key == b->key && a->exporter == b->exporter && a->seat == b->seat &&
           strcmp(a->host, b->host) == 0 && strcmp(a->place, b->place) == 0 &&
           strcmp(a->process, b->process) == 0;
}

void pool_located(struct pool *pool, struct router_replica *replica,
                  const struct router_location *location)
{
    if (locations_equal(&replica->is.at, location))
        return;
    replica->is.at = *location;
    replica->is.serial = ++pool->base->next_id;
}

/* Old lives could otherwise go round a loop for ever. */
enum {
    MAX_DISTANCE = 8
};

void pool_leads_to(struct pool *pool, struct router_replica *replica, const struct router_hop *hops,
                   size_t count)
{
    replica->loops = false;
    replica->reach_count = 0;
    for (size_t i = 0; i < count && i < ROUTER_MAX_REACH; i++) {
        replica->loops |= hops[i].life == pool->base->config.life;
        if (hops[i].distance < MAX_DISTANCE)
            replica->reach[replica->reach_count++] =
                (struct router_hop){hops[i].life, hops[i].distance + 1};
    }
}

static bool has_hop(const struct router_hop *hops, size_t count, uint64_t life)
{
    while (count && hops[count - 1].life != life)
        count--;
    return count > 0;
}

/* Every listed replica counts, live or not. Otherwise finding a loop would hide it again. */
size_t pool_reach(const struct pool *pool, struct router_hop hops[ROUTER_MAX_REACH])
{
    size_t count = 0;
    hops[count++] = (struct router_hop){.life = pool->base->config.life};
    for (unsigned distance = 1; distance <= MAX_DISTANCE; distance++) {
        const struct router_replica *replica;
        TAILQ_FOREACH (replica, &pool->replicas, by_rank) {
            for (size_t i = 0;
                 !replica->removed && i < replica->reach_count && count < ROUTER_MAX_REACH; i++) {
                if (replica->reach[i].distance == distance &&
                    !has_hop(hops, count, replica->reach[i].life))
                    hops[count++] = replica->reach[i];
            }
        }
    }
    return count;
}

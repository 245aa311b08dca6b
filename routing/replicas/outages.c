/* Whether the driver fails every change, or all of one node's. One volume's failures are its own.
 */
#include "routing/replicas/private.h"

#define MEMORY                                                                                     \
    (10 * 60 * ROUTER_SECOND) /* twice the longest pause between an attacher's retries             \
                               */
#define END_OF(array) ((array) + sizeof(array) / sizeof *(array))
enum {
    LEAST_CALLS = 5
};

static bool is_outage(const struct streak *streak, router_time now)
{
    return streak->is.calls >= LEAST_CALLS && streak->on_two_volumes && now - streak->last < MEMORY;
}

static void end(struct pool *pool, struct streak *streak)
{
    bytes_clear(pool->base, &streak->is.node);
    *streak = (struct streak){0};
}

void outages_clear(struct pool *pool)
{
    end(pool, &pool->of_all);
    for (struct streak *each = pool->of_nodes; each < END_OF(pool->of_nodes); each++)
        end(pool, each);
    pool->has_streaks = false;
}

static void extend(struct pool *pool, struct streak *streak, struct subjects subjects, int code)
{
    router_time now = pool->base->now;
    if (!streak->is.calls || now - streak->last >= MEMORY)
        *streak = (struct streak){.is = {.since = now, .node = streak->is.node}, .first = subjects};
    streak->is.calls++;
    streak->is.code = code;
    streak->last = now;
    streak->on_two_volumes |= subjects.volume != streak->first.volume;
    streak->on_two_nodes |= subjects.node != streak->first.node;
    pool->has_streaks = true;
}

/* That node's, or else the one that is best spared. */
static struct streak *streak_for(struct pool *pool, struct router_bytes node)
{
    struct streak *oldest = pool->of_nodes;
    for (struct streak *each = pool->of_nodes; each < END_OF(pool->of_nodes); each++) {
        if (bytes_equal(each->is.node, node))
            return each;
        oldest = each->last < oldest->last ? each : oldest;
    }
    return oldest;
}

void outages_note(struct pool *pool, const struct router_request *request, struct subjects subjects,
                  int code, bool has_failed)
{
    bool has_node = is_attachment(request->kind) && request->node.size &&
                    request->node.size <= ROUTER_MAX_REMEMBERED_ID;
    struct streak *own = has_node ? streak_for(pool, request->node) : NULL;
    bool is_known = own && bytes_equal(own->is.node, request->node);
    if (has_failed) {
        extend(pool, &pool->of_all, subjects, code);
        if (own && !is_known) {
            end(pool, own);
            bytes_assign(pool->base, &own->is.node, request->node);
        }
        if (own)
            extend(pool, own, subjects, code);
    } else if (code == ROUTER_OK && is_outage(&pool->of_all, pool->base->now) &&
               pool->of_all.on_two_nodes) {
        outages_clear(pool); /* the nodes were not to blame */
    } else if (code == ROUTER_OK) {
        end(pool, &pool->of_all);
        if (is_known)
            end(pool, own);
    }
}

struct router_outage pool_outage(const struct pool *pool, router_time now)
{
    if (is_outage(&pool->of_all, now) && pool->of_all.on_two_nodes)
        return pool->of_all.is;
    struct router_outage worst = {0};
    for (const struct streak *each = pool->of_nodes; each < END_OF(pool->of_nodes); each++) {
        if (is_outage(each, now) && each->is.calls > worst.calls)
            worst = each->is;
    }
    return worst;
}

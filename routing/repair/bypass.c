/* Whether the orchestrator's calls go round csimux. Where it cannot be sure, it says nothing. */
#include "routing/repair/private.h"

#define TIME_TO_CONNECT (90 * ROUTER_SECOND) /* three of Nomad's fingerprints */
#define TIME_TO_ROLL_OUT (10 * 60 * ROUTER_SECOND)
#define TIME_TO_BE_SEEN (60 * 60 * ROUTER_SECOND)

static bool may_be_on_one_node(const struct cluster_claim *one, const struct cluster_claim *other)
{
    return !one->node.size || !other->node.size || cluster_ids_alike(one->node, other->node) ||
           (one->node_name.size && bytes_equal(one->node_name, other->node_name));
}

/* A claim is recorded before its attach is sent, so only a node that had none, in any state, must
 * have needed a call since. One that goes proves nothing: Nomad skips some detaches, and people
 * remove finalizers. */
static bool has_new_attachment(const struct cluster_volume *was, const struct cluster_volume *is)
{
    for (size_t i = 0; i < is->claim_count; i++) {
        bool is_new = is->claims[i].is_attached;
        for (size_t old = 0; is_new && old < was->claim_count; old++)
            is_new = !may_be_on_one_node(&was->claims[old], &is->claims[i]);
        if (is_new)
            return true;
    }
    return false;
}

static bool any_has_new_attachment(const struct cluster *before, const struct cluster *after)
{
    for (size_t i = 0; i < after->volume_count; i++) {
        const struct cluster_volume *was = cluster_find_volume(before, after->volumes[i].id);
        if (was && has_new_attachment(was, &after->volumes[i]))
            return true;
    }
    return false;
}

static bool stands(const struct audit *audit, router_time now)
{
    return now < audit->bypass.until && audit->base->attachment_call_at < audit->bypass.since;
}

void bypass_start(struct audit *audit)
{
    /* The controller that had no csimux may go on leading while it is being replaced. */
    audit->bypass.watched_from =
        audit->base->now + 2 * earlier(audit->config.interval, TIME_TO_ROLL_OUT / 2);
}

void bypass_compare(struct audit *audit, const struct cluster *cluster)
{
    const struct reading *last = &audit->whole;
    struct bypass *bypass = &audit->bypass;
    router_time now = audit->base->now;
    if (!last->cluster || last->began < bypass->watched_from ||
        audit->base->attachment_call_at >= last->began ||
        !any_has_new_attachment(last->cluster, cluster))
        return;
    if (!stands(audit, now)) {
        bypass->since = last->began;
        bypass->noticed_at = now;
    }
    bypass->until = now + TIME_TO_BE_SEEN;
}

enum router_bypass audit_bypass(const struct base *base, const struct audit *audit,
                                const struct router_setting *setting, router_time now)
{
    if (base->stats.usable &&
        now - later(setting->sidecar_seen_at, base->usable_since) >= TIME_TO_CONNECT)
        return ROUTER_NO_SIDECAR;
    if (!audit || !setting->driver_attaches || !stands(audit, now))
        return ROUTER_NOT_BYPASSED;
    /* Another front's call shows only in the next word from the store. */
    struct router_store_view store = ledger_view(audit->ledger, now);
    return store.known_as_of > audit->bypass.noticed_at && !store.is_older ? ROUTER_NO_CALLS
                                                                           : ROUTER_NOT_BYPASSED;
}

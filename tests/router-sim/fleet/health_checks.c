/* A replica's state follows its heartbeats, and only a usable one gets calls. */
#include "tests/router-sim/fleet/watch.h"

#include <string.h>

/* `check_health` holds the router's word on this against the heartbeats. */
static bool is_last_resort(const struct link *link)
{
    if (link->state != ROUTER_UNREADY || !link->handle)
        return false;
    struct router_replica_view view;
    router_replica_view(link->csimux->router, link->handle, &view);
    return view.last_resort;
}

bool responds(const struct link *link)
{
    return link->state == ROUTER_LIVE || is_last_resort(link);
}

unsigned usable_set(const struct csimux *csimux)
{
    unsigned set = 0;
    FOREACH_LINK (link, csimux)
        set |= link->listed && responds(link) ? bit_of(link) : 0;
    return set;
}

bool link_is_foreign(const struct link *link)
{
    struct router_bytes served = router_plugin(link->csimux->router);
    return link->plugin && served.data &&
           (served.size != strlen(link->plugin) ||
            memcmp(served.data, link->plugin, served.size) != 0);
}

void health_note_listed(struct link *link)
{
    link->state = ROUTER_DOWN;
    link->plugin = NULL;
    link->demoted = false;
    link->failed_volumes = 0;
    if (!link->csimux->has_sent)
        link->csimux->grace_ends = sim.now + link->csimux->config->start_grace;
    health_note_failed(link);
}

void health_note_state(struct link *link, enum router_state state, enum router_state before)
{
    link->state = state;
    link->csimux->choice_changed = sim.now;
    if (state == before)
        return;
    link->state_since = sim.now;
    struct attempt *attempt;
    TAILQ_FOREACH (attempt, &link->csimux->held, in_held) {
        /* Down says nothing of calls on an older connection. */
        if (attempt->link == link && state != ROUTER_DOWN)
            attempt->is_silenced = state == ROUTER_SILENT;
        attempt->was_silenced |= attempt->is_silenced;
    }
}

void health_note_failed(struct link *link)
{
    link->has_failed = true;
    link->heard = sim.now;
    link->said_not_ready = false;
}

void health_note_probe(struct link *link, enum router_probe_result result)
{
    if (result == ROUTER_PROBE_CUT_OFF || !link->current)
        return;
    link->heard = sim.now;
    if (result != ROUTER_PROBE_ALIVE)
        link->said_not_ready = result == ROUTER_PROBE_NOT_READY;
    if (result == ROUTER_PROBE_READY)
        link->has_failed = false;
    if (result == ROUTER_PROBE_READY || result == ROUTER_PROBE_ALIVE)
        link->heard_well = sim.now;
}

static bool may_be_last_resort(const struct link *link)
{
    FOREACH_LINK (other, link->csimux) {
        if (other->listed && other->state == ROUTER_LIVE)
            return false;
    }
    return link->listed && !link_is_foreign(link);
}

/* Of a Probe that failed with a status. */
void check_probe_taken(const struct link *link)
{
    require(link->state != ROUTER_UNREADY || !link->identified || link->is_set_aside ||
                !may_be_last_resort(link) || is_last_resort(link),
            NO_NEEDLESS_WAIT, "none is live, and one whose Probe just fails takes no calls");
}

void check_target(const struct link *link)
{
    struct csimux *csimux = link->csimux;
    require(link->listed && responds(link), LIVE_ONLY,
            "a call went to a replica that is not usable and listed");
    if (!csimux->plugin)
        csimux->plugin = link->plugin;
    require(link->plugin == csimux->plugin, LIVE_ONLY, "a call went to another plugin");
}

void check_health(const struct csimux *csimux, bool timers_are_due)
{
    const struct router_config *config = csimux->config;
    router_time time_to_notice =
        (config->probe_fall + 1) * latest(config->probe_interval, config->probe_timeout);
    FOREACH_LINK (link, csimux) {
        require(link->handle || !link->listed, LIVE_ONLY, "a listed replica was released");
        require(!is_last_resort(link) || (may_be_last_resort(link) && !link->said_not_ready),
                LIVE_ONLY, "a last resort said that it is not ready, or is not needed");
        require(link->state != ROUTER_LIVE || !link->has_failed, LIVE_ONLY,
                "a replica is live with no good Probe since it failed");
        /* The count starts again after a thaw, and with a successor. */
        router_time since = latest(csimux->process->frozen_until + 3 * MS, link->succeeded);
        if (!link->handle || timers_are_due || sim.now <= since + time_to_notice)
            continue;
        require(link->state != ROUTER_LIVE || sim.now <= link->heard_well + time_to_notice,
                LIVE_ONLY, "a replica is live without the heartbeats for it");
        require(link->state == ROUTER_SILENT || sim.now <= link->heard + time_to_notice + SECOND ||
                    link_is_foreign(link),
                LIVE_ONLY, "a replica says nothing, and is not silent");
    }
}

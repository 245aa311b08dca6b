/* What each router says, held against what the fleet did. harm.c judges the attachments. */
#include "tests/router-sim/fleet/csimux.h"

/* Follows a request back up through the exporter and the front that passed it on. */
static void note_ran(const struct attempt *attempt)
{
    for (; attempt; attempt = attempt->call->request.attempt) {
        require(!attempt->call->disowned, HONEST_NEVER_RAN, "a call ran after \"never ran\"");
        attempt->call->ran = true;
    }
}

void check_started(const struct work *work)
{
    note_ran(work->request.attempt);
}

void check_never_ran(struct caller *call, bool last_caller)
{
    sim.sightings[SAW_NEVER_RAN]++;
    require(!call->ran, HONEST_NEVER_RAN, "\"never ran\" was said of a call that ran");
    call->disowned = last_caller; /* a shared call may still run for a caller that stays */
}

void check_told(struct caller *caller, const struct caller *call)
{
    require(caller->waiting, ONE_ANSWER, "a caller was answered twice, or after it left");
    if (call->ran) /* for a front whose call an exporter joined to another's */
        note_ran(caller->request.attempt);
}

bool check_ok(const struct frame *reply, struct operation asked)
{
    const struct work *work = reply->work;
    bool honest = work && work->code == ROUTER_OK && work->request.operation.kind == asked.kind &&
                  attachment_of(work->request.operation) == attachment_of(asked);
    require(honest, HONEST_ANSWER, "an OK is not a replica's, for that volume and node");
    return honest;
}

/* Heartbeats cover only the current connection. By this time a running front has pinged an old
 * one, waited as long as for a silent replica, and had one more heartbeat in which to act. */
static router_time time_to_doubt(const struct router_config *config)
{
    router_time heartbeat = latest(config->probe_interval, config->probe_timeout);
    return latest(config->probe_timeout * config->probe_fall, 3 * SECOND) + 2 * heartbeat + 50 * MS;
}

static bool has_timed_out(const struct attempt *attempt)
{
    const struct csimux *csimux = attempt->link->csimux;
    struct router_replica_view replica;
    router_replica_view(csimux->router, attempt->link->handle, &replica);
    if (during(attempt->times_out) || (replica.state != ROUTER_LIVE && !replica.last_resort))
        return false;

    router_time watched_since = latest(replica.since, csimux->process->frozen_until);
    router_time mute_for = sim.now - latest(attempt->channel->quiet_since, watched_since);
    bool is_mute = attempt->stream && attempt->channel->retired && !replica.last_resort &&
                   mute_for > time_to_doubt(csimux->config);
    require(!is_mute, MUTE_IS_DOUBT,
            "a call on a mute connection timed out as if on a live replica");
    return !is_mute;
}

void check_interrupted(struct attempt *attempt)
{
    const struct csimux *csimux = attempt->link->csimux;
    if (is_front(csimux) && !csimux->shutting_down && !attempt->is_fence)
        require(has_timed_out(attempt), HONEST_ANSWER, "a call was given up early");
}

void check_life_over(const struct csimux *csimux)
{
    require(LIST_EMPTY(&csimux->waiting), ONE_ANSWER, "a router forgot a caller");
    require(!csimux->allocations && !csimux->attempts, NOTHING_LEFT,
            "memory or attempts outlived a router");
    require(!csimux->holds, NOTHING_LEFT, "a request was never let go");
    for (int i = 0; i < csimux->link_count; i++)
        require(!csimux->links[i].handle, NOTHING_LEFT, "a replica was not released");
}

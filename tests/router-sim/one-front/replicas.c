/* Replicas as processes: listed, probed, killed and restarted. */
#include "tests/router-sim/one-front/world.h"

static const char *choose_plugin(void)
{
    return chance(6) ? "other.csi" : "disk.csi";
}

void replica_list(struct replica *replica, unsigned order)
{
    trace("%s is listed with order %u%s", replica->name, order,
          replica->exported ? ", behind an exporter" : "");
    replica->listed = true;
    replica->order = order;
    if (replica->handle) {
        router_replica_keep(world.router, sim.now, replica->handle, order);
        return;
    }
    replica->identified = false;
    replica->told_failed = true;
    replica->told_anything_at = sim.now;
    replica->state = ROUTER_DOWN;
    replica->demoted = false;
    replica->told_verdict = ROUTER_PROBE_BUSY;
    if (TAILQ_EMPTY(&world.streams))
        world.grace_ends = sim.now + world.config.start_grace;
    /* It was released, so no node's calls are on it. */
    for (size_t node = 0; node < MAX_NODES; node++) {
        if (world.last_for_node[node] == replica)
            world.last_for_node[node] = NULL;
    }
    replica->handle = router_replica_add(world.router, sim.now, replica->name, order, replica);
}

void replica_unlist(struct replica *replica, bool blank)
{
    if (!replica->listed)
        return;
    trace("%s is %s", replica->name, blank ? "missing from a blank list" : "taken off the list");
    replica->listed = blank && replica->state != ROUTER_DOWN;
    router_replica_remove(world.router, sim.now, replica->handle, blank);
}

void replicas_start(void)
{
    static const char *const NAMES[MAX_REPLICAS] = {"A", "B", "C", "D"};
    world.replica_count = chance(10) ? 1 : 2 + random_below(MAX_REPLICAS - 1);
    int percent_exported = 50 * random_below(3);
    FOREACH_REPLICA (replica) {
        replica->name = NAMES[replica - world.replicas];
        replica->exported = chance(percent_exported);
        replica->plugin = choose_plugin();
        replica->dead_until = !world.all_fail && chance(15) ? random_between(0, 5 * SECOND) : 0;
        replica_list(replica, random_below(3));
    }
}

void replica_disconnect(struct replica *replica, const char *reason)
{
    replica->identified = false;
    replica->told_failed = true;
    replica->told_anything_at = sim.now;
    replica_stop_heartbeats(replica);
    if (replica->handle)
        router_replica_down(world.router, sim.now, replica->handle, reason);
}

static void exporter_reports(struct replica *replica, enum router_state state)
{
    replica->identified = false;
    replica->told_failed = true;
    replica->told_anything_at = sim.now;
    replica_stop_heartbeats(replica);
    if (replica->handle)
        router_replica_reported(world.router, sim.now, replica->handle, state, "its exporter");
}

void replica_kill(struct replica *replica)
{
    replica->dead_until = sim.now + random_between(10 * MS, 8 * SECOND);
    replica->frozen_until = replica->partitioned_until = 0;
    replica->plugin = choose_plugin();
    replica->identified = false;
    trace("%s dies; back at %.3f as %s", replica->name, (double)replica->dead_until / SECOND,
          replica->plugin);
    if (!replica->exported || during(replica->closed_until))
        replica_disconnect(replica, "connection lost");
    else
        exporter_reports(replica, ROUTER_DOWN);

    struct stream *stream;
    TAILQ_FOREACH (stream, &world.streams, in_world) {
        if (stream->replica != replica || !stream->written)
            continue;
        stream_stop(stream);
        /* An exporter has no way to report on a stream that is already gone. */
        if (stream->handle && !(replica->exported && stream->broken)) {
            trace("attempt %d is lost", stream->id);
            stream->call->replay_due = sim.now + world.config.replay_pause;
            replica->told_failures++;
            router_attempt_lost(world.router, sim.now, stream_let_go(stream));
        }
    }
}

static void tell(struct replica *replica, enum router_probe_result result)
{
    if (result != ROUTER_PROBE_ALIVE && result != ROUTER_PROBE_BUSY)
        replica->told_verdict = result;
    if (result == ROUTER_PROBE_READY)
        replica->told_failed = false;
    if (result == ROUTER_PROBE_READY || result == ROUTER_PROBE_ALIVE || result == ROUTER_PROBE_BUSY)
        replica->told_well_at = sim.now;
    if (replica->handle)
        router_replica_probed(world.router, sim.now, replica->handle, result, "not ready");
}

/* Returns whether the replica itself is there to answer. */
static bool reaches(struct replica *replica, struct event *question, void (*again)(void *))
{
    router_time mute_until =
        latest(replica->partitioned_until, replica->exported ? 0 : replica->frozen_until);
    if (during(replica->closed_until) || (during(replica->dead_until) && !replica->exported)) {
        replica_disconnect(replica, "connection refused");
        return false;
    }
    if (during(mute_until)) {
        schedule(question, mute_until, again, replica);
        return false;
    }

    replica->told_anything_at = sim.now;
    router_replica_heard(replica->handle);
    if (during(replica->dead_until))
        exporter_reports(replica, ROUTER_DOWN);
    else if (during(replica->frozen_until) && sim.now > replica->frozen_since + 2 * SECOND)
        exporter_reports(replica, ROUTER_SILENT);
    else if (during(replica->unready_until) && replica->exported)
        exporter_reports(replica, ROUTER_UNREADY);
    else
        return true;
    return false;
}

static void probe_arrives(void *subject)
{
    struct replica *replica = subject;
    if (!reaches(replica, &replica->probe, probe_arrives))
        return;
    if (!replica->identified) {
        replica->identified = true;
        replica->told_plugin = replica->plugin;
        router_replica_identified(world.router, sim.now, replica->handle,
                                  bytes_of_text(replica->plugin));
    }
    if (!replica->handle)
        return;
    struct router_replica_view view;
    router_replica_view(world.router, replica->handle, &view);
    if (view.foreign) {
        replica->identified = false;
        tell(replica, ROUTER_PROBE_NOT_READY);
        replica->told_verdict = ROUTER_PROBE_BUSY; /* no Probe was asked */
    } else if (during(replica->late_probes_until)) {
        schedule(&replica->probe, replica->late_probes_until, probe_arrives, replica);
    } else if (during(replica->full_until) && chance(50)) {
        schedule(&replica->probe, replica->full_until, probe_arrives, replica);
        tell(replica, ROUTER_PROBE_BUSY);
    } else if (during(replica->unready_until)) {
        tell(replica, ROUTER_PROBE_NOT_READY);
    } else if (during(replica->failing_probes_until)) {
        tell(replica, replica->exported ? ROUTER_PROBE_LAST_RESORT : ROUTER_PROBE_FAILED);
    } else {
        tell(replica, ROUTER_PROBE_READY);
    }
}

static void cheap_call_arrives(void *subject)
{
    struct replica *replica = subject;
    if (reaches(replica, &replica->cheap_call, cheap_call_arrives))
        tell(replica, ROUTER_PROBE_ALIVE);
}

void replica_probe(struct replica *replica, enum router_heartbeat what)
{
    router_time at = sim.now + random_between(0, 30 * MS);
    if (what == ROUTER_ASK_ALIVE)
        schedule(&replica->cheap_call, at, cheap_call_arrives, replica);
    else
        schedule(&replica->probe, at, probe_arrives, replica);
}

void replica_stop_heartbeats(struct replica *replica)
{
    unschedule(&replica->probe);
    unschedule(&replica->cheap_call);
    replica->told_verdict = ROUTER_PROBE_BUSY;
}

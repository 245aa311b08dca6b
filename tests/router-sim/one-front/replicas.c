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
        replica->dead_until = chance(15) ? random_between(0, 5 * SECOND) : 0;
        replica_list(replica, random_below(3));
    }
}

void replica_disconnect(struct replica *replica, const char *reason)
{
    replica->identified = false;
    replica->told_failed = true;
    replica->told_anything_at = sim.now;
    unschedule(&replica->probe);
    if (replica->handle)
        router_replica_down(world.router, sim.now, replica->handle, reason);
}

static void exporter_reports(struct replica *replica, enum router_state state)
{
    replica->told_failed = true;
    replica->told_anything_at = sim.now;
    unschedule(&replica->probe);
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
            router_attempt_lost(world.router, sim.now, stream_let_go(stream));
        }
    }
}

static void answer_probe(struct replica *replica)
{
    if (!replica->identified) {
        replica->identified = true;
        replica->told_plugin = replica->plugin;
        router_replica_identified(world.router, sim.now, replica->handle,
                                  bytes_of_text(replica->plugin));
    }
    enum router_probe_result result = ROUTER_PROBE_READY;
    if (during(replica->unready_until))
        result = ROUTER_PROBE_NOT_READY;
    else if (during(replica->full_until) && chance(50))
        result = ROUTER_PROBE_BUSY;

    if (result != ROUTER_PROBE_NOT_READY)
        replica->told_well_at = sim.now;
    if (result == ROUTER_PROBE_READY)
        replica->told_failed = false;
    if (replica->handle)
        router_replica_probed(world.router, sim.now, replica->handle, result, "not ready");
}

static void probe_arrives(void *subject)
{
    struct replica *replica = subject;
    router_time mute_until =
        latest(replica->partitioned_until, replica->exported ? 0 : replica->frozen_until);
    if (during(replica->closed_until) || (during(replica->dead_until) && !replica->exported)) {
        replica_disconnect(replica, "connection refused");
        return;
    }
    if (during(mute_until)) {
        schedule(&replica->probe, mute_until, probe_arrives, replica);
        return;
    }

    replica->told_anything_at = sim.now;
    router_replica_heard(replica->handle);
    if (during(replica->dead_until))
        exporter_reports(replica, ROUTER_DOWN);
    else if (during(replica->frozen_until) && sim.now > replica->frozen_since + 2 * SECOND)
        exporter_reports(replica, ROUTER_SILENT);
    else if (during(replica->unready_until) && replica->exported)
        exporter_reports(replica, ROUTER_UNREADY);
    else if (!during(replica->late_probes_until))
        answer_probe(replica);
}

void replica_probe(struct replica *replica)
{
    schedule(&replica->probe, sim.now + random_between(0, 30 * MS), probe_arrives, replica);
}

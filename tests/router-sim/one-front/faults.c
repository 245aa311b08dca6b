/* What goes wrong. Each seed uses its own subset, so that rare mixes get their turn. */
#include "tests/router-sim/one-front/world.h"

static router_time lasting(const struct replica *replica, const char *what)
{
    router_time longest = chance(20) ? 2 * world.config.fence_timeout : 10 * SECOND;
    router_time until = sim.now + random_between(10 * MS, longest);
    trace("%s %s until %.3f", replica->name, what, (double)until / SECOND);
    return until;
}

static bool can_speak(const struct replica *replica)
{
    return !during(replica->frozen_until) && !during(replica->partitioned_until);
}

static void freeze(struct replica *replica)
{
    if (during(replica->frozen_until))
        return;
    replica->frozen_since = sim.now;
    replica->frozen_until = lasting(replica, "is frozen");
}

static void partition(struct replica *replica)
{
    replica->partitioned_until = lasting(replica, "is cut off");
}

static void turn_unready(struct replica *replica)
{
    replica->unready_until = lasting(replica, "is not ready");
}

static void answer_probes_late(struct replica *replica)
{
    replica->late_probes_until = lasting(replica, "leaves probes unanswered");
}

static void fail_probes(struct replica *replica)
{
    replica->failing_probes_until = lasting(replica, "fails its probes");
}

static void fail_calls(struct replica *replica)
{
    replica->failing_until = lasting(replica, "fails every call");
}

static void hang_calls(struct replica *replica)
{
    replica->hanging_until = lasting(replica, "hangs on every call");
}

static void refuse_streams(struct replica *replica)
{
    replica->refusing_until = lasting(replica, "refuses streams");
}

static void run_out_of_streams(struct replica *replica)
{
    replica->full_until = lasting(replica, "has no free stream");
}

static void go_away(struct replica *replica)
{
    if (!can_speak(replica))
        return;
    trace("%s sends GOAWAY", replica->name);
    replica->identified = false;
    int on_old_connection = world.stream_count;
    struct stream *stream;
    TAILQ_FOREACH (stream, &world.streams, in_world) {
        if (stream->replica == replica && stream->id < on_old_connection &&
            stream->phase <= IN_TRANSIT)
            stream_refuse(stream);
    }
}

static void stop_gracefully(struct replica *replica)
{
    if (!can_speak(replica))
        return;
    go_away(replica);
    replica->closed_until = lasting(replica, "finishes its calls but takes no connection");
    replica_disconnect(replica, "connection refused");
}

static void reset_a_stream(struct replica *replica)
{
    struct stream *stream;
    TAILQ_FOREACH (stream, &world.held, in_held) {
        if (stream->replica == replica && can_speak(replica) && chance(70)) {
            stream_break(stream);
            return;
        }
    }
}

static void lose_exporter(struct replica *replica)
{
    if (!replica->exported)
        return;
    replica->closed_until = lasting(replica, "runs on without its exporter");
    replica_disconnect(replica, "connection lost");
    struct stream *stream;
    TAILQ_FOREACH (stream, &world.streams, in_world) {
        if (stream->replica == replica)
            stream_break(stream);
    }
}

static void change_list(struct replica *replica)
{
    if (chance(15)) {
        FOREACH_REPLICA (each)
            replica_unlist(each, true);
    } else if (chance(50)) {
        replica_unlist(replica, false);
    } else {
        FOREACH_REPLICA (each) {
            if (each == replica || !each->listed)
                replica_list(each, random_below(3));
        }
    }
}

static void (*const FAULTS[])(struct replica *) = {
    replica_kill,
    freeze,
    freeze,
    partition,
    turn_unready,
    refuse_streams,
    go_away,
    stop_gracefully,
    reset_a_stream,
    run_out_of_streams,
    change_list,
    lose_exporter,
    answer_probes_late,
    fail_probes,
    fail_calls,
    hang_calls,
};
enum {
    FAULT_KINDS = sizeof FAULTS / sizeof *FAULTS
};

static void strike(void *unused)
{
    (void)unused;
    int kind = random_below(FAULT_KINDS);
    while (!(world.fault_kinds >> kind & 1))
        kind = random_below(FAULT_KINDS);

    /* A fault is most telling where the work is. */
    struct replica *replica = &world.replicas[random_below(world.replica_count)];
    if (!TAILQ_EMPTY(&world.held) && chance(50))
        replica = TAILQ_FIRST(&world.held)->replica;
    if (!during(replica->dead_until))
        FAULTS[kind](replica);

    router_time next = sim.now + random_between(0, world.fault_gap);
    if (next < world.faults_end)
        schedule(&world.next_fault, next, strike, NULL);
}

void faults_start(void)
{
    world.fault_kinds = 1 + random_below((1 << FAULT_KINDS) - 1);
    world.fault_gap = random_between(1 * SECOND, 10 * SECOND);
    schedule(&world.next_fault, random_between(0, world.fault_gap), strike, NULL);
}

/* An attempt's way to a replica and back. Once started it runs to its end unless the replica dies:
 * a freeze only delays it, and neither a cancellation nor a lost stream stops it. */
#include "tests/router-sim/one-front/world.h"

#include <stdlib.h>

static void advance(void *subject);

static void go_on(struct stream *stream, enum phase phase, router_time from, router_time within)
{
    stream->phase = phase;
    schedule(&stream->step, from + random_between(0, within), advance, stream);
}

struct stream *stream_open(struct call *call, struct replica *replica,
                           struct router_attempt *handle)
{
    struct stream *stream = malloc(sizeof *stream);
    if (!stream)
        abort();
    *stream = (struct stream){
        .id = world.stream_count++,
        .call = call,
        .replica = replica,
        .handle = handle,
        .opened = sim.now,
        .times_out = ROUTER_NEVER,
    };
    struct stream *other;
    TAILQ_FOREACH (other, &world.held, in_held) {
        if (!other->fenced && same_queue(other->call, call))
            other->had_company = stream->had_company = true;
    }
    sim.sightings[SAW_OVERLAP] += stream->had_company;
    TAILQ_INSERT_TAIL(&world.streams, stream, in_world);
    TAILQ_INSERT_TAIL(&world.held, stream, in_held);
    call->current = stream;
    call->held_since = ROUTER_NEVER;
    go_on(stream, UNWRITTEN, sim.now, 2 * MS);
    return stream;
}

struct router_attempt *stream_let_go(struct stream *stream)
{
    struct router_attempt *handle = stream->handle;
    stream->handle = NULL;
    TAILQ_REMOVE(&world.held, stream, in_held);
    if (stream->call->current == stream)
        stream->call->current = NULL;
    return handle;
}

void stream_stop(struct stream *stream)
{
    stream->phase = OVER;
    unschedule(&stream->step);
    unschedule(&stream->deadline);
}

void stream_refuse(struct stream *stream)
{
    stream_stop(stream);
    if (!stream->handle || stream->broken)
        return;
    trace("%s refuses attempt %d", stream->replica->name, stream->id);
    sim.sightings[SAW_REFUSAL]++;
    stream->call->may_have_run -= stream->written;
    stream->call->was_refused = true;
    router_attempt_refused(world.router, sim.now, stream_let_go(stream));
}

void stream_break(struct stream *stream)
{
    if (!stream->handle || !stream->written || stream->broken)
        return;
    trace("the stream of attempt %d breaks", stream->id);
    stream->broken = true;
    if (stream->phase == IN_TRANSIT && chance(50))
        stream_stop(stream);
    stream->replica->told_failures++;
    router_attempt_broken(world.router, sim.now, stream->handle);
}

static void write_request(struct stream *stream)
{
    struct call *call = stream->call;
    check_write(stream);
    trace("attempt %d is written", stream->id);
    stream->written = true;
    call->may_have_run++;
    if (is_attachment(call)) {
        stream->times_out = latest(sim.now + world.config.call_timeout,
                                   call->deadline == ROUTER_NEVER ? 0 : call->deadline);
    }
    require(router_attempt_deadline(world.router, sim.now, stream->handle) ==
                (is_attachment(call) ? stream->times_out : call->deadline),
            CANCELLATION, "the replica was given the wrong deadline");
    call->failed_on = stream->replica;
    go_on(stream, IN_TRANSIT, sim.now, chance(10) ? 500 * MS : 5 * MS);
    router_attempt_written(world.router, sim.now, stream->handle);
}

static void settle(const struct call *success)
{
    if (!is_attachment(success) && success->kind != ROUTER_DELETE)
        return;
    if (success->kind != ROUTER_UNPUBLISH || success->node == ALL_NODES)
        world.published_multi_node[success->volume] = success->multi_node;
    for (int node = 0; node <= ALL_NODES; node++) {
        const struct call **failed = &world.unsettled[success->volume][node];
        bool covers = names_node(success, node) || success->kind == ROUTER_DELETE ||
                      (success->kind == ROUTER_PUBLISH && node == ALL_NODES);
        if (*failed && covers && success->id >= (*failed)->id)
            *failed = NULL;
    }
}

static void report_answer(struct stream *stream, int code)
{
    struct call *call = stream->call;
    trace("attempt %d answers %s", stream->id, word_for_code(code));
    if (code == ROUTER_OK && is_attachment(call) && !stream->fenced)
        stream->replica->told_failures = 0;
    stream->replica->told_failures += code != ROUTER_OK && code != ROUTER_FAILED_PRECONDITION;
    if (router_attempt_is_given_up(world.router, sim.now, stream->handle, code)) {
        require(code != ROUTER_OK && !during(stream->times_out), HONEST_ANSWER,
                "an answer in good time was thrown away");
        sim.sightings[SAW_GIVEN_UP]++;
        stream->broken = true;
        router_attempt_broken(world.router, sim.now, stream->handle);
        return;
    }
    if (code == ROUTER_ABORTED && stream->had_company && call->current == stream && call->waiting) {
        sim.sightings[SAW_RETRY_ALONE]++;
        call->goes_alone = true;
        call->may_have_run--;
    } else {
        call->answered |= call->current == stream;
    }
    if (code == ROUTER_OK)
        settle(call);
    else if (code == ROUTER_INTERNAL && is_attachment(call) && !stream->fenced)
        stream->replica->failed_volumes[call->volume] = true;
    stream->code = code;
    world.delivering = stream;
    router_attempt_answered(world.router, sim.now, stream_let_go(stream), code);
    world.delivering = NULL;
}

/* The driver stops waiting for the provider, which goes on. */
static void meet_deadline(void *subject)
{
    struct stream *stream = subject;
    router_time mute_until =
        latest(stream->replica->frozen_until, stream->replica->partitioned_until);
    if (during(mute_until))
        schedule(&stream->deadline, mute_until, meet_deadline, stream);
    else if (stream->phase == RUNNING && stream->handle && !stream->broken)
        report_answer(stream, chance(50) ? ROUTER_DEADLINE_EXCEEDED : ROUTER_INTERNAL);
}

static bool is_locked_out(const struct stream *stream)
{
    const struct stream *other;
    TAILQ_FOREACH (other, &world.streams, in_world) {
        if (other->phase == RUNNING && other->replica == stream->replica &&
            same_queue(other->call, stream->call))
            return true;
    }
    return false;
}

static void start_work(struct stream *stream)
{
    if (during(stream->replica->refusing_until)) {
        stream_refuse(stream);
        return;
    }
    if (world.drivers_lock && is_locked_out(stream)) {
        stream->code = ROUTER_ABORTED;
        go_on(stream, ANSWER_DUE, sim.now, 5 * MS);
        return;
    }
    if (world.drivers_honour_deadlines && is_attachment(stream->call))
        schedule(&stream->deadline, latest(sim.now, stream->times_out), meet_deadline, stream);
    trace("%s starts attempt %d", stream->replica->name, stream->id);
    stream->call->ran = true;
    if (stream->call->poison)
        replica_kill(stream->replica);
    else
        go_on(stream, RUNNING, sim.now, chance(4) ? 2 * world.config.call_timeout : 1500 * MS);
}

static void finish_work(struct stream *stream)
{
    trace("%s finishes attempt %d of %s", stream->replica->name, stream->id, stream->call->label);
    sim.sightings[SAW_LATE_EFFECT] += stream->call->current != stream;
    stream->code = provider_apply(stream);
    go_on(stream, ANSWER_DUE, sim.now, chance(8) ? 5 * SECOND : 5 * MS);
}

static void deliver(struct stream *stream)
{
    struct call *call = stream->call;
    if (!stream->handle || stream->broken) {
        stream_stop(stream);
    } else if (!is_attachment(call) && !call->answer_begun && chance(30)) {
        trace("attempt %d sends part of its answer", stream->id);
        call->answer_begun = true;
        check_answer(router_attempt_answering(stream->handle), stream);
        go_on(stream, ANSWER_DUE, sim.now, 3 * SECOND);
    } else {
        stream_stop(stream);
        report_answer(stream, stream->code);
    }
}

static router_time stuck_until(const struct stream *stream)
{
    const struct replica *replica = stream->replica;
    if (stream->phase == UNWRITTEN)
        return replica->full_until;
    if (stream->phase == RUNNING)
        return latest(replica->frozen_until, replica->hanging_until);
    return latest(replica->frozen_until, replica->partitioned_until);
}

static void advance(void *subject)
{
    struct stream *stream = subject;
    if (during(stuck_until(stream)))
        go_on(stream, stream->phase, stuck_until(stream), chance(50) ? 2 * SECOND : 5 * MS);
    else if (stream->phase == UNWRITTEN)
        write_request(stream);
    else if (stream->phase == IN_TRANSIT)
        start_work(stream);
    else if (stream->phase == RUNNING)
        finish_work(stream);
    else
        deliver(stream);
}

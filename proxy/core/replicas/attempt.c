#include "proxy/core/replicas/attempt.h"

#include "proxy/base/memory.h"
#include "proxy/core/clients/answer.h"
#include "proxy/core/fence_wording.h"
#include "proxy/wire/nomad_words.h"

/* Up to this much of a reply is held back, so that a call can still be replayed, or can still
 * end at a message boundary. It must leave most of STREAM_WINDOW free. */
enum {
    HELD_BACK = 64 * 1024
};

struct attempt {
    struct replica_stream stream;
    struct router_attempt *handle;
    struct replica *replica;
    struct client_stream *reader; /* once the reply is streaming; the attempt ends before it does */
};

static struct attempt *attempt_of(struct replica_stream *stream)
{
    return CONTAINER_OF(stream, struct attempt, stream);
}

static bool may_go(struct replica_stream *stream)
{
    const struct attempt *attempt = attempt_of(stream);
    struct router *router = attempt->replica->replicas->router;
    struct router_terms terms;
    if (!router_attempt_may_go(router, loop_now(), attempt->handle, &terms))
        return false;
    stream->ticket = terms.ticket;
    stream->deadline = terms.deadline;
    return true;
}

static void on_written(struct replica_stream *stream)
{
    const struct attempt *attempt = attempt_of(stream);
    router_attempt_written(attempt->replica->replicas->router, loop_now(), attempt->handle);
}

static void on_progressed(struct replica_stream *stream)
{
    struct attempt *attempt = attempt_of(stream);
    struct reply *reply = stream->reply;
    if (!attempt->reader) {
        if (!stream->request->method->streams && reply->body.size <= HELD_BACK)
            return;
        attempt->reader = router_attempt_answering(attempt->handle);
    }
    if (reply->body.size > HELD_BACK &&
        !transport_has_room(attempt->replica->replicas->transport)) {
        client_stream_refuse_for_memory(attempt->reader);
        return;
    }
    uint64_t partial = stream->framing.partial;
    reply->released = reply->body.size - (partial <= HELD_BACK ? partial : 0);
    answer_with(attempt->reader, reply);
}

/* The exporter's own fence stopped this attempt. What to tell Nomad is for the front to say. */
static void complete_exporters_refusal(struct attempt *attempt)
{
    struct replica_stream *stream = &attempt->stream;
    struct exporter_report report;
    struct buffer text = {0};
    struct router_route route = {0};
    snprintf(route.replica, sizeof route.replica, "%s", attempt->replica->endpoint.name);
    if (!exporter_read(&stream->exporter_headers, &report) || !report.fence.present)
        return;
    router_time left = report.fence.time_left;
    fence_wording_refusal(&text, attempt->replica->replicas->options,
                          &(struct router_fence_view){
                              .kind = report.fence.kind,
                              .volume = {stream->request->keys.data, stream->request->volume_size},
                              .node = {report.fence.node, report.fence.node_size},
                              .route = &route,
                              .in_doubt = true,
                              .let_go = report.fence.let_go,
                              .expires = left == ROUTER_NEVER ? left : loop_now() + left});
    nomad_words_add(&text, NOMAD_TRY_LATER);
    reply_drop(stream->reply);
    stream->reply = reply_new_error(GRPC_ABORTED, buffer_text(&text));
    buffer_free(&text);
}

/* Adds a create's id, or a failed Publish's message, to `text`. */
static struct router_result read_answer(struct attempt *attempt, struct buffer *text)
{
    const struct replica_stream *stream = &attempt->stream;
    if (stream->outcome == ROUTER_OUTCOME_NOT_RUN && stream->reply->code == GRPC_ABORTED &&
        !attempt->reader)
        complete_exporters_refusal(attempt);
    struct router_result result = {ROUTER_END_ANSWERED, .code = stream->reply->code};
    bytes message;
    if (stream->request->method->kind == ROUTER_CREATE && result.code == GRPC_OK &&
        grpc_single_message(buffer_bytes(&stream->reply->body), &message)) {
        csi_read_created(message, text);
        result.created = buffer_bytes(text);
    } else if (csi_is(stream->request->method, CSI_PUBLISH) && result.code != GRPC_OK) {
        reply_add_status_text(stream->reply, text);
        result.refusal = buffer_bytes(text);
    }
    return result;
}

static void on_ended(struct replica_stream *stream, enum router_end end)
{
    struct attempt *attempt = attempt_of(stream);
    struct buffer text = {0};
    struct router_result result = end == ROUTER_END_ANSWERED ? read_answer(attempt, &text)
                                                             : (struct router_result){.end = end};
    if (router_attempt_ended(attempt->replica->replicas->router, loop_now(), attempt->handle,
                             &result))
        attempt_release(attempt, false);
    buffer_free(&text);
}

struct attempt *attempt_send(struct router_attempt *handle, struct replica *replica,
                             struct request *request)
{
    static const struct replica_stream_events whole = {
        .ended = on_ended, .may_go = may_go, .written = on_written};
    static const struct replica_stream_events flowing = {
        .ended = on_ended, .may_go = may_go, .written = on_written, .progressed = on_progressed};
    struct attempt *attempt = memory_allocate(sizeof *attempt);
    attempt->handle = handle;
    attempt->replica = replica;
    attempt->reader = NULL;
    replica_stream_init(&attempt->stream,
                        csi_is_shared(request->method) || request->is_own ? &whole : &flowing,
                        request, ROUTER_NEVER);
    replica_send(replica, &attempt->stream);
    return attempt;
}

const struct request *attempt_request(const struct attempt *attempt)
{
    return attempt->stream.request;
}

struct reply *attempt_reply(const struct attempt *attempt)
{
    return attempt->stream.reply;
}

void attempt_interrupt(struct attempt *attempt)
{
    replica_stream_interrupt(&attempt->stream);
}

void attempt_release(struct attempt *attempt, bool let_run)
{
    attempt->stream.let_run = let_run;
    replica_stream_release(&attempt->stream);
    free(attempt);
}

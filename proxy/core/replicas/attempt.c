#include "proxy/core/replicas/attempt.h"

#include "proxy/base/memory.h"
#include "proxy/core/dispatch.h"
#include "proxy/core/wording.h"

/* Up to this much of a reply is held back, so that a call can still be replayed, or can still
 * end at a message boundary. It must leave most of STREAM_WINDOW free. */
enum {
    HELD_BACK = 64 * 1024
};

struct forward {
    struct replica_stream stream;
    struct router_attempt *attempt;
    struct client_stream *reader; /* once the reply is streaming; the attempt ends before it does */
};

static struct forward *forward_of(struct replica_stream *stream)
{
    return CONTAINER_OF(stream, struct forward, stream);
}

static void on_written(struct replica_stream *stream)
{
    stream->request->attempts++;
    driver_attempt_written(forward_of(stream)->attempt);
}

static void on_progressed(struct replica_stream *stream)
{
    struct forward *forward = forward_of(stream);
    struct reply *reply = stream->reply;
    if (!forward->reader) {
        if (!stream->request->method->streams && reply->body.size <= HELD_BACK)
            return;
        forward->reader = driver_attempt_answering(forward->attempt);
    }
    if (reply->body.size > HELD_BACK && !budget_has_room(0)) {
        client_stream_refuse_for_memory(forward->reader);
        return;
    }
    uint64_t partial = stream->framing.partial;
    reply->released = reply->body.size - (partial <= HELD_BACK ? partial : 0);
    answer_with(forward->reader, reply);
}

static void on_broken(struct replica_stream *stream)
{
    driver_attempt_broken(forward_of(stream)->attempt);
}

/* The exporter's own fence stopped this attempt. That is final, since another replica would let
 * the call past the fence. Whether the call as a whole never ran is for the front to say. */
static void complete_exporters_refusal(struct replica_stream *stream)
{
    struct buffer text = {0};
    reply_add_status_text(stream->reply, &text);
    explain_whether_it_ran(&text, stream->request->attempts == 1);
    reply_drop(stream->reply);
    stream->reply = reply_new_error(ROUTER_ABORTED, buffer_text(&text));
    buffer_free(&text);
}

static void on_ended(struct replica_stream *stream, enum replica_stream_end end)
{
    struct forward *forward = forward_of(stream);
    if (end == STREAM_BROKEN) {
        on_broken(stream);
        return;
    }
    if (end == STREAM_REFUSED)
        stream->request->attempts--;
    else if (stream->outcome == RELAY_NOT_RUN && stream->reply->code == ROUTER_ABORTED &&
             !forward->reader)
        complete_exporters_refusal(stream);
    driver_attempt_ended(forward->attempt, end, stream->reply->code);
    forward_cancel(forward, false);
}

struct forward *forward_start(struct router_attempt *attempt, struct link *link,
                              struct request *request, router_time deadline)
{
    static const struct replica_stream_events whole = {
        .ended = on_ended, .written = on_written, .stranded = on_broken};
    static const struct replica_stream_events flowing = {.ended = on_ended,
                                                         .written = on_written,
                                                         .stranded = on_broken,
                                                         .progressed = on_progressed};
    enum router_kind kind = request->method->kind;
    struct forward *forward = memory_allocate(sizeof *forward);
    forward->attempt = attempt;
    forward->reader = NULL;
    replica_stream_init(&forward->stream,
                        kind == ROUTER_PUBLISH || kind == ROUTER_UNPUBLISH ? &whole : &flowing,
                        request, deadline);
    link_send(link, &forward->stream);
    return forward;
}

struct reply *forward_reply(const struct forward *forward)
{
    return forward->stream.reply;
}

void forward_cancel(struct forward *forward, bool let_run)
{
    forward->stream.let_run = let_run;
    replica_stream_release(&forward->stream);
    memory_recycle(forward);
}

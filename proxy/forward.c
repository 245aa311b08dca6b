#include "proxy/forward.h"

#include "proxy/driver.h"
#include "proxy/explain.h"
#include "proxy/memory.h"

/* Up to this much of a reply is held back, so that a call can still be replayed, or can still
 * end at a message boundary. It must leave most of STREAM_WINDOW free. */
enum {
    HELD_BACK = 64 * 1024
};

struct forward {
    struct upstream upstream;
    struct router_attempt *attempt;
    struct inbound *reader; /* once the reply is streaming; the attempt ends before it does */
};

static struct forward *forward_of(struct upstream *upstream)
{
    return CONTAINER_OF(upstream, struct forward, upstream);
}

static void on_written(struct upstream *upstream)
{
    upstream->request->attempts++;
    driver_attempt_written(forward_of(upstream)->attempt);
}

static void on_progressed(struct upstream *upstream)
{
    struct forward *forward = forward_of(upstream);
    struct reply *reply = upstream->reply;
    if (!forward->reader) {
        if (!upstream->request->method->streams && reply->body.size <= HELD_BACK)
            return;
        forward->reader = driver_attempt_answering(forward->attempt);
    }
    if (reply->body.size > HELD_BACK && !budget_has_room(0)) {
        inbound_refuse_for_memory(forward->reader);
        return;
    }
    uint64_t partial = upstream->framing.partial;
    reply->released = reply->body.size - (partial <= HELD_BACK ? partial : 0);
    answer_with(forward->reader, reply);
}

static void on_broken(struct upstream *upstream)
{
    driver_attempt_broken(forward_of(upstream)->attempt);
}

/* The exporter's own fence stopped this attempt. That is final, since another replica would let
 * the call past the fence. Whether the call as a whole never ran is for the front to say. */
static void complete_exporters_refusal(struct upstream *upstream)
{
    struct buffer text = {0};
    reply_add_status_text(upstream->reply, &text);
    explain_whether_it_ran(&text, upstream->request->attempts == 1);
    reply_drop(upstream->reply);
    upstream->reply = reply_new_error(ROUTER_ABORTED, buffer_text(&text));
    buffer_free(&text);
}

static void on_ended(struct upstream *upstream, enum upstream_end end)
{
    struct forward *forward = forward_of(upstream);
    if (end == UPSTREAM_BROKEN) {
        on_broken(upstream);
        return;
    }
    if (end == UPSTREAM_REFUSED)
        upstream->request->attempts--;
    else if (upstream->outcome == RELAY_NOT_RUN && upstream->reply->code == ROUTER_ABORTED &&
             !forward->reader)
        complete_exporters_refusal(upstream);
    driver_attempt_ended(forward->attempt, end, upstream->reply->code);
    forward_cancel(forward, false);
}

struct forward *forward_start(struct router_attempt *attempt, struct link *link,
                              struct request *request, router_time deadline)
{
    static const struct upstream_events whole = {
        .ended = on_ended, .written = on_written, .stranded = on_broken};
    static const struct upstream_events flowing = {.ended = on_ended,
                                                   .written = on_written,
                                                   .stranded = on_broken,
                                                   .progressed = on_progressed};
    enum router_kind kind = request->method->kind;
    struct forward *forward = memory_allocate(sizeof *forward);
    forward->attempt = attempt;
    forward->reader = NULL;
    upstream_init(&forward->upstream,
                  kind == ROUTER_PUBLISH || kind == ROUTER_UNPUBLISH ? &whole : &flowing, request,
                  deadline);
    link_send(link, &forward->upstream);
    return forward;
}

struct reply *forward_reply(const struct forward *forward)
{
    return forward->upstream.reply;
}

void forward_cancel(struct forward *forward, bool let_run)
{
    forward->upstream.let_run = let_run;
    upstream_release(&forward->upstream);
    memory_recycle(forward);
}

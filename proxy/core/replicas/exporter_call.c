#include "proxy/core/replicas/exporter_call.h"

#include "proxy/base/memory.h"

#define TIMEOUT (3 * ROUTER_SECOND)

struct exporter_call {
    LIST_ENTRY(exporter_call) in_calls;
    struct replica_stream stream;
    struct event *timer;
    exporter_answered *answered;
    void *context;
};

static void on_ended(struct replica_stream *stream, enum router_end end)
{
    struct exporter_call *call = CONTAINER_OF(stream, struct exporter_call, stream);
    struct reply *reply = end == ROUTER_END_ANSWERED && stream->reply->code == GRPC_OK
                              ? reply_hold(stream->reply)
                              : NULL;
    LIST_REMOVE(call, in_calls);
    replica_stream_release(stream);
    event_free(call->timer);
    call->answered(call->context, reply);
    reply_drop(reply);
    free(call);
}

static void on_timeout(evutil_socket_t fd, short events, void *stream)
{
    on_ended(stream, ROUTER_END_BROKEN);
}

bool exporter_call_start(struct exporter_calls *calls, struct channel *channel,
                         struct request *request, exporter_answered *answered, void *context)
{
    static const struct replica_stream_events events = {.ended = on_ended};
    bool can_go = channel && channel->is_exporter && channel->connection.state == CONNECTION_OPEN;
    if (can_go) {
        struct exporter_call *call = memory_allocate(sizeof *call);
        *call = (struct exporter_call){.timer = loop_new_timer(on_timeout, &call->stream),
                                       .answered = answered,
                                       .context = context};
        LIST_INSERT_HEAD(calls, call, in_calls);
        loop_set_timer(call->timer, TIMEOUT);
        replica_stream_init(&call->stream, &events, request, ROUTER_NEVER);
        replica_stream_start(&call->stream, channel);
    }
    request_drop(request);
    return can_go;
}

void exporter_calls_give_up(struct exporter_calls *calls)
{
    struct exporter_call *next;
    for (struct exporter_call *call = LIST_FIRST(calls); call; call = next) {
        next = LIST_NEXT(call, in_calls);
        on_ended(&call->stream, ROUTER_END_BROKEN);
    }
}

#include "proxy/cli/socket_call.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/wire/grpc.h"

#define FIRST_NOTICE (500 * ROUTER_MILLISECOND)
#define NOTICE_INTERVAL (5 * ROUTER_SECOND)
/* Past the deadline, in which csimux's own account of it can still arrive. */
#define GRACE ROUTER_SECOND
enum {
    LONGEST_TEXT = 8192
};

int socket_call_prepare(struct socket_call *call, struct options *options, struct buffer *error)
{
    *call = (struct socket_call){.transport.max_buffered = options->max_buffered,
                                 .endpoint = &options->listen.items[0]};
    if (call->endpoint->scheme == ENDPOINT_TLS &&
        !tls_load(&call->transport.tls, &options->tls, error))
        return EXIT_USAGE;
    const char *problem = endpoint_resolve_now(call->endpoint);
    if (problem)
        buffer_format(error, "cannot resolve %s: %s", call->endpoint->name, problem);
    return problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void on_ended(struct replica_stream *stream, enum router_end end)
{
    struct socket_call *call = CONTAINER_OF(stream, struct socket_call, stream);
    if (!call->done)
        call->end = end;
    call->done = true;
}

static void on_closed(struct channel *channel, const char *reason)
{
    struct socket_call *call = channel->owner;
    call->channel = NULL;
    buffer_add_text(&call->problem, reason);
}

static void on_timer(evutil_socket_t fd, short events, void *argument)
{
    struct socket_call *call = argument;
    router_time left = call->stream.deadline + GRACE - loop_now();
    if (left <= 0) {
        buffer_add_text(&call->problem, "--timeout has passed");
        on_ended(&call->stream, ROUTER_END_BROKEN);
        return;
    }
    if (!call->is_quiet)
        fprintf(stderr, "waiting for the answer (%llds)...\n",
                (long long)((loop_now() - call->started + ROUTER_SECOND / 2) / ROUTER_SECOND));
    loop_set_timer(call->timer, left < NOTICE_INTERVAL ? left : NOTICE_INTERVAL);
}

static void hang_up(struct socket_call *call)
{
    replica_stream_release(&call->stream);
    if (call->channel)
        channel_abandon(call->channel);
    call->channel = NULL;
    call->done = false;
    call->problem.size = 0;
    loop_run_deferred();
}

void socket_call_make(struct socket_call *call, struct request *request, router_time timeout)
{
    static const struct channel_events channel_events = {.closed = on_closed};
    static const struct replica_stream_events stream_events = {.ended = on_ended};
    hang_up(call);
    request->complete = true;
    loop_refresh_clock();
    call->started = loop_now();
    replica_stream_init(&call->stream, &stream_events, request, call->started + timeout);
    request_drop(request);
    call->channel = channel_dial(&call->transport, call->endpoint, &channel_events, call);
    replica_stream_start(&call->stream, call->channel);
    call->timer = loop_new_timer(on_timer, call);
    loop_set_timer(call->timer, FIRST_NOTICE);
    while (!call->done)
        loop_pass(true);
    event_free(call->timer);
}

void socket_call_explain(struct socket_call *call, struct buffer *error)
{
    buffer_add_text(error, "no answer from ");
    text_add_plain(error, bytes_of(call->endpoint->name), ENDPOINT_NAME_SIZE);
    buffer_format(error, ": %s",
                  call->problem.size ? buffer_text(&call->problem) : "the stream was reset");
}

json_t *socket_call_json(const struct socket_call *call, const char *member)
{
    const struct reply *reply = call->stream.reply;
    bytes message;
    json_t *json = call->end == ROUTER_END_ANSWERED && reply->code == GRPC_OK &&
                           grpc_single_message(buffer_bytes(&reply->body), &message)
                       ? json_read(message)
                       : NULL;
    if (json_object_get(json, member))
        return json;
    json_decref(json);
    return NULL;
}

void socket_call_explain_control(struct socket_call *call, const char *command,
                                 struct buffer *error)
{
    if (call->end != ROUTER_END_ANSWERED) {
        socket_call_explain(call, error);
        return;
    }
    const struct reply *reply = call->stream.reply;
    struct buffer text = {0};
    reply_add_status_text(reply, &text);
    if (reply->code == GRPC_OK || reply->code == GRPC_UNIMPLEMENTED)
        buffer_format(error, "what listens there is not a csimux that has %s. ", command);
    buffer_format(error, "%s failed: %s: ", command, grpc_code_name(reply->code));
    text_add_plain(error, buffer_bytes(&text), LONGEST_TEXT);
    buffer_free(&text);
}

void socket_call_free(struct socket_call *call)
{
    hang_up(call);
    buffer_free(&call->problem);
    tls_unload(&call->transport.tls);
}

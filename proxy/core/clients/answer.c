#include "proxy/core/clients/answer.h"

#include "proxy/net/replica_stream.h"
#include "proxy/wire/headers.h"

static void add_status(struct header_block *block, const struct reply *reply, char code[12])
{
    if (reply->code == GRPC_OK) {
        header_block_add_lasting(block, "grpc-status", bytes_of("0"));
    } else {
        snprintf(code, 12, "%d", reply->code);
        header_block_add(block, "grpc-status", bytes_of(code));
    }
    header_block_add_list(block, &reply->trailers);
}

static void submit_trailers(struct client_stream *stream)
{
    char code[12];
    struct header_block block;
    header_block_init(&block);
    add_status(&block, stream->reply, code);
    nghttp2_submit_trailer(stream->client->connection.session, stream->stream_id,
                           HEADER_BLOCK_ARGUMENTS(block));
    header_block_free(&block);
}

/* A streaming reply has one reader, so what it has been sent can go. */
static void make_room(struct client_stream *stream, size_t just_sent)
{
    struct reply *reply = stream->reply;
    replica_stream_consumed(reply->source, just_sent);
    if (stream->body_sent >= reply->body.size / 2) {
        buffer_drop_front(&reply->body, stream->body_sent);
        reply->released -= stream->body_sent;
        stream->body_sent = 0;
    }
}

static ssize_t read_body(nghttp2_session *session, int32_t stream_id, uint8_t *out, size_t capacity,
                         uint32_t *flags, nghttp2_data_source *source, void *argument)
{
    struct client_stream *stream = source->ptr;
    struct reply *reply = stream->reply;
    size_t left = reply->released - stream->body_sent;
    size_t size = left < capacity ? left : capacity;
    if (size == 0 && !reply->complete)
        return NGHTTP2_ERR_DEFERRED;
    if (size)
        memcpy(out, reply->body.data + stream->body_sent, size);
    stream->body_sent += size;

    if (size == left && reply->complete) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        submit_trailers(stream);
    } else if (reply->source) {
        make_room(stream, size);
    }
    return (ssize_t)size;
}

static void submit_headers(struct client_stream *stream)
{
    const struct reply *reply = stream->reply;
    char code[12];
    struct header_block block;
    header_block_init(&block);
    header_block_add_lasting(&block, ":status", bytes_of("200"));
    if (!reply->has_own_type)
        header_block_add_lasting(&block, "content-type", bytes_of(GRPC_CONTENT_TYPE));
    header_block_add_list(&block, &reply->headers);
    if (reply->trailers_only)
        add_status(&block, reply, code);
    const nghttp2_data_provider body = {.source.ptr = stream, .read_callback = read_body};
    nghttp2_submit_response(stream->client->connection.session, stream->stream_id,
                            HEADER_BLOCK_ARGUMENTS(block), reply->trailers_only ? NULL : &body);
    header_block_free(&block);
}

void answer_with(struct client_stream *stream, struct reply *reply)
{
    if (stream->reply) {
        nghttp2_session_resume_data(stream->client->connection.session, stream->stream_id);
    } else {
        stream->reply = reply_hold(reply);
        submit_headers(stream);
    }
    connection_flush_later(&stream->client->connection);
    clients_review_memory(stream->client->clients);
    if (reply->complete && !stream->counted) {
        stream->counted = true;
        call_counts_add(stream->client->clients->counts, stream->method, reply->code,
                        loop_now() - stream->arrived);
        client_stream_stop_reading(stream);
    }
}

void answer_without_report(struct client_stream *stream, struct reply *reply)
{
    answer_with(stream, reply);
    reply_drop(reply);
}

static void add_report(const struct client_stream *stream, struct buffer *list,
                       enum router_outcome outcome)
{
    const struct clients *clients = stream->client->clients;
    enum router_state state = router_best_state(clients->router);
    struct buffer reason = {0};
    bool is_late = stream->client->is_late;
    if (is_late && state >= ROUTER_UNREADY) {
        state = ROUTER_UNREADY;
        buffer_add_text(&reason, CLIENTS_DRAINING);
    } else if (state != ROUTER_LIVE) {
        clients->hooks->describe_replicas(clients->context, &reason);
    }
    exporter_write(list, state, buffer_text(&reason), outcome);
    buffer_free(&reason);
    struct exporter_profile profile = {.location = clients->hooks->locate_replica(clients->context),
                                       .last_resort = state != ROUTER_LIVE && !is_late &&
                                                      router_stats(clients->router)->usable};
    if (stream->client->connection.ssl)
        profile.certificate_expiry = clients->transport->tls.own_expiry;
    profile.hop_count = router_reach(clients->router, profile.hops);
    exporter_write_profile(list, &profile);
}

static void send_own_reply(struct client_stream *stream, struct reply *reply,
                           enum router_outcome outcome)
{
    if (stream->is_front)
        add_report(stream, &reply->trailers, outcome);
    reply_recharge(reply);
    answer_without_report(stream, reply);
}

void answer_locally(struct client_stream *stream, struct reply *reply)
{
    send_own_reply(stream, reply, ROUTER_OUTCOME_NONE);
}

void answer_with_error(struct client_stream *stream, int code, const char *text,
                       enum router_outcome outcome, const struct router_fence_view *fence)
{
    struct reply *reply = stream->reply ? reply_hold(stream->reply) : reply_new_error(code, text);
    if (stream->reply)
        reply_set_error(reply, code, text); /* the error follows the whole messages so far */
    if (code == GRPC_UNIMPLEMENTED && reply->trailers_only)
        headers_add_text(&reply->headers, "grpc-accept-encoding", "identity");
    if (fence && stream->is_front)
        exporter_write_fence(&reply->trailers, fence, loop_now());
    send_own_reply(stream, reply, outcome);
}

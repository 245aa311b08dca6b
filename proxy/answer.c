/* Sends a reply to a client, whole or as it streams in. */
#include "proxy/channel.h"
#include "proxy/client.h"
#include "proxy/driver.h"
#include "proxy/headers.h"
#include "proxy/metrics.h"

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

static void submit_trailers(struct inbound *inbound)
{
    char code[12];
    struct header_block block;
    header_block_init(&block);
    add_status(&block, inbound->reply, code);
    nghttp2_submit_trailer(inbound->client->connection.session, inbound->stream_id,
                           HEADER_BLOCK_ARGUMENTS(block));
    header_block_free(&block);
}

/* A streaming reply has one reader, so what it has been sent can go. */
static void make_room(struct inbound *inbound, size_t just_sent)
{
    struct reply *reply = inbound->reply;
    upstream_consumed(reply->source, just_sent);
    if (inbound->body_sent >= reply->body.size / 2) {
        buffer_drop_front(&reply->body, inbound->body_sent);
        reply->released -= inbound->body_sent;
        inbound->body_sent = 0;
    }
}

static ssize_t read_body(nghttp2_session *session, int32_t stream_id, uint8_t *out, size_t capacity,
                         uint32_t *flags, nghttp2_data_source *source, void *argument)
{
    struct inbound *inbound = source->ptr;
    struct reply *reply = inbound->reply;
    size_t left = reply->released - inbound->body_sent;
    size_t size = left < capacity ? left : capacity;
    if (size == 0 && !reply->complete)
        return NGHTTP2_ERR_DEFERRED;
    if (size)
        memcpy(out, reply->body.data + inbound->body_sent, size);
    inbound->body_sent += size;

    if (size == left && reply->complete) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        submit_trailers(inbound);
    } else if (reply->source) {
        make_room(inbound, size);
    }
    return (ssize_t)size;
}

static void submit_headers(struct inbound *inbound)
{
    const struct reply *reply = inbound->reply;
    char code[12];
    struct header_block block;
    header_block_init(&block);
    header_block_add_lasting(&block, ":status", bytes_of("200"));
    if (!reply->has_own_type)
        header_block_add_lasting(&block, "content-type", bytes_of(GRPC_CONTENT_TYPE));
    header_block_add_list(&block, &reply->headers);
    if (reply->trailers_only)
        add_status(&block, reply, code);
    const nghttp2_data_provider body = {.source.ptr = inbound, .read_callback = read_body};
    nghttp2_submit_response(inbound->client->connection.session, inbound->stream_id,
                            HEADER_BLOCK_ARGUMENTS(block), reply->trailers_only ? NULL : &body);
    header_block_free(&block);
}

void answer_with(struct inbound *inbound, struct reply *reply)
{
    if (inbound->reply) {
        nghttp2_session_resume_data(inbound->client->connection.session, inbound->stream_id);
    } else {
        inbound->reply = reply_hold(reply);
        submit_headers(inbound);
    }
    connection_flush_later(&inbound->client->connection);
    if (reply->complete && !inbound->counted) {
        inbound->counted = true;
        metrics_count_call(inbound->method, reply->code, loop_now() - inbound->arrived);
        inbound_stop_reading(inbound);
    }
}

static void send_own_reply(struct inbound *inbound, struct reply *reply, enum relay_outcome outcome)
{
    if (inbound->relayed)
        driver_write_report(&reply->trailers, outcome);
    reply_recharge(reply);
    answer_with(inbound, reply);
    reply_drop(reply);
}

void answer_locally(struct inbound *inbound, const struct reply *reply)
{
    struct reply *copy = reply_new();
    buffer_add(&copy->body, reply->body.data, reply->body.size);
    buffer_add(&copy->trailers, reply->trailers.data, reply->trailers.size);
    copy->released = copy->body.size;
    copy->complete = true;
    copy->trailers_only = reply->trailers_only;
    copy->code = reply->code;
    send_own_reply(inbound, copy, RELAY_ANSWERED);
}

void answer_with_error(struct inbound *inbound, int code, const char *text,
                       enum relay_outcome outcome)
{
    struct reply *reply = inbound->reply ? reply_hold(inbound->reply) : reply_new_error(code, text);
    if (inbound->reply)
        reply_set_error(reply, code, text); /* the error follows the whole messages so far */
    if (code == GRPC_UNIMPLEMENTED && reply->trailers_only)
        headers_add_text(&reply->headers, "grpc-accept-encoding", "identity");
    send_own_reply(inbound, reply, outcome);
}

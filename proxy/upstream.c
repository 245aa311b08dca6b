/* One call on a channel: sending its request, and judging how it ended. */
#include "proxy/channel.h"
#include "proxy/headers.h"
#include "proxy/memory.h"
#include "proxy/text.h"

enum {
    MAX_REPLY_HEADERS = 2 * MAX_HEADER_SIZE
};

void upstream_init(struct upstream *upstream, const struct upstream_events *events,
                   struct request *request, router_time deadline)
{
    *upstream =
        (struct upstream){.events = events, .request = request_hold(request), .deadline = deadline};
}

static void leave_list(struct upstream *upstream)
{
    if (upstream->list)
        TAILQ_REMOVE(upstream->list, upstream, in_list);
    upstream->list = NULL;
}

void upstream_enqueue(struct upstream *upstream, struct upstream_list *queue)
{
    leave_list(upstream);
    TAILQ_INSERT_TAIL(queue, upstream, in_list);
    upstream->list = queue;
}

/* After this nghttp2 no longer calls back for the stream, though its frames may still arrive. */
static void close_stream(struct upstream *upstream, bool reset)
{
    if (!upstream->stream_id)
        return;
    struct channel *channel = upstream->channel;
    nghttp2_session *session = channel->connection.session;
    nghttp2_session_set_stream_user_data(session, upstream->stream_id, NULL);
    if (reset)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, upstream->stream_id,
                                  upstream->let_run ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
    connection_flush_later(&channel->connection); /* a queued call may want the stream */
    channel->open_streams--;
    upstream->stream_id = 0;
    upstream->reply->source = NULL;
    if (channel->reading_headers == upstream)
        channel->reading_headers = NULL;
    if (upstream->request->waiting == upstream)
        upstream->request->waiting = NULL;
}

static void leave_channel(struct upstream *upstream)
{
    leave_list(upstream);
    if (upstream->channel && upstream->channel->retired)
        channel_retire(upstream->channel);
    upstream->channel = NULL;
}

void upstream_release(struct upstream *upstream)
{
    close_stream(upstream, true);
    leave_channel(upstream);
    request_drop(upstream->request);
    reply_drop(upstream->reply);
    buffer_free(&upstream->relay_headers);
    upstream->request = NULL;
    upstream->reply = NULL;
}

static void end(struct upstream *upstream, enum upstream_end how, bool reset)
{
    close_stream(upstream, reset);
    if (how != UPSTREAM_BROKEN)
        leave_channel(upstream);
    upstream->events->ended(upstream, how);
}

static ssize_t read_body(nghttp2_session *session, int32_t stream_id, uint8_t *out, size_t capacity,
                         uint32_t *flags, nghttp2_data_source *source, void *argument)
{
    struct upstream *upstream = nghttp2_session_get_stream_user_data(session, stream_id);
    if (!upstream)
        return NGHTTP2_ERR_DEFERRED; /* its reset is on the way */
    struct request *request = upstream->request;
    size_t left = request->body.size - upstream->body_sent;
    size_t size = left < capacity ? left : capacity;
    if (size == 0 && !request->complete) {
        request->waiting = upstream;
        return NGHTTP2_ERR_DEFERRED;
    }
    if (size)
        memcpy(out, request->body.data + upstream->body_sent, size);
    upstream->body_sent += size;
    if (size == left && request->complete) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        upstream->request_sent = true;
    }
    return (ssize_t)size;
}

void upstream_resume(struct upstream *upstream)
{
    upstream->request->waiting = NULL;
    nghttp2_session_resume_data(upstream->channel->connection.session, upstream->stream_id);
    connection_flush_later(&upstream->channel->connection);
}

void upstream_start(struct upstream *upstream, struct channel *channel)
{
    struct header_block block;
    header_block_init(&block);
    const struct request *request = upstream->request;
    header_block_add_lasting(&block, ":method", bytes_of("POST"));
    header_block_add_lasting(&block, ":scheme",
                             channel->is_tls ? bytes_of("https") : bytes_of("http"));
    if (request->path.size)
        header_block_add(&block, ":path", buffer_bytes(&request->path));
    else
        header_block_add_lasting(&block, ":path", request->method->path);
    header_block_add_lasting(&block, ":authority", bytes_of(channel->authority));
    header_block_add_lasting(&block, "te", bytes_of("trailers"));
    uint8_t timeout[GRPC_TIMEOUT_SIZE];
    if (upstream->deadline != ROUTER_NEVER)
        header_block_add(&block, "grpc-timeout",
                         grpc_format_timeout(upstream->deadline - loop_now(), timeout));
    if (!request->has_own_type)
        header_block_add_lasting(&block, "content-type", bytes_of(GRPC_CONTENT_TYPE));
    header_block_add_list(&block, &request->headers);
    if (upstream->announces_front || channel->is_exporter)
        header_block_add_lasting(&block, RELAY_FRONT_HEADER, bytes_of("1"));

    struct connection *connection = &channel->connection;
    static const nghttp2_data_provider body = {.read_callback = read_body};
    int32_t stream_id = nghttp2_submit_request(connection->session, NULL,
                                               HEADER_BLOCK_ARGUMENTS(block), &body, upstream);
    header_block_free(&block);
    if (stream_id < 0) /* ids cannot run out, since the channel retires first */
        memory_exhausted();

    upstream_enqueue(upstream, &channel->upstreams);
    upstream->channel = channel;
    upstream->stream_id = stream_id;
    upstream->first_byte = connection->bytes_framed;
    upstream->reply = reply_new();
    upstream->reply->source = upstream;
    channel->open_streams++;
    connection_flush_later(connection);
}

void upstream_consumed(struct upstream *upstream, size_t size)
{
    struct connection *connection = &upstream->channel->connection;
    nghttp2_session_consume_stream(connection->session, upstream->stream_id, size);
    connection_flush_later(connection);
}

static void read_status(struct upstream *upstream, bytes value)
{
    uint64_t code;
    bool valid = text_to_number(text_trim(value), INT32_MAX, &code);
    if (!valid || (upstream->has_status && upstream->reply->code != (int)code))
        upstream->malformed = true;
    upstream->reply->code = (int)code;
    upstream->has_status = true;
}

static void keep_header(struct upstream *upstream, struct header header)
{
    struct reply *reply = upstream->reply;
    struct buffer *list = upstream->has_headers ? &reply->trailers : &reply->headers;
    if (relay_is_header(header.name)) {
        headers_add(&upstream->relay_headers, header);
    } else if (header.value.size && bytes_are(header.name, "grpc-message")) {
        struct buffer encoded = {0};
        grpc_encode_message(&encoded, header.value, true);
        header.value = buffer_bytes(&encoded);
        headers_add(list, header);
        buffer_free(&encoded);
    } else if (header_is_valid(header) && !header_is_hop_by_hop(header.name)) {
        header.value = text_trim(header.value);
        headers_add(list, header);
    }
}

void upstream_on_header(struct upstream *upstream, bytes name, bytes value, bool sensitive)
{
    if (bytes_begin(name, ":")) {
        upstream->http_ok = bytes_are(name, ":status") && bytes_are(value, "200");
    } else if (bytes_are(name, "grpc-status")) {
        read_status(upstream, value);
    } else if (!grpc_is_plain_type(name, value)) {
        /* Metadata past the limit is left out, so that the status still gets through. */
        size_t size = upstream->header_size + name.size + value.size + HEADER_OVERHEAD;
        if (size > MAX_REPLY_HEADERS && !relay_is_header(name))
            return;
        upstream->header_size = size;
        if (size <= MAX_REPLY_HEADERS + MAX_HEADER_SIZE)
            keep_header(upstream, (struct header){name, value, sensitive});
    }
}

void upstream_on_data(struct upstream *upstream, bytes data)
{
    struct reply *reply = upstream->reply;
    bool held_whole = !upstream->events->progressed;
    size_t size = reply->body.size + data.size;
    bool too_large = size > MAX_WHOLE_REPLY || (size > STREAM_WINDOW && !budget_has_room(0));
    if (!upstream->has_headers || (held_whole && too_large)) {
        end(upstream, UPSTREAM_BROKEN, true);
        return;
    }
    buffer_add(&reply->body, data.data, data.size);
    reply_recharge(reply);
    grpc_framing_feed(&upstream->framing, data);
    if (held_whole && size > STREAM_WINDOW / 4) /* a short reply needs no more window */
        upstream_consumed(upstream, data.size);
}

/* A call whose answer has begun did run, whatever the peer says next. */
static enum upstream_end refusal(const struct upstream *upstream)
{
    bool has_begun = upstream->has_headers && !upstream->reply->trailers_only;
    return has_begun ? UPSTREAM_BROKEN : UPSTREAM_REFUSED;
}

static enum upstream_end judge(const struct upstream *upstream)
{
    enum relay_outcome outcome = upstream->outcome;
    int code = upstream->reply->code;
    /* An OK counts only if all around it is in order. */
    bool sound = code != GRPC_OK || (upstream->http_ok && !upstream->framing.partial);
    if (!upstream->has_status || upstream->malformed || !sound || outcome == RELAY_UNKNOWN)
        return UPSTREAM_BROKEN;
    if (outcome == RELAY_LOST)
        return UPSTREAM_LOST;
    /* An exporter's other refusals, of an oversized request say, would be the same anywhere. */
    bool refused = outcome == RELAY_NOT_RUN && code == GRPC_UNAVAILABLE;
    return refused ? refusal(upstream) : UPSTREAM_ANSWERED;
}

static void finish(struct upstream *upstream)
{
    struct channel *channel = upstream->channel;
    struct relay_report report;
    report.outcome = RELAY_ANSWERED;
    if (upstream->relay_headers.size && relay_read(&upstream->relay_headers, &report)) {
        channel->is_exporter = true;
        int32_t stream_id = upstream->stream_id;
        if (channel->events && channel->events->reported)
            channel->events->reported(channel, &report, upstream->announces_front);
        /* The news may have ended this very call. */
        if (!nghttp2_session_get_stream_user_data(channel->connection.session, stream_id))
            return;
    }
    upstream->outcome = report.outcome;
    enum upstream_end how = judge(upstream);
    if (how == UPSTREAM_ANSWERED) {
        upstream->reply->complete = true;
        upstream->reply->released = upstream->reply->body.size;
    }
    end(upstream, how, !upstream->request_sent);
}

/* Returns false if what follows cannot be a gRPC answer: an HTTP error page, say. */
static bool accept_headers(struct upstream *upstream, bool last)
{
    struct reply *reply = upstream->reply;
    bytes type = headers_find(&reply->headers, "content-type");
    reply->has_own_type = type.data != NULL;
    upstream->has_headers = true;
    upstream->has_status = upstream->has_status && last; /* only the last block has the status */
    reply->trailers_only = last;
    return last || (upstream->http_ok && (!type.data || grpc_is_content_type(type)));
}

void upstream_on_frame(struct upstream *upstream, const nghttp2_frame *frame)
{
    bool last = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS) {
        bool in_order = upstream->has_headers ? last : accept_headers(upstream, last);
        if (!in_order) {
            end(upstream, UPSTREAM_BROKEN, true);
            return;
        }
        reply_recharge(upstream->reply);
    }
    if (last)
        finish(upstream);
    else if (upstream->has_headers && upstream->events->progressed)
        upstream->events->progressed(upstream);
}

void upstream_on_reset(struct upstream *upstream, uint32_t error_code)
{
    bool refused = error_code == NGHTTP2_REFUSED_STREAM;
    end(upstream, refused ? refusal(upstream) : UPSTREAM_BROKEN, false);
}

void upstream_on_channel_closed(struct upstream *upstream)
{
    const struct channel *channel = upstream->channel;
    bool was_open = upstream->stream_id != 0;
    enum upstream_end how = UPSTREAM_BROKEN;
    if (was_open && upstream->first_byte >= channel->connection.bytes_offered)
        how = refusal(upstream);
    else if (channel->connection.end == CONNECTION_PEER_LEFT && !channel->is_exporter)
        how = UPSTREAM_LOST;

    close_stream(upstream, false);
    leave_channel(upstream);
    if (was_open || how == UPSTREAM_LOST)
        upstream->events->ended(upstream, how);
}

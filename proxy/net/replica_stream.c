#include "proxy/net/replica_stream.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/net/channel.h"
#include "proxy/wire/headers.h"

enum {
    MAX_REPLY_HEADERS = 2 * MAX_HEADER_SIZE
};

void replica_stream_init(struct replica_stream *stream, const struct replica_stream_events *events,
                         struct request *request, router_time deadline)
{
    *stream = (struct replica_stream){
        .events = events, .request = request_hold(request), .deadline = deadline};
}

static void leave_list(struct replica_stream *stream)
{
    if (stream->list)
        TAILQ_REMOVE(stream->list, stream, in_list);
    stream->list = NULL;
}

void replica_stream_enqueue(struct replica_stream *stream, struct replica_stream_list *queue)
{
    leave_list(stream);
    TAILQ_INSERT_TAIL(queue, stream, in_list);
    stream->list = queue;
}

/* After this nghttp2 no longer calls back for the stream, though its frames may still arrive. */
static void close_stream(struct replica_stream *stream, bool reset)
{
    if (!stream->stream_id)
        return;
    struct channel *channel = stream->channel;
    nghttp2_session *session = channel->connection.session;
    nghttp2_session_set_stream_user_data(session, stream->stream_id, NULL);
    if (reset)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream->stream_id,
                                  stream->let_run ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
    connection_flush_later(&channel->connection); /* a queued call may want the stream */
    channel->open_streams--;
    stream->stream_id = 0;
    stream->reply->source = NULL;
    if (channel->reading_headers == stream)
        channel->reading_headers = NULL;
    if (stream->request->waiting == stream)
        stream->request->waiting = NULL;
}

static void leave_channel(struct replica_stream *stream)
{
    leave_list(stream);
    if (stream->channel && stream->channel->retired)
        channel_retire(stream->channel);
    stream->channel = NULL;
}

void replica_stream_release(struct replica_stream *stream)
{
    close_stream(stream, true);
    leave_channel(stream);
    request_drop(stream->request);
    reply_drop(stream->reply);
    buffer_free(&stream->exporter_headers);
    stream->request = NULL;
    stream->reply = NULL;
}

void replica_stream_interrupt(struct replica_stream *stream)
{
    close_stream(stream, true);
}

static void end(struct replica_stream *stream, enum router_end how, bool reset)
{
    close_stream(stream, reset);
    if (how != ROUTER_END_BROKEN)
        leave_channel(stream);
    stream->events->ended(stream, how);
}

static ssize_t read_body(nghttp2_session *session, int32_t stream_id, uint8_t *out, size_t capacity,
                         uint32_t *flags, nghttp2_data_source *source, void *argument)
{
    struct replica_stream *stream = nghttp2_session_get_stream_user_data(session, stream_id);
    if (!stream)
        return NGHTTP2_ERR_DEFERRED; /* its reset is on the way */
    struct request *request = stream->request;
    size_t left = request->body.size - stream->body_sent;
    size_t size = left < capacity ? left : capacity;
    if (size == 0 && !request->complete) {
        request->waiting = stream;
        return NGHTTP2_ERR_DEFERRED;
    }
    if (size)
        memcpy(out, request->body.data + stream->body_sent, size);
    stream->body_sent += size;
    if (size == left && request->complete) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        stream->request_sent = true;
    }
    return (ssize_t)size;
}

void replica_stream_resume(struct replica_stream *stream)
{
    stream->request->waiting = NULL;
    nghttp2_session_resume_data(stream->channel->connection.session, stream->stream_id);
    connection_flush_later(&stream->channel->connection);
}

void replica_stream_start(struct replica_stream *stream, struct channel *channel)
{
    struct header_block block;
    header_block_init(&block);
    const struct request *request = stream->request;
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
    if (stream->deadline != ROUTER_NEVER)
        header_block_add(&block, "grpc-timeout",
                         grpc_format_timeout(stream->deadline - loop_now(), timeout));
    if (!request->has_own_type)
        header_block_add_lasting(&block, "content-type", bytes_of(GRPC_CONTENT_TYPE));
    header_block_add_list(&block, &request->headers);
    if (stream->announces_front || channel->is_exporter)
        header_block_add_lasting(&block, EXPORTER_FRONT_HEADER, bytes_of(EXPORTER_FRONT_VERSION));
    char ticket[EXPORTER_TICKET_SIZE];
    if (stream->ticket.id.number) /* each is new, and would only churn the compression table */
        header_block_add_field(&block, bytes_of(EXPORTER_TICKET_HEADER),
                               exporter_write_ticket(&stream->ticket, ticket),
                               NGHTTP2_NV_FLAG_NO_INDEX);

    struct connection *connection = &channel->connection;
    static const nghttp2_data_provider body = {.read_callback = read_body};
    int32_t stream_id = nghttp2_submit_request(connection->session, NULL,
                                               HEADER_BLOCK_ARGUMENTS(block), &body, stream);
    header_block_free(&block);
    if (stream_id < 0) /* ids cannot run out, since the channel retires first */
        memory_exhausted();

    replica_stream_enqueue(stream, &channel->streams);
    stream->channel = channel;
    stream->stream_id = stream_id;
    stream->first_byte = connection->bytes_framed;
    stream->reply = reply_new();
    stream->reply->source = stream;
    channel->open_streams++;
    connection_flush_later(connection);
}

void replica_stream_consumed(struct replica_stream *stream, size_t size)
{
    struct connection *connection = &stream->channel->connection;
    nghttp2_session_consume_stream(connection->session, stream->stream_id, size);
    connection_flush_later(connection);
}

static void read_status(struct replica_stream *stream, bytes value)
{
    uint64_t code;
    bool valid = text_to_number(text_trim(value), INT32_MAX, &code);
    if (!valid || (stream->has_status && stream->reply->code != (int)code))
        stream->malformed = true;
    stream->reply->code = (int)code;
    stream->has_status = true;
}

static void keep_header(struct replica_stream *stream, struct header header)
{
    struct reply *reply = stream->reply;
    struct buffer *list = stream->has_headers ? &reply->trailers : &reply->headers;
    if (exporter_is_header(header.name)) {
        headers_add(&stream->exporter_headers, header);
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

void replica_stream_on_header(struct replica_stream *stream, bytes name, bytes value,
                              bool sensitive)
{
    if (bytes_begin(name, ":")) {
        stream->http_ok = bytes_are(name, ":status") && bytes_are(value, "200");
    } else if (bytes_are(name, "grpc-status")) {
        read_status(stream, value);
    } else if (!grpc_is_plain_type(name, value)) {
        /* Metadata past the limit is left out, so that the status still gets through. */
        size_t size = stream->header_size + name.size + value.size + HEADER_OVERHEAD;
        if (size > MAX_REPLY_HEADERS && !exporter_is_header(name))
            return;
        stream->header_size = size;
        if (size <= MAX_REPLY_HEADERS + MAX_HEADER_SIZE)
            keep_header(stream, (struct header){name, value, sensitive});
    }
}

void replica_stream_on_data(struct replica_stream *stream, bytes data)
{
    struct reply *reply = stream->reply;
    bool held_whole = !stream->events->progressed;
    size_t size = reply->body.size + data.size;
    bool too_large =
        size > MAX_WHOLE_REPLY ||
        (size > STREAM_WINDOW && !transport_has_room(stream->channel->connection.transport));
    if (!stream->has_headers || (held_whole && too_large)) {
        end(stream, ROUTER_END_BROKEN, true);
        return;
    }
    buffer_add(&reply->body, data.data, data.size);
    reply_recharge(reply);
    grpc_framing_feed(&stream->framing, data);
    if (held_whole && size > STREAM_WINDOW / 4) /* a short reply needs no more window */
        replica_stream_consumed(stream, data.size);
}

/* A call whose answer has begun did run, whatever the peer says next. */
static enum router_end refusal(const struct replica_stream *stream)
{
    bool has_begun = stream->has_headers && !stream->reply->trailers_only;
    return has_begun ? ROUTER_END_BROKEN : ROUTER_END_REFUSED;
}

static enum router_end judge(const struct replica_stream *stream)
{
    int code = stream->reply->code;
    /* An OK counts only if all around it is in order. */
    bool sound = code != GRPC_OK || (stream->http_ok && !stream->framing.partial);
    if (!stream->has_status || stream->malformed || !sound)
        return ROUTER_END_BROKEN;
    enum router_end how = router_end_of_outcome(stream->outcome, code);
    return how == ROUTER_END_REFUSED ? refusal(stream) : how;
}

static void finish(struct replica_stream *stream)
{
    struct channel *channel = stream->channel;
    struct exporter_report report;
    report.outcome = ROUTER_OUTCOME_NONE;
    if (stream->exporter_headers.size && exporter_read(&stream->exporter_headers, &report)) {
        channel->is_exporter = true;
        int32_t stream_id = stream->stream_id;
        if (channel->events && channel->events->reported)
            channel->events->reported(channel, &report, stream->announces_front);
        /* The news may have ended this very call. */
        if (!nghttp2_session_get_stream_user_data(channel->connection.session, stream_id))
            return;
    }
    stream->outcome = report.outcome;
    enum router_end how = judge(stream);
    if (how == ROUTER_END_ANSWERED) {
        stream->reply->complete = true;
        stream->reply->released = stream->reply->body.size;
    }
    end(stream, how, !stream->request_sent);
}

/* Returns false if what follows cannot be a gRPC answer: an HTTP error page, say. */
static bool accept_headers(struct replica_stream *stream, bool last)
{
    struct reply *reply = stream->reply;
    bytes type = headers_find(&reply->headers, "content-type");
    reply->has_own_type = type.data != NULL;
    stream->has_headers = true;
    stream->has_status = stream->has_status && last; /* only the last block has the status */
    reply->trailers_only = last;
    return last || (stream->http_ok && (!type.data || grpc_is_content_type(type)));
}

void replica_stream_on_frame(struct replica_stream *stream, const nghttp2_frame *frame)
{
    bool last = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS) {
        bool in_order = stream->has_headers ? last : accept_headers(stream, last);
        if (!in_order) {
            end(stream, ROUTER_END_BROKEN, true);
            return;
        }
        reply_recharge(stream->reply);
    }
    if (last)
        finish(stream);
    else if (stream->has_headers && stream->events->progressed)
        stream->events->progressed(stream);
}

void replica_stream_on_reset(struct replica_stream *stream, uint32_t error_code)
{
    bool refused = error_code == NGHTTP2_REFUSED_STREAM;
    end(stream, refused ? refusal(stream) : ROUTER_END_BROKEN, false);
}

void replica_stream_on_channel_closed(struct replica_stream *stream)
{
    const struct channel *channel = stream->channel;
    bool was_open = stream->stream_id != 0;
    enum router_end how = ROUTER_END_BROKEN;
    if (was_open && stream->first_byte >= channel->connection.bytes_offered)
        how = refusal(stream);
    else if (channel->connection.end == CONNECTION_PEER_LEFT && !channel->is_exporter)
        how = ROUTER_END_LOST;

    close_stream(stream, false);
    leave_channel(stream);
    if (was_open || how == ROUTER_END_LOST)
        stream->events->ended(stream, how);
}

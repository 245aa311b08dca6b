#include "proxy/core/clients/client_stream.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/core/clients/answer.h"
#include "proxy/net/replica_stream.h"
#include "proxy/wire/control.h"
#include "proxy/wire/headers.h"
#include "proxy/wire/nomad_words.h"

enum {
    STREAM_COST = 1024,   /* nghttp2's and the router's records, as charged to the budget */
    SMALL_REQUEST = 4096, /* a local call up to this size is served under any load, */
    MAX_LOCAL_CALLS = 64, /* and so many of them on one connection */
};

static struct clients *clients_of(const struct client_stream *stream)
{
    return stream->client->clients;
}

static void leave_router(struct client_stream *stream, bool cancelled)
{
    if (stream->caller)
        router_caller_left(clients_of(stream)->router, loop_now(), stream->caller, cancelled);
}

static void mark_finished(struct client_stream *stream)
{
    if (stream->unfinished)
        TAILQ_REMOVE(&clients_of(stream)->unfinished, stream, in_unfinished);
    stream->unfinished = false;
}

void client_stream_stop_reading(struct client_stream *stream)
{
    mark_finished(stream);
    request_drop(stream->request);
    stream->request = NULL;
}

void client_stream_stop_watching(struct client_stream *stream)
{
    if (stream->health_told)
        LIST_REMOVE(stream, in_watchers);
    stream->health_told = 0;
}

void client_stream_refuse(struct client_stream *stream, int code, const char *format, ...)
{
    struct buffer text = {0};
    buffer_add_text(&text, "csimux: ");
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    log_repeating(LOG_WARN, "call refused", LOG_TEXT("method", stream->method->name),
                  LOG_TEXT("code", grpc_code_name(code)), LOG_TEXT("reason", buffer_text(&text)));

    bool never_ran = !stream->dispatched;
    nomad_words_add(&text, never_ran && code == GRPC_UNAVAILABLE && !stream->is_front
                               ? NOMAD_TRY_ANOTHER
                               : NOMAD_NO_ADVICE);
    leave_router(stream, true);
    answer_with_error(stream, code, buffer_text(&text),
                      never_ran                  ? ROUTER_OUTCOME_NOT_RUN
                      : code == GRPC_UNAVAILABLE ? ROUTER_OUTCOME_UNKNOWN
                                                 : ROUTER_OUTCOME_NONE,
                      NULL);
    buffer_free(&text);
}

void client_stream_refuse_for_memory(struct client_stream *stream)
{
    client_stream_refuse(stream, GRPC_UNAVAILABLE,
                         "overloaded: buffers are at --max-buffered (%zu bytes)",
                         clients_of(stream)->options->max_buffered);
}

static void schedule_sweep(struct clients *clients)
{
    const struct client_stream *oldest = TAILQ_FIRST(&clients->unfinished);
    clients->sweep_pending = oldest != NULL;
    if (oldest)
        loop_set_timer(clients->sweep,
                       oldest->arrived + clients->options->request_timeout - loop_now());
}

static void on_sweep(evutil_socket_t fd, short events, void *argument)
{
    struct clients *clients = argument;
    struct client_stream *oldest;
    while ((oldest = TAILQ_FIRST(&clients->unfinished)) &&
           loop_now() - oldest->arrived >= clients->options->request_timeout) {
        mark_finished(oldest);
        client_stream_refuse(oldest, GRPC_UNAVAILABLE,
                             "the request was not finished within --request-timeout");
    }
    schedule_sweep(clients);
}

struct client_stream *client_stream_new(struct client *client, int32_t stream_id)
{
    struct client_stream *stream = memory_allocate(sizeof *stream);
    *stream = (struct client_stream){
        .client = client,
        .stream_id = stream_id,
        .method = &csi_methods[CSI_OTHER],
        .arrived = loop_now(),
        .deadline = ROUTER_NEVER,
        .request = request_new(&csi_methods[CSI_OTHER]),
        .unfinished = true,
    };
    budget_charge(&stream->charged, STREAM_COST);
    LIST_INSERT_HEAD(&client->streams, stream, in_client);
    TAILQ_INSERT_TAIL(&clients_of(stream)->unfinished, stream, in_unfinished);
    if (!clients_of(stream)->sweep_pending)
        schedule_sweep(client->clients);
    return stream;
}

void client_stream_free(struct client_stream *stream, bool cancelled)
{
    struct client *client = stream->client;
    leave_router(stream, cancelled);
    client_stream_stop_watching(stream);
    if (stream->awaited_at)
        *stream->awaited_at = NULL;
    if (!stream->counted)
        call_counts_add(client->clients->counts, stream->method, GRPC_CANCELLED,
                        loop_now() - stream->arrived);
    client_stream_stop_reading(stream);
    reply_drop(stream->reply);
    budget_charge(&stream->charged, 0);
    client->local_calls -= stream->is_local;
    if (client->reading_headers == stream)
        client->reading_headers = NULL;
    LIST_REMOVE(stream, in_client);
    free(stream);
}

static const char *read_path(struct client_stream *stream, bytes path)
{
    /* grpc-go would run a path with no leading slash, which csimux would not have recognised. */
    if (stream->has_path || !bytes_begin(path, "/"))
        return "the request needs one :path that begins with a slash";
    stream->has_path = true;
    stream->method = stream->request->method = csi_find_method(path);
    if (!csi_is(stream->method, CSI_OTHER) && !csi_is(stream->method, CSI_CONTROL))
        return NULL;
    buffer_add(&stream->request->path, path.data, path.size);
    return nghttp2_check_path(path.data, path.size) ? NULL : "the :path holds an invalid character";
}

static const char *read_pseudo_header(struct client_stream *stream, bytes name, bytes value)
{
    if (stream->past_pseudo_headers)
        return "a pseudo-header came after the metadata";
    if (bytes_are(name, ":path"))
        return read_path(stream, value);
    if (bytes_are(name, ":method"))
        stream->is_post = bytes_are(value, "POST");
    return NULL; /* :authority may be anything, even a socket path: a clean one goes upstream */
}

static const char *read_metadata(struct client_stream *stream, struct header header)
{
    stream->past_pseudo_headers = true;
    if (grpc_is_plain_type(header.name, header.value)) {
        stream->is_grpc = true;
        return NULL;
    }
    if (header_is_hop_by_hop(header.name))
        return NULL;
    if (bytes_are(header.name, "grpc-timeout")) {
        router_time timeout;
        if (!grpc_parse_timeout(header.value, &timeout))
            return "grpc-timeout is malformed";
        stream->deadline = stream->arrived + timeout;
        return NULL;
    }
    if (bytes_are(header.name, EXPORTER_TICKET_HEADER))
        return exporter_read_ticket(header.value, &stream->ticket) ? NULL
                                                                   : EXPORTER_TICKET_HEADER
                   " is malformed";
    if (bytes_are(header.name, CONTROL_CONSENT_HEADER))
        return control_read_consent(header.value, &stream->consent) ? NULL
                                                                    : CONTROL_CONSENT_HEADER
                   " is malformed";
    if (exporter_is_header(header.name)) {
        stream->is_front |= bytes_are(header.name, EXPORTER_FRONT_HEADER);
        return NULL;
    }
    /* A replica might drop the whole connection, and others' calls with it, over a bad field. */
    if (!header_is_valid(header))
        return "a header holds an invalid character";

    bool is_encoding = bytes_are(header.name, "grpc-encoding");
    if (is_encoding)
        stream->has_encoding = !bytes_are(header.value, "identity");
    else if (bytes_are(header.name, "content-type"))
        stream->is_grpc = stream->request->has_own_type = grpc_is_content_type(header.value);
    /* Callers that share a call get one answer, so it must not be compressed for one.
     * A create's has to be read. */
    bool negotiates = is_encoding || bytes_are(header.name, "grpc-accept-encoding");
    if (!negotiates || !csi_is_shared(stream->method))
        headers_add(&stream->request->headers, header);
    return NULL;
}

void client_stream_on_header(struct client_stream *stream, bytes name, bytes value, bool sensitive)
{
    stream->header_size += name.size + value.size + HEADER_OVERHEAD;
    if (!stream->request || stream->header_size > MAX_HEADER_SIZE) {
        stream->is_front |= bytes_are(name, EXPORTER_FRONT_HEADER);
        return;
    }
    const char *problem =
        bytes_begin(name, ":")
            ? read_pseudo_header(stream, name, value)
            : read_metadata(stream, (struct header){name, text_trim(value), sensitive});
    if (!stream->problem)
        stream->problem = problem;
}

static bool within_budget(struct client_stream *stream)
{
    request_recharge(stream->request);
    if (transport_has_room(clients_of(stream)->transport))
        return true;
    return stream->is_local && stream->request->charged <= SMALL_REQUEST &&
           stream->client->local_calls <= MAX_LOCAL_CALLS;
}

void client_stream_on_headers_end(struct client_stream *stream)
{
    if (!stream->request)
        return;
    stream->is_local = csi_index(stream->method) <= CSI_PROBE || csi_is_health(stream->method) ||
                       csi_is(stream->method, CSI_CONTROL);
    stream->client->local_calls += stream->is_local;

    if (stream->header_size > MAX_HEADER_SIZE)
        client_stream_refuse(stream, GRPC_RESOURCE_EXHAUSTED,
                             "the request's headers exceed the limit of %d bytes", MAX_HEADER_SIZE);
    else if (stream->problem)
        client_stream_refuse(stream, GRPC_INTERNAL, "%s", stream->problem);
    else if (!stream->is_post || !stream->has_path || !stream->is_grpc)
        client_stream_refuse(
            stream, GRPC_INVALID_ARGUMENT,
            "not a gRPC call: that is a POST with a :path and content-type " GRPC_CONTENT_TYPE);
    else if (csi_is(stream->method, CSI_NODE))
        client_stream_refuse(
            stream, GRPC_UNIMPLEMENTED,
            "this is a controller socket; Node calls belong on the node plugin's own "
            "socket, on the host that mounts the volume");
    else if (!within_budget(stream))
        client_stream_refuse_for_memory(stream);
}

/* Returns false if it has refused the call. */
static bool read_keys(struct client_stream *stream, struct router_request *routed)
{
    struct request *request = stream->request;
    if (stream->framing.flags) {
        client_stream_refuse(
            stream, GRPC_UNIMPLEMENTED,
            "a compressed %s could slip past its volume's queue; send it uncompressed",
            request->method->name);
        return false;
    }
    struct csi_keys read;
    enum csi_keys_result result =
        csi_read_keys(request->method, bytes_after(buffer_bytes(&request->body), GRPC_PREFIX_SIZE),
                      &request->keys, &read);
    if (result == CSI_KEYS_TOO_MANY_FIELDS) {
        client_stream_refuse(stream, GRPC_RESOURCE_EXHAUSTED, "the request has too many fields");
        return false;
    }
    if (result == CSI_KEYS_UNREADABLE) {
        routed->kind = ROUTER_OPAQUE;
        return true;
    }

    struct header header;
    for (size_t at = 0;
         csi_is_shared(request->method) && headers_next(&request->headers, &at, &header);) {
        if (bytes_are(header.name, "authorization"))
            headers_add(&request->keys, (struct header){header.name, header.value, false});
    }
    bytes keys = buffer_bytes(&request->keys);
    routed->volume = (bytes){keys.data, request->volume_size = read.volume_size};
    routed->node = (bytes){keys.data + read.volume_size, read.node_size};
    routed->fingerprint = bytes_after(keys, read.volume_size + read.node_size);
    routed->multi_node = read.multi_node;
    routed->takes = read.takes;
    if (routed->kind == ROUTER_UNPUBLISH && !routed->relayed)
        routed->consent = stream->consent;
    return true;
}

static void submit(struct client_stream *stream, const struct router_request *routed)
{
    struct router *router = clients_of(stream)->router;
    struct request *held = request_hold(stream->request); /* until the router ends the call */
    stream->dispatched = true;
    if (!router_submit(router, loop_now(), routed, stream, &stream->caller)) {
        request_drop(held);
        client_stream_stop_reading(stream);
    }
    if (routed->deadline <= loop_now())
        router_tick(router, loop_now()); /* ends it before it is written */
}

static void dispatch(struct client_stream *stream)
{
    const struct clients *clients = clients_of(stream);
    mark_finished(stream);
    client_note_call(stream->client, stream->method);
    /* A front must not hear "ready" from an exporter that would refuse its calls. */
    bool is_late = stream->client->is_late,
         is_late_front = is_late && stream->is_front && !csi_is(stream->method, CSI_CONTROL);
    if (stream->is_local && !is_late_front &&
        clients->hooks->answer_locally(clients->context, stream))
        return;
    if (is_late) {
        client_stream_refuse(stream, GRPC_UNAVAILABLE, CLIENTS_DRAINING);
        if (!is_late_front)
            client_say_goodbye(stream->client);
        return;
    }
    if (!client_is_admitted(stream->client)) {
        client_stream_refuse(
            stream, GRPC_UNAVAILABLE,
            "overloaded: connections are at --max-connections, or at the limit of open "
            "files");
        return;
    }
    const struct csi_method *method = stream->method;
    struct router_request routed = {
        .kind = method->kind,
        .key_space = method->key_space,
        .relayed = stream->is_front,
        .ticket = stream->ticket,
        .deadline = stream->deadline,
        .user = stream->request,
    };
    if (method->kind != ROUTER_READ && method->kind != ROUTER_OPAQUE) {
        if (!read_keys(stream, &routed))
            return;
        if (!within_budget(stream)) {
            client_stream_refuse_for_memory(stream);
            return;
        }
    }
    submit(stream, &routed);
}

void client_stream_on_data(struct client_stream *stream, bytes data)
{
    struct request *request = stream->request;
    if (!request)
        return;
    struct grpc_framing *framing = &stream->framing;
    grpc_framing_feed(framing, data);
    /* An unknown method may take a stream of messages, and may answer each before the next. */
    bool may_stream = csi_is(stream->method, CSI_OTHER);
    size_t limit = clients_of(stream)->options->max_request_size;

    if (framing->flags > 1 || (framing->flags && !stream->has_encoding)) {
        client_stream_refuse(
            stream, GRPC_INTERNAL,
            "a message has an invalid compression flag, or one with no grpc-encoding");
    } else if (!may_stream && framing->messages + (framing->partial > 0) > 1) {
        client_stream_refuse(stream, GRPC_INTERNAL, "the request has more than one message");
    } else if (framing->longest > limit ||
               request->body.size + data.size > limit + GRPC_PREFIX_SIZE) {
        client_stream_refuse(stream, GRPC_RESOURCE_EXHAUSTED,
                             "the request is larger than --max-request-size (%zu bytes)", limit);
    } else {
        buffer_add(&request->body, data.data, data.size);
        if (!within_budget(stream))
            client_stream_refuse_for_memory(stream);
        else if (request->waiting)
            replica_stream_resume(request->waiting);
        else if (may_stream && framing->messages && !stream->dispatched)
            dispatch(stream);
    }
}

void client_stream_on_request_end(struct client_stream *stream)
{
    stream->request_ended = true;
    struct request *request = stream->request;
    if (!request)
        return;
    if (stream->framing.partial) {
        client_stream_refuse(stream, GRPC_INTERNAL, "the request ends in the middle of a message");
    } else if (stream->framing.messages == 0 && !csi_is(stream->method, CSI_OTHER)) {
        client_stream_refuse(stream, GRPC_INTERNAL, "the request has no message");
    } else {
        request->complete = true;
        if (request->waiting)
            replica_stream_resume(request->waiting);
        else if (!stream->dispatched)
            dispatch(stream);
    }
}

void client_streams_start(struct clients *clients)
{
    TAILQ_INIT(&clients->unfinished);
    clients->sweep = loop_new_timer(on_sweep, clients);
}

void client_streams_stop(struct clients *clients)
{
    event_free(clients->sweep);
}

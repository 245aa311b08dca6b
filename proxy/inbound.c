/* Reads a client's request, checks it against the protocol and the limits, and hands it on. */
#include "proxy/channel.h"
#include "proxy/client.h"
#include "proxy/driver.h"
#include "proxy/explain.h"
#include "proxy/headers.h"
#include "proxy/memory.h"
#include "proxy/metrics.h"
#include "proxy/text.h"

enum {
    STREAM_COST = 1024,   /* nghttp2's and the router's records, as charged to the budget */
    SMALL_REQUEST = 4096, /* a local call up to this size is served under any load, */
    MAX_LOCAL_CALLS = 64, /* and so many of them on one connection */
};

static struct {
    const struct options *options;
    TAILQ_HEAD(, inbound) unfinished; /* oldest first */
    struct event *sweep;
    bool sweep_pending;
} inbounds;

static void mark_finished(struct inbound *inbound)
{
    if (inbound->unfinished)
        TAILQ_REMOVE(&inbounds.unfinished, inbound, in_unfinished);
    inbound->unfinished = false;
}

void inbound_stop_reading(struct inbound *inbound)
{
    mark_finished(inbound);
    request_drop(inbound->request);
    inbound->request = NULL;
}

void inbound_refuse(struct inbound *inbound, int code, const char *format, ...)
{
    struct buffer text = {0};
    buffer_add_text(&text, "csimux: ");
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    log_repeating(LOG_WARN, "call refused", LOG_TEXT("method", inbound->method->name),
                  LOG_TEXT("code", grpc_code_name(code)), LOG_TEXT("reason", buffer_text(&text)));

    bool never_ran = !inbound->dispatched;
    explain_whether_it_ran(&text, never_ran && code == GRPC_UNAVAILABLE && !inbound->relayed);
    if (inbound->caller)
        driver_caller_left(inbound, true);
    answer_with_error(inbound, code, buffer_text(&text),
                      never_ran                  ? RELAY_NOT_RUN
                      : code == GRPC_UNAVAILABLE ? RELAY_UNKNOWN
                                                 : RELAY_ANSWERED);
    buffer_free(&text);
}

void inbound_refuse_for_memory(struct inbound *inbound)
{
    inbound_refuse(inbound, GRPC_UNAVAILABLE,
                   "overloaded: buffers are at --max-buffered (%zu bytes)",
                   inbounds.options->max_buffered);
}

static void schedule_sweep(void)
{
    const struct inbound *oldest = TAILQ_FIRST(&inbounds.unfinished);
    inbounds.sweep_pending = oldest != NULL;
    if (oldest)
        loop_set_timer(inbounds.sweep,
                       oldest->arrived + inbounds.options->request_timeout - loop_now());
}

static void on_sweep(evutil_socket_t fd, short events, void *argument)
{
    struct inbound *oldest;
    while ((oldest = TAILQ_FIRST(&inbounds.unfinished)) &&
           loop_now() - oldest->arrived >= inbounds.options->request_timeout) {
        mark_finished(oldest);
        inbound_refuse(oldest, GRPC_UNAVAILABLE,
                       "the request was not finished within --request-timeout");
    }
    schedule_sweep();
}

struct inbound *inbound_new(struct client *client, int32_t stream_id)
{
    struct inbound *inbound = memory_allocate(sizeof *inbound);
    *inbound = (struct inbound){
        .client = client,
        .stream_id = stream_id,
        .method = &csi_methods[CSI_OTHER],
        .arrived = loop_now(),
        .deadline = ROUTER_NEVER,
        .request = request_new(&csi_methods[CSI_OTHER]),
        .unfinished = true,
    };
    budget_charge(&inbound->charged, STREAM_COST);
    LIST_INSERT_HEAD(&client->inbounds, inbound, in_client);
    TAILQ_INSERT_TAIL(&inbounds.unfinished, inbound, in_unfinished);
    if (!inbounds.sweep_pending)
        schedule_sweep();
    return inbound;
}

void inbound_free(struct inbound *inbound, bool cancelled)
{
    struct client *client = inbound->client;
    if (inbound->caller)
        driver_caller_left(inbound, cancelled);
    if (!inbound->counted)
        metrics_count_call(inbound->method, GRPC_CANCELLED, loop_now() - inbound->arrived);
    inbound_stop_reading(inbound);
    reply_drop(inbound->reply);
    budget_charge(&inbound->charged, 0);
    client->local_calls -= inbound->is_local;
    if (client->reading_headers == inbound)
        client->reading_headers = NULL;
    LIST_REMOVE(inbound, in_client);
    memory_recycle(inbound);
}

static const char *read_path(struct inbound *inbound, bytes path)
{
    /* grpc-go would run a path with no leading slash, which csimux would not have recognised. */
    if (inbound->has_path || !bytes_begin(path, "/"))
        return "the request needs one :path that begins with a slash";
    inbound->has_path = true;
    inbound->method = inbound->request->method = csi_find_method(path);
    if (!csi_is(inbound->method, CSI_OTHER))
        return NULL;
    buffer_add(&inbound->request->path, path.data, path.size);
    return nghttp2_check_path(path.data, path.size) ? NULL : "the :path holds an invalid character";
}

static const char *read_pseudo_header(struct inbound *inbound, bytes name, bytes value)
{
    if (inbound->past_pseudo_headers)
        return "a pseudo-header came after the metadata";
    if (bytes_are(name, ":path"))
        return read_path(inbound, value);
    if (bytes_are(name, ":method"))
        inbound->is_post = bytes_are(value, "POST");
    return NULL; /* :authority may be anything, even a socket path: a clean one goes upstream */
}

static const char *read_metadata(struct inbound *inbound, struct header header)
{
    inbound->past_pseudo_headers = true;
    if (grpc_is_plain_type(header.name, header.value)) {
        inbound->is_grpc = true;
        return NULL;
    }
    if (header_is_hop_by_hop(header.name))
        return NULL;
    if (bytes_are(header.name, "grpc-timeout")) {
        router_time timeout;
        if (!grpc_parse_timeout(header.value, &timeout))
            return "grpc-timeout is malformed";
        inbound->deadline = inbound->arrived + timeout;
        return NULL;
    }
    if (relay_is_header(header.name)) {
        inbound->relayed |= bytes_are(header.name, RELAY_FRONT_HEADER);
        return NULL;
    }
    /* A replica might drop the whole connection, and others' calls with it, over a bad field. */
    if (!header_is_valid(header))
        return "a header holds an invalid character";

    bool is_encoding = bytes_are(header.name, "grpc-encoding");
    if (is_encoding)
        inbound->has_encoding = !bytes_are(header.value, "identity");
    else if (bytes_are(header.name, "content-type"))
        inbound->is_grpc = inbound->request->has_own_type = grpc_is_content_type(header.value);
    /* Callers that share an Unpublish get one answer, so it must not be compressed for one. */
    bool negotiates = is_encoding || bytes_are(header.name, "grpc-accept-encoding");
    if (!negotiates || !csi_is(inbound->method, CSI_UNPUBLISH))
        headers_add(&inbound->request->headers, header);
    return NULL;
}

void inbound_on_header(struct inbound *inbound, bytes name, bytes value, bool sensitive)
{
    inbound->header_size += name.size + value.size + HEADER_OVERHEAD;
    if (!inbound->request || inbound->header_size > MAX_HEADER_SIZE) {
        inbound->relayed |= bytes_are(name, RELAY_FRONT_HEADER);
        return;
    }
    const char *problem =
        bytes_begin(name, ":")
            ? read_pseudo_header(inbound, name, value)
            : read_metadata(inbound, (struct header){name, text_trim(value), sensitive});
    if (!inbound->problem)
        inbound->problem = problem;
}

static bool within_budget(struct inbound *inbound)
{
    request_recharge(inbound->request);
    if (budget_has_room(0))
        return true;
    return inbound->is_local && inbound->request->charged <= SMALL_REQUEST &&
           inbound->client->local_calls <= MAX_LOCAL_CALLS;
}

void inbound_on_headers_end(struct inbound *inbound)
{
    if (!inbound->request)
        return;
    inbound->is_local = csi_index(inbound->method) <= CSI_HEALTH_CHECK;
    inbound->client->local_calls += inbound->is_local;

    if (inbound->header_size > MAX_HEADER_SIZE)
        inbound_refuse(inbound, GRPC_RESOURCE_EXHAUSTED,
                       "the request's headers exceed the limit of %d bytes", MAX_HEADER_SIZE);
    else if (inbound->problem)
        inbound_refuse(inbound, GRPC_INTERNAL, "%s", inbound->problem);
    else if (!inbound->is_post || !inbound->has_path || !inbound->is_grpc)
        inbound_refuse(
            inbound, GRPC_INVALID_ARGUMENT,
            "not a gRPC call: that is a POST with a :path and content-type " GRPC_CONTENT_TYPE);
    else if (csi_is(inbound->method, CSI_NODE))
        inbound_refuse(inbound, GRPC_UNIMPLEMENTED,
                       "this is a controller socket; Node calls belong on the node plugin's own "
                       "socket, on the host that mounts the volume");
    else if (!within_budget(inbound))
        inbound_refuse_for_memory(inbound);
}

/* Returns false if it has refused the call. */
static bool read_keys(struct inbound *inbound, struct router_request *routed)
{
    struct request *request = inbound->request;
    if (inbound->framing.flags) {
        inbound_refuse(inbound, GRPC_UNIMPLEMENTED,
                       "a compressed %s could slip past its volume's queue; send it uncompressed",
                       request->method->name);
        return false;
    }
    size_t volume_size = 0, node_size = 0;
    enum csi_keys_result result =
        csi_read_keys(request->method, bytes_after(buffer_bytes(&request->body), GRPC_PREFIX_SIZE),
                      &request->keys, &volume_size, &node_size);
    if (result == CSI_KEYS_TOO_MANY_FIELDS) {
        inbound_refuse(inbound, GRPC_RESOURCE_EXHAUSTED, "the request has too many fields");
        return false;
    }
    if (result == CSI_KEYS_UNREADABLE) {
        routed->kind = ROUTER_OPAQUE;
        return true;
    }

    struct header header;
    for (size_t at = 0;
         routed->kind == ROUTER_UNPUBLISH && headers_next(&request->headers, &at, &header);) {
        if (bytes_are(header.name, "authorization"))
            headers_add(&request->keys, (struct header){header.name, header.value, false});
    }
    bytes keys = buffer_bytes(&request->keys);
    routed->volume = (bytes){keys.data, volume_size};
    routed->node = (bytes){keys.data + volume_size, node_size};
    routed->fingerprint = bytes_after(keys, volume_size + node_size);
    return true;
}

static void dispatch(struct inbound *inbound)
{
    mark_finished(inbound);
    if (inbound->is_local && driver_answer_locally(inbound))
        return;
    if (!client_is_admitted(inbound->client)) {
        inbound_refuse(inbound, GRPC_UNAVAILABLE,
                       "overloaded: connections are at --max-connections, or at the limit of open "
                       "files");
        return;
    }
    const struct csi_method *method = inbound->method;
    struct router_request routed = {
        .kind = method->kind,
        .key_space = method->key_space,
        .relayed = inbound->relayed,
        .deadline = inbound->deadline,
        .user = inbound->request,
    };
    if (method->kind != ROUTER_READ && method->kind != ROUTER_OPAQUE) {
        if (!read_keys(inbound, &routed))
            return;
        if (!within_budget(inbound)) {
            inbound_refuse_for_memory(inbound);
            return;
        }
    }
    inbound->dispatched = true;
    driver_submit(inbound, &routed);
}

void inbound_on_data(struct inbound *inbound, bytes data)
{
    struct request *request = inbound->request;
    if (!request)
        return;
    struct grpc_framing *framing = &inbound->framing;
    grpc_framing_feed(framing, data);
    /* An unknown method may take a stream of messages, and may answer each before the next. */
    bool may_stream = csi_is(inbound->method, CSI_OTHER);
    size_t limit = inbounds.options->max_request_size;

    if (framing->flags > 1 || (framing->flags && !inbound->has_encoding)) {
        inbound_refuse(inbound, GRPC_INTERNAL,
                       "a message has an invalid compression flag, or one with no grpc-encoding");
    } else if (!may_stream && framing->messages + (framing->partial > 0) > 1) {
        inbound_refuse(inbound, GRPC_INTERNAL, "the request has more than one message");
    } else if (framing->longest > limit ||
               request->body.size + data.size > limit + GRPC_PREFIX_SIZE) {
        inbound_refuse(inbound, GRPC_RESOURCE_EXHAUSTED,
                       "the request is larger than --max-request-size (%zu bytes)", limit);
    } else {
        buffer_add(&request->body, data.data, data.size);
        if (!within_budget(inbound))
            inbound_refuse_for_memory(inbound);
        else if (request->waiting)
            upstream_resume(request->waiting);
        else if (may_stream && framing->messages && !inbound->dispatched)
            dispatch(inbound);
    }
}

void inbound_on_request_end(struct inbound *inbound)
{
    inbound->request_ended = true;
    struct request *request = inbound->request;
    if (!request)
        return;
    if (inbound->framing.partial) {
        inbound_refuse(inbound, GRPC_INTERNAL, "the request ends in the middle of a message");
    } else if (inbound->framing.messages == 0 && !csi_is(inbound->method, CSI_OTHER)) {
        inbound_refuse(inbound, GRPC_INTERNAL, "the request has no message");
    } else {
        request->complete = true;
        if (request->waiting)
            upstream_resume(request->waiting);
        else if (!inbound->dispatched)
            dispatch(inbound);
    }
}

void inbounds_start(const struct options *options)
{
    inbounds.options = options;
    TAILQ_INIT(&inbounds.unfinished);
    inbounds.sweep = loop_new_timer(on_sweep, NULL);
    inbounds.sweep_pending = false;
}

void inbounds_stop(void)
{
    event_free(inbounds.sweep);
}

#include "proxy/wire/message.h"

#include "proxy/base/budget.h"
#include "proxy/base/memory.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"

static size_t heap_size(const struct buffer *buffer)
{
    return buffer->borrowed ? 0 : buffer->capacity;
}

struct request *request_new(const struct csi_method *method)
{
    struct request *request = memory_allocate(sizeof *request);
    memset(request, 0, offsetof(struct request, header_storage));
    request->references = 1;
    request->method = method;
    request->headers = BUFFER_IN(request->header_storage);
    request->body = BUFFER_IN(request->body_storage);
    request->keys = BUFFER_IN(request->key_storage);
    return request;
}

struct request *request_hold(struct request *request)
{
    request->references++;
    return request;
}

void request_drop(struct request *request)
{
    if (!request || --request->references)
        return;
    budget_charge(&request->charged, 0);
    buffer_free(&request->path);
    buffer_free(&request->headers);
    buffer_free(&request->body);
    buffer_free(&request->keys);
    reply_drop(request->refusal);
    free(request);
}

void request_recharge(struct request *request)
{
    /* The keys count twice, for the router's copy of them. */
    budget_charge(&request->charged, sizeof *request + heap_size(&request->path) +
                                         heap_size(&request->headers) + heap_size(&request->body) +
                                         2 * heap_size(&request->keys));
}

struct reply *reply_new(void)
{
    struct reply *reply = memory_allocate(sizeof *reply);
    memset(reply, 0, offsetof(struct reply, header_storage));
    reply->references = 1;
    reply->headers = BUFFER_IN(reply->header_storage);
    reply->trailers = BUFFER_IN(reply->trailer_storage);
    reply->body = BUFFER_IN(reply->body_storage);
    return reply;
}

struct reply *reply_new_message(bytes message)
{
    struct reply *reply = reply_new();
    grpc_add_prefix(&reply->body, message.size);
    buffer_add(&reply->body, message.data, message.size);
    reply->released = reply->body.size;
    reply->complete = true;
    return reply;
}

struct reply *reply_new_error(int code, const char *text)
{
    struct reply *reply = reply_new();
    reply->trailers_only = true;
    reply_set_error(reply, code, text);
    return reply;
}

struct reply *reply_copy(const struct reply *reply)
{
    struct reply *copy = reply_new();
    buffer_add(&copy->body, reply->body.data, reply->body.size);
    buffer_add(&copy->trailers, reply->trailers.data, reply->trailers.size);
    copy->released = copy->body.size;
    copy->complete = true;
    copy->trailers_only = reply->trailers_only;
    copy->code = reply->code;
    return copy;
}

struct reply *reply_hold(struct reply *reply)
{
    reply->references++;
    return reply;
}

void reply_drop(struct reply *reply)
{
    if (!reply || --reply->references)
        return;
    budget_charge(&reply->charged, 0);
    buffer_free(&reply->headers);
    buffer_free(&reply->trailers);
    buffer_free(&reply->body);
    free(reply);
}

void reply_recharge(struct reply *reply)
{
    budget_charge(&reply->charged, heap_size(&reply->headers) + heap_size(&reply->trailers) +
                                       heap_size(&reply->body));
}

void reply_set_error(struct reply *reply, int code, const char *text)
{
    reply->code = code;
    reply->complete = true;
    reply->trailers.size = 0;
    if (text) {
        struct buffer encoded = {0};
        grpc_encode_message(&encoded, bytes_of(text), false);
        headers_add_text(&reply->trailers, "grpc-message", buffer_text(&encoded));
        buffer_free(&encoded);
    }
    reply_recharge(reply);
}

void reply_add_status_text(const struct reply *reply, struct buffer *out)
{
    bytes text = headers_find(&reply->trailers, "grpc-message");
    if (!text.data && reply->trailers_only) /* as it came from a peer, in the one block */
        text = headers_find(&reply->headers, "grpc-message");
    grpc_decode_message(out, text);
}

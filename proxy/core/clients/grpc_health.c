#include "proxy/core/clients/grpc_health.h"

#include "proxy/core/clients/answer.h"

enum {
    SERVING = 1,
    NOT_SERVING = 2,
    UPDATE_SIZE = GRPC_PREFIX_SIZE + 2
};

static uint8_t status_of(const struct clients *clients)
{
    return router_stats(clients->router)->usable ? SERVING : NOT_SERVING;
}

/* The two statuses alternate, so for a watcher that does not read, a change takes back the last. */
static void add_update(struct client_stream *stream, struct reply *reply, uint8_t status)
{
    buffer_drop_front(&reply->body, stream->body_sent);
    stream->body_sent = 0;
    if (reply->body.size >= 3 * UPDATE_SIZE) {
        reply->body.size -= UPDATE_SIZE;
    } else {
        grpc_add_prefix(&reply->body, 2);
        buffer_add(&reply->body, (uint8_t[]){0x08, status}, 2);
    }
    reply->released = reply->body.size;
    stream->health_told = status;
    answer_with(stream, reply);
}

static void tell(struct client_stream *stream, struct reply *reply)
{
    const struct clients *clients = stream->client->clients;
    bool is_over = clients_are_draining(clients);
    uint8_t status = is_over ? NOT_SERVING : status_of(clients);
    if (status != stream->health_told)
        add_update(stream, reply, status);
    if (is_over) {
        client_stream_stop_watching(stream);
        reply_set_error(reply, GRPC_UNAVAILABLE, "csimux: " CLIENTS_DRAINING);
        answer_with(stream, reply);
    }
}

static void begin_watch(struct client_stream *stream)
{
    struct reply *reply = reply_new();
    LIST_INSERT_HEAD(&stream->client->clients->watchers, stream, in_watchers);
    client_stream_stop_reading(stream);
    tell(stream, reply);
    reply_drop(reply);
}

void grpc_health_answer(struct client_stream *stream)
{
    /* A list of one entry, for the service with no name. It ends with the answer to a check. */
    const uint8_t list[] = {0x0a, 6, 0x0a, 0, 0x12, 2, 0x08, status_of(stream->client->clients)};
    bytes whole = {list, sizeof list};
    if (csi_is(stream->method, CSI_HEALTH_CHECK))
        answer_locally(stream, reply_new_message(bytes_after(whole, whole.size - 2)));
    else if (csi_is(stream->method, CSI_HEALTH_LIST))
        answer_locally(stream, reply_new_message(whole));
    else if (csi_is(stream->method, CSI_HEALTH_WATCH))
        begin_watch(stream);
    else
        client_stream_refuse(stream, GRPC_UNIMPLEMENTED,
                             "the health service has Check, List and Watch");
}

void grpc_health_review(struct clients *clients)
{
    for (struct client_stream *stream = LIST_FIRST(&clients->watchers), *next; stream;
         stream = next) {
        next = LIST_NEXT(stream, in_watchers);
        tell(stream, stream->reply);
    }
}

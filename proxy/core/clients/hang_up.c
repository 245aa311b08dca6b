#include "proxy/core/clients/hang_up.h"

#include "proxy/core/clients/client_stream.h"

#define TIME_TO_READ_ANSWERS ROUTER_SECOND
#define CAUSE "no replica has taken calls for --hang-up-after"

static void send_away(struct client *client)
{
    struct client_stream *stream;
    LIST_FOREACH (stream, &client->streams, in_client) {
        if (stream->caller)
            client_stream_refuse(stream, GRPC_UNAVAILABLE, CAUSE);
    }
    if (client->is_sidecar)
        client->clients->sidecar_left_at = ROUTER_NEVER;
    client_say_goodbye(client);
    /* A stream that never ends, such as a health watch, would keep the connection open. */
    connection_blame(&client->connection, CAUSE);
    connection_close_after(&client->connection, TIME_TO_READ_ANSWERS);
}

static void on_outage_too_long(evutil_socket_t fd, short events, void *argument)
{
    struct clients *clients = argument;
    size_t count = 0;
    struct client *client;
    TAILQ_FOREACH (client, &clients->admitted, in_clients) {
        if (client->is_on_unix_socket) {
            send_away(client);
            count++;
        }
    }
    log_line(LOG_WARN, "hanging up", LOG_TEXT("reason", CAUSE), LOG_NUMBER("connections", count));
}

void hang_up_review(struct clients *clients, bool has_usable_replica)
{
    router_time patience = clients->options->hang_up_after;
    if (has_usable_replica) {
        hang_up_stop(clients);
    } else if (clients->had_usable_replica && patience != ROUTER_NEVER) {
        clients->hang_up_timer = loop_new_timer(on_outage_too_long, clients);
        loop_set_timer(clients->hang_up_timer, patience);
    }
    clients->had_usable_replica = has_usable_replica;
}

void hang_up_stop(struct clients *clients)
{
    if (clients->hang_up_timer)
        event_free(clients->hang_up_timer);
    clients->hang_up_timer = NULL;
}

#include "proxy/core/clients/shedding.h"

#include "proxy/base/memory.h"
#include "proxy/core/clients/client_stream.h"

#include <stdlib.h>

enum {
    RUNNING_CALL_HEAP = 512, /* in nghttp2, which is not the client's fault */
};

struct holder {
    struct client *client;
    size_t bytes;
    bool has_calls; /* whose answers would be lost */
};

/* Leaves out the requests that --max-buffered has let in. */
static struct holder weigh(struct client *client)
{
    struct holder holder = {client, client->connection.excess + client->connection.charged, false};
    size_t excused = 0;
    const struct client_stream *stream;
    LIST_FOREACH (stream, &client->streams, in_client) {
        holder.has_calls |= stream->caller != NULL;
        if (stream->reply)
            holder.bytes += stream->charged + stream->reply->charged;
        else if (stream->request && !stream->dispatched &&
                 (stream->is_local || stream == client->reading_headers))
            holder.bytes += stream->charged + stream->request->charged;
        else
            excused += RUNNING_CALL_HEAP;
    }
    holder.bytes -= excused < holder.bytes ? excused : holder.bytes;
    return holder;
}

static int first_to_go(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    if (a->has_calls != b->has_calls)
        return a->has_calls - b->has_calls;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

void shedding_run(struct deferred *deferred)
{
    struct clients *clients = CONTAINER_OF(deferred, struct clients, shed);
    size_t held = clients_memory_held(), limit = clients_memory_ceiling(clients);
    if (held <= limit)
        return;
    struct holder *holders = memory_allocate(clients_count(clients) * sizeof *holders);
    size_t count = 0, freed = 0;
    const struct client_list *lists[] = {&clients->admitted, &clients->overflow, NULL};
    for (size_t i = 0; lists[i]; i++) {
        struct client *client;
        TAILQ_FOREACH (client, lists[i], in_clients) {
            struct holder holder = weigh(client);
            if (client->connection.state == CONNECTION_CLOSED)
                freed += holder.bytes;
            else if (holder.bytes > CLIENT_FAIR_SHARE)
                holders[count++] = holder;
        }
    }
    qsort(holders, count, sizeof *holders, first_to_go);
    /* A little more than is needed, where that loses no answer, so that this is seldom done. */
    for (const struct holder *next = holders; next < holders + count; next++) {
        if (held <= freed + (next->has_calls ? limit : limit - limit / 8))
            break;
        connection_close(&next->client->connection, CONNECTION_FAILED,
                         "memory is far past --max-buffered, and this client ties it up with "
                         "answers unread or requests unfinished");
        freed += next->bytes;
    }
    free(holders);
}

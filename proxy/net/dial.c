#include "proxy/net/dial.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/net/dns.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

static const struct timeval PATIENCE_PER_ADDRESS = {.tv_sec = 1};

struct dial {
    dial_ended *ended;
    void *context;
    struct dns_lookup *lookup;
    struct endpoint_list addresses;
    size_t first, tried;
    int fd;
    struct event *connected;
    const char *problem; /* with the latest address */
    struct deferred next;
};

static void drop_socket(struct dial *dial)
{
    if (dial->connected)
        event_free(dial->connected);
    if (dial->fd >= 0)
        close(dial->fd);
    dial->connected = NULL;
    dial->fd = -1;
}

static void finish(struct dial *dial, int fd)
{
    struct dial last = *dial;
    dial->fd = -1;
    dial_cancel(dial);
    last.ended(last.context, fd, last.problem);
}

static void on_connected(evutil_socket_t fd, short events, void *argument)
{
    struct dial *dial = argument;
    int error = ETIMEDOUT;
    if (events & EV_WRITE)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    dial->problem = error ? strerror(error) : NULL;
    loop_defer(&dial->next);
}

static bool begin_connecting(struct dial *dial, const struct endpoint *to)
{
    dial->fd = socket(to->address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->fd < 0)
        return false;
    if (to->scheme != ENDPOINT_UNIX)
        setsockopt(dial->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(dial->fd, &to->address.any, to->address_size) == 0 || errno == EINPROGRESS;
}

static void try_next(struct deferred *deferred)
{
    struct dial *dial = CONTAINER_OF(deferred, struct dial, next);
    if (dial->connected && !dial->problem) {
        finish(dial, dial->fd);
        return;
    }
    size_t count = dial->addresses.count;
    for (drop_socket(dial); dial->tried < count; drop_socket(dial)) {
        if (begin_connecting(dial, &dial->addresses.items[(dial->first + dial->tried++) % count])) {
            dial->connected = event_new(loop_base(), dial->fd, EV_WRITE, on_connected, dial);
            event_add(dial->connected, dial->tried < count ? &PATIENCE_PER_ADDRESS : NULL);
            return;
        }
        dial->problem = strerror(errno);
    }
    finish(dial, -1);
}

static void on_resolved(void *context, const struct endpoint_list *found)
{
    struct dial *dial = context;
    dial->lookup = NULL;
    dial->problem = found ? "the name has no address" : "the name could not be looked up";
    for (size_t i = 0; found && i < found->count; i++)
        endpoint_list_add(&dial->addresses, &found->items[i]);
    loop_defer(&dial->next);
}

/* "localhost" is trusted with plaintext, so no resolver may say where it is. */
static void add_loopback(struct endpoint_list *list, struct endpoint localhost)
{
    struct sockaddr_in in = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 in6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    endpoint_set_address(&localhost, (struct sockaddr *)&in);
    endpoint_list_add(list, &localhost);
    endpoint_set_address(&localhost, (struct sockaddr *)&in6);
    endpoint_list_add(list, &localhost);
}

struct dial *dial_start(const struct endpoint *endpoint, const struct endpoint *dns_server,
                        unsigned first, dial_ended *ended, void *context)
{
    struct dial *dial = memory_allocate(sizeof *dial);
    *dial = (struct dial){
        .ended = ended, .context = context, .first = first, .fd = -1, .next.run = try_next};
    if (endpoint->address_size)
        endpoint_list_add(&dial->addresses, endpoint);
    else if (endpoint_is_loopback(endpoint))
        add_loopback(&dial->addresses, *endpoint);
    else
        dial->lookup = dns_look_up(endpoint, dns_server, on_resolved, dial);
    if (!dial->lookup)
        loop_defer(&dial->next);
    return dial;
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    dns_cancel(dial->lookup);
    loop_cancel(&dial->next);
    drop_socket(dial);
    endpoint_list_free(&dial->addresses);
    free(dial);
}

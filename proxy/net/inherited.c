#include "proxy/net/inherited.h"

#include "proxy/base/text.h"

#include <event2/util.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST = 3,
    MOST = 1024
};

static uint64_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    uint64_t number;
    return text && text_to_number(bytes_of(text), INT32_MAX, &number) ? number : 0;
}

bool inherited_has(int fd)
{
    return number_in("LISTEN_PID") == (uint64_t)getpid() && fd >= FIRST && fd < FIRST + MOST &&
           (uint64_t)(fd - FIRST) < number_in("LISTEN_FDS");
}

static int option_of(int fd, int name)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* The address must match as well as the port, since it is what allows plaintext. */
static bool listens_at(int fd, const struct endpoint *endpoint)
{
    struct endpoint own = {.scheme = endpoint->scheme};
    if (!option_of(fd, SO_ACCEPTCONN) || option_of(fd, SO_TYPE) != SOCK_STREAM ||
        getsockname(fd, &own.address.any, &(socklen_t){sizeof own.address}) != 0)
        return false;
    if (own.address.any.sa_family == AF_UNIX)
        return endpoint->scheme == ENDPOINT_UNIX &&
               strncmp(own.address.un.sun_path, endpoint->address.un.sun_path,
                       sizeof own.address.un.sun_path) == 0;
    if (endpoint->scheme == ENDPOINT_UNIX || ntohs(own.address.in.sin_port) != endpoint->port)
        return false;
    if (own.address.any.sa_family == AF_INET6 && endpoint->is_every_address)
        return IN6_IS_ADDR_UNSPECIFIED(&own.address.in6.sin6_addr);
    return memcmp(&own.address, &endpoint->address, endpoint->address_size) == 0;
}

int inherited_find(const struct endpoint *endpoint)
{
    for (int fd = FIRST; inherited_has(fd); fd++) {
        if (listens_at(fd, endpoint) && evutil_make_socket_nonblocking(fd) == 0)
            return fd;
    }
    return -1;
}

bool inherited_are_all_used(const struct endpoint_list *listen, const struct endpoint *health,
                            struct buffer *error)
{
    for (int fd = FIRST; inherited_has(fd); fd++) {
        bool is_used = health->name[0] && listens_at(fd, health);
        for (size_t i = 0; i < listen->count; i++)
            is_used |= listens_at(fd, &listen->items[i]);
        if (!is_used) {
            buffer_format(error,
                          "socket %d of those in LISTEN_FDS is not a stream socket listening at "
                          "--listen or --health-listen; give each ListenStream= as one of those",
                          fd - FIRST + 1);
            return false;
        }
    }
    return true;
}

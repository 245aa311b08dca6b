#include "proxy/net/listen_socket.h"

#include "proxy/base/text.h"
#include "proxy/net/inherited.h"
#include "proxy/net/port_offer.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

/* A client that vanished is dropped after some 30 s. One that is merely idle answers these. */
enum {
    KEEPALIVE_IDLE = 15,
    KEEPALIVE_INTERVAL = 5,
    KEEPALIVE_COUNT = 3
};
/* The sticky bit means nothing else on a socket, and CSI allows no other file beside it. */
#define ON_OFFER S_ISVTX
#define RETRY_PAUSE (2 * ROUTER_MILLISECOND)

static const char FILE_IN_USE[] = "the socket is in use by another process; it was left alone";
static const char PORT_IN_USE[] = "Address already in use";

static int new_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Accepted sockets inherit these. */
static void set_tcp_options(int fd)
{
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_COUNT);
}

int listen_socket_knock(const struct endpoint *endpoint)
{
    int fd = new_socket(AF_UNIX);
    if (fd < 0)
        return errno;
    int error = connect(fd, &endpoint->address.any, endpoint->address_size) == 0 ? 0 : errno;
    close(fd);
    return error == EAGAIN ? 0 : error;
}

void listen_socket_offer_file(const struct endpoint *endpoint)
{
    const char *path = endpoint->address.un.sun_path;
    struct stat file;
    if (lstat(path, &file) == 0)
        chmod(path, (file.st_mode & ACCESSPERMS) | ON_OFFER);
}

/* Returns NULL if the path is now free. */
static const char *free_path(const struct endpoint *endpoint)
{
    const char *path = endpoint->address.un.sun_path;
    struct stat status;
    if (lstat(path, &status) != 0)
        return NULL;
    if (!S_ISSOCK(status.st_mode))
        return "the path exists and is not a socket; it was left alone";
    int error = status.st_mode & ON_OFFER ? ECONNREFUSED : listen_socket_knock(endpoint);
    if (error == 0 || error == EPROTOTYPE)
        return FILE_IN_USE;
    if (error != ECONNREFUSED && error != ENOENT)
        return strerror(error);
    return unlink(path) == 0 || errno == ENOENT ? NULL : strerror(errno);
}

static const char *listen_on_path(int *fd, const struct endpoint *endpoint,
                                  const struct socket_access *access)
{
    const char *path = endpoint->address.un.sun_path, *problem = free_path(endpoint);
    if (problem)
        return problem;
    if ((*fd = new_socket(AF_UNIX)) < 0)
        return strerror(errno);
    mode_t mask = umask(~access->mode & ACCESSPERMS);
    int bound = bind(*fd, &endpoint->address.any, endpoint->address_size);
    umask(mask);
    if (bound != 0)
        return errno == ENOENT ? "its directory does not exist" : strerror(errno);
    /* Nobody can connect before `listen`, so the wrong group never has access. */
    if (access->group != OWN_GROUP && lchown(path, (uid_t)-1, access->group) != 0) {
        problem = errno == EPERM ? "csimux's user may not give a file to --socket-group; make it "
                                   "a member of that group"
                                 : "the socket cannot be given to --socket-group";
        unlink(path);
        return problem;
    }
    return listen(*fd, LISTEN_BACKLOG) == 0 ? NULL : strerror(errno);
}

static const char *listen_on_port(int *fd, const struct endpoint *endpoint)
{
    struct endpoint place = *endpoint;
    if (endpoint->is_every_address && (*fd = new_socket(AF_INET6)) >= 0) {
        set_option(*fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        endpoint_set_address(&place,
                             (struct sockaddr *)&(struct sockaddr_in6){.sin6_family = AF_INET6});
    } else if ((*fd = new_socket(endpoint->address.any.sa_family)) < 0) {
        return strerror(errno);
    }
    set_tcp_options(*fd);
    if (bind(*fd, &place.address.any, place.address_size) == 0 && listen(*fd, LISTEN_BACKLOG) == 0)
        return NULL;
    if (errno != EADDRINUSE)
        return strerror(errno);
    port_offer_accept(endpoint->port);
    return PORT_IN_USE;
}

static const char *listen_anew(int *fd, struct endpoint *endpoint,
                               const struct socket_access *access, router_time patience)
{
    for (;; patience -= RETRY_PAUSE) {
        const char *problem = endpoint->scheme == ENDPOINT_UNIX
                                  ? listen_on_path(fd, endpoint, access)
                                  : listen_on_port(fd, endpoint);
        if (problem && *fd >= 0) {
            close(*fd);
            *fd = -1;
        }
        if (patience <= 0 || (problem != FILE_IN_USE && problem != PORT_IN_USE))
            return problem;
        usleep(RETRY_PAUSE);
    }
}

static void note_port(int fd, struct endpoint *endpoint)
{
    struct sockaddr_in6 actual = {0}; /* the port is at the same place in both families */
    getsockname(fd, (struct sockaddr *)&actual, &(socklen_t){sizeof actual});
    endpoint->port = ntohs(actual.sin6_port);
    struct endpoint asked = *endpoint;
    endpoint_set_address(endpoint, &asked.address.any);
}

int listen_socket_open(struct endpoint *endpoint, const struct socket_access *access,
                       router_time patience, struct buffer *error)
{
    const char *problem = endpoint_resolve_now(endpoint);
    int fd = problem ? -1 : inherited_find(endpoint);
    if (fd >= 0 && endpoint->scheme != ENDPOINT_UNIX)
        set_tcp_options(fd);
    if (!problem && fd < 0)
        problem = listen_anew(&fd, endpoint, access, patience);
    if (problem) {
        buffer_add_text(error, "cannot listen on ");
        text_add_plain(error, bytes_of(endpoint->name), ENDPOINT_NAME_SIZE);
        buffer_format(error, ": %s", problem);
    } else if (endpoint->scheme != ENDPOINT_UNIX) {
        note_port(fd, endpoint);
    }
    return fd;
}

#include "proxy/net/listener.h"

#include "proxy/base/log.h"
#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/base/text.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BACKLOG = 4096,
    ACCEPTS_PER_PASS = 8
};
/* A client that vanished is dropped after some 30 s. One that is merely idle answers these. */
enum {
    KEEPALIVE_IDLE = 15,
    KEEPALIVE_INTERVAL = 5,
    KEEPALIVE_COUNT = 3
};
#define ACCEPT_PAUSE (100 * ROUTER_MILLISECOND)
#define CHECK_INTERVAL ROUTER_SECOND

struct listener {
    listener_accepted *accepted;
    void *context;
    struct endpoint endpoint;
    int fd;
    struct stat file; /* so that we remove only the socket that we made */
    struct event *readable, *resume, *check;
    struct buffer problem; /* why its file is gone and cannot be made again */
};

static int new_socket(const struct endpoint *endpoint)
{
    return socket(endpoint->address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

int listener_knock(const struct endpoint *endpoint)
{
    int fd = new_socket(endpoint);
    if (fd < 0)
        return errno;
    int error = connect(fd, &endpoint->address.any, endpoint->address_size) == 0 ? 0 : errno;
    close(fd);
    return error == EAGAIN ? 0 : error;
}

/* Returns NULL if the path is now free. */
static const char *remove_stale_socket(const struct endpoint *endpoint)
{
    const char *path = endpoint->address.un.sun_path;
    struct stat status;
    if (lstat(path, &status) != 0)
        return NULL;
    if (!S_ISSOCK(status.st_mode))
        return "the path exists and is not a socket; it was left alone";
    int error = listener_knock(endpoint);
    if (error == 0 || error == EPROTOTYPE)
        return "the socket is in use by another process; it was left alone";
    if (error != ECONNREFUSED)
        return strerror(error);
    return unlink(path) == 0 ? NULL : strerror(errno);
}

static const char *bind_and_listen(int fd, struct endpoint *endpoint)
{
    bool is_unix = endpoint->scheme == ENDPOINT_UNIX;
    if (!is_unix) { /* accepted sockets inherit these */
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE);
        set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL);
        set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_COUNT);
    }
    mode_t mask = umask(0117); /* the socket is 0660 from its first moment */
    int bound = bind(fd, &endpoint->address.any, endpoint->address_size);
    umask(mask);
    if (bound != 0 || listen(fd, BACKLOG) != 0)
        return is_unix && errno == ENOENT ? "its directory does not exist" : strerror(errno);

    struct sockaddr_in6 actual = {0}; /* the port is at the same place in both families */
    if (!is_unix && getsockname(fd, (struct sockaddr *)&actual, &(socklen_t){sizeof actual}) == 0) {
        endpoint->port = ntohs(actual.sin6_port);
        endpoint_set_address(endpoint, (struct sockaddr *)&actual);
    }
    return NULL;
}

int listener_bind(struct endpoint *endpoint, struct buffer *error)
{
    const char *problem = endpoint->scheme == ENDPOINT_UNIX ? remove_stale_socket(endpoint)
                                                            : endpoint_resolve_now(endpoint);
    int fd = problem ? -1 : new_socket(endpoint);
    if (!problem)
        problem = fd < 0 ? strerror(errno) : bind_and_listen(fd, endpoint);
    if (!problem)
        return fd;
    buffer_add_text(error, "cannot listen on ");
    text_add_plain(error, bytes_of(endpoint->name), ENDPOINT_NAME_SIZE);
    buffer_format(error, ": %s", problem);
    if (fd >= 0)
        close(fd);
    return -1;
}

static void accept_some(struct listener *listener, int limit)
{
    enum endpoint_scheme scheme = listener->endpoint.scheme;
    while (limit--) {
        struct sockaddr_storage peer;
        int fd = accept4(listener->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer},
                         SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            listener->accepted(listener->context, fd, scheme == ENDPOINT_TLS,
                               scheme == ENDPOINT_UNIX ? NULL : (struct sockaddr *)&peer);
            continue;
        }
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            /* The socket stays readable, so without a pause this would spin. */
            log_repeating(LOG_ERROR, "cannot accept connections",
                          LOG_TEXT("reason", strerror(errno)),
                          LOG_TEXT("endpoint", listener->endpoint.name));
            event_del(listener->readable);
            loop_set_timer(listener->resume, ACCEPT_PAUSE);
        }
        return;
    }
}

static void on_readable(evutil_socket_t fd, short events, void *listener)
{
    accept_some(listener, ACCEPTS_PER_PASS);
}

static void on_resume(evutil_socket_t fd, short events, void *argument)
{
    struct listener *listener = argument;
    event_add(listener->readable, NULL);
}

static void take_socket(struct listener *listener, int fd)
{
    listener->fd = fd;
    listener->readable = event_new(loop_base(), fd, EV_READ | EV_PERSIST, on_readable, listener);
    event_add(listener->readable, NULL);
    if (listener->endpoint.scheme == ENDPOINT_UNIX)
        lstat(listener->endpoint.address.un.sun_path, &listener->file);
}

static void drop_socket(struct listener *listener, bool accept_waiting)
{
    if (accept_waiting)
        accept_some(listener, BACKLOG);
    event_free(listener->readable);
    close(listener->fd);
}

static bool owns_file(const struct listener *listener)
{
    struct stat now;
    return listener->endpoint.scheme == ENDPOINT_UNIX &&
           lstat(listener->endpoint.address.un.sun_path, &now) == 0 &&
           now.st_dev == listener->file.st_dev && now.st_ino == listener->file.st_ino;
}

static void listen_again(struct listener *listener, bool was_failing)
{
    int fd = listener_bind(&listener->endpoint, &listener->problem);
    if (fd >= 0) {
        drop_socket(listener, true);
        take_socket(listener, fd);
        log_repeating(LOG_WARN, "the socket's file was gone, and is back",
                      LOG_TEXT("endpoint", listener->endpoint.name));
    } else if (!was_failing) {
        log_line(LOG_ERROR, "the socket's file is gone",
                 LOG_TEXT("reason", buffer_text(&listener->problem)));
    }
}

static void on_check(evutil_socket_t fd, short events, void *argument)
{
    struct listener *listener = argument;
    bool was_failing = listener->problem.size > 0;
    listener->problem.size = 0;
    if (!owns_file(listener))
        listen_again(listener, was_failing);
    loop_set_timer(listener->check, CHECK_INTERVAL);
}

struct listener *listener_open(struct endpoint *endpoint, listener_accepted *accepted,
                               void *context, struct buffer *error)
{
    int fd = listener_bind(endpoint, error);
    if (fd < 0)
        return NULL;
    struct listener *listener = memory_allocate(sizeof *listener);
    *listener = (struct listener){
        .accepted = accepted,
        .context = context,
        .endpoint = *endpoint,
        .resume = loop_new_timer(on_resume, listener),
        .check = loop_new_timer(on_check, listener),
    };
    take_socket(listener, fd);
    if (endpoint->scheme == ENDPOINT_UNIX)
        loop_set_timer(listener->check, CHECK_INTERVAL);
    return listener;
}

bytes listener_problem(const struct listener *listener)
{
    return buffer_bytes(&listener->problem);
}

void listener_close(struct listener *listener, bool accept_waiting)
{
    if (owns_file(listener))
        unlink(listener->endpoint.address.un.sun_path);
    drop_socket(listener, accept_waiting);
    event_free(listener->resume);
    event_free(listener->check);
    buffer_free(&listener->problem);
    free(listener);
}

#include "proxy/net/listener.h"

#include "proxy/base/log.h"
#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/net/inherited.h"
#include "proxy/net/port_offer.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_PASS = 8
};
#define ACCEPT_PAUSE (100 * ROUTER_MILLISECOND)
#define CHECK_INTERVAL ROUTER_SECOND

struct listener {
    listener_accepted *accepted;
    void *context;
    struct endpoint endpoint;
    struct socket_access access;
    int fd;
    bool is_inherited; /* so it outlives this process, file and all */
    struct stat file;  /* so that we remove only the socket that we made */
    struct port_offer *offer;
    struct event *readable, *resume, *check;
    struct buffer problem; /* why its file is gone and cannot be made again */
};

/* An `accept` that finds nothing still makes and destroys a socket. */
static bool has_waiting(const struct listener *listener)
{
    return poll(&(struct pollfd){.fd = listener->fd, .events = POLLIN}, 1, 0) > 0;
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
            if (has_waiting(listener))
                continue;
            return;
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
    if (listener->fd < 0)
        return;
    if (accept_waiting && !listener->is_inherited)
        accept_some(listener, LISTEN_BACKLOG);
    event_del(listener->resume);
    event_free(listener->readable);
    close(listener->fd);
    listener->fd = -1;
}

static bool owns_file(const struct listener *listener)
{
    struct stat now;
    return listener->endpoint.scheme == ENDPOINT_UNIX && !listener->is_inherited &&
           lstat(listener->endpoint.address.un.sun_path, &now) == 0 &&
           now.st_dev == listener->file.st_dev && now.st_ino == listener->file.st_ino;
}

static void listen_again(struct listener *listener, bool was_failing)
{
    int fd = listen_socket_open(&listener->endpoint, &listener->access, 0, &listener->problem);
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

struct listener *listener_open(struct endpoint *endpoint, const struct socket_access *access,
                               listener_accepted *accepted, void *context, struct buffer *error)
{
    int fd = listen_socket_open(endpoint, access, PREDECESSOR_PATIENCE, error);
    if (fd < 0)
        return NULL;
    struct listener *listener = memory_allocate(sizeof *listener);
    *listener = (struct listener){
        .accepted = accepted,
        .context = context,
        .endpoint = *endpoint,
        .access = *access,
        .is_inherited = inherited_has(fd),
        .resume = loop_new_timer(on_resume, listener),
        .check = loop_new_timer(on_check, listener),
    };
    take_socket(listener, fd);
    if (endpoint->scheme == ENDPOINT_UNIX && !listener->is_inherited)
        loop_set_timer(listener->check, CHECK_INTERVAL);
    return listener;
}

static void give_up_port(void *listener)
{
    drop_socket(listener, true);
}

void listener_offer(struct listener *listener)
{
    event_del(listener->check);
    if (owns_file(listener))
        listen_socket_offer_file(&listener->endpoint);
    else if (listener->endpoint.scheme != ENDPOINT_UNIX)
        listener->offer = port_offer_make(listener->fd, give_up_port, listener);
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
    port_offer_free(listener->offer);
    event_free(listener->resume);
    event_free(listener->check);
    buffer_free(&listener->problem);
    free(listener);
}

/* Gets a listening socket: inherited, taken over from a draining csimux, or new. */
#ifndef PROXY_NET_LISTEN_SOCKET_H
#define PROXY_NET_LISTEN_SOCKET_H

#include "proxy/base/loop.h"
#include "proxy/net/endpoint.h"

#include <sys/stat.h>

enum {
    LISTEN_BACKLOG = 4096
};
/* A predecessor that has just been signalled may not have begun its drain yet. */
#define PREDECESSOR_PATIENCE ROUTER_SECOND
#define OWN_GROUP ((gid_t)-1)

/* Who may dial a unix socket. */
struct socket_access {
    mode_t mode;
    gid_t group;
};

/* Returns the socket, and fills in the address and port that it got; or -1, with `error`. Blocks
 * for up to `patience` while another process has the endpoint. */
int listen_socket_open(struct endpoint *endpoint, const struct socket_access *access,
                       router_time patience, struct buffer *error);
/* Marks the socket's file as one that a successor may replace though it is in use. */
void listen_socket_offer_file(const struct endpoint *endpoint);
/* 0 if some process listens on that unix socket; otherwise an errno. */
int listen_socket_knock(const struct endpoint *endpoint);

#endif

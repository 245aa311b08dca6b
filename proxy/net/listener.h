/* A socket that csimux listens on. */
#ifndef NET_LISTENER_H
#define NET_LISTENER_H

#include "proxy/net/listen_socket.h"

struct listener;

/* Takes `fd`. `peer` is NULL for a unix socket. */
typedef void listener_accepted(void *context, int fd, bool is_tls, const struct sockaddr *peer);

/* Hands over each connection. Returns NULL, with `error`, if it cannot listen. A socket file that
 * goes missing is made again. */
struct listener *listener_open(struct endpoint *endpoint, const struct socket_access *access,
                               listener_accepted *accepted, void *context, struct buffer *error);
/* Lets a successor have the endpoint, and goes on accepting until one takes it. */
void listener_offer(struct listener *listener);
/* Why it cannot be dialled; empty if it can. */
bytes listener_problem(const struct listener *listener);
/* Takes the connections already waiting if `accept_waiting`, closes, and removes a socket file. */
void listener_close(struct listener *listener, bool accept_waiting);

#endif

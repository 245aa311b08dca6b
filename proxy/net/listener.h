/* A socket that csimux listens on. */
#ifndef NET_LISTENER_H
#define NET_LISTENER_H

#include "proxy/net/endpoint.h"

struct listener;

/* Takes `fd`. `peer` is NULL for a unix socket. */
typedef void listener_accepted(void *context, int fd, bool is_tls, const struct sockaddr *peer);

/* Returns a listening socket, and fills in the address and port that it got; or -1, with `error`.
 */
int listener_bind(struct endpoint *endpoint, struct buffer *error);

/* 0 if some process listens on that unix socket; otherwise an errno. */
int listener_knock(const struct endpoint *endpoint);

/* Binds likewise, and hands over each connection. Returns NULL, with `error`, if it cannot. A
 * socket file that goes missing is made again. */
struct listener *listener_open(struct endpoint *endpoint, listener_accepted *accepted,
                               void *context, struct buffer *error);
/* Why it cannot be dialled; empty if it can. */
bytes listener_problem(const struct listener *listener);
/* Takes the connections already waiting if `accept_waiting`, closes, and removes a socket file. */
void listener_close(struct listener *listener, bool accept_waiting);

#endif

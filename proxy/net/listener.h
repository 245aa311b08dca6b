/* The sockets that csimux listens on. */
#ifndef PROXY_NET_LISTENER_H
#define PROXY_NET_LISTENER_H

#include "proxy/net/endpoint.h"

/* Returns a listening socket, and fills in the address and port that it got; or -1, with `error`.
 */
int listener_bind(struct endpoint *endpoint, struct buffer *error);

/* Binds, and hands each connection to `client_accept`. */
bool listener_open(struct endpoint *endpoint, struct buffer *error);
/* Takes the connections already waiting if `accept_waiting`, closes, and removes socket files. */
void listeners_close(bool accept_waiting);

#endif

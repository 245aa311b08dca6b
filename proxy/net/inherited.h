/* Listening sockets that systemd made and holds, passed as LISTEN_PID and LISTEN_FDS say. */
#ifndef PROXY_NET_INHERITED_H
#define PROXY_NET_INHERITED_H

#include "proxy/net/endpoint.h"

/* The one that listens at this resolved endpoint, made non-blocking; or -1. */
int inherited_find(const struct endpoint *endpoint);
bool inherited_has(int fd);
/* Fails, with `error`, if one of them is at none of these endpoints: its clients would hang. */
bool inherited_are_all_used(const struct endpoint_list *listen, const struct endpoint *health,
                            struct buffer *error);

#endif

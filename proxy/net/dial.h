/* Connects a socket to the first of an endpoint's addresses that accepts. */
#ifndef PROXY_NET_DIAL_H
#define PROXY_NET_DIAL_H

#include "proxy/net/endpoint.h"

struct dial;

/* Hands over a non-blocking socket, or gives -1 and the problem. The dial is gone by then. */
typedef void dial_ended(void *context, int fd, const char *problem);

/* Never ends at once. It begins at address number `first`, counting round. Only the last address
 * is waited for without limit, so the caller needs a deadline. */
struct dial *dial_start(const struct endpoint *endpoint, const struct endpoint *dns_server,
                        unsigned first, dial_ended *ended, void *context);
void dial_cancel(struct dial *dial); /* takes NULL */

#endif

/* How a draining csimux learns that a successor wants its TCP port. It waits on an abstract unix
 * socket named after the port, which is seen in the same network namespace and leaves no file.
 * Anyone there can take the offer up, which only closes the port a little sooner. */
#ifndef PROXY_NET_PORT_OFFER_H
#define PROXY_NET_PORT_OFFER_H

#include <stdint.h>

struct port_offer;

/* `give_up` is called once, if a successor asks, and must stop `fd` listening. Returns NULL if the
 * port is not this process's to give, or the offer cannot be made. */
struct port_offer *port_offer_make(int fd, void (*give_up)(void *context), void *context);
void port_offer_free(struct port_offer *offer);
/* Asks for the port at every address where it is on offer, and does not wait. */
void port_offer_accept(uint16_t port);

#endif

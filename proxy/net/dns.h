/* One look-up of a host name, through c-ares. Each reads resolv.conf and the hosts file afresh,
 * and asks again over TCP if the answer was cut short. */
#ifndef NET_DNS_H
#define NET_DNS_H

#include "proxy/net/endpoint.h"

struct dns_lookup;

enum {
    DNS_MAX_ADDRESSES = 1024 /* the rest are left out */
};

/* `found` holds the endpoint once for each address, and is borrowed. It is empty if the name has
 * none, and NULL if the look-up failed. The look-up is gone by then. */
typedef void dns_answered(void *context, const struct endpoint_list *found);

/* Never answers at once. `server`, if it has an address, takes the place of resolv.conf. */
struct dns_lookup *dns_look_up(const struct endpoint *endpoint, const struct endpoint *server,
                               dns_answered *answered, void *context);
void dns_cancel(struct dns_lookup *lookup); /* takes NULL */

#endif

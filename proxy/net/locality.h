/* Telling which process an endpoint leads to, in terms that another csimux can compare. What
 * cannot be told is left 0 or empty, which only means fewer proofs. */
#ifndef NET_LOCALITY_H
#define NET_LOCALITY_H

#include "proxy/net/endpoint.h"

void locality_host(char host[ROUTER_HOST_SIZE]);

/* For a unix socket it changes each time that the socket is made, so a successor has its own. A
 * loopback address counts only within its network namespace. */
uint64_t locality_key(const struct endpoint *endpoint);

/* The process behind a connected unix socket; or if this one cannot see it, just this boot. */
void locality_process(int fd, char process[ROUTER_PROCESS_SIZE]);
/* It knows only on that process's own machine. With `was_here`, a reboot since has ended it. */
enum router_place locality_look_for(const char *process, bool was_here);

#endif

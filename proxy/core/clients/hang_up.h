/* --hang-up-after. Kubernetes sidecars give up their lease only when they lose their connection,
 * which behind csimux a dead driver does not bring about. */
#ifndef PROXY_CORE_CLIENTS_HANG_UP_H
#define PROXY_CORE_CLIENTS_HANG_UP_H

#include "proxy/core/clients/client.h"

/* To follow each change of whether some replica takes calls. */
void hang_up_review(struct clients *clients, bool has_usable_replica);
void hang_up_stop(struct clients *clients);

#endif

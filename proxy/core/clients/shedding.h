/* The last defence of memory. Refusing a call frees nothing while its client does not read the
 * refusal, or finish what it began. So past a ceiling, such clients lose their connections. */
#ifndef CORE_CLIENTS_SHEDDING_H
#define CORE_CLIENTS_SHEDDING_H

#include "proxy/core/clients/client.h"

/* Runs as the `shed` of a `struct clients`. */
void shedding_run(struct deferred *deferred);

#endif

/* Asks the orchestrator which volumes, claims and nodes it has for a plugin. */
#ifndef PROXY_STORE_INVENTORY_H
#define PROXY_STORE_INVENTORY_H

#include "proxy/store/orchestrator/draft.h"
#include "proxy/store/orchestrator/orchestrator.h"

struct inventory;

/* Comes exactly once, never before `inventory_read` returns, and not after `orchestrator_close`.
 * The receiver frees the inventory. That is NULL if any part failed or could not be understood,
 * or if nothing is known of the plugin; `problem` is then printable, and holds no token. */
typedef void inventory_done(void *context, struct inventory *inventory, const char *problem);

/* With an empty `volume`, lists them all. Otherwise it gives only the volume with that id, or
 * failing that, with that name or claim name; and all of the nodes. The read is consistent: it has
 * every claim that stood from before this call until its end. It copies both texts, and holds up
 * neither the record nor questions about places. */
void inventory_read(struct orchestrator *orchestrator, bytes plugin, bytes volume,
                    inventory_done *done, void *context);
/* Lists only the volumes that pass, which on Nomad saves a request for each of the others. */
void inventory_read_some(struct orchestrator *orchestrator, bytes plugin, struct sieve sieve,
                         inventory_done *done, void *context);

const struct cluster *inventory_cluster(const struct inventory *inventory);
void inventory_free(struct inventory *inventory); /* takes NULL */

/* Tells Kubernetes of a repair, as an Event on that PersistentVolume. Nomad has no such thing. A
 * failure is only logged. */
void inventory_post_event(struct orchestrator *orchestrator, bytes volume_name, bool succeeded,
                          const char *text);

#endif

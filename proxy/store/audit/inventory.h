/* Asks the orchestrator which volumes, claims and nodes it has for a plugin. */
#ifndef PROXY_STORE_INVENTORY_H
#define PROXY_STORE_INVENTORY_H

#include "proxy/store/orchestrator/orchestrator.h"
#include "routing/repair/cluster.h"

struct inventory;

/* Comes once, never before the read's function returns, and not after `inventory_free` or
 * `orchestrator_close`. `problem` is NULL unless any part failed or could not be understood, or
 * nothing is known of the plugin. It is printable, holds no token, and lasts as the inventory does.
 */
typedef void inventory_done(void *context, struct inventory *inventory, const char *problem);

/* Both copy what they are given, and return an inventory that the caller frees. The read is
 * consistent: it has every claim that stood from before the call until its end. It holds up neither
 * the record nor questions about places, and only a read of all waits for a read of all. */
struct inventory *inventory_read(struct orchestrator *orchestrator, bytes plugin,
                                 const struct cluster_scope *scope, inventory_done *done,
                                 void *context);
/* The nodes, and the volume with that id, or failing that, with that name or claim name. */
struct inventory *inventory_find(struct orchestrator *orchestrator, bytes plugin, bytes id_or_name,
                                 inventory_done *done, void *context);

/* NULL until the read has succeeded. Takes NULL. */
const struct cluster *inventory_cluster(const struct inventory *inventory);
/* Takes NULL. It may come at any time, and cancels a read that has not ended. */
void inventory_free(struct inventory *inventory);

/* Tells Kubernetes of a repair, as an Event on that PersistentVolume. Nomad has no such thing. A
 * failure is only logged. */
void inventory_post_event(struct orchestrator *orchestrator, bytes volume_name, bool succeeded,
                          const char *text);

#endif

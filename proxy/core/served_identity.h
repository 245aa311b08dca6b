/* The answers that csimux gives for the plugin: Probe, and its cached identity. */
#ifndef CORE_SERVED_IDENTITY_H
#define CORE_SERVED_IDENTITY_H

#include "proxy/store/state/saved_file.h"
#include "proxy/wire/identity.h"

struct served_identity {
    struct router *router;
    struct identity identity;
    struct saved_file file;
};

void served_identity_start(struct served_identity *served, struct router *router,
                           const char *state_dir);
void served_identity_stop(struct served_identity *served);
void served_identity_offer(struct served_identity *served, const struct identity *identity,
                           const struct router_replica_view *from);
/* Returns a new reply, or NULL if a replica has to answer. */
struct reply *served_identity_answer(struct served_identity *served,
                                     const struct csi_method *method);

#endif

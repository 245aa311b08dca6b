/* Whether an operator's detach may go. An empty node means every node. */
#ifndef ROUTING_REPAIR_DETACH_H
#define ROUTING_REPAIR_DETACH_H

#include "routing/repair/cluster.h"

/* The driver's word on the volume, beside the node that it is to leave. */
enum detach_sight {
    DETACH_UNSEEN,
    DETACH_THERE,
    DETACH_ELSEWHERE,
    DETACH_NOWHERE
};

struct detach_facts {
    bool claims_are_unread, is_forced;
    size_t claims; /* on any node */
    enum detach_sight sight;
};

struct detach_verdict {
    bool may_go;
    bool is_unread, is_claimed, is_elsewhere; /* the objections, also when they are overruled */
};

/* Stands for the claims as they are, in a `router_consent`. `volume` may be NULL. */
uint64_t detach_digest_claims(const struct cluster_volume *volume, bool are_unread);
struct detach_verdict detach_judge(struct detach_facts facts);
/* Whether a detach from `node` would take the volume from `holder`. */
bool detach_reaches(struct router_bytes node, struct router_bytes holder);
/* The node with that id, or else that name; or NULL. A name that two ids share is ambiguous. */
const struct cluster_node *detach_find_node(const struct cluster *cluster, struct router_bytes word,
                                            bool *is_ambiguous);

#endif

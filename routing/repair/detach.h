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
    size_t claims; /* that object */
    enum detach_sight sight;
};

struct detach_verdict {
    bool may_go;
    bool is_unread, is_claimed, is_elsewhere; /* the objections, also when they are overruled */
};

/* Whether a detach from `node` could take the disk from this claim's workload. Not if the
 * orchestrator has given that up; nor if it waits or has ended on another node, which the detach
 * cannot reach. On Nomad, a job whose attach is refused does both by turns. */
bool detach_is_opposed_by(const struct cluster_claim *claim, struct router_bytes node,
                          bool reaches_any_node);
/* Stands for those claims as they are, in a `router_consent`. `volume` may be NULL. */
uint64_t detach_digest_claims(const struct cluster_volume *volume, bool are_unread,
                              struct router_bytes node, bool reaches_any_node);
struct detach_verdict detach_judge(struct detach_facts facts);
/* Whether a detach from `node` would take the volume from `holder`. */
bool detach_reaches(struct router_bytes node, struct router_bytes holder);

struct detach_node {
    struct router_bytes id; /* empty unless the word is of just one node, whose id is known */
    enum {
        DETACH_NO_SUCH_NODE,
        DETACH_NODE_FOUND,
        DETACH_NODE_AMBIGUOUS,
        DETACH_NODE_HAS_NO_ID
    } is;
};
/* By its id, or else its name, among the cluster's nodes and those of the volumes' claims. */
struct detach_node detach_find_node(const struct cluster *cluster, struct router_bytes word);

#endif

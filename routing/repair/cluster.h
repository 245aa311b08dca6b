/* What the orchestrator knows of one plugin's volumes: all that an audit or a repair is told of it.
 * Ids are the driver's, and names are the ones that people know. What is unknown is empty. */
#ifndef ROUTING_REPAIR_CLUSTER_H
#define ROUTING_REPAIR_CLUSTER_H

#include "routing/base/terms.h"

enum {
    CLUSTER_MAX_VOLUMES = 100000,
    CLUSTER_MAX_CLAIMS = 200000,
    CLUSTER_MAX_NODES = 20000,
};

struct cluster_node {
    struct router_bytes id, name; /* the id is never empty */
};

/* Why a claim that no workload can use has not gone. */
enum cluster_trouble {
    CLUSTER_NO_TROUBLE,
    CLUSTER_NODE_IS_SILENT, /* by the orchestrator's word; its machine may still be writing */
    CLUSTER_NODE_IS_GONE,   /* from the cluster, which says nothing of its machine either */
    CLUSTER_WILL_NOT_GO,    /* its workload ended a minute ago or more, on a node that is well */
};

/* A VolumeAttachment in any state, with or without its node's `volumesInUse` entry, or such an
 * entry alone; on Nomad, an allocation that the volume lists, ended or not. */
struct cluster_claim {
    struct router_bytes node, node_name;
    struct router_bytes holder; /* the job, or the VolumeAttachment */
    /* The orchestrator has yet to hear that the attach succeeded, and has not begun to undo it. */
    bool is_pending;
    bool
        is_expected; /* by a kubelet that is alive, though it has no attachment, or that is going */
    bool is_attached;             /* it has heard so, and has not begun to undo it */
    bool is_in_use;               /* its workload runs, or is about to */
    bool is_stale;                /* its trouble is worth a finding */
    enum cluster_trouble trouble; /* from the first sign, and so before it is stale */
    /* In seconds since 1970, or 0: since when, and by when the orchestrator ends it unaided. */
    int64_t trouble_since, trouble_ends;
    struct router_bytes
        release_command; /* the orchestrator's own, if a safe one ends the trouble */
    enum {
        CLUSTER_RELEASE_DETACHES,
        CLUSTER_DETACH_FIRST,
        CLUSTER_DETACH_AFTER, /* the machine may be gone, and the detach fail for that */
    } detach_step;
};

/* One for each id, however many times that is registered. */
struct cluster_volume {
    struct router_bytes id;
    struct router_bytes name;       /* the Nomad volume's id, or the PersistentVolume */
    struct router_bytes claim_name; /* the PersistentVolumeClaim, as NAMESPACE/NAME */
    struct router_bytes twin_name;  /* if the id is registered more than once, another's name */
    struct router_bytes secret;     /* the Secret that its attaches use, as NAMESPACE/NAME */
    const struct cluster_claim *claims;
    size_t claim_count;
    bool is_multi_node; /* its access modes let several nodes have it */
};

/* It is whole, or it is not given at all. */
struct cluster {
    const struct cluster_node *nodes; /* those that the cluster has now, and that run the plugin */
    size_t node_count;
    const struct cluster_volume *volumes; /* sorted by id: by size, and then by memcmp */
    size_t volume_count;
};

/* How much of it to read. Each has all the nodes. */
struct cluster_scope {
    enum {
        CLUSTER_ALL,
        CLUSTER_SOME,  /* the volumes with these ids, which may repeat */
        CLUSTER_NODES, /* no volume; and a node may lack its name, or have just left */
    } has;
    const struct router_bytes *ids;
    size_t count;
};

static inline bool cluster_claim_waits(const struct cluster_claim *claim)
{
    return claim->is_pending || claim->is_expected;
}

/* Some drivers give an id back in a letter case of their own. */
bool cluster_ids_alike(struct router_bytes one, struct router_bytes other);
/* Each of these gives NULL if there is none. A node's id need only be alike. */
const struct cluster_volume *cluster_find_volume(const struct cluster *cluster,
                                                 struct router_bytes id);
const struct cluster_node *cluster_find_node(const struct cluster *cluster, struct router_bytes id);
const struct cluster_claim *cluster_find_claim(const struct cluster_volume *volume,
                                               struct router_bytes node);

#endif

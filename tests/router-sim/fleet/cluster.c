/* What the orchestrator has on record: its nodes, its volumes, and the claims on them. */
#include "tests/router-sim/fleet/csimux.h"

struct snapshot {
    struct cluster is;
    struct cluster_node nodes[MAX_NODES];
    struct cluster_volume volumes[MAX_VOLUMES];
    struct cluster_claim claims[MAX_VOLUMES][MAX_NODES];
};

void claim_note_wanted(struct operation operation)
{
    attachment_of(operation)->claim = adds(operation) ? CLAIM_PENDING : CLAIM_LEAVING;
}

void claim_note_achieved(const struct frame *ok)
{
    struct operation operation = ok->work->request.operation;
    struct attachment *attachment = attachment_of(operation);
    attachment->claim = adds(operation) ? CLAIM_MET : CLAIM_NONE;
    attachment->met_at = sim.now + (fleet.has_claims ? random_between(0, SECOND) : 0);
    attachment->last_ok = ok->attempt;
}

void claim_drop(struct operation operation)
{
    trace("orchestrator drops the claim on v%d from n%d, with no detach", operation.volume,
          operation.node);
    attachment_of(operation)->claim = CLAIM_NONE;
    promise_release(operation);
    if (!fleet.node_deleted[operation.node] && chance(6)) {
        trace("n%d is deleted from the cluster", operation.node);
        fleet.node_deleted[operation.node] = sim.now;
    } else if (!fleet.deregistered[operation.volume] && chance(3)) {
        trace("v%d is deregistered, and is someone else's from now on", operation.volume);
        fleet.deregistered[operation.volume] = sim.now;
    }
}

static size_t list_claims(int volume, struct cluster_claim *claims)
{
    size_t count = 0;
    for (int node = 0; node < MAX_NODES; node++) {
        enum claim claim = fleet.attachments[volume][node].claim;
        if (claim == CLAIM_MET && during(fleet.attachments[volume][node].met_at))
            claim = CLAIM_PENDING;
        if (claim != CLAIM_NONE)
            claims[count++] = (struct cluster_claim){.node = name_of_node(node),
                                                     .is_pending = claim == CLAIM_PENDING,
                                                     .is_attached = claim == CLAIM_MET,
                                                     .is_in_use = claim != CLAIM_LEAVING};
    }
    return count;
}

struct cluster *cluster_snapshot(unsigned volumes)
{
    struct snapshot *shot = fleet_allocate(sizeof *shot);
    shot->is = (struct cluster){.nodes = shot->nodes, .volumes = shot->volumes};
    for (int node = 0; node < MAX_NODES; node++) {
        if (!fleet.node_deleted[node])
            shot->nodes[shot->is.node_count++].id = name_of_node(node);
    }
    for (int volume = 0; volume < MAX_VOLUMES; volume++) {
        if (!fleet.deregistered[volume] && volumes >> volume & 1)
            shot->volumes[shot->is.volume_count++] =
                (struct cluster_volume){.id = name_of_volume(volume),
                                        .claims = shot->claims[volume],
                                        .is_multi_node = fleet.multi_attach,
                                        .claim_count = list_claims(volume, shot->claims[volume])};
    }
    return &shot->is;
}

/* A client's call that could take a disk from a workload goes the way of a repair: it is entered,
 * and sent only if the claims then allow it. */
#include "routing/repair/detach.h"
#include "routing/repair/private.h"

/* Nomad may detach for an allocation a moment before it records that this has ended. And a claim
 * still waits for a moment after its attach has succeeded. */
#define TIME_TO_RECORD ROUTER_SECOND

void vetting_begin(struct audit *audit)
{
    struct repair *repair = repair_new(audit, (struct router_bytes){0}, true);
    holder_vet_next(audit->calls, &repair->detach);
    bytes_assign(audit->base, &repair->view.volume, holder_request(&repair->detach)->volume);
    repair_need(audit, repair, NEEDS_CLAIMS);
}

static void name_claim(struct router_objection *objection, const struct cluster_claim *claim)
{
    objection->holder = claim->holder;
    objection->node = claim->node_name.size ? claim->node_name : claim->node;
}

/* --force overrules the claims that the operator was shown, and no others. */
static bool objects_to_operator(const struct audit *audit, const struct router_request *request,
                                const struct cluster_volume *volume,
                                struct router_objection *objection)
{
    bool is_wide = audit->base->traits.whole_volume;
    uint64_t claims = detach_digest_claims(volume, objection->problem, request->node, is_wide);
    for (size_t i = 0; volume && i < volume->claim_count; i++) {
        if (detach_is_opposed_by(&volume->claims[i], request->node, is_wide)) {
            objection->is = ROUTER_CLAIMED_SINCE_CONSENT;
            name_claim(objection, &volume->claims[i]);
        }
    }
    return claims && claims != request->consent.claims;
}

static bool has_waiter(const struct cluster_volume *volume)
{
    for (size_t i = 0; volume && i < volume->claim_count; i++) {
        if (cluster_claim_waits(&volume->claims[i]))
            return true;
    }
    return false;
}

static bool objects_for_twin(const struct audit *audit, const struct router_request *request,
                             const struct cluster_volume *volume,
                             struct router_objection *objection)
{
    if (!volume || !volume->twin_name.size)
        return objection->problem && ledger_knows_of_twins(audit->ledger, request->volume);
    objection->name = volume->name;
    objection->twin_name = volume->twin_name;
    bool is_delete = request->kind == ROUTER_DELETE;
    objection->is = is_delete ? ROUTER_TWIN_IS_REGISTERED : ROUTER_TWIN_IS_IN_USE;
    for (size_t i = 0; !is_delete && i < volume->claim_count; i++) {
        const struct cluster_claim *claim = &volume->claims[i];
        if (claim->is_in_use && (audit->base->traits.whole_volume || !claim->node.size ||
                                 detach_reaches(request->node, claim->node))) {
            name_claim(objection, claim);
            return true;
        }
    }
    return is_delete;
}

void vetting_take_claims(struct audit *audit, struct repair *repair, const struct cluster *cluster,
                         const char *problem)
{
    const struct router_request *request = holder_request(&repair->detach);
    const struct cluster_volume *volume = cluster_find_volume(cluster, repair->view.volume);
    struct router_objection objection = {.is = ROUTER_CLAIMS_UNREAD, .problem = problem};
    bool objects =
        request && (request->consent.life ? objects_to_operator(audit, request, volume, &objection)
                                          : objects_for_twin(audit, request, volume, &objection));
    bool may_be_behind = objects ? objection.is == ROUTER_TWIN_IS_IN_USE
                                 : request && request->consent.life && has_waiter(volume);
    if (may_be_behind && !repair->not_before) {
        repair->not_before = audit->base->now + TIME_TO_RECORD;
        repair_need(audit, repair, NEEDS_CLAIMS);
        return;
    }
    holder_end_vetting(audit->calls, &repair->detach, objects ? &objection : NULL);
    repair_free(audit, repair);
}

/* The second step, and the ways in which csimux or the operator cut it short. */
#include "tests/router-sim/fleet/watch.h"

#define TIME_TO_FINISH (2 * SECOND)
#define TIME_TO_PROVE (15 * SECOND)

void check_not_let_go(const struct work *work)
{
    const struct history *history = fronts_attempt(work)->history;
    require(!history || !history->is_said_let_go || fleet.exporter_expired <= sim.now ||
                !could_pull(work->request.operation),
            SETTLING, "a driver began a call that it was said to have let go of");
}

void check_loss_is_heeded(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    router_time lost = call->csimux->found_record_lost;
    require(kind_of(call) != ROUTER_PUBLISH || !is_front(call->csimux) || !lost ||
                fleet.has_unfenced_all || call->csimux->config->all_fences_expire ||
                (fleet.exporter_config.home == ROUTER_IN_STORE &&
                 fleet.exporter_config.all_fences_expire),
            FENCING, "an attach was sent after the record was lost, on nobody's word");
}

/* While the disk is still there, no later detach can have succeeded. */
void check_provider_is_heeded(const struct attempt *attempt)
{
    struct operation attach = attempt->call->request.operation;
    const struct csimux *csimux = attempt->link->csimux;
    if (attach.kind != ROUTER_PUBLISH || csimux->config->all_fences_expire ||
        !attachment_of(attach)->attached)
        return;
    const struct work *work;
    TAILQ_FOREACH (work, &fleet.under_way, in_provider) {
        const struct attempt *told = work->extended_for;
        require(!told || told->link->csimux != csimux || told->answered == ROUTER_NEVER ||
                    told->reply.code != ROUTER_ABORTED ||
                    attachment_of(work->request.operation) != attachment_of(attach) ||
                    attachment_of(attach)->changed_by->carried_out > work->let_go,
                SETTLING, "an attach was sent while the provider said that a detach was under way");
    }
}

void check_settled(const struct csimux *csimux, const struct router_fence_view *fence)
{
    if (fence->kind == ROUTER_CREATE)
        return;
    const struct attempt *attempt = history_of(fence->id)->attempt;
    const struct work *work = attempt ? attempt->reply.work : NULL;
    FOREACH_LINK (link, csimux) {
        require(!work || work->socket->process->dead || link->key != fence->route->at.key ||
                    !link->key || !link->handle || link->state != ROUTER_SILENT,
                SETTLING, "time counted while the driver was silent");
    }
}

void finishing_note_end(const struct attempt *attempt, enum router_end how)
{
    int code = attempt->reply.code;
    struct operation operation = attempt->call->request.operation;
    if (attempt->call->finishes && how == ROUTER_END_ANSWERED && code != ROUTER_OK &&
        code != ROUTER_ABORTED)
        attempt->link->csimux->gave_up_finishing[operation.volume][operation.node] =
            attempt->written;
}

void check_finishing_is_due(const struct caller *detach)
{
    struct operation operation = detach->request.operation;
    router_time gave_up = detach->csimux->gave_up_finishing[operation.volume][operation.node];
    sim.sightings[SAW_FINISHING]++;
    activity_of(operation)->was_finished = true;
    require(!gave_up || activity_of(operation)->detached_at + TIME_TO_FINISH >= gave_up ||
                fleet.front_count > 1,
            FINISHING, "a detach was finished again, after a try with no verdict");
}

void check_finishing_was_tried(const struct caller *attach, const struct router_fence_view *fence)
{
    const struct csimux *csimux = attach->csimux;
    if (!fleet.driver->keeps_order || !fence->let_go || fence->kind != ROUTER_UNPUBLISH ||
        !is_front(csimux) || csimux->plugin == FOREIGN_PLUGIN || csimux->config->may_have_peers)
        return;
    const struct activity *activity = activity_of(attach->request.operation);
    bool was_sent_again = activity->detached_at > fence->since; /* by the orchestrator */
    require(activity->was_finished || was_sent_again || !is_calm_since(fence->since) ||
                fence->id.front != csimux->config->life,
            FINISHING, "an attach waited for a provider that keeps order, and nothing was done");
}

struct search {
    struct operation detach;
    bool found;
};

static void find_unfinished(void *context, const struct router_suspect_view *suspect)
{
    struct search *search = context;
    struct operation attach = operation_named(ROUTER_PUBLISH, suspect->volume, suspect->node);
    search->found |= suspect->cause == ROUTER_PUBLISH_UNFINISHED &&
                     attach.volume == search->detach.volume &&
                     names_node(search->detach, attach.node);
}

bool lists_unfinished(const struct csimux *csimux, struct operation detach)
{
    struct search search = {detach, false};
    router_each_suspect(csimux->router, SIZE_MAX, find_unfinished, &search);
    return search.found;
}

/* The cases in which the manual says that no proof can come. */
static bool is_beyond_proof(const struct csimux *csimux, const struct router_fence_view *fence)
{
    const struct router_location *at = &fence->route->at;
    bool is_direct = !at->exporter && !at->process[0];
    return !fleet.has_defaults || fleet.has_damaged_a_file || fleet.store.knows_no_pods ||
           (at->exporter && fleet.has_lost_a_seat) ||
           (is_direct && fence->id.front != csimux->config->life) ||
           place_went_unseen(fence->route);
}

/* It then says nothing of the same call's earlier attempts. */
static bool exporter_has_in_hand(struct operation operation)
{
    FOREACH_SERVICE (service) {
        const struct csimux *csimux =
            service->replica && service->process ? service->process->state : NULL;
        for (const struct caller *call = csimux ? TAILQ_FIRST(&csimux->calls) : NULL; call;
             call = TAILQ_NEXT(call, in_calls)) {
            if (same_operation(call->request.operation, operation))
                return true;
        }
    }
    return false;
}

bool check_operator_is_needed(const struct csimux *csimux, const struct router_fence_view *fence)
{
    struct history *history = history_of(fence->id);
    if (history->attempt && history->attempt->stream)
        return false;
    struct operation operation = operation_named(fence->kind, fence->volume, fence->node);
    if (!history->stuck_since || !is_calm_since(history->stuck_since) ||
        exporter_has_in_hand(operation))
        history->stuck_since = sim.now;
    bool awaits_deadline = history->attempt && !fence->route->at.exporter &&
                           !fence->route->at.process[0] &&
                           !history->attempt->link->csimux->process->dead;
    if (during(history->stuck_since + TIME_TO_PROVE +
               (awaits_deadline ? history->attempt->times_out - history->attempt->written : 0)))
        return false;
    sim.sightings[SAW_OPERATOR_NEEDED] = 1;
    require(is_beyond_proof(csimux, fence), PROOF_IS_SOUGHT,
            "with default flags, a fence needs the operator for no stated reason");
    return true;
}

/* When an attempt may be given up, and what its fence then holds back. */
#include "tests/router-sim/fleet/watch.h"

#define TIME_TO_STRAND (3 * SECOND)
#define SEARCH_GAP (110 * MS)

static bool has_timed_out(const struct attempt *attempt)
{
    return sim.now >= attempt->times_out - CLOCK_SLACK;
}

/* Heartbeats do not cover an old connection, so its own silence has to tell. */
static bool is_stranded(const struct attempt *attempt)
{
    return attempt->channel->retired &&
           (attempt->was_silenced || !during(attempt->channel->quiet_since + TIME_TO_STRAND));
}

bool is_in_doubt(const struct attempt *attempt)
{
    return attempt->written != ROUTER_NEVER && (attempt->is_broken || attempt->is_silenced ||
                                                has_timed_out(attempt) || is_stranded(attempt));
}

bool has_to_end(const struct attempt *attempt)
{
    return attempt->is_broken || has_timed_out(attempt) || is_stranded(attempt) ||
           other_is_usable(attempt->link);
}

static bool could_undo(struct operation late, const struct caller *call, bool whole_volume,
                       bool let_go)
{
    struct operation newer = call->request.operation;
    if (activity_of(late) != activity_of(newer))
        return false;
    if (is_provisioning(late))
        return late.kind == ROUTER_CREATE && newer.kind == ROUTER_DELETE;
    if (!is_attachment(newer))
        return false;
    bool same_node = call->is_repair || names_node(late, newer.node) || newer.node == ALL_NODES;
    return same_node ? late.kind != newer.kind && !(let_go && adds(late))
                     : whole_volume && adds(newer);
}

static bool shares_a_list(struct operation late, const struct caller *call)
{
    struct operation newer = call->request.operation;
    return fleet.driver->writes_lists && is_front(call->csimux) && is_attachment(late) &&
           is_attachment(newer) && late.node == newer.node && !same_operation(late, newer);
}

struct search {
    const struct caller *call;
    router_time set_by;
    bool found, may_have;
};

static void find_blocking(void *context, const struct router_fence_view *fence)
{
    struct search *search = context;
    const struct caller *call = search->call;
    const struct csimux *csimux = call->csimux;
    /* An exporter leaves other fronts' entries to the one that relayed the call. */
    if (fence->since > search->set_by ||
        (!is_front(csimux) && csimux->config->home == ROUTER_IN_STORE &&
         (fence->id.front != csimux->config->life || fence->is_for_loss)))
        return;
    if (!is_front(csimux) && fence->let_go) /* and whether the provider has settled */
        return;
    if (is_any_disk(fence->volume)) {
        search->found |= kind_of(call) == (fence->is_for_loss ? ROUTER_PUBLISH : ROUTER_DELETE);
        search->may_have |= fleet.driver->writes_lists && kind_of(call) == ROUTER_UNPUBLISH;
        return;
    }
    struct operation late = operation_named(fence->kind, fence->volume, fence->node);
    search->found |= could_undo(late, call,
                                fence->whole_volume ||
                                    (reaches_moved_disks() && csimux->plugin != FOREIGN_PLUGIN),
                                fence->let_go);
    search->may_have |= shares_a_list(late, call);
}

static struct search search_fences(const struct caller *call, router_time set_by)
{
    struct search search = {.call = call, .set_by = set_by};
    if (router_stats(call->csimux->router)->fences)
        router_each_fence(call->csimux->router, SIZE_MAX, find_blocking, &search);
    return search;
}

bool meets_fence(const struct caller *call, router_time set_by)
{
    return search_fences(call, set_by).found;
}

static void find_sharing_a_list(void *context, const struct router_call_view *view)
{
    struct search *search = context;
    const struct caller *other = view->request;
    search->may_have |= view->replica && shares_a_list(other->request.operation, search->call);
}

static bool could_make_again(struct operation late, const struct caller *call)
{
    return late.kind == ROUTER_CREATE && attachment_of(late)->changed_by &&
           could_undo(late, call, false, false);
}

/* A create that still runs, or whose entry is being written, holds back a delete once the same
 * create has succeeded. So does a call on another process, where each writes a node's whole list.
 */
bool is_fenced(const struct caller *call)
{
    const struct attempt *other;
    TAILQ_FOREACH (other, &call->csimux->held, in_held) {
        struct operation late = other->call->request.operation;
        if (could_make_again(late, call))
            return true;
        if (late.kind == ROUTER_CREATE && kind_of(call) == ROUTER_DELETE &&
            call->csimux->has_fenced_every_delete)
            return true;
    }
    const struct caller *unsent;
    TAILQ_FOREACH (unsent, &call->csimux->calls, in_calls) {
        if ((unsent->wait == ROUTER_WAIT_LEDGER || unsent->wait == ROUTER_WAIT_STORE) &&
            could_make_again(unsent->request.operation, call))
            return true;
    }
    struct search search = search_fences(call, sim.now);
    if (fleet.driver->writes_lists)
        router_each_call(call->csimux->router, SIZE_MAX, find_sharing_a_list, &search);
    return search.found || search.may_have;
}

/* A fence that is younger than the decision is that of a call which it could run beside. */
void check_passes_no_fence(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    bool may_be_news = fleet.multi_node || waits_for_ledger(call);
    require(!meets_fence(call, may_be_news ? decided_since(call) - 1 : sim.now), FENCING,
            "a call passed a fence");
}

/* An exporter gives a call up when its front does. */
void check_fence_set(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    if (!is_front(call->csimux) && !call->callers)
        return;
    require(is_in_doubt(attempt), NO_OVERLAP, "an attempt was left, though not in doubt");
    require(has_to_end(attempt), FENCING, "a call in doubt was moved with nowhere to go");
}

void check_may_be_cancelled(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    if (call->csimux->shutting_down || kind_of(call) == ROUTER_CREATE)
        return;
    if (!is_attachment(call->request.operation))
        require(!call->callers || (is_in_doubt(attempt) && has_to_end(attempt)), CANCELLATION,
                "a running call was taken from its caller");
    else if (attempt->is_fence)
        require(attempt->fence_is_over ||
                    (is_shared(call->csimux) && attempt->fenced_at == sim.now),
                FENCING, "an attempt in doubt was dropped while its fence stood");
    else /* another front had word that its driver has let go */
        require(is_shared(call->csimux) && is_in_doubt(attempt), CANCELLATION,
                "an attach or detach was cancelled with no fence");
}

void check_may_be_interrupted(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    require(attempt->is_fence ? attempt->like_succeeded || has_timed_out(attempt) : !call->callers,
            CANCELLATION, "a call was interrupted while its answer could be of use");
    require(outlives_callers(call->request.operation), CANCELLATION,
            "a call that leaves no fence was interrupted");
}

static void count_own(void *count, const struct router_fence_view *fence)
{
    const struct attempt *attempt = history_of(fence->id)->attempt;
    *(size_t *)count +=
        fence->replica && fence->kind != ROUTER_CREATE && attempt && attempt->is_fence;
}

void check_own_fences(struct csimux *csimux)
{
    size_t fences = 0, listed = 0;
    const struct attempt *attempt;
    TAILQ_FOREACH (attempt, &csimux->held, in_held) {
        if (!attempt->is_fence)
            continue;
        fences += kind_of(attempt->call) != ROUTER_CREATE;
        bool expires = csimux->config->all_fences_expire ||
                       (is_front(csimux) && !could_pull(attempt->call->request.operation));
        require(!expires ||
                    sim.now <= attempt->fenced_at + csimux->config->fence_timeout + SEARCH_GAP,
                FENCING, "a fence outlasted its time");
        require(attempt->is_broken ||
                    (sim.now <= attempt->times_out &&
                     !(attempt->like_succeeded && is_attachment(attempt->call->request.operation))),
                CANCELLATION, "an attempt in doubt was not called off");
    }
    if (fences)
        router_each_fence(csimux->router, SIZE_MAX, count_own, &listed);
    require(listed == fences, FENCING, "the fences are not the attempts left in doubt");
}

/* When an attempt may be given up, and what its fence then holds back. */
#include "tests/router-sim/fleet/watch.h"

#define TIME_TO_STRAND (3 * SECOND)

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

static bool covers_volume(const struct csimux *csimux)
{
    return csimux->config->fence_scope == ROUTER_SCOPE_VOLUME;
}

static bool could_undo(struct operation late, const struct caller *call, bool whole_volume)
{
    struct operation newer = call->request.operation;
    if (activity_of(late) != activity_of(newer))
        return false;
    if (is_provisioning(late))
        return late.kind == ROUTER_CREATE && newer.kind == ROUTER_DELETE;
    if (!is_attachment(newer))
        return false;
    bool same_node = call->is_repair || names_node(late, newer.node) || newer.node == ALL_NODES;
    return same_node ? late.kind != newer.kind : whole_volume && adds(newer);
}

struct search {
    const struct caller *call;
    router_time set_by;
    bool found;
};

static void find_blocking(void *context, const struct router_fence_view *fence)
{
    struct search *search = context;
    const struct csimux *csimux = search->call->csimux;
    /* An exporter leaves other fronts' entries to the one that relayed the call. */
    if (!is_front(csimux) && csimux->config->home == ROUTER_IN_STORE && !fence->replica)
        return;
    if (is_any_disk(fence->volume)) {
        search->found |= fence->since <= search->set_by && kind_of(search->call) == ROUTER_DELETE;
        return;
    }
    search->found |= fence->since <= search->set_by &&
                     could_undo(operation_named(fence->kind, fence->volume, fence->node),
                                search->call, fence->whole_volume || covers_volume(csimux));
}

bool meets_fence(const struct caller *call, router_time set_by)
{
    struct search search = {call, set_by, false};
    if (router_stats(call->csimux->router)->fences)
        router_each_fence(call->csimux->router, SIZE_MAX, find_blocking, &search);
    return search.found;
}

static bool repeat_could_undo(const struct caller *repeated, const struct caller *call)
{
    return could_undo(repeated->request.operation, call,
                      repeated->is_repair || covers_volume(call->csimux));
}

static void find_entered_repeat(void *context, const struct router_call_view *view)
{
    struct search *search = context;
    search->found |=
        view->repeat && view->replica && repeat_could_undo(view->request, search->call);
}

/* A repeat may hold back its opposite after its own fence has gone. So does a create that still
 * runs, once the same create has succeeded through another front. */
bool is_fenced(const struct caller *call)
{
    const struct attempt *other;
    TAILQ_FOREACH (other, &call->csimux->held, in_held) {
        if (kind_of(other->call) == ROUTER_CREATE && is_shared(call->csimux) &&
            attachment_of(other->call->request.operation)->changed_by &&
            could_undo(other->call->request.operation, call, false))
            return true;
    }
    struct search search = {.call = call};
    router_each_call(call->csimux->router, SIZE_MAX, find_entered_repeat, &search);
    return search.found || meets_fence(call, sim.now);
}

/* A fence that is younger than the decision is that of a call which it could run beside. */
void check_passes_no_fence(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    bool may_have_company = fleet.multi_node || attempt->is_repeat;
    require(!meets_fence(call, may_have_company ? decided_since(call) : sim.now), FENCING,
            "a call passed a fence");
}

/* An exporter gives a call up when its front does, and a repeat may stop with its own fence. */
void check_fence_set(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    if (attempt->is_repeat || (!is_front(call->csimux) && !call->callers))
        return;
    require(is_in_doubt(attempt), NO_OVERLAP, "an attempt was left, though not in doubt");
    require(has_to_end(attempt), FENCING, "a call in doubt was moved with nowhere to go");
}

/* One fence can stand for the attempts of a call that have no stream on one connection. */
static const struct attempt *superseder_of(const struct attempt *attempt)
{
    const struct attempt *newer = attempt;
    while (!attempt->stream && (newer = TAILQ_NEXT(newer, in_held))) {
        if (newer->channel == attempt->channel && !newer->stream &&
            same_operation(newer->call->request.operation, attempt->call->request.operation))
            return newer;
    }
    return NULL;
}

void check_may_be_cancelled(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    const struct csimux *csimux = call->csimux;
    const struct attempt *newer =
        attempt->is_fence && !attempt->fence_is_over ? superseder_of(attempt) : NULL;
    if (newer)
        attempt->history->superseded_by = newer->history;
    if (csimux->shutting_down || kind_of(call) == ROUTER_CREATE)
        return;
    if (!is_attachment(call->request.operation))
        require(!call->callers || (is_in_doubt(attempt) && has_to_end(attempt)), CANCELLATION,
                "a running call was taken from its caller");
    else if (attempt->is_fence)
        require(attempt->fence_is_over || newer, FENCING,
                "an attempt in doubt was dropped while its fence stood");
    else
        require(kind_of(call) == ROUTER_PUBLISH && !covers_volume(csimux) &&
                    (is_front(csimux) ? has_timed_out(attempt) && responds(attempt->link)
                                      : !call->callers),
                CANCELLATION, "a detach was cancelled with no fence, or an attach too soon");
}

void check_may_be_interrupted(const struct attempt *attempt)
{
    const struct caller *call = attempt->call;
    require(attempt->is_repeat || !call->callers, CANCELLATION,
            "a running call was interrupted while a caller waited");
    require(kind_of(call) == ROUTER_CREATE || kind_of(call) == ROUTER_UNPUBLISH ||
                (kind_of(call) == ROUTER_PUBLISH &&
                 (attempt->is_repeat || covers_volume(call->csimux))),
            CANCELLATION, "a call that leaves no fence was interrupted");
}

static void count_own(void *count, const struct router_fence_view *fence)
{
    *(size_t *)count += fence->replica && fence->kind != ROUTER_CREATE;
}

void check_own_fences(struct csimux *csimux)
{
    size_t fences = 0, listed = 0;
    const struct attempt *attempt;
    TAILQ_FOREACH (attempt, &csimux->held, in_held) {
        if (!attempt->is_fence)
            continue;
        fences += kind_of(attempt->call) != ROUTER_CREATE;
        require(sim.now <= attempt->fenced_at + csimux->config->fence_timeout, FENCING,
                "a fence outlasted its time");
    }
    if (fences)
        router_each_fence(csimux->router, SIZE_MAX, count_own, &listed);
    require(listed == fences, FENCING, "the fences are not the attempts left in doubt");
}

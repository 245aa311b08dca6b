/* Which of a volume's calls may run, and which may be joined. They go in order and one at a time,
 * except that a multi-node volume's attaches and detaches for different nodes go side by side. */
#include "routing/calls/private.h"

static bool is_for_one_of_many(const struct volume *volume, const struct router_request *request)
{
    if (!request->node.size || is_own(request) || is_remedy(request))
        return false;
    return request->kind == ROUTER_PUBLISH
               ? request->multi_node || !SAFEGUARD(single_node_goes_alone)
               : request->kind == ROUTER_UNPUBLISH && volume->multi_node;
}

static bool may_overlap_any(const struct call *call)
{
    return SAFEGUARD(overlap) && !call->goes_alone &&
           is_for_one_of_many(call->volume, &call->request);
}

static bool may_overlap(const struct call *call, const struct router_request *other)
{
    return may_overlap_any(call) && is_for_one_of_many(call->volume, other) &&
           (!bytes_equal(call->request.node, other->node) ||
            (other->kind != call->request.kind && !SAFEGUARD(one_node_keeps_order)));
}

/* The nearest call, from `last` back, that `request` has to follow. */
static struct call *call_to_follow(struct call *last, const struct router_request *request)
{
    while (last && may_overlap(last, request))
        last = TAILQ_PREV(last, call_queue, in_volume);
    return last;
}

bool queue_lets_start(const struct call *call)
{
    if (!call->volume)
        return true;
    struct call *before = TAILQ_PREV(call, call_queue, in_volume);
    if (may_overlap_any(call))
        return !call_to_follow(before, &call->request);
    return !before && !call->volume->running;
}

static bool is_identical(const struct call *call, const struct router_request *request)
{
    return leaves_fence(request->kind) && call->request.kind == request->kind && !is_own(request) &&
           !is_own(&call->request) && !is_remedy(request) && !is_remedy(&call->request) &&
           call->request.relayed == request->relayed &&
           call->request.multi_node == request->multi_node &&
           call->request.ticket.process == request->ticket.process &&
           call->request.ticket.follows_its_like == request->ticket.follows_its_like &&
           bytes_equal(call->request.node, request->node) &&
           bytes_equal(call->request.fingerprint, request->fingerprint);
}

/* An exporter does not see all calls. Where a detach from any node takes the disk, one may have
 * done so since this attach succeeded. And an attach may have landed since this detach looked. */
static bool may_have_old_news(const struct calls *calls, const struct call *call)
{
    if (!call->request.relayed || !is_written(call->attempt))
        return false;
    if (call->request.kind == ROUTER_PUBLISH)
        return calls->base->traits.whole_volume;
    return call->request.ticket.is_early || entry_follows_an_attach(call->attempt->entry);
}

/* Joining any call before that one would jump over it. */
struct call *queue_call_to_join(const struct calls *calls, struct call *last,
                                const struct router_request *request)
{
    struct call *call = call_to_follow(last, request);
    while (!SAFEGUARD(joining_only_the_last) && call && !is_identical(call, request))
        call = TAILQ_PREV(call, call_queue, in_volume);
    return call && is_identical(call, request) && !may_have_old_news(calls, call) ? call : NULL;
}

bool queue_waits_behind(const struct call *call)
{
    const struct call *behind = call;
    while ((behind = TAILQ_NEXT(behind, in_volume))) {
        bool about_to_merge = pass_is_shared(behind->pass) && is_identical(behind, &call->request);
        if (!about_to_merge && !behind->attempt &&
            (behind->goes_alone || !may_overlap(call, &behind->request)))
            break;
    }
    return behind != NULL;
}

static bool is_ahead_on_node(const struct calls *calls, const struct call *call)
{
    if (is_remedy(&call->request))
        return call->attempt && call->attempt->stream;
    return calls->base->traits.one_per_node &&
           (call->attempt || call->wait == ROUTER_WAIT_NODE || call->wait == ROUTER_WAIT_LEDGER ||
            call->wait == ROUTER_WAIT_PAUSE);
}

/* Remedies go one at a time. Where the node takes no more than that, they also go last. */
bool queue_gives_turn(const struct calls *calls, const struct call *remedy)
{
    const struct call *each = remedy->request.node.size ? TAILQ_FIRST(&calls->all) : NULL;
    while (each &&
           !(each != remedy && is_attachment(each->request.kind) && is_ahead_on_node(calls, each) &&
             bytes_equal(each->request.node, remedy->request.node)))
        each = TAILQ_NEXT(each, in_calls);
    return !each || !SAFEGUARD(remedies_take_turns);
}

void queue_wake(struct calls *calls, struct call *call)
{
    for (; call; call = TAILQ_NEXT(call, in_volume)) {
        if (!call->attempt)
            call_wake(calls, call);
        if (!may_overlap_any(call))
            break;
    }
}

void queue_wake_all(struct calls *calls, const struct volume *volume)
{
    struct call *call;
    TAILQ_FOREACH (call, &volume->queue, in_volume) {
        if (!call->attempt)
            call_wake(calls, call);
    }
}

void queue_note_started(struct router_attempt *attempt)
{
    struct volume *volume = attempt->call->volume;
    if (!volume || ++volume->running == 1)
        return;
    attempt->had_company = true;
    /* With more than two, the others know already. */
    const struct call *call = volume->running == 2 ? TAILQ_FIRST(&volume->queue) : NULL;
    for (; call; call = TAILQ_NEXT(call, in_volume)) {
        if (call->attempt)
            call->attempt->had_company = true;
    }
}

void queue_note_stopped(struct calls *calls, const struct call *call)
{
    struct volume *volume = call->volume;
    if (volume && --volume->running == 0 && TAILQ_FIRST(&volume->queue) != call)
        call_wake(calls, TAILQ_FIRST(&volume->queue)); /* it may have been waiting to go alone */
    bool frees_node = calls->awaiting_node && is_attachment(call->request.kind);
    for (struct call *each = frees_node ? TAILQ_FIRST(&calls->all) : NULL; each;
         each = TAILQ_NEXT(each, in_calls)) {
        if (each->wait == ROUTER_WAIT_NODE && bytes_equal(each->request.node, call->request.node))
            call_wake(calls, each);
    }
}

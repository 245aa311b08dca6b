/* A fence with no stream left to watch lifts when the same call succeeds on the same replica. So
 * the router repeats the call itself. A repeat is entered like any call, and like any call it is
 * stale once its opposite has been. */
#include "routing/calls/private.h"

#define FIRST_DELAY (500 * ROUTER_MILLISECOND)
#define REVIEW_INTERVAL (250 * ROUTER_MILLISECOND)
#define FIRST_GAP ROUTER_SECOND
#define LONGEST_GAP (30 * ROUTER_SECOND)

void repeat_free(struct calls *calls, struct repeat *repeat)
{
    assert(!repeat->call);
    LIST_REMOVE(repeat, in_calls);
    LIST_REMOVE(repeat, in_volume);
    pass_free(calls->ledger, repeat->pass);
    volume_unpin(calls, repeat->volume);
    calls->actions.let_go(calls->base->context, repeat->request.user);
    base_release(calls->base, repeat);
}

static bool has_a_use(const struct calls *calls, const struct repeat *repeat)
{
    return !repeat->is_over && !pass_is_stale(repeat->pass) &&
           pass_has_like(calls->ledger, repeat->pass);
}

void repeat_keep_request(struct calls *calls, const struct call *call)
{
    /* Only a front may repeat a call, since only its attempts are entered where fronts look. */
    const struct router_request *request = &call->request;
    if (request->relayed || !pass_has_like(calls->ledger, call->pass))
        return;
    struct repeat *repeat;
    LIST_FOREACH (repeat, &call->volume->repeats, in_volume) {
        if (repeat->request.kind == request->kind &&
            bytes_equal(repeat->request.node, request->node) && has_a_use(calls, repeat))
            return;
    }
    router_time now = calls->base->now;
    repeat = base_allocate(calls->base, sizeof *repeat);
    *repeat = (struct repeat){.volume = call->volume,
                              .request = *request,
                              .pass = pass_to_repeat(calls->ledger, call->pass, NULL),
                              .at = now + FIRST_DELAY,
                              .gap = FIRST_GAP};
    calls->actions.keep(calls->base->context, request->user);
    call->volume->pins++;
    if (LIST_EMPTY(&calls->repeats))
        timer_set(calls->base, &calls->repeat_timer, now + REVIEW_INTERVAL);
    LIST_INSERT_HEAD(&calls->repeats, repeat, in_calls);
    LIST_INSERT_HEAD(&call->volume->repeats, repeat, in_volume);
}

void repeat_note_answer(struct calls *calls, const struct call *call, int code)
{
    struct repeat *repeat = call->repeat;
    if (repeat) {
        /* ABORTED is the driver's word that the older call is still running, and will end. */
        repeat->gap = code == ROUTER_ABORTED ? FIRST_GAP : earlier(2 * repeat->gap, LONGEST_GAP);
        repeat->at = calls->base->now + repeat->gap;
    } else if (leaves_fence(call->request.kind) && !call->request.is_repair) {
        repeat_keep_request(calls, call);
    }
}

static bool is_busy(const struct volume *volume)
{
    const struct repeat *repeat = LIST_FIRST(&volume->repeats);
    while (repeat && !repeat->call)
        repeat = LIST_NEXT(repeat, in_volume);
    return repeat || volume->running;
}

static void start(struct calls *calls, struct repeat *repeat)
{
    struct router_request request = repeat->request;
    request.deadline = calls->base->now + calls->base->config.call_timeout;
    calls->actions.keep(calls->base->context, request.user);
    struct call *call = repeat->call = call_new(calls, &request);
    call->repeat = repeat;
    call->volume = repeat->volume;
    call->pass = pass_to_repeat(calls->ledger, repeat->pass, call);
    repeat->at = calls->base->now + FIRST_GAP;
    call_wake(calls, call);
}

static void review(void *room, struct timer *timer)
{
    struct calls *calls = room;
    FOREACH_SAFE (repeat, repeat, LIST_FIRST(&calls->repeats), LIST_NEXT, in_calls) {
        if (repeat->call)
            continue;
        if (!has_a_use(calls, repeat) || calls->base->stopping)
            repeat_free(calls, repeat);
        else if (calls->base->now >= repeat->at && !is_busy(repeat->volume) &&
                 pass_replica_for_proof(calls->ledger, repeat->pass))
            start(calls, repeat);
    }
    if (!LIST_EMPTY(&calls->repeats))
        timer_set(calls->base, timer, calls->base->now + REVIEW_INTERVAL);
}

void repeats_start(struct calls *calls)
{
    calls->repeat_timer = (struct timer){.fire = review, .room = calls};
}

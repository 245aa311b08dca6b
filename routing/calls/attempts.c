/* One try of a call on one replica: what it holds of the pool and the ledger, and for how long. */
#include "routing/calls/private.h"

void attempt_new(struct calls *calls, struct call *call, struct router_replica *replica)
{
    assert(!call->attempt && queue_lets_start(call));
    struct router_attempt *attempt = call->attempt = base_allocate(calls->base, sizeof *attempt);
    *attempt =
        (struct router_attempt){.call = call, .expires = ROUTER_NEVER, .deadline = ROUTER_NEVER};
    if (call->pass)
        attempt->entry = entry_new(calls->ledger, call->pass, replica, attempt);
    use_begin(calls->pool, &attempt->use, replica, &call->request);
    if (!is_remedy(&call->request)) /* which has the claims to wait for first */
        use_take_node(calls->pool, &attempt->use, &call->request);
    queue_note_started(attempt);
}

static void leave_call(struct calls *calls, struct router_attempt *attempt)
{
    use_lose_call(calls->pool, &attempt->use);
    queue_note_stopped(calls, attempt->call);
    attempt->call->attempt = NULL;
    attempt->call = NULL;
}

void attempt_free(struct calls *calls, struct router_attempt *attempt)
{
    if (attempt->entry)
        entry_free(calls->ledger, attempt->entry);
    if (attempt->call) {
        leave_call(calls, attempt);
    } else {
        LIST_REMOVE(attempt, in_doubts);
        LIST_REMOVE(attempt, in_volume);
        timer_set(calls->base, &attempt->timeout, ROUTER_NEVER);
        bytes_clear(calls->base, &attempt->request.node);
        volume_unpin(calls, attempt->volume);
    }
    use_end(&attempt->use);
    base_release(calls->base, attempt);
}

void attempt_cancel(struct calls *calls, struct router_attempt *attempt)
{
    if (attempt->stream)
        calls->actions.cancel(calls->base->context, attempt->stream);
    attempt_free(calls, attempt);
}

static void on_timeout(void *calls, struct timer *timer)
{
    attempt_call_off(calls, CONTAINER_OF(timer, struct router_attempt, timeout));
}

void attempt_doubt(struct calls *calls, struct router_attempt *attempt)
{
    struct call *call = attempt->call;
    call->is_unfinished = true;
    attempt->timeout = (struct timer){.fire = on_timeout, .room = calls};
    timer_set(calls->base, &attempt->timeout, attempt->expires);
    attempt->request = (struct router_request){.kind = call->request.kind,
                                               .relayed = call->request.relayed,
                                               .multi_node = call->request.multi_node};
    bytes_assign(calls->base, &attempt->request.node, call->request.node);
    attempt->volume = call->volume;
    attempt->volume->pins++;
    LIST_INSERT_HEAD(&calls->doubts, attempt, in_doubts);
    LIST_INSERT_HEAD(&call->volume->doubts, attempt, in_volume);
    leave_call(calls, attempt);
    entry_doubt(calls->ledger, attempt->entry, call->pass);
}

void attempt_break(struct calls *calls, struct router_attempt *attempt)
{
    attempt->broken = true;
    if (attempt->entry)
        entry_note_broken(calls->ledger, attempt->entry);
}

/* That the driver is told to stop is no proof that it has. */
void attempt_call_off(struct calls *calls, struct router_attempt *attempt)
{
    if (attempt->broken)
        return;
    calls->actions.interrupt(calls->base->context, attempt->stream);
    attempt_break(calls, attempt);
}

void attempts_call_off_like(struct calls *calls, const struct call *call)
{
    struct router_attempt *each;
    LIST_FOREACH (each, &call->volume->doubts, in_volume) {
        if (each->request.kind == call->request.kind &&
            bytes_equal(each->request.node, call->request.node))
            attempt_call_off(calls, each);
    }
}

static router_time time_to_give_up(const struct base *base, const struct call *call)
{
    router_time timeout = base->now + base->traits.call_timeout;
    return call->request.deadline == ROUTER_NEVER ? timeout
                                                  : later(timeout, call->request.deadline);
}

/* If a call outlives its callers, the driver is told of csimux's patience, not theirs. */
static router_time deadline_to_tell(const struct base *base, const struct call *call)
{
    const struct router_request *request = &call->request;
    return leaves_fence(request->kind) && !request->relayed && !is_open_ended(request)
               ? time_to_give_up(base, call)
               : request->deadline;
}

bool calls_attempt_may_go(struct calls *calls, struct router_attempt *attempt,
                          struct router_terms *terms)
{
    if (attempt->entry && !entry_may_go(calls->ledger, attempt->entry)) {
        call_wake(calls, attempt->call);
        attempt_cancel(calls, attempt);
        return false;
    }
    struct router_id id = {calls->base->config.life, entry_number(attempt->entry)};
    const struct router_location *at = &pool_standing(attempt->use.replica)->at;
    /* With these traits, the call was judged by the process that it would reach. */
    bool is_bound = is_attachment(attempt->call->request.kind) &&
                    (calls->base->traits.whole_node || calls->base->traits.sticky);
    *terms = (struct router_terms){
        .id = id,
        .ticket = {.id = {id.front, at->exporter ? id.number : 0},
                   .exporter = at->exporter,
                   .process = is_bound ? at->key : 0,
                   .is_early = entry_follows_an_attach(attempt->entry),
                   .follows_its_like = entry_follows_its_like(attempt->entry)},
        .deadline = deadline_to_tell(calls->base, attempt->call)};
    return true;
}

void calls_attempt_written(struct calls *calls, struct router_attempt *attempt)
{
    struct call *call = attempt->call;
    use_note_written(&attempt->use);
    attempt->is_exported = pool_standing(attempt->use.replica)->at.exporter;
    if (leaves_fence(call->request.kind)) {
        attempt->expires = time_to_give_up(calls->base, call);
        attempt->deadline = deadline_to_tell(calls->base, call);
    }
    if (attempt->entry)
        entry_note_written(calls->ledger, attempt->entry, attempt->use.channel, attempt->deadline);
    call_wake(calls, call);
}

void *router_attempt_answering(struct router_attempt *attempt)
{
    assert(!leaves_fence(attempt->call->request.kind));
    attempt->answering = true;
    return TAILQ_FIRST(&attempt->call->callers)->user;
}

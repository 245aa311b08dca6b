/* Calls that a part of the router has a say in. */
#include "routing/calls/private.h"

struct holder *calls_next_holder(struct calls *calls)
{
    struct holder *holder = TAILQ_FIRST(&calls->news);
    if (holder) {
        TAILQ_REMOVE(&calls->news, holder, in_news);
        holder->has_news = false;
    }
    return holder;
}

void holder_detach(struct calls *calls, struct holder *holder, struct router_bytes volume,
                   struct router_bytes node, const struct holder *before)
{
    holder->call = call_own_detach(
        calls, (struct router_request){.volume = volume, .node = node, .is_repair = true},
        before->call);
    holder->call->holder = holder;
}

void holder_let_go(struct calls *calls, struct holder *holder)
{
    holder->lets_go = true;
    call_wake(calls, holder->call);
}

bool holder_never_ran(const struct holder *holder)
{
    return holder->call && call_never_ran(holder->call);
}

static void detach(struct calls *calls, struct holder *holder)
{
    if (holder->call)
        holder->call->holder = NULL;
    if (holder->has_news)
        TAILQ_REMOVE(&calls->news, holder, in_news);
    holder->call = NULL;
    holder->has_news = false;
}

void calls_have_vetted(struct calls *calls, bool twins_attach_apart)
{
    calls->has_vetter = true;
    calls->twins_attach_apart = twins_attach_apart;
}

static struct call *next_to_vet(const struct calls *calls)
{
    struct call *call = calls->may_await_vetting ? TAILQ_FIRST(&calls->all) : NULL;
    while (call && (call->wait != ROUTER_WAIT_REPAIR || call->holder || call->woken))
        call = TAILQ_NEXT(call, in_calls);
    return call;
}

bool calls_await_vetting(struct calls *calls)
{
    return calls->may_await_vetting = next_to_vet(calls) != NULL;
}

void holder_vet_next(struct calls *calls, struct holder *holder)
{
    holder->call = next_to_vet(calls);
    holder->call->holder = holder;
    holder->is_entered = true;
}

void holder_end_vetting(struct calls *calls, struct holder *holder,
                        const struct router_objection *objection)
{
    struct call *call = holder->call;
    detach(calls, holder);
    if (call && objection) {
        call_refuse(calls, call, objection);
    } else if (call) {
        call->is_vetted = true;
        call_wake(calls, call);
    }
}

void holder_end(struct calls *calls, struct holder *holder, int code)
{
    struct call *call = holder->call;
    detach(calls, holder);
    if (call)
        call_end(calls, call, (struct ending){call->was_kept ? ANSWERED : DROPPED, .code = code});
}

void *holder_keep(struct holder *holder, struct router_attempt *attempt)
{
    struct call *call = attempt->call;
    if (call->was_kept || pass_is_stale(call->pass))
        return NULL;
    holder->call = call;
    call->holder = holder;
    call->was_kept = true;
    call->past = call->past == NEVER_RAN ? MAY_HAVE_RUN : call->past;
    return attempt->stream;
}

const struct router_request *holder_request(const struct holder *holder)
{
    return holder->call ? &holder->call->request : NULL;
}

bool holder_has_callers(const struct holder *holder)
{
    return holder->call && holder->call->caller_count;
}

bool holder_is_in_the_way(const struct holder *holder)
{
    return holder->call && queue_waits_behind(holder->call);
}

bool holder_has_rival(const struct holder *holder)
{
    return holder->call && pass_has_rival(holder->call->pass);
}

void *holder_take_caller(struct calls *calls, struct holder *holder)
{
    struct router_caller *caller = holder->call ? TAILQ_FIRST(&holder->call->callers) : NULL;
    return caller ? caller_take(calls, caller) : NULL;
}

bool holder_send_again(struct calls *calls, struct holder *holder)
{
    struct call *call = holder->call;
    if (!call || !call->caller_count)
        return false;
    detach(calls, holder);
    call_wake(calls, call);
    return true;
}

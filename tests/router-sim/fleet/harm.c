/* Holds the provider to each OK that the orchestrator relies on. A broken promise needs evidence of
 * one of the limits in docs/guarantees.md; without it, the run fails. */
#include "tests/router-sim/fleet/csimux.h"

enum {
    NO_CAUSE = -1
};

static const char *const WHY[SIGHTINGS] = {
    [HARM_FENCE_EXPIRED] = "the fence had expired",
    [HARM_CALL_TIMEOUT] = "--call-timeout had cancelled it on a live replica",
    [HARM_OUTLIVED] = "the work outlived the replica's connection",
    [HARM_OVERTAKEN] = "the front read the older call last, from an abandoned connection",
    [HARM_CROSS_FRONT] = "another front sent the newer call",
    [HARM_RESTART] = "the front had restarted",
};

static const struct attempt *fronts_attempt(const struct work *work)
{
    const struct attempt *attempt = work->request.attempt;
    return attempt->call->request.attempt ? attempt->call->request.attempt : attempt;
}

static const struct process *sender_of(const struct attempt *attempt)
{
    return attempt->link->csimux->process;
}

/* Why `older` was no longer guarded against when its opposite went out as `newer`. */
static int cause_of_release(const struct work *older, const struct attempt *newer)
{
    const struct attempt *attempt = fronts_attempt(older);
    if (attempt->fence_expired <= newer->written)
        return HARM_FENCE_EXPIRED;
    if (attempt->timed_out <= newer->written)
        return HARM_CALL_TIMEOUT;
    if (older->request.attempt->replica_hung_up <= newer->written)
        return HARM_OUTLIVED;
    return NO_CAUSE;
}

static int cause_of_ignorance(const struct attempt *one, const struct attempt *other)
{
    if (sender_of(one)->service != sender_of(other)->service)
        return HARM_CROSS_FRONT;
    return sender_of(one) != sender_of(other) ? HARM_RESTART : NO_CAUSE;
}

/* The limits that one front has come first, so that the last two count only what it would take
 * shared or lasting memory to prevent. */
static int cause_of_harm(const struct work *culprit, const struct frame *ok)
{
    const struct attempt *late = fronts_attempt(culprit);
    const struct caller *promised = ok->caller;
    if (late->call->csimux == promised->csimux && late->call->socket != promised->socket &&
        late->call->arrival > promised->arrival)
        return HARM_OVERTAKEN;

    /* An OK can be stale instead: an exporter joined its call to one already carried out. */
    const struct attempt *source = fronts_attempt(ok->work);
    bool stale = source != ok->attempt && culprit->carried_out <= ok->attempt->written;
    int cause = cause_of_release(culprit, ok->attempt);
    if (cause == NO_CAUSE && stale)
        cause = cause_of_release(ok->work, late);
    if (cause == NO_CAUSE)
        cause = cause_of_ignorance(late, ok->attempt);
    if (cause == NO_CAUSE && stale)
        cause = cause_of_ignorance(late, source);
    return cause;
}

/* Returns the cause, if there is harm and it has one. A promise is broken only once. */
static int judge(struct attachment *attachment)
{
    const struct frame ok = attachment->promise;
    if (!ok.work || attachment->attached == (ok.work->request.operation.kind == ROUTER_PUBLISH))
        return NO_CAUSE;
    attachment->promise.work = NULL;

    const struct work *culprit = attachment->changed_by;
    const struct frame *request = &culprit->request;
    int cause = cause_of_harm(culprit, &ok);
    trace("HARM: call %d through %s %s v%d %s n%d, against the OK for call %d through %s: %s",
          request->order, name_of(sender_of(fronts_attempt(culprit))),
          attachment->attached ? "left" : "pulled", request->operation.volume,
          attachment->attached ? "on" : "from", request->operation.node, ok.caller->request.order,
          name_of(sender_of(ok.attempt)), cause == NO_CAUSE ? "no known cause" : WHY[cause]);
    if (cause != NO_CAUSE)
        sim.sightings[cause] = 1;
    else if (attachment->attached)
        violate(NO_LATE_ATTACH, "a disk is attached after its Unpublish succeeded");
    else
        violate(NO_LATE_DETACH, "a disk is detached after its Publish succeeded");
    return cause;
}

void promise_make(const struct frame *ok)
{
    struct attachment *attachment = attachment_of(ok->work->request.operation);
    attachment->promise = *ok;
    judge(attachment);
}

void promise_release(struct operation operation)
{
    attachment_of(operation)->promise.work = NULL;
}

/* The story worth telling is that of a disk pulled while it was in use. */
void promise_check(struct attachment *attachment)
{
    int cause = judge(attachment);
    if (cause != NO_CAUSE && !attachment->attached)
        story_ends(cause);
}

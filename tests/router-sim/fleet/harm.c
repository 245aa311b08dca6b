/* Holds the provider to each OK that the orchestrator relies on. A broken promise needs evidence of
 * one of the limits in docs/guarantees.md; without it, the run fails. With default flags, so does
 * any pulled disk. */
#include "tests/router-sim/fleet/csimux.h"

static const char *const WHY[SIGHTINGS] = {
    [HARM_FENCE_EXPIRED] = "the fence had expired",
    [HARM_UNFINISHED] = "the provider finished an attach that its driver had let go of",
    [HARM_OUTLIVED] = "the create outlived its driver's wait",
    [HARM_OVERTAKEN] = "the older call arrived last",
    [HARM_PROMPT] = "it was overtaken too soon after its arrival to tell",
    [HARM_RECORD_DELETED] = "the record had been deleted",
    [HARM_CREATED_AGAIN] = "it arrived as the other create was answered, or later",
    [HARM_ID_UNWRITTEN] = "the front that learned the disk's id had not written it",
    [HARM_CROSS_FRONT] = "another front sent the newer call",
    [HARM_RESTART] = "the front had restarted",
    [HARM_OK_UNHEARD] = "that OK was still on its way when the same attach was refused",
};

static bool is_crowded(struct operation operation)
{
    return is_attachment(operation) && operation.volume >= fleet.orderly_volumes;
}

/* Returns the cause, if there is harm and it has one. A promise is broken only once. */
static int judge(struct attachment *attachment)
{
    const struct frame ok = attachment->promise;
    if (!ok.work || attachment->attached == adds(ok.work->request.operation))
        return NO_CAUSE;
    attachment->promise.work = NULL;

    const struct work *culprit = attachment->changed_by;
    struct operation promised = ok.work->request.operation;
    /* The crowd does not wait for an OK before it asks for the opposite. */
    if (is_crowded(promised) && culprit->request.operation.volume == promised.volume &&
        fronts_attempt(culprit)->call->request.order > ok.caller->request.order)
        return NO_CAUSE;
    if (!is_provisioning(promised))
        promised.node = (int)(attachment - fleet.attachments[promised.volume]);
    bool is_pull = promised.kind == ROUTER_PUBLISH;
    bool by_repair = fronts_attempt(culprit)->call->is_repair;
    int cause = cause_of_harm(culprit, &ok);
    char harm[32];
    if (is_provisioning(promised))
        snprintf(harm, sizeof harm, "leaked d%d", promised.volume);
    else
        snprintf(harm, sizeof harm,
                 attachment->attached ? "left v%d on n%d" : "pulled v%d from n%d", promised.volume,
                 promised.node);
    trace("HARM: call %d through %s %s, against the OK for call %d through %s: %s",
          culprit->request.order, name_of(fronts_attempt(culprit)->link->csimux->process), harm,
          ok.caller->request.order, name_of(ok.caller->csimux->process),
          cause == NO_CAUSE ? "no known cause" : WHY[cause]);
    sim.sightings[SAW_PULL] |= by_repair;
    if (cause != NO_CAUSE && !(is_pull && fleet.has_defaults))
        sim.sightings[cause] = 1;
    else if (by_repair)
        violate(NO_PULL, "a repair took a disk from a node that has a claim on it");
    else if (is_provisioning(promised))
        violate(NO_LEAKED_CREATE, "a disk exists after its DeleteVolume succeeded");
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
    if (ok->work->request.operation.kind == ROUTER_CREATE)
        attachment->named_by = ok->attempt;
    judge(attachment);
}

void promise_make_if_latest(const struct frame *ok)
{
    struct operation operation = ok->work->request.operation;
    for (int node = 0; node < MAX_NODES; node++) {
        struct attachment *attachment = &fleet.attachments[operation.volume][node];
        const struct caller *before = attachment->promise.caller;
        if (!names_node(operation, node) ||
            (before && before->request.order > ok->caller->request.order))
            continue;
        attachment->promise = *ok;
        judge(attachment);
    }
}

void promise_release(struct operation operation)
{
    attachment_of(operation)->promise.work = NULL;
}

/* The story worth telling is that of a disk pulled while it was in use, or leaked. */
void promise_check(struct attachment *attachment)
{
    int cause = judge(attachment);
    if (cause != NO_CAUSE &&
        (!attachment->attached || cause == HARM_UNFINISHED || cause == HARM_OUTLIVED ||
         cause == HARM_CREATED_AGAIN || cause == HARM_ID_UNWRITTEN))
        story_ends(cause);
}

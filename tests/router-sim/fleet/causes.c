/* The evidence that puts a harm down to one of the limits in docs/guarantees.md. The times are the
 * documented ones, and not taken from the router, so that a change there cannot widen an excuse. */
#include "tests/router-sim/fleet/csimux.h"

#define PROMPT (500 * MS)
#define UNNOTICED_PAUSE (400 * MS)
#define TIME_TO_REBUILD (3 * SECOND)
#define TIME_TO_NOTE_ID (2 * SECOND)

const struct attempt *fronts_attempt(const struct work *work)
{
    const struct attempt *attempt = work->request.attempt;
    return attempt->call->request.attempt ? attempt->call->request.attempt : attempt;
}

static bool has_store(void)
{
    return fleet.front_config.home == ROUTER_IN_STORE;
}

static bool is_create(const struct attempt *attempt)
{
    return attempt->call->request.operation.kind == ROUTER_CREATE;
}

/* When other fronts could first know of it. */
static router_time entered(const struct attempt *attempt)
{
    return attempt->history && has_store() ? attempt->history->committed : attempt->written;
}

/* The run of a later try at the same call may have stood for it. */
static bool like_had_expired(const struct attempt *attempt, router_time by)
{
    for (const struct history *each = fleet.histories; each; each = each->next) {
        const struct attempt *other = each->attempt;
        if (other && each->expired <= by && other->written >= attempt->written &&
            same_operation(other->call->request.operation, attempt->call->request.operation))
            return true;
    }
    return false;
}

/* A create's fence gives no notice until its disk's id is known, so only its age can tell. */
static bool had_expired(const struct attempt *attempt, router_time by)
{
    router_time since = has_store() ? attempt->history->renewed : attempt->written;
    return like_had_expired(attempt, by) ||
           (could_pull(attempt->call->request.operation) && fleet.exporter_expired <= by) ||
           (is_create(attempt) && since + fleet.front_config.fence_timeout <= by);
}

static bool was_deleted(const struct attempt *older, const struct attempt *newer)
{
    const struct history *history = older->history;
    while (history->deleted > newer->written && history->earlier)
        history = history->earlier;
    if (history->deleted > newer->written || history->put_back <= newer->call->read)
        return false;
    return newer->link->csimux->first_saw_record >= history->deleted ||
           history->deleted + TIME_TO_REBUILD <= newer->written;
}

/* Why `older` was no longer guarded against when its opposite went out as `newer`. */
static int cause_of_release(const struct work *older, const struct attempt *newer)
{
    const struct attempt *attempt = fronts_attempt(older);
    if (!attempt->history || attempt->written > newer->written)
        return NO_CAUSE;
    if (had_expired(attempt, newer->written))
        return HARM_FENCE_EXPIRED;
    bool has_room = fleet.front_config.max_calls > 100 && fleet.exporter_config.max_calls > 100 &&
                    !fleet.short_of_room;
    bool was_let_go = older->let_go <= newer->written || older->is_unheeded;
    if (is_create(attempt) && older->let_go <= newer->written)
        return HARM_OUTLIVED;
    if (older->request.operation.kind == ROUTER_PUBLISH && was_let_go &&
        newer->call->request.operation.kind == ROUTER_UNPUBLISH &&
        (newer->left_unfinished || !has_room))
        return HARM_UNFINISHED;
    /* A retry's run stood for this attach, and went with the record. */
    router_time lost = newer->link->csimux->found_record_lost;
    if (older->request.operation.kind == ROUTER_PUBLISH && was_let_go &&
        newer->call->request.operation.kind == ROUTER_UNPUBLISH && attempt->written < lost &&
        lost <= newer->written)
        return HARM_RECORD_DELETED;
    return was_deleted(attempt, newer) ? HARM_RECORD_DELETED : NO_CAUSE;
}

/* Whether its front could not tell that `late` had arrived before something written `at`. */
static bool is_too_close(const struct caller *late, router_time at)
{
    bool unnoticed = late->read - late->request.arrived <= UNNOTICED_PAUSE;
    return unnoticed && at <= late->read + PROMPT;
}

/* Why `late` was not refused, though it went out after `newer`. */
int cause_of_admission(const struct attempt *late, const struct attempt *newer)
{
    if (!has_store() || entered(late) < entered(newer))
        return NO_CAUSE;
    const struct caller *call = late->call;
    if (call->request.arrived >= entered(newer))
        return HARM_OVERTAKEN;
    if (is_too_close(call, entered(newer)))
        return HARM_PROMPT;
    const struct csimux *front = call->csimux;
    bool knew_no_record =
        front->first_saw_record >= entered(newer) ||
        (front->lost_record <= entered(newer) && front->regained_record >= entered(newer));
    bool marks_lost = fleet.store.deleted >= entered(newer) && knew_no_record;
    return marks_lost ? HARM_RECORD_DELETED : NO_CAUSE;
}

/* Only the answer to another create ties a create's name to the id that is deleted. */
static int cause_of_leak(const struct attempt *late, const struct attempt *delete)
{
    const struct attempt *naming = attachment_of(late->call->request.operation)->named_by;
    if (late->call->request.arrived >= naming->answered ||
        (late->call->csimux == naming->call->csimux && late->call->arrival > naming->call->arrival))
        return HARM_CREATED_AGAIN;
    if (!has_store())
        return NO_CAUSE;
    const struct history *history = naming->history;
    if (history->deleted != ROUTER_NEVER || fleet.store.deleted >= naming->answered)
        return HARM_RECORD_DELETED;
    bool written =
        history->struck_by == naming->link->csimux && history->struck <= delete->call->read;
    if (written)
        return entered(late) > history->struck && is_too_close(late->call, history->struck)
                   ? HARM_CREATED_AGAIN
                   : NO_CAUSE;
    bool had_reason_to_wait =
        entered(late) <= delete->call->read && history->struck > delete->written;
    return !had_reason_to_wait || delete->call->read + TIME_TO_NOTE_ID <= delete->written
               ? HARM_ID_UNWRITTEN
               : NO_CAUSE;
}

static int cause_of_ignorance(const struct attempt *one, const struct attempt *other)
{
    const struct process *sender = one->link->csimux->process,
                         *second = other->link->csimux->process;
    if (sender->service == second->service && sender != second && fleet.has_damaged_a_file &&
        one->call->request.operation.kind != ROUTER_UNPUBLISH)
        return HARM_RECORD_DELETED;
    if (sender->service == second->service && sender != second &&
        other->link->csimux->loss_expired && other->link->csimux->loss_expired <= other->written)
        return HARM_FENCE_EXPIRED;
    if (sender->service != second->service)
        return has_store() ? NO_CAUSE : HARM_CROSS_FRONT;
    return sender != second && fleet.front_config.home == ROUTER_IN_MEMORY ? HARM_RESTART
                                                                           : NO_CAUSE;
}

/* A repair lets the refused Publish's own claim pass, and an earlier call may have met that. */
static bool was_unheard(const struct attempt *repair, const struct attempt *ok)
{
    const struct caller *refused = repair->call->refused;
    return fleet.driver_is_blind && refused && ok->link->csimux != refused->csimux &&
           same_operation(refused->request.operation, ok->call->request.operation) &&
           ok->history->struck <= refused->read;
}

/* A repair has read the claims, so it is no excuse that it came last. */
static int cause_of_pull(const struct work *culprit, const struct frame *ok)
{
    const struct attempt *repair = fronts_attempt(culprit);
    int cause = cause_of_release(culprit, ok->attempt);
    if (cause == NO_CAUSE && repair->call->refused && ok->work->carried_out >= repair->call->read)
        cause = cause_of_release(ok->work, repair);
    if (cause == NO_CAUSE && was_unheard(repair, ok->attempt))
        cause = HARM_OK_UNHEARD;
    return cause;
}

/* The limits that one front has come first, so that the last two count only what it would take
 * shared or lasting memory to prevent. */
int cause_of_harm(const struct work *culprit, const struct frame *ok)
{
    const struct attempt *late = fronts_attempt(culprit), *source = fronts_attempt(ok->work);
    const struct caller *promised = ok->caller;
    if (late->call->is_repair)
        return cause_of_pull(culprit, ok);
    if (late->call->csimux == promised->csimux && late->call->socket != promised->socket &&
        late->call->arrival > promised->arrival)
        return HARM_OVERTAKEN;

    /* An OK can be stale instead: its call was joined to one already carried out. */
    bool stale = source->call != promised && source->written <= late->written;
    int cause = cause_of_release(culprit, ok->attempt);
    if (cause == NO_CAUSE && stale)
        cause = cause_of_release(ok->work, late);
    if (cause == NO_CAUSE)
        cause = is_create(late) ? cause_of_leak(late, ok->attempt)
                                : cause_of_admission(late, ok->attempt);
    if (cause == NO_CAUSE)
        cause = cause_of_ignorance(late, ok->attempt);
    if (cause == NO_CAUSE && is_create(late))
        cause = cause_of_ignorance(late, attachment_of(late->call->request.operation)->named_by);
    if (cause == NO_CAUSE && source->call != promised)
        cause = cause_of_ignorance(late, source);
    return cause;
}

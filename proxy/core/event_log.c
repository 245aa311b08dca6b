#include "proxy/core/event_log.h"

#include "proxy/base/loop.h"
#include "proxy/base/text.h"
#include "proxy/core/fence_wording.h"
#include "proxy/core/wording.h"
#include "proxy/store/audit/fence_events.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/message.h"

enum {
    LONGEST_ID = 100
};

#define LOG_NAMES(names)                                                                           \
    LOG_BYTES("volume_name", (names).volume), LOG_BYTES("claim_name", (names).claim)

static struct recent *recent_of(struct core *core)
{
    return &core->recent;
}

static void add_subject(struct buffer *out, const char *method, bytes volume, bytes node)
{
    buffer_add_text(out, method);
    if (volume.size) {
        buffer_add_char(out, ' ');
        text_add_word(out, volume, LONGEST_ID);
    }
    if (node.size) {
        buffer_add_text(out, " on node ");
        text_add_word(out, node, LONGEST_ID);
    }
}

static const char *plain_name(const struct router_call_view *call)
{
    const struct request *request = call->request;
    return call->kind == ROUTER_PUBLISH     ? "an attach"
           : call->kind == ROUTER_UNPUBLISH ? "a detach"
                                            : request->method->name;
}

static void note_in_history(struct history *history, const struct router_call_view *call, int code,
                            const char *failure)
{
    const char *name = plain_name(call);
    if (call->by_operator)
        history_note(history, "manual", call->volume, call->node, "csimux detach: %s",
                     failure ? failure : grpc_code_name(code));
    else if (code != GRPC_OK && call->answered)
        history_note(history, "fault", call->volume, call->node, "the driver failed %s with %s",
                     name, grpc_code_name(code));
    else if (code != GRPC_OK)
        history_note(history, "fault", call->volume, call->node, "%s failed: %s", name,
                     failure ? failure : "its caller left before it was sent");
    else if (call->replayed)
        history_note(history, "recovery", call->volume, call->node,
                     "%s succeeded on a second try, after its replica had failed", name);
    else if (call->node.size && history_open_fault(history, call->volume))
        history_note(history, "recovery", call->volume, call->node, "%s succeeded", name);
    if (code == GRPC_OK)
        history_clear_orphan(history, call->volume);
}

void event_log_created(void *context, bytes name, bytes volume, bool was_heard)
{
    struct core *core = context;
    if (was_heard) {
        history_clear_orphan(&core->history, volume);
        return;
    }
    log_line(LOG_WARN, "volume created after its caller had gone", LOG_BYTES("volume", volume),
             LOG_BYTES("name", name));
    history_note(&core->history, "orphan", volume, (bytes){0}, "created after its caller had gone");
    history_note_orphan(&core->history, volume, name);
}

/* The driver's own message is left out everywhere, since drivers echo secrets and mount flags. */
void event_log_call_ended(void *context, const struct router_call_view *call, int code)
{
    const struct request *request = call->request;
    const char *failure = call->answered ? NULL : request->failure;
    enum log_level level = call->kind == ROUTER_READ ? LOG_DEBUG : LOG_INFO;
    if (call->merged || call->repair) /* which has a line of its own */
        return;
    struct core *core = context;
    if (!call->relayed && !call->finishes && call->is_of_volume)
        note_in_history(&core->history, call, code, failure);
    struct known_names names = call->is_of_volume && log_wants(level)
                                   ? auditor_names(&core->auditor, call->volume, (bytes){0})
                                   : (struct known_names){0};
    if (log_wants(level))
        log_line(level, call->finishes ? "detach sent again, to settle an earlier one" : "call",
                 LOG_TEXT("method", request->method->name),
                 LOG_BYTES("path", log_unless_empty(buffer_bytes(&request->path))),
                 LOG_BYTES("volume", log_unless_empty(call->volume)),
                 LOG_BYTES("node", log_unless_empty(call->node)), LOG_NAMES(names),
                 LOG_TEXT("code", grpc_code_name(code)), LOG_TEXT("reason", failure),
                 LOG_TEXT("replica", wording_replica(call->replica)),
                 LOG_NUMBER("callers", call->callers_ever), LOG_NUMBER("replays", call->replayed),
                 LOG_NUMBER("ms", (loop_now() - call->arrived) / ROUTER_MILLISECOND));
    if (code == GRPC_OK || call->finishes)
        return;

    char storage[RECENT_TEXT_SIZE];
    struct buffer text = BUFFER_IN(storage);
    add_subject(&text, request->method->name, call->volume, call->node);
    buffer_format(&text, ": %s", grpc_code_name(code));
    if (failure)
        buffer_format(&text, ", %s", failure);
    else if (call->answered && call->replica)
        buffer_format(&text, " from %s", wording_replica(call->replica));
    recent_add(recent_of(context), RECENT_CALL_FAILED, "%s", buffer_text(&text));
    buffer_free(&text);
}

void event_log_active_changed(void *context, const void *replica, enum router_switch why)
{
    static const char *const messages[] = {[ROUTER_CHOSEN] = "active replica",
                                           [ROUTER_FAILOVER] = "failover",
                                           [ROUTER_FAILBACK] = "failback"};
    if (!replica) {
        log_line(LOG_ERROR, "no replica is live", LOG_TEXT("effect", "calls are held"));
        return;
    }
    const char *name = wording_replica(replica);
    log_line(why == ROUTER_FAILOVER ? LOG_WARN : LOG_INFO, messages[why],
             LOG_TEXT("replica", name));
    if (why != ROUTER_CHOSEN)
        recent_add(recent_of(context), why == ROUTER_FAILOVER ? RECENT_FAILOVER : RECENT_FAILBACK,
                   "%s is now active", name);
}

void event_log_replica_changed(void *context, const struct router_replica_view *replica,
                               enum router_state before)
{
    static const char *const messages[] = {[ROUTER_DOWN] = "replica down",
                                           [ROUTER_SILENT] = "replica silent",
                                           [ROUTER_UNREADY] = "replica unready",
                                           [ROUTER_LIVE] = "replica live"};
    /* Coming up through unready is good news. */
    bool better =
        replica->state == ROUTER_LIVE || replica->beats[ROUTER_BEATS - 1] == ROUTER_BEAT_GOOD;
    enum log_level level = replica->foreign ? LOG_ERROR : better ? LOG_INFO : LOG_WARN;
    const char *name = wording_replica(replica->user);
    struct buffer reason = {0};
    wording_reason(&reason, context, replica);
    log_write(level, messages[replica->state],
              LOG_FIELDS(LOG_TEXT("replica", name), LOG_TEXT("reason", buffer_text(&reason))),
              replica->state == before);
    if (replica->state != before)
        recent_add(recent_of(context), RECENT_REPLICA, "%s is %s: %s", name,
                   wording_state(replica->state), buffer_text(&reason));
    buffer_free(&reason);
}

void event_log_demotion_changed(void *context, const struct router_replica_view *replica)
{
    const char *name = wording_replica(replica->user);
    if (!replica->demotion.until) {
        log_line(LOG_INFO, "replica restored", LOG_TEXT("replica", name));
        recent_add(recent_of(context), RECENT_REPLICA, "%s has its rank back", name);
        return;
    }
    struct buffer reason = {0};
    wording_demotion(&reason, &replica->demotion);
    log_line(LOG_WARN, "replica demoted", LOG_TEXT("replica", name),
             LOG_TEXT("reason", buffer_text(&reason)));
    recent_add(recent_of(context), RECENT_REPLICA, "%s is demoted: %s", name, buffer_text(&reason));
    buffer_free(&reason);
}

static void tell_of_wait(struct core *core, const struct router_fence_view *fence)
{
    struct buffer text = {0};
    fence_wording_in_the_way(&text, core->options, fence);
    struct known_names names = auditor_names(&core->auditor, fence->volume, (bytes){0});
    log_line(LOG_ERROR, "fence in the way", LOG_BYTES("volume", fence->volume), LOG_NAMES(names),
             LOG_TEXT("detail", buffer_text(&text)));
    if (!fence->is_for_loss && !fence->lacks_id) {
        fence_events_post(&core->auditor, fence->volume, buffer_text(&text));
        history_note(&core->history, "fence", fence->volume, fence->node,
                     "a call waits at a fence that has no proof");
    }
    buffer_free(&text);
}

void event_log_fence_changed(void *context, const struct router_fence_view *fence,
                             enum router_fence_change change)
{
    static const char *const messages[] = {[ROUTER_FENCE_SET] = "fence set",
                                           [ROUTER_FENCE_LIFTED] = "fence lifted",
                                           [ROUTER_FENCE_EXPIRED] = "fence expired",
                                           [ROUTER_FENCE_LET_GO] = "fence settling"};
    struct core *core = context;
    if (change == ROUTER_FENCE_IN_THE_WAY) {
        tell_of_wait(core, fence);
        return;
    }
    const char *method = wording_attachment(fence->kind), *proof = NULL;
    if (change == ROUTER_FENCE_LIFTED || change == ROUTER_FENCE_LET_GO) {
        enum router_proof which = (enum router_proof)__builtin_ctz(fence->proofs);
        proof = wording_proof(which);
        core->fences_lifted[which] += change == ROUTER_FENCE_LIFTED;
    }
    bool is_proven = proof && !(fence->proofs >> ROUTER_PROOF_OPERATOR & 1);
    struct known_names names = auditor_names(&core->auditor, fence->volume, (bytes){0});
    /* Every front sees each fence, and only the one that acts on it tells. */
    bool is_own_act = change == ROUTER_FENCE_SET ? fence->route->front == core->life
                                                 : change != ROUTER_FENCE_LET_GO &&
                                                       fence->proofs != 1U << ROUTER_PROOF_FRONT;
    if (is_own_act && fence->kind != ROUTER_CREATE && !fence->lacks_id && !fence->is_for_loss &&
        options_have_unix_listener(core->options))
        history_note(&core->history, "fence", fence->volume, fence->node, "%s, for %s in doubt%s%s",
                     messages[change], fence->kind == ROUTER_PUBLISH ? "an attach" : "a detach",
                     proof ? "; proof: " : "", proof ? proof : "");
    log_line(is_proven ? LOG_INFO : LOG_WARN, messages[change], LOG_TEXT("method", method),
             LOG_BYTES("volume", fence->volume), LOG_BYTES("node", log_unless_empty(fence->node)),
             LOG_NAMES(names), LOG_TEXT("replica", fence->route->replica),
             LOG_TEXT("front_host", fence->replica ? NULL : fence->route->front_host),
             LOG_TEXT("proof", proof));
    struct buffer text = {0};
    add_subject(&text, method, fence->volume, fence->node);
    buffer_format(&text, " at %s", fence->route->replica);
    if (proof)
        buffer_format(&text, ", by %s", proof);
    recent_add(&core->recent, RECENT_FENCE, "%s: %s", messages[change], buffer_text(&text));
    buffer_free(&text);
}

void event_log_suspect_added(void *context, const struct router_suspect_view *suspect)
{
    const struct core *core = context;
    struct known_names names = auditor_names(&core->auditor, suspect->volume, (bytes){0});
    log_line(LOG_WARN, "suspect attachment", LOG_BYTES("volume", suspect->volume),
             LOG_BYTES("node", log_unless_empty(suspect->node)), LOG_NAMES(names),
             LOG_TEXT("cause", wording_suspicion(suspect->cause)),
             LOG_TEXT("code", suspect->code ? grpc_code_name(suspect->code) : NULL),
             LOG_BYTES("last_attached_to", log_unless_empty(suspect->attached_to)));
}

void event_log_store_changed(void *context, const char *problem)
{
    struct core *core = context;
    const char *message = problem ? "ledger unreachable" : "ledger reachable";
    log_write(
        problem ? LOG_ERROR : LOG_INFO, message,
        LOG_FIELDS(LOG_TEXT("ledger", home_status(&core->home).name), LOG_TEXT("reason", problem)),
        problem != NULL);
    recent_add(&core->recent, RECENT_LEDGER, "%s%s%s", message, problem ? ": " : "",
               problem ? problem : "");
}

void event_log_record_lost(void *context)
{
    static const char message[] = "the ledger's record was deleted or replaced; rebuilding it";
    struct core *core = context;
    log_line(LOG_ERROR, message, LOG_TEXT("ledger", home_status(&core->home).name));
    recent_add(&core->recent, RECENT_LEDGER, message);
}

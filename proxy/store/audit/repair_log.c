#include "proxy/store/audit/repair_log.h"

#include "proxy/base/log.h"
#include "proxy/base/text.h"
#include "proxy/store/audit/audit_json.h"
#include "proxy/wire/grpc.h"

enum {
    LONGEST_ID = 100
};

static const struct {
    const char *word, *meaning;
} OUTCOMES[AUDIT_OUTCOMES] = {
    [AUDIT_MENDED] = {"mended", "detached, and the driver confirms it"},
    [AUDIT_MENDED_UNCHECKED] = {"mended_unchecked",
                                "detached, though the driver cannot confirm it"},
    [AUDIT_STILL_ATTACHED] = {"still_attached", "the driver said OK, but still lists it there"},
    [AUDIT_DETACH_FAILED] = {"detach_failed", "the detach failed"},
    [AUDIT_NO_LEAD] = {"no_lead", "nothing says that another node has it"},
    [AUDIT_CLAIMED] = {"claimed", "left alone: the volume has a claim"},
    [AUDIT_NOT_REGISTERED] = {"not_registered",
                              "left alone: the orchestrator does not know the volume"},
    [AUDIT_FOREIGN_NODE] = {"foreign_node",
                            "left alone: the cluster has no such node, so it takes --repair any"},
    [AUDIT_COULD_NOT_READ] = {"could_not_read",
                              "left alone: its claims or its place could not be read"},
    [AUDIT_HELD_UP] =
        {"held_up",
         "left alone: another call on it, or the want of a replica or the ledger, was in the way"},
    [AUDIT_RATE_LIMITED] = {"rate_limited", "left alone: there have been too many repairs lately"},
};

const char *repair_log_outcome_word(enum audit_outcome outcome)
{
    return OUTCOMES[outcome].word;
}

const char *repair_log_outcome_meaning(enum audit_outcome outcome)
{
    return OUTCOMES[outcome].meaning;
}

void repair_log_audit(const struct auditor *auditor)
{
    struct audit_view audit = router_audit_view(auditor->router);
    struct buffer summary = {0};
    enum audit_result result = audit_summary(&summary, auditor);
    bool is_bad = audit.problem || result == AUDIT_HAS_FINDINGS;
    log_line(audit.too_many ? LOG_ERROR
             : is_bad       ? LOG_WARN
                            : LOG_INFO,
             "audit", LOG_TEXT("summary", buffer_text(&summary)));
    buffer_free(&summary);
}

static void add_sentence(struct buffer *out, const struct audit_repair_view *repair)
{
    text_add_word(out, repair->volume, LONGEST_ID);
    buffer_add_text(out, " on node ");
    text_add_word(out, repair->node_name.size ? repair->node_name : repair->node, LONGEST_ID);
    buffer_format(out, ": %s (%s)", OUTCOMES[repair->outcome].meaning,
                  audit_evidence_words(repair->evidence));
}

/* A repair that an audit begins has no attach to take secrets from. */
static void add_advice(struct buffer *out, const struct auditor *auditor,
                       const struct audit_repair_view *repair)
{
    if (!repair->rest)
        return;
    buffer_format(out, "the next %u audit(s) will leave it", repair->rest);
    if (repair->outcome != AUDIT_DETACH_FAILED)
        return;
    const char *had = auditor->options->secrets_file ? "only --secrets-file" : "no secret";
    if (repair->secret.size) {
        buffer_format(out, "; it had %s, and the volume's own is the Secret ", had);
        text_add_word(out, repair->secret, LONGEST_ID);
    } else if (auditor->options->orchestrator.kind == ORCHESTRATOR_NOMAD) {
        buffer_format(out, "; it had %s, and lacks any in the secrets block of the volume ", had);
        text_add_word(out, repair->volume_name, LONGEST_ID);
    } else {
        return;
    }
    buffer_add_text(out, "; give that to csimux detach --secrets-file");
}

static const char *trigger_of(const struct audit_repair_view *repair)
{
    if (repair->wanted_on.size)
        return "an attach was refused";
    return repair->is_unfinished ? "an attach was left unfinished" : "two audits in a row";
}

void repair_log_ended(const struct auditor *auditor, const struct audit_repair_view *repair)
{
    bool was_sent = repair->outcome <= AUDIT_DETACH_FAILED,
         mended = repair->outcome <= AUDIT_MENDED_UNCHECKED;
    const char *claims = repair->wanted_on.size ? "none but the refused attach's" : "none";
    struct buffer advice = {0}, text = {0};
    add_advice(&advice, auditor, repair);
    log_line(
        repair->outcome == AUDIT_NO_LEAD ? LOG_DEBUG : LOG_WARN,
        was_sent ? "repair" : "repair stopped", LOG_BYTES("volume", repair->volume),
        LOG_BYTES("node", log_unless_empty(repair->node)),
        LOG_BYTES("volume_name", log_unless_empty(repair->volume_name)),
        LOG_BYTES("node_name", log_unless_empty(repair->node_name)),
        LOG_TEXT("outcome", OUTCOMES[repair->outcome].word),
        LOG_TEXT("detail", OUTCOMES[repair->outcome].meaning),
        LOG_TEXT("trigger", trigger_of(repair)),
        LOG_BYTES("wanted_on", log_unless_empty(repair->wanted_on)),
        LOG_TEXT("evidence", repair->node.size ? audit_evidence_words(repair->evidence) : NULL),
        LOG_TEXT("claims", was_sent ? claims : NULL),
        LOG_TEXT("code",
                 repair->outcome == AUDIT_DETACH_FAILED ? grpc_code_name(repair->code) : NULL),
        LOG_TEXT("reason", repair->problem),
        LOG_TEXT("advice", advice.size ? buffer_text(&advice) : NULL));
    add_sentence(&text, repair);
    buffer_format(&text, "%s%s", advice.size ? "; " : "", buffer_text(&advice));
    if (repair->node.size)
        auditor->hooks->note_repair(auditor->context, repair, buffer_text(&text));
    if (was_sent && auditor->orchestrator)
        inventory_post_event(auditor->orchestrator, repair->volume_name, mended,
                             buffer_text(&text));
    buffer_free(&advice);
    buffer_free(&text);
}

#include "proxy/core/explanation.h"

#include "proxy/base/text.h"
#include "proxy/core/fence_wording.h"
#include "proxy/core/remedy.h"
#include "proxy/core/wording.h"
#include "proxy/store/audit/audit_json.h"

#define RETRIES "the orchestrator tries again, with pauses that can grow to five minutes"
#define MAKE_SURE_IT_IS_OFF                                                                        \
    "first make sure that the machine is off: if it still runs, its workload loses the disk in "   \
    "the middle of a write"
enum {
    LONGEST_NAME = 256,
    LONGEST_TEXT = 16 * 1024
};

/* Each line is empty where there is nothing to say. */
struct words {
    const struct core *core;
    const struct verdict_question *question;
    const struct verdict *verdict;
    struct remedy remedy;
    struct buffer where, wanted_by, blocked_by, by_itself, command, risk;
    int64_t since; /* in seconds since 1970, or 0 */
};

static int64_t seconds_at(router_time time)
{
    return loop_wall_time(time) / ROUTER_SECOND;
}

static const json_t *orphan_of(const struct core *core, bytes volume)
{
    return json_object_get(history_of(&core->history, volume), "orphan");
}

struct verdict explanation_judge(const struct core *core, struct verdict_question *question)
{
    question->has_orchestrator = core->auditor.orchestrator != NULL;
    question->repair = core->options->audit.mode;
    question->is_orphan = json_is_object(orphan_of(core, question->volume));
    question->has_failed_lately = history_open_fault(&core->history, question->volume) != NULL;
    return router_verdict(core->router, loop_now(), question);
}

static bool is_nomad(const struct words *words)
{
    return words->core->options->orchestrator.kind == ORCHESTRATOR_NOMAD;
}

static void add_node(struct buffer *out, const struct words *words, bytes id)
{
    const struct cluster_claim *claim =
        id.size ? cluster_find_claim(words->verdict->volume, id) : NULL;
    const struct cluster_node *node = cluster_find_node(words->question->cluster, id);
    bytes name = claim  ? claim->node_name
                 : node ? node->name
                        : auditor_names(&words->core->auditor, (bytes){0}, id).node;
    buffer_add_text(out, id.size ? "node " : "every node");
    if (id.size)
        text_add_word(out, name.size ? name : id, LONGEST_NAME);
}

/* A VolumeAttachment's name is only a digest. */
static void add_claim(struct buffer *out, const struct words *words,
                      const struct cluster_claim *claim)
{
    buffer_add_text(out, is_nomad(words) ? "job " : "a pod");
    if (is_nomad(words))
        text_add_word(out, claim->holder, LONGEST_NAME);
    buffer_add_text(out, claim->node_name.size || claim->node.size ? " on node " : "");
    text_add_plain(out, claim->node_name.size ? claim->node_name : claim->node, LONGEST_NAME);
}

static void say_where(struct words *words)
{
    const struct verdict *verdict = words->verdict;
    const struct audit_sight *sight = words->question->sight;
    if (verdict->holder.size) {
        buffer_add_text(&words->where,
                        verdict->evidence > AUDIT_BY_ORCHESTRATOR ? "probably on " : "on ");
        add_node(&words->where, words, verdict->holder);
        buffer_format(&words->where, " (%s)", audit_evidence_words(verdict->evidence));
    } else if (verdict->is_nowhere && verdict->kind != VERDICT_UNKNOWN) {
        buffer_add_text(&words->where, "on no node (the driver says so)");
    } else if (sight && sight->result == AUDIT_DRIVER_FAILED) {
        buffer_format(&words->where, "not known (%s)", sight->problem);
    } else {
        buffer_add_text(&words->where, sight ? "not known (the driver does not say)" : "not known");
    }
}

static void say_who_wants_it(struct words *words, const char *problem)
{
    const struct verdict *verdict = words->verdict;
    struct buffer *out = &words->wanted_by;
    if (verdict->user) {
        add_claim(out, words, verdict->user);
        buffer_add_text(out, verdict->waiter ? ", which has it; and " : ", which has it");
    }
    if (verdict->waiter) {
        add_claim(out, words, verdict->waiter);
        buffer_add_text(out, ", which waits for it");
    }
    if (out->size)
        return;
    if (verdict->call == ROUTER_PUBLISH) {
        buffer_add_text(out, "an attach to ");
        add_node(out, words, verdict->call_node);
    } else if (problem) {
        buffer_format(out, "not known (%s)", problem);
    } else if (verdict->volume) {
        buffer_add_text(out, verdict->blocker ? "no other workload has been given a claim"
                                              : "no workload");
    } else if (words->question->cluster) {
        buffer_add_text(out, "nobody: the orchestrator has no volume of that id or name");
    }
}

static void add_time_left(struct buffer *out, router_time left)
{
    text_add_duration(out, left > ROUTER_SECOND ? left - left % ROUTER_SECOND : ROUTER_SECOND);
}

static void say_running(struct words *words)
{
    const struct verdict *verdict = words->verdict;
    struct buffer *out = &words->by_itself;
    buffer_add_text(out, verdict->call == ROUTER_DELETE    ? "its delete"
                         : verdict->call == ROUTER_PUBLISH ? "an attach to "
                                                           : "a detach from ");
    if (verdict->call != ROUTER_DELETE)
        add_node(out, words, verdict->call_node);
    buffer_add_text(out, " has been running for ");
    add_time_left(out, loop_now() - verdict->since);
    if (verdict->route) {
        buffer_add_text(out, " or more, through the csimux on ");
        text_add_word(out, bytes_of(verdict->route->front_host), LONGEST_NAME);
    }
    buffer_add_text(out, ", and the driver has ");
    text_add_duration(out, router_traits(words->core->router)->call_timeout);
    buffer_add_text(out, " for it");
}

static void say_unserved(struct words *words)
{
    wording_health(&words->blocked_by, words->core);
    buffer_add_text(&words->by_itself,
                    words->verdict->kind == VERDICT_NO_DRIVER
                        ? "calls go on once a replica is live; see the driver's log"
                        : "calls go on once the ledger can be used");
}

static void say_fenced(struct words *words)
{
    const struct router_fence_view *fence = &words->verdict->fence;
    fence_wording_cause(&words->blocked_by, fence);
    if (fence->expires != ROUTER_NEVER) {
        buffer_add_text(&words->by_itself, "the fence lifts within ");
        add_time_left(&words->by_itself, fence->expires - loop_now());
    } else {
        buffer_add_text(&words->by_itself, fence->is_for_loss
                                               ? "nothing"
                                               : "the fence lifts once that replica is heard from, "
                                                 "or its pod or allocation has ended");
    }
    if (fence->expires != ROUTER_NEVER && fence->let_go) {
        buffer_add_text(&words->by_itself, "; there is no safe way to end it sooner");
        return;
    }
    struct remedy remedy = words->remedy;
    remedy.volume = fence->lacks_id && !fence->whole_node ? remedy.volume : fence->volume;
    remedy_add_own(&words->command, remedy, "unfence", (bytes){0});
    buffer_add_text(
        &words->risk,
        fence->is_for_loss
            ? "first make sure that no replica or front has been frozen or out of reach for "
            : "first make sure that the replica's process or machine has been gone for ");
    text_add_duration(&words->risk, words->core->options->router.settle_time);
    buffer_add_text(&words->risk, ": if it wakes, it can pull the disk from a workload");
}

static void say_what_ends_the_claim(struct words *words, const struct cluster_claim *claim)
{
    struct buffer *out = &words->by_itself;
    int64_t left = claim->trouble_ends - seconds_at(loop_now());
    if (left > 0 && left <= INT32_MAX) {
        buffer_add_text(out, "Nomad's sweep releases the claim within ");
        add_time_left(out, left * ROUTER_SECOND);
    } else if (is_nomad(words)) {
        buffer_add_text(
            out, claim->is_in_use
                     ? "Nomad keeps the claim until the node is back, or the job's "
                       "disconnect.lost_after has passed; it has no safe way to end that sooner"
                     : "Nomad's sweep tries to release the claim every five minutes");
    } else if (claim->is_in_use) {
        buffer_add_text(
            out, claim->detach_step ? "nothing, since the attacher no longer knows that node's id"
                 : claim->trouble == CLUSTER_NODE_IS_GONE
                     ? "Kubernetes detaches it about seven minutes after the node was deleted"
                     : "nothing, until the node is back");
    } else {
        buffer_add_text(out, "the attacher keeps trying, but does not call the driver if the "
                             "PersistentVolume or its Secret is gone");
    }
}

static void say_blocked(struct words *words)
{
    static const char *const troubles[] = {
        [CLUSTER_NODE_IS_SILENT] = "; the orchestrator has lost touch with that node",
        [CLUSTER_NODE_IS_GONE] = "; that node has left the cluster",
        [CLUSTER_WILL_NOT_GO] = "; that workload has ended, but its claim has not gone"};
    const struct cluster_claim *claim = words->verdict->blocker;
    buffer_add_text(&words->blocked_by, "the claim of ");
    add_claim(&words->blocked_by, words, claim);
    buffer_add_text(&words->blocked_by, troubles[claim->trouble]);
    words->since = claim->trouble_since;
    say_what_ends_the_claim(words, claim);
    remedy_add_release(&words->command, words->remedy, words->verdict);
    if (!words->command.size)
        return;
    buffer_add_text(
        &words->risk,
        claim->trouble == CLUSTER_WILL_NOT_GO
            ? "if that node still has the disk mounted, what it has not written yet is lost"
            : MAKE_SURE_IT_IS_OFF);
    if (is_nomad(words))
        buffer_add_text(&words->risk,
                        ". The collection also drops dead jobs, allocations and nodes");
    else if (claim->trouble == CLUSTER_NODE_IS_SILENT && claim->is_in_use)
        buffer_add_text(
            &words->risk,
            ". The taint ends all of that node's pods; remove it before the node is used again");
    if (claim->detach_step && !words->verdict->holder.size && !words->verdict->is_nowhere)
        buffer_add_text(&words->risk, ". That frees only the claim, as the node's id is not known: "
                                      "ask again once an attach has been refused");
}

static void say_dangling(struct words *words)
{
    const struct verdict *verdict = words->verdict;
    buffer_add_text(&words->blocked_by, verdict->evidence == AUDIT_BY_DRIVER
                                            ? "it is still attached to "
                                            : "it may still be attached to ");
    add_node(&words->blocked_by, words, verdict->holder);
    buffer_add_text(&words->blocked_by, verdict->volume ? ", where nothing claims it" : "");
    if (verdict->is_repaired && words->core->options->audit.interval != ROUTER_NEVER) {
        buffer_add_text(
            &words->by_itself,
            "csimux detaches it when an attach is next refused, or within two audits, ");
        text_add_duration(&words->by_itself, words->core->options->audit.interval);
        buffer_add_text(&words->by_itself, " apart");
    } else {
        buffer_add_text(&words->by_itself,
                        verdict->is_repaired ? "csimux detaches it when an attach is next refused"
                        : verdict->volume
                            ? "nothing, with this --repair"
                            : "nothing, unless the orchestrator tries its detach again");
    }
    if (!verdict->takes_detach) {
        buffer_add_text(&words->by_itself,
                        "; a detach could reach the workload that has it, so stop that first");
        return;
    }
    remedy_add_own(&words->command, words->remedy,
                   verdict->takes_force ? "detach --force" : "detach", verdict->holder);
    buffer_add_text(
        &words->risk,
        verdict->volume
            ? "whatever uses the disk there without the orchestrator's knowledge loses it"
            : "a workload that uses the disk there loses it");
}

static void say_failing(struct words *words)
{
    const json_t *fault = history_open_fault(&words->core->history, words->question->volume);
    text_add_plain(&words->blocked_by,
                   fault ? json_text_at(fault, "text") : bytes_of("a call for it has failed"),
                   LONGEST_TEXT);
    buffer_add_text(&words->blocked_by, "; the orchestrator's events have the driver's message");
    buffer_add_text(&words->by_itself, RETRIES);
}

static void say_missing(struct words *words)
{
    buffer_add_text(&words->blocked_by,
                    "the orchestrator takes it for attached, and so sends no attach");
    buffer_add_text(&words->by_itself,
                    "nothing; stop the workload, let the volume be released, and start it again");
}

static void say_twins(struct words *words)
{
    buffer_add_text(&words->blocked_by, "the same disk is also registered as ");
    text_add_word(&words->blocked_by, words->verdict->volume->twin_name, LONGEST_NAME);
    buffer_add_text(&words->by_itself, "nothing; csimux refuses a delete or detach that would harm "
                                       "the other, until one is deregistered");
}

static void say_orphan(struct words *words)
{
    const json_t *orphan = orphan_of(words->core, words->question->volume);
    buffer_add_text(&words->blocked_by, "it was created as ");
    text_add_word(&words->blocked_by, json_text_at(orphan, "name"), LONGEST_NAME);
    buffer_add_text(&words->blocked_by, ", after its caller had gone");
    words->since = json_integer_at(orphan, "time");
    buffer_add_text(&words->by_itself,
                    "a retry of that create takes it; otherwise it stays, and is paid for");
    if (words->question->has_orchestrator && !words->question->cluster) {
        buffer_add_text(&words->by_itself, ". Another front may have served that retry, so keep "
                                           "the disk until csimux why has read the claims");
        return;
    }
    remedy_add_own(&words->command, words->remedy, "dismiss", (bytes){0});
    buffer_add_text(
        &words->risk,
        "that only takes it off the list: first delete the disk at the provider, or register it");
}

static void say_waiting(struct words *words)
{
    buffer_add_text(&words->by_itself,
                    "csimux has no call for it, and knows of nothing in the way; " RETRIES);
}

static const struct {
    const char *word, *summary;
    void (*say)(struct words *words);
} VERDICTS[VERDICT_KINDS] = {
    [VERDICT_OK] = {"ok", "nothing is wrong", NULL},
    [VERDICT_RUNNING] = {"running", "nothing is wrong: a call is running", say_running},
    [VERDICT_UNKNOWN] = {"unknown", "could not tell", NULL},
    [VERDICT_WAITING] = {"waiting", "could not tell: a workload waits", say_waiting},
    [VERDICT_NO_DRIVER] = {"no_driver", "stuck: no replica of the driver is live", say_unserved},
    [VERDICT_NO_LEDGER] = {"no_ledger", "stuck: csimux cannot use its ledger", say_unserved},
    [VERDICT_FENCED] = {"fenced", "stuck: an earlier call may still be under way", say_fenced},
    [VERDICT_NODE_LOST] = {"node_lost", "stuck: a lost node still claims it", say_blocked},
    [VERDICT_CLAIM_STUCK] = {"claim_stuck", "stuck: an old claim will not go", say_blocked},
    [VERDICT_DANGLING] = {"dangling", "stuck: it was left on a node", say_dangling},
    [VERDICT_FAILING] = {"failing", "stuck: its calls fail", say_failing},
    [VERDICT_MISSING] = {"missing", "stuck: its workload does not have it", say_missing},
    [VERDICT_TWINS] = {"twins", "at risk: it is registered twice", say_twins},
    [VERDICT_ORPHAN] = {"orphan", "left over: nobody knows of this disk", say_orphan},
};

static json_t *text_or_null(bytes text)
{
    return text.size ? json_from_text(text, LONGEST_TEXT) : json_null();
}

static void put_line(json_t *object, const char *key, struct buffer *line)
{
    json_object_set_new(object, key, text_or_null(buffer_bytes(line)));
    buffer_free(line);
}

static json_t *events_json(const json_t *events)
{
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        json_array_append_new(list,
                              json_pack("{so so so so sI so}", "time",
                                        json_from_seconds(json_integer_at(event, "time")), "kind",
                                        text_or_null(json_text_at(event, "kind")), "node",
                                        text_or_null(json_text_at(event, "node")), "text",
                                        text_or_null(json_text_at(event, "text")), "count",
                                        (json_int_t)json_integer_at(event, "count"), "front_host",
                                        text_or_null(json_text_at(event, "front_host"))));
    }
    return list;
}

json_t *explanation_json(const struct core *core, const struct verdict_question *question,
                         const struct verdict *verdict, const char *problem)
{
    struct words words = {
        core,
        question,
        verdict,
        {core->options, core->replicas.here.place, question->volume},
        .since = verdict->since && verdict->kind != VERDICT_OK ? seconds_at(verdict->since) : 0};
    say_where(&words);
    say_who_wants_it(&words, problem);
    if (VERDICTS[verdict->kind].say)
        VERDICTS[verdict->kind].say(&words);
    if (words.command.size && verdict->takes_detach && verdict->reaches_waiter)
        buffer_add_text(&words.risk,
                        ". It also takes the disk from the workload that waits, if that has it by "
                        "then: say no if the detach warns of a new claim");
    const json_t *history = history_of(&core->history, question->volume);
    struct known_names names = auditor_names(&core->auditor, question->volume, (bytes){0});
    if (verdict->volume)
        names = (struct known_names){verdict->volume->name, .claim = verdict->volume->claim_name};
    else if (!names.volume.size)
        names = (struct known_names){json_text_at(history, "name"),
                                     .claim = json_text_at(history, "claim_name")};
    json_t *object =
        json_pack("{ss ss ss so so so so}", "verdict", VERDICTS[verdict->kind].word, "result",
                  verdict->kind <= VERDICT_RUNNING   ? "ok"
                  : verdict->kind <= VERDICT_WAITING ? "unknown"
                                                     : "stuck",
                  "summary", VERDICTS[verdict->kind].summary, "volume",
                  text_or_null(question->volume), "volume_name", text_or_null(names.volume),
                  "claim_name", text_or_null(names.claim), "since", json_from_seconds(words.since));
    put_line(object, "where", &words.where);
    put_line(object, "wanted_by", &words.wanted_by);
    put_line(object, "blocked_by", &words.blocked_by);
    put_line(object, "by_itself", &words.by_itself);
    put_line(object, "command", &words.command);
    put_line(object, "risk", &words.risk);
    json_object_set_new(object, "history", events_json(json_object_get(history, "events")));
    json_object_set_new(object, "history_problem", text_or_null(bytes_of(core->history.problem)));
    return object;
}

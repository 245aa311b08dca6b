#include "tests/unit/router_audit_rig.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_QUESTIONS = 16,
    MAX_DETACHES = 256,
    STEP = 100, /* milliseconds */
};

struct question {
    uint64_t number; /* 0 in a free slot */
    bool is_for_driver, is_partial, is_answered;
    router_time due;
    struct cluster cluster;
    struct cluster_volume volumes[VOLUMES];
    bool is_wanted[VOLUMES];
};

struct audit_rig audit_rig;

static struct {
    char ids[VOLUMES][16];
    void (*serve_store)(void);
    struct question questions[MAX_QUESTIONS];
    struct detach {
        int call, volume;
    } detaches[MAX_DETACHES];
    int detach_count;
} script;

static struct question *find_question(uint64_t number)
{
    struct question *question = script.questions;
    while (question->number != number)
        assert_true(++question < script.questions + MAX_QUESTIONS);
    return question;
}

static struct question *ask(uint64_t number, int milliseconds)
{
    struct question *question = find_question(0);
    *question = (struct question){number, .due = rig.now + milliseconds * ROUTER_MILLISECOND};
    return question;
}

static int index_of(struct router_bytes id)
{
    const struct cluster_volume *volume = cluster_find_volume(&audit_rig.cluster, id);
    assert_non_null(volume);
    return (int)(volume - audit_rig.volumes);
}

static void read_cluster(void *context, uint64_t number, const struct cluster_scope *scope)
{
    struct question *question = ask(number, audit_rig.reading_takes);
    question->is_partial = scope->has == CLUSTER_SOME;
    audit_rig.partial_readings += question->is_partial;
    audit_rig.whole_readings += scope->has == CLUSTER_ALL;
    memset(question->is_wanted, scope->has == CLUSTER_ALL, sizeof question->is_wanted);
    for (size_t i = 0; question->is_partial && i < scope->count; i++)
        question->is_wanted[index_of(scope->ids[i])] = true;
}

static void forget_cluster(void *context, uint64_t number)
{
    for (int i = 0; i < MAX_QUESTIONS; i++) {
        struct question *question = &script.questions[i];
        if (question->number == number && !question->is_for_driver) {
            audit_rig.cancelled_readings += !question->is_answered;
            question->number = 0;
        }
    }
}

static void ask_driver(void *context, uint64_t number, const struct router_bytes *volumes,
                       size_t count)
{
    ask(number, audit_rig.listing_takes)->is_for_driver = true;
    audit_rig.listings += !audit_rig.driver_is_blind;
}

static void tell_attachments(struct question *question)
{
    struct audit_attachment attachments[VOLUMES];
    struct audit_sight sight = {AUDIT_DRIVER_TOLD, .is_listing = true, .attachments = attachments};
    for (int i = 0; i < VOLUMES; i++) {
        if (!audit_rig.left_out[i])
            attachments[sight.count++] = (struct audit_attachment){
                audit_rig.volumes[i].id, bytes_of_text(audit_rig.attached[i] ? "n1" : "")};
    }
    if (audit_rig.driver_is_blind)
        sight = (struct audit_sight){.result = AUDIT_DRIVER_BLIND};
    if (audit_rig.driver_fails)
        sight = (struct audit_sight){.result = AUDIT_DRIVER_FAILED, .problem = "it failed"};
    uint64_t number = question->number;
    question->number = 0;
    router_driver_told(rig.router, rig.now, number, &sight);
}

static void tell_cluster(struct question *question)
{
    if (question->is_partial && audit_rig.between_passes)
        audit_rig.between_passes();
    struct cluster *cluster = &question->cluster;
    *cluster = (struct cluster){audit_rig.nodes, 2, question->volumes, 0};
    for (size_t i = 0; i < audit_rig.cluster.volume_count; i++) {
        if (question->is_wanted[i])
            question->volumes[cluster->volume_count++] = audit_rig.volumes[i];
    }
    if (question->is_partial)
        audit_rig.last_scope = cluster->volume_count;
    question->is_answered = true;
    router_cluster_read(rig.router, rig.now, question->number, cluster, NULL);
}

static struct question *next_due(void)
{
    for (int i = 0; i < MAX_QUESTIONS; i++) {
        struct question *question = &script.questions[i];
        if (question->number && !question->is_answered && question->due <= rig.now)
            return question;
    }
    return NULL;
}

static void serve(void)
{
    script.serve_store();
    for (struct question *question; (question = next_due()); script.serve_store()) {
        if (question->is_for_driver)
            tell_attachments(question);
        else
            tell_cluster(question);
    }
}

static void make_detach(void *context, struct router_request *request, void *publish)
{
    assert_true(script.detach_count < MAX_DETACHES);
    struct detach *detach = &script.detaches[script.detach_count++];
    detach->volume = index_of(request->volume);
    request->user = rig_own_request(&detach->call);
    request->volume = audit_rig.volumes[detach->volume].id;
    request->node = cluster_find_node(&audit_rig.cluster, request->node)->id;
}

static void ignore_refusal(void *context, void *request, void *stream)
{
}

static void count_refusal(void *context, void *caller, void *request)
{
    audit_rig.refusals_answered++;
}

static void ignore_audit(void *context)
{
}

static void note_repair(void *context, const struct audit_repair_view *repair)
{
    audit_rig.last_rest = repair->rest;
}

void audit_rig_start(size_t volumes, int dangling, struct audit_config config)
{
    static const struct audit_actions ACTIONS = {
        .read_cluster = read_cluster,
        .ask_driver = ask_driver,
        .forget_cluster = forget_cluster,
        .keep_refusal = ignore_refusal,
        .answer_refusal = count_refusal,
        .audited = ignore_audit,
        .repair_ended = note_repair,
    };
    rig.actions.calls.make_detach = make_detach;
    memset(&script, 0, sizeof script);
    memset(&audit_rig, 0, sizeof audit_rig);
    for (int i = 0; i < VOLUMES; i++) {
        snprintf(script.ids[i], sizeof script.ids[i], "v%.0d", i);
        audit_rig.volumes[i].id = bytes_of_text(script.ids[i]);
        audit_rig.attached[i] = i < dangling;
    }
    audit_rig.nodes[0].id = bytes_of_text("n1");
    audit_rig.nodes[1].id = bytes_of_text("n2");
    audit_rig.cluster = (struct cluster){audit_rig.nodes, 2, audit_rig.volumes, volumes};
    store_start_rig("a");
    script.serve_store = rig.each_turn;
    rig.each_turn = serve;
    router_audit_start(rig.router, rig.now, &config, &ACTIONS);
}

void audit_rig_start_unscheduled(size_t volumes, int dangling)
{
    audit_rig_start(volumes, dangling,
                    (struct audit_config){ROUTER_NEVER, .mode = AUDIT_REPAIR_CLUSTER});
}

void audit_rig_claim(int volume, const struct cluster_claim *claim)
{
    audit_rig.volumes[volume].claims = claim;
    audit_rig.volumes[volume].claim_count = claim != NULL;
}

void audit_rig_pass(int milliseconds)
{
    for (; milliseconds > 0; milliseconds -= STEP)
        rig_pass(milliseconds < STEP ? milliseconds : STEP);
}

struct audit_view audit_rig_view(void)
{
    return router_audit_view(rig.router);
}

static int count_in(const char *trace, const char *verb, int call)
{
    char entry[32];
    snprintf(entry, sizeof entry, "%s %d ", verb, call);
    int count = 0;
    for (; (trace = strstr(trace, entry)); trace++)
        count++;
    return count;
}

/* One that has waited long for its turn is cancelled unwritten, to be entered again. */
static int answer_detaches(void)
{
    const char *trace = rig_take_trace();
    int count = 0;
    for (int i = 0; i < script.detach_count; i++) {
        struct detach each = script.detaches[i];
        if (count_in(trace, "send", each.call) > count_in(trace, "cancel", each.call)) {
            bool fails = audit_rig.attached[each.volume] = each.volume < audit_rig.stuck;
            rig_answer(each.call, 'a', fails ? ROUTER_FAILED_PRECONDITION : ROUTER_OK);
            count++;
        }
    }
    rig_pass(10);
    return count;
}

int mend(void)
{
    int total = 0;
    for (int count; (count = answer_detaches()); total += count)
        assert_int_equal(count, 1); /* they are all from one node */
    return total;
}

int audit_and_mend(void)
{
    router_audit_now(rig.router, rig.now);
    rig_pass(10);
    return mend();
}

int publish_to_n2(void)
{
    int call = rig_call(ROUTER_PUBLISH, "v", "n2");
    rig_pass(10);
    return call;
}

void refuse(int call, const char *text)
{
    rig_end(call, 'a',
            (struct router_result){ROUTER_END_ANSWERED, ROUTER_INTERNAL,
                                   .refusal = bytes_of_text(text)});
    rig_pass(10);
}

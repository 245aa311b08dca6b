/* A front's audit: its questions to the cluster and the driver, its detaches, and its leads. */
#include "tests/router-sim/fleet/watch.h"

/* Its answer is how things stood at some moment between the asking and the hearing. */
struct inquiry {
    struct inquiry *older; /* of its front's about the cluster */
    struct csimux *csimux;
    uint64_t question;
    unsigned volumes; /* a bit for each */
    bool is_of_all, is_forgotten;
    struct event look;
    struct task answer;
    struct cluster *cluster;
    struct audit_sight sight;
    struct audit_attachment attachments[MAX_VOLUMES * MAX_NODES];
};

static router_time one_way(void)
{
    if (!during(fleet.faults_end) || fleet.faultless || !chance(fleet.percent_slow_answers))
        return random_between(MS / 2, 20 * MS);
    router_time delay = random_between(0, chance(95) ? 2 * SECOND : 20 * SECOND);
    trouble_lasts(sim.now + delay);
    return delay;
}

static bool fails(void)
{
    return !fleet.faultless && during(fleet.faults_end) && chance(5);
}

static void look_at_cluster(void *subject)
{
    struct inquiry *inquiry = subject;
    if (!during(fleet.store.down_until) && !fails())
        inquiry->cluster = cluster_snapshot(inquiry->volumes);
    trace_detail("the cluster answers question %u of %s", (unsigned)inquiry->question,
                 name_of(inquiry->csimux->process));
    router_time delay = one_way();
    int volume = random_below(MAX_VOLUMES);
    if (!inquiry->is_of_all && inquiry->volumes >> volume & 1 && during(fleet.faults_end)) {
        delay += random_between(0, SECOND); /* for a claim that the answer just misses */
        orchestrator_hurry(volume);
    }
    task_run_by(&inquiry->answer, sim.now + delay);
}

/* An audit may clear suspects on any answer about all volumes. */
static void note_audit(const struct inquiry *inquiry)
{
    if (inquiry->is_of_all)
        inquiry->csimux->audited = sim.now;
}

static void hear_cluster(void *subject)
{
    const struct inquiry *inquiry = subject;
    if (inquiry->is_forgotten)
        return;
    note_audit(inquiry);
    router_cluster_read(inquiry->csimux->router, sim.now, inquiry->question, inquiry->cluster,
                        inquiry->cluster ? NULL : "no answer");
    csimux_rearm(inquiry->csimux);
}

static void list_attachments(struct inquiry *inquiry)
{
    struct audit_sight *sight = &inquiry->sight;
    sight->attachments = inquiry->attachments;
    sight->is_listing = !fleet.driver_gets;
    for (int volume = 0; volume < MAX_VOLUMES; volume++) {
        size_t before = sight->count;
        if (!driver_lists(volume) || !(sight->is_listing || inquiry->volumes >> volume & 1))
            continue;
        for (int node = 0; node < MAX_NODES; node++) {
            if (fleet.attachments[volume][node].attached)
                inquiry->attachments[sight->count++] =
                    (struct audit_attachment){name_of_volume(volume), name_of_node(node)};
        }
        if (sight->count == before)
            inquiry->attachments[sight->count++].volume = name_of_volume(volume);
    }
}

static void look_at_provider(void *subject)
{
    struct inquiry *inquiry = subject;
    if (fails())
        inquiry->sight = (struct audit_sight){.result = AUDIT_DRIVER_FAILED, .problem = "failed"};
    else if (fleet.driver_is_blind)
        inquiry->sight.result = AUDIT_DRIVER_BLIND;
    else
        list_attachments(inquiry);
    router_time delay = one_way();
    /* A whole listing is slow, and may be out of date by the time that a repair is made of it. */
    if (inquiry->sight.is_listing && during(fleet.faults_end) && chance(30)) {
        delay += random_between(0, 2 * SECOND);
        orchestrator_hurry(random_below(MAX_VOLUMES));
    }
    task_run_by(&inquiry->answer, sim.now + delay);
}

static void hear_driver(void *subject)
{
    const struct inquiry *inquiry = subject;
    inquiry->csimux->idle_requests = 0; /* what an audit finds may have to be written */
    note_audit(inquiry);
    router_driver_told(inquiry->csimux->router, sim.now, inquiry->question, &inquiry->sight);
    csimux_rearm(inquiry->csimux);
}

static struct inquiry *inquire(struct csimux *csimux, uint64_t question,
                               const struct cluster_scope *scope, void (*look)(void *),
                               void (*hear)(void *))
{
    struct inquiry *inquiry = fleet_allocate(sizeof *inquiry);
    inquiry->csimux = csimux;
    inquiry->question = question;
    inquiry->volumes = scope->has == CLUSTER_ALL ? ~0U : 0;
    for (size_t i = 0; scope->has == CLUSTER_SOME && i < scope->count; i++)
        inquiry->volumes |= 1U << index_of(scope->ids[i]);
    inquiry->is_of_all = scope->has == CLUSTER_ALL || question == csimux->audit_question;
    task_init(&inquiry->answer, csimux->process, hear, inquiry);
    schedule(&inquiry->look, sim.now + one_way(), look, inquiry);
    return inquiry;
}

static void read_cluster(void *context, uint64_t question, const struct cluster_scope *scope)
{
    struct csimux *csimux = context;
    if (scope->has == CLUSTER_ALL)
        csimux->audit_question = question;
    struct inquiry *inquiry = inquire(csimux, question, scope, look_at_cluster, hear_cluster);
    inquiry->older = csimux->inquiries;
    csimux->inquiries = inquiry;
    csimux->allocations++;
}

/* Whatever the router reads of it after this is wrong. */
static void forget_cluster(void *context, uint64_t question)
{
    struct csimux *csimux = context;
    struct inquiry **link = &csimux->inquiries;
    while (*link && (*link)->question != question)
        link = &(*link)->older;
    require(*link, NOTHING_LEFT, "a reading was forgotten twice");
    if (!*link)
        return;
    if ((*link)->cluster)
        *(*link)->cluster = (struct cluster){.node_count = 1, .volume_count = 1};
    (*link)->is_forgotten = true;
    *link = (*link)->older;
    csimux->allocations--;
}

static void ask_driver(void *context, uint64_t question, const struct router_bytes *volumes,
                       size_t count)
{
    inquire(context, question, &(struct cluster_scope){CLUSTER_SOME, volumes, count},
            look_at_provider, hear_driver);
}

static void keep_refusal(void *context, void *request, void *stream)
{
    ((struct caller *)request)->refusal = stream;
    ((struct caller *)request)->is_answered = false;
}

static void answer_refusal(void *context, void *caller, void *request)
{
    const struct caller *publish = request;
    require(publish->is_held && publish->refusal->reply.code != ROUTER_OK, HONEST_ANSWER,
            "a caller was given a refusal that was not kept");
    check_refusal_given(publish);
    caller_answer(context, caller, publish->refusal);
}

static void on_audited(void *context)
{
    const struct csimux *csimux = context;
    trace_detail("%s has audited, and finds %zu dangling", name_of(csimux->process),
                 router_audit_view(csimux->router).findings[AUDIT_DANGLING]);
}

static void on_repair_ended(void *context, const struct audit_repair_view *repair)
{
    const struct csimux *csimux = context;
    int sighting = SAW_REPAIR + (int)repair->outcome;
    csimux_trace(csimux, "ends its repair of %.*s %.*s, one of the %s", NAME_ARGS(repair->volume),
                 NAME_ARGS(repair->node), sim.world->sightings[sighting].text);
    sim.sightings[sighting]++;
    sim.sightings[SAW_UNFINISHED_MENDED] +=
        repair->is_unfinished && repair->outcome <= AUDIT_MENDED_UNCHECKED;
}

void auditor_start(struct csimux *csimux)
{
    static const struct audit_actions ACTIONS = {
        .read_cluster = read_cluster,
        .ask_driver = ask_driver,
        .forget_cluster = forget_cluster,
        .keep_refusal = keep_refusal,
        .answer_refusal = answer_refusal,
        .audited = on_audited,
        .repair_ended = on_repair_ended,
    };
    router_audit_start(csimux->router, sim.now, &fleet.audit_config, &ACTIONS);
    struct router_bytes *leads = fleet.leads[csimux->process->service - fleet.services];
    for (int volume = 0; volume < MAX_VOLUMES; volume++) {
        if (leads[volume].size)
            router_restore_lead(csimux->router,
                                &(struct audit_attachment){name_of_volume(volume), leads[volume]});
    }
}

static void save_lead(void *leads, struct router_bytes volume, struct router_bytes node)
{
    ((struct router_bytes *)leads)[index_of(volume)] = lasting_name(node);
}

void auditor_save_leads(const struct csimux *csimux)
{
    struct router_bytes *leads = fleet.leads[csimux->process->service - fleet.services];
    for (int volume = 0; volume < MAX_VOLUMES; volume++)
        leads[volume] = (struct router_bytes){0};
    router_each_lead(csimux->router, save_lead, leads);
}

/* The file is a moment behind. In a record that is short of room or deleted, so is the mark. */
void auditor_lose_latest_leads(const struct csimux *csimux)
{
    struct router_bytes *leads = fleet.leads[csimux->process->service - fleet.services];
    for (int volume = 0; volume < MAX_VOLUMES && !fleet.short_of_room; volume++) {
        if (leads[volume].size &&
            during(fleet.attachments[volume][index_of(leads[volume])].last_success + SECOND)) {
            leads[volume] = (struct router_bytes){0};
            fleet.has_lost_a_lead = true;
        }
    }
}

struct router_bytes auditor_word_refusal(struct attempt *attempt)
{
    const struct work *work = attempt->reply.work;
    int size = snprintf(attempt->refusal, sizeof attempt->refusal, "%s", "failed");
    if (work && work->holder.size && fleet.refusals_name_holder)
        size = snprintf(attempt->refusal, sizeof attempt->refusal, "%.*s has it, not n%d.",
                        NAME_ARGS(work->holder), work->request.operation.node);
    return (struct router_bytes){(const uint8_t *)attempt->refusal, (size_t)size};
}

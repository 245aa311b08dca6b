/* Detaches a volume from a node that has no claim on it. The order is what makes that safe: the
 * detach takes its place in the queue and the ledger, where it holds back a Publish to any node,
 * and only then are the claims read. An earlier claim is seen, and a later one's Publish has to
 * wait. */
#include "routing/audit_state.h"

/* For the driver to say where the volume is, while a refusal may be kept from its caller. */
#define TIME_TO_LOOK (10 * ROUTER_SECOND)
#define TIME_TO_BEGIN (30 * ROUTER_SECOND) /* from then until the detach goes out */
#define RATE_GAP (2 * ROUTER_SECOND)
enum {
    MAX_REPAIRS = 32,
    RATE_BURST = 30
};

struct repair {
    LIST_ENTRY(repair) in_audit;
    enum {
        ASKING_DRIVER,
        READING_NODES, /* to look for one in the refusal */
        ENTERING,
        READING_CLAIMS,
        CLEARED,
        CHECKING_RESULT,
    } stage;
    uint64_t question;
    uint64_t sequence; /* the record's, when it began */
    struct timer patience;
    struct volume *volume;         /* pinned */
    struct call *publish, *detach; /* each NULL if there is none, or once it has ended */
    int refusal_code;
    struct router_bytes refusal; /* owned, as are the view's bytes but for `volume` */
    struct audit_repair_view view;
};

/* Its callers get the refusal after all, unless there is a reason to send it again. */
static void release_publish(struct router *router, struct repair *repair, bool send_again)
{
    struct call *publish = repair->publish;
    if (!publish)
        return;
    publish->repair = NULL;
    repair->publish = NULL;
    if (send_again && publish->caller_count) {
        call_wake(router, publish);
        return;
    }
    while (publish->caller_count)
        router->audit->actions.answer_refusal(router->actions.context, caller_take(router, publish),
                                              publish->request.user);
    publish->kept_refusal = true;
    call_end(router, publish, repair->refusal_code);
}

static void finish(struct router *router, struct repair *repair, enum audit_outcome outcome,
                   const char *problem)
{
    struct audit *audit = router->audit;
    if (repair->detach) {
        repair->detach->repair = NULL;
        call_drop(router, repair->detach);
    }
    release_publish(router, repair, false);
    repair->view.outcome = outcome;
    repair->view.problem = problem;
    audit->view.repairs[outcome]++;
    if (outcome == AUDIT_MENDED || outcome == AUDIT_MENDED_UNCHECKED)
        findings_note_mended(router, repair->volume->id, repair->view.node);
    audit->actions.repair_ended(router->actions.context, &repair->view);

    LIST_REMOVE(repair, in_audit);
    audit->repair_count--;
    timer_set(router, &repair->patience, ROUTER_NEVER);
    bytes_clear(router, &repair->refusal);
    bytes_clear(router, &repair->view.node);
    bytes_clear(router, &repair->view.wanted_on);
    bytes_clear(router, &repair->view.volume_name);
    bytes_clear(router, &repair->view.node_name);
    volume_unpin(router, repair->volume);
    router_release(router, repair);
}

static void on_patience_ended(struct router *router, struct timer *timer)
{
    struct repair *repair = CONTAINER_OF(timer, struct repair, patience);
    if (repair->stage == CHECKING_RESULT)
        finish(router, repair, AUDIT_MENDED_UNCHECKED, NULL);
    else if (repair->stage != ENTERING && repair->stage != CLEARED)
        finish(router, repair, AUDIT_COULD_NOT_READ, "the answer took too long");
    else if (call_never_ran(repair->detach))
        finish(router, repair, AUDIT_HELD_UP, NULL);
}

static struct repair *begin(struct router *router, struct volume *volume)
{
    struct audit *audit = router->audit;
    struct repair *repair = router_allocate(router, sizeof *repair);
    *repair = (struct repair){.sequence = router->store.sequence,
                              .patience.fire = on_patience_ended,
                              .volume = volume,
                              .view.volume = volume->id};
    volume->pins++;
    LIST_INSERT_HEAD(&audit->repairs, repair, in_audit);
    audit->repair_count++;
    return repair;
}

static void ask_driver(struct router *router, struct repair *repair)
{
    repair->question = ++router->next_id;
    timer_set(router, &repair->patience, router->now + TIME_TO_LOOK);
    router->audit->actions.ask_driver(router->actions.context, repair->question,
                                      repair->volume->id);
}

static void read_cluster(struct router *router, struct repair *repair)
{
    repair->question = ++router->next_id;
    router->audit->actions.read_cluster(router->actions.context, repair->question,
                                        repair->volume->id);
}

static void enter(struct router *router, struct repair *repair, struct lead lead)
{
    bytes_assign(router, &repair->view.node, lead.node);
    repair->view.evidence = lead.evidence;
    if (router->stopping) {
        finish(router, repair, AUDIT_HELD_UP, "this csimux is stopping");
        return;
    }
    /* That may have met the refused Publish's own claim, which would still read as pending. */
    if (repair->publish && repair->publish->has_rival) {
        finish(router, repair, AUDIT_HELD_UP, "another front was attaching the volume too");
        return;
    }
    if (lead.node.size > ROUTER_MAX_SHARED_ID || repair->volume->id.size > ROUTER_MAX_SHARED_ID) {
        finish(router, repair, AUDIT_HELD_UP, "an id is too long for the shared ledger");
        return;
    }
    struct router_request request = {.kind = ROUTER_UNPUBLISH,
                                     .volume = repair->volume->id,
                                     .node = repair->view.node,
                                     .is_repair = true,
                                     .deadline = ROUTER_NEVER};
    router->audit->actions.make_detach(router->actions.context, &request,
                                       repair->publish ? repair->publish->request.user : NULL);
    struct call *detach = repair->detach = call_new(router, &request, repair->volume);
    detach->repair = repair;
    if (repair->publish) {
        TAILQ_REMOVE(&repair->volume->queue, detach, in_volume);
        TAILQ_INSERT_BEFORE(repair->publish, detach, in_volume);
    }
    admission_note_arrival(router, detach);
    stale_place(router, detach, repair->sequence);
    repair->stage = ENTERING;
    repair->question = 0;
    timer_set(router, &repair->patience, router->now + TIME_TO_BEGIN);
    call_wake(router, detach);
}

/* The holder is remembered even if it is left alone, so that the suspect can name it. */
static void follow(struct router *router, struct repair *repair, struct lead lead)
{
    if (!lead.node.size) {
        finish(router, repair, AUDIT_NO_LEAD, NULL);
        return;
    }
    if (lead.evidence == AUDIT_BY_DRIVER || lead.evidence == AUDIT_BY_REFUSAL)
        volume_remember(router, repair->volume, lead.node);
    enter(router, repair, lead);
}

static struct lead lead_elsewhere(const struct repair *repair)
{
    struct lead lead = {0};
    /* If it was last seen where it is wanted, an earlier Publish may have met that claim. */
    if (bytes_equal(repair->volume->attached_to, repair->view.wanted_on))
        return lead;
    size_t position = 0;
    do
        lead = lead_next(repair->volume, &position);
    while (lead.node.size && bytes_equal(lead.node, repair->view.wanted_on));
    return lead;
}

/* A node on which the driver has it: any, or if `only` is not empty, that one. */
static struct router_bytes holder_in(const struct audit_sight *sight, const struct repair *repair,
                                     struct router_bytes only)
{
    for (size_t i = 0; i < sight->count; i++) {
        const struct audit_attachment *each = &sight->attachments[i];
        if (bytes_equal(each->volume, repair->volume->id) &&
            (!only.size || bytes_equal(each->node, only)))
            return each->node;
    }
    return (struct router_bytes){0};
}

static void take_place(struct router *router, struct repair *repair,
                       const struct audit_sight *sight)
{
    if (sight->result == AUDIT_DRIVER_FAILED) {
        finish(router, repair, AUDIT_COULD_NOT_READ, sight->problem);
    } else if (sight->result == AUDIT_DRIVER_TOLD) {
        /* If it is where it is wanted, the refusal was for some other reason. */
        struct router_bytes none = {0};
        bool is_there = holder_in(sight, repair, repair->view.wanted_on).size;
        follow(router, repair,
               (struct lead){is_there ? none : holder_in(sight, repair, none), AUDIT_BY_DRIVER});
    } else if (repair->refusal.size) {
        repair->stage = READING_NODES;
        read_cluster(router, repair);
    } else {
        follow(router, repair, lead_elsewhere(repair));
    }
}

static struct repair *asker_of(const struct router *router, uint64_t question)
{
    struct repair *repair;
    LIST_FOREACH (repair, &router->audit->repairs, in_audit) {
        if (repair->question == question)
            break;
    }
    return repair;
}

void repairs_take_sight(struct router *router, uint64_t question, const struct audit_sight *sight)
{
    struct repair *repair = asker_of(router, question);
    if (!repair)
        return;
    if (repair->stage == ASKING_DRIVER)
        take_place(router, repair, sight);
    else if (sight->result != AUDIT_DRIVER_TOLD)
        finish(router, repair, AUDIT_MENDED_UNCHECKED, sight->problem);
    else
        finish(router, repair,
               holder_in(sight, repair, repair->view.node).size ? AUDIT_STILL_ATTACHED
                                                                : AUDIT_MENDED,
               NULL);
}

/* The refused Publish's own claim is the only one allowed, and only while that has not been met. */
static bool is_claimed(const struct repair *repair, const struct cluster_volume *volume)
{
    const struct cluster_claim *claim = volume->claims;
    return volume->claim_count > 1 ||
           (volume->claim_count == 1 && !(repair->view.wanted_on.size && claim->is_pending &&
                                          bytes_equal(claim->node, repair->view.wanted_on)));
}

static bool is_within_rate(const struct router *router)
{
    return router->audit->rate_spent_until - router->now <= (RATE_BURST - 1) * RATE_GAP;
}

static void take_claims(struct router *router, struct repair *repair, const struct cluster *cluster)
{
    struct audit *audit = router->audit;
    const struct cluster_volume *volume = cluster_find_volume(cluster, repair->volume->id);
    const struct cluster_node *node = cluster_find_node(cluster, repair->view.node);
    if (volume)
        bytes_assign(router, &repair->view.volume_name, volume->name);
    if (node)
        bytes_assign(router, &repair->view.node_name, node->name);

    if (!volume) {
        finish(router, repair, AUDIT_NOT_REGISTERED, NULL);
    } else if (is_claimed(repair, volume)) {
        finish(router, repair, AUDIT_CLAIMED, NULL);
    } else if (!node && audit->config.mode != AUDIT_REPAIR_ANY) {
        finish(router, repair, AUDIT_FOREIGN_NODE, NULL);
    } else if (!is_within_rate(router)) {
        finish(router, repair, AUDIT_RATE_LIMITED, NULL);
    } else {
        /* This outlasts the attempt: a Publish entered between two would make the call stale. */
        audit->rate_spent_until = later(audit->rate_spent_until, router->now) + RATE_GAP;
        repair->stage = CLEARED;
        struct router_attempt *attempt = repair->detach->attempt;
        if (attempt && attempt->awaits_claims)
            attempt_hand_over(router, attempt);
    }
}

void repairs_take_cluster(struct router *router, uint64_t question, const struct cluster *cluster,
                          const char *problem)
{
    struct repair *repair = asker_of(router, question);
    if (!repair)
        return;
    if (!cluster) {
        finish(router, repair, AUDIT_COULD_NOT_READ, problem);
    } else if (repair->stage == READING_CLAIMS) {
        take_claims(router, repair, cluster);
    } else {
        struct lead named = {lead_in_text(cluster, repair->refusal, repair->view.wanted_on),
                             AUDIT_BY_REFUSAL};
        follow(router, repair, named.node.size ? named : lead_elsewhere(repair));
    }
}

bool repair_lets_go(struct router *router, struct router_attempt *attempt)
{
    struct repair *repair = attempt->call->repair;
    if (repair->stage == ENTERING) {
        repair->stage = READING_CLAIMS;
        read_cluster(router, repair);
    }
    attempt->awaits_claims = repair->stage != CLEARED;
    return !attempt->awaits_claims;
}

void repair_note_call_ending(struct router *router, struct call *call, int code)
{
    struct repair *repair = call->repair;
    call->repair = NULL;
    if (call == repair->publish) {
        repair->publish = NULL;
        return;
    }
    repair->detach = NULL;
    repair->view.code = code;
    if (code == ROUTER_OK) {
        release_publish(router, repair, true);
        repair->stage = CHECKING_RESULT;
        ask_driver(router, repair);
    } else {
        finish(router, repair, call_was_sent(call) ? AUDIT_DETACH_FAILED : AUDIT_HELD_UP, NULL);
    }
}

bool repair_takes_refusal(struct router *router, struct router_attempt *attempt, int code)
{
    struct audit *audit = router->audit;
    struct call *publish = attempt->call;
    const struct router_request *request = &publish->request;
    if (!audit || code == ROUTER_OK || request->kind != ROUTER_PUBLISH || request->relayed ||
        request->multi_node || publish->is_repeat || publish->unfinished || !request->node.size)
        return false;
    /* Its claim may have been met already, and this driver's detach would pull the disk from there
     * on the word of a stale list or a misleading refusal. */
    if (fences_cover_volume(router) && bytes_equal(publish->volume->attached_to, request->node))
        return false;
    struct router_bytes named = lead_in_text(audit->cluster, attempt->refusal, request->node);
    if (named.size)
        volume_remember(router, publish->volume, named);
    if (audit->config.mode == AUDIT_REPAIR_OFF || publish->was_repaired || publish->stale ||
        audit->repair_count == MAX_REPAIRS)
        return false;

    struct repair *repair = publish->repair = begin(router, publish->volume);
    repair->publish = publish;
    repair->refusal_code = code;
    publish->was_repaired = publish->may_have_run = true;
    bytes_assign(router, &repair->view.wanted_on, request->node);
    bytes_assign(router, &repair->refusal, attempt->refusal);
    audit->actions.keep_refusal(router->actions.context, request->user, attempt->stream);
    ask_driver(router, repair);
    return true;
}

bool repair_finding(struct router *router, const struct audit_finding *finding)
{
    const struct volume *known = volume_find(router, 0, finding->volume);
    bool is_busy =
        known && (known->pins || !TAILQ_EMPTY(&known->queue) || !LIST_EMPTY(&known->fences));
    /* Half are kept for refused attaches, which a workload is waiting for. */
    if (is_busy || router->audit->repair_count >= MAX_REPAIRS / 2 || !is_within_rate(router))
        return false;
    enter(router, begin(router, volume_get(router, 0, finding->volume)),
          (struct lead){finding->node, finding->evidence});
    return true;
}

void repairs_stop(struct router *router)
{
    for (struct repair *repair = LIST_FIRST(&router->audit->repairs), *next; repair;
         repair = next) {
        next = LIST_NEXT(repair, in_audit);
        finish(router, repair,
               repair->stage == CHECKING_RESULT ? AUDIT_MENDED_UNCHECKED : AUDIT_HELD_UP, NULL);
    }
}

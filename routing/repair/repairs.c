/* Detaches a volume from a node that has no claim on it. The order is what makes that safe: the
 * detach takes its place in the queue and the ledger, where it holds back a Publish to any node,
 * and only then are the claims read. An earlier claim is seen, and a later one's Publish has to
 * wait. */
#include "routing/repair/private.h"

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
    struct timer patience;
    struct holder publish, detach;
    int refusal_code;
    struct router_bytes refusal; /* owned, as are the view's bytes */
    struct audit_repair_view view;
};

/* Its callers get the refusal after all, unless there is a reason to send it again. */
static void release_publish(struct audit *audit, struct repair *repair, bool send_again)
{
    if (send_again && holder_send_again(audit->calls, &repair->publish))
        return;
    for (void *caller; (caller = holder_take_caller(audit->calls, &repair->publish));)
        audit->actions.answer_refusal(audit->base->context, caller,
                                      holder_request(&repair->publish)->user);
    holder_end(audit->calls, &repair->publish, repair->refusal_code);
}

static void finish(struct audit *audit, struct repair *repair, enum audit_outcome outcome,
                   const char *problem)
{
    holder_end(audit->calls, &repair->detach, ROUTER_CANCELLED);
    release_publish(audit, repair, false);
    repair->view.outcome = outcome;
    repair->view.problem = problem;
    audit->view.repairs[outcome]++;
    if (outcome == AUDIT_MENDED || outcome == AUDIT_MENDED_UNCHECKED)
        findings_note_mended(audit, repair->view.volume, repair->view.node);
    audit->actions.repair_ended(audit->base->context, &repair->view);

    LIST_REMOVE(repair, in_audit);
    audit->repair_count--;
    timer_set(audit->base, &repair->patience, ROUTER_NEVER);
    bytes_clear(audit->base, &repair->refusal);
    bytes_clear(audit->base, &repair->view.node);
    bytes_clear(audit->base, &repair->view.wanted_on);
    bytes_clear(audit->base, &repair->view.volume_name);
    bytes_clear(audit->base, &repair->view.node_name);
    bytes_clear(audit->base, &repair->view.volume);
    base_release(audit->base, repair);
}

static void on_patience_ended(void *room, struct timer *timer)
{
    struct audit *audit = room;
    struct repair *repair = CONTAINER_OF(timer, struct repair, patience);
    if (repair->stage == CHECKING_RESULT)
        finish(audit, repair, AUDIT_MENDED_UNCHECKED, NULL);
    else if (repair->stage != ENTERING && repair->stage != CLEARED)
        finish(audit, repair, AUDIT_COULD_NOT_READ, "the answer took too long");
    else if (holder_never_ran(&repair->detach))
        finish(audit, repair, AUDIT_HELD_UP, NULL);
}

static void begin(struct audit *audit, struct repair *repair, struct router_bytes volume)
{
    repair->patience = (struct timer){.fire = on_patience_ended, .room = audit};
    repair->detach.user = repair;
    bytes_assign(audit->base, &repair->view.volume, volume);
    LIST_INSERT_HEAD(&audit->repairs, repair, in_audit);
    audit->repair_count++;
}

static void ask_driver(struct audit *audit, struct repair *repair)
{
    repair->question = ++audit->base->next_id;
    timer_set(audit->base, &repair->patience, audit->base->now + TIME_TO_LOOK);
    audit->actions.ask_driver(audit->base->context, repair->question, repair->view.volume);
}

static void read_cluster(struct audit *audit, struct repair *repair)
{
    repair->question = ++audit->base->next_id;
    audit->actions.read_cluster(audit->base->context, repair->question, repair->view.volume);
}

static void submit(struct audit *audit, struct repair *repair)
{
    holder_detach(audit->calls, &repair->detach, repair->view.volume, repair->view.node,
                  &repair->publish);
}

static void enter(struct audit *audit, struct repair *repair, struct lead lead)
{
    bytes_assign(audit->base, &repair->view.node, lead.node);
    repair->view.evidence = lead.evidence;
    if (audit->base->stopping) {
        finish(audit, repair, AUDIT_HELD_UP, "this csimux is stopping");
        return;
    }
    /* That may have met the refused Publish's own claim, which would still read as pending. */
    if (holder_has_rival(&repair->publish)) {
        finish(audit, repair, AUDIT_HELD_UP, "another front was attaching the volume too");
        return;
    }
    repair->question = 0;
    timer_set(audit->base, &repair->patience, audit->base->now + TIME_TO_BEGIN);
    repair->stage = SAFEGUARD(entry_before_claims) ? ENTERING : READING_CLAIMS;
    if (repair->stage == ENTERING)
        submit(audit, repair);
    else
        read_cluster(audit, repair);
}

/* The holder is remembered even if it is left alone, so that the suspect can name it. */
static void follow(struct audit *audit, struct repair *repair, struct lead lead)
{
    if (!lead.node.size) {
        finish(audit, repair, AUDIT_NO_LEAD, NULL);
        return;
    }
    if (lead.evidence == AUDIT_BY_DRIVER || lead.evidence == AUDIT_BY_REFUSAL)
        calls_note_whereabouts(audit->calls, repair->view.volume, lead.node);
    enter(audit, repair, lead);
}

static struct lead lead_elsewhere(const struct audit *audit, const struct repair *repair)
{
    struct lead lead = {0};
    /* If it was last seen where it is wanted, an earlier Publish may have met that claim. */
    if (bytes_equal(calls_whereabouts(audit->calls, repair->view.volume).node,
                    repair->view.wanted_on))
        return lead;
    size_t position = 0;
    do
        lead = lead_next(audit, repair->view.volume, &position);
    while (lead.node.size && bytes_equal(lead.node, repair->view.wanted_on));
    return lead;
}

/* A node on which the driver has it: any, or if `only` is not empty, that one. */
static struct router_bytes holder_in(const struct audit_sight *sight, const struct repair *repair,
                                     struct router_bytes only)
{
    for (size_t i = 0; i < sight->count; i++) {
        const struct audit_attachment *each = &sight->attachments[i];
        if (bytes_equal(each->volume, repair->view.volume) &&
            (!only.size || bytes_equal(each->node, only)))
            return each->node;
    }
    return (struct router_bytes){0};
}

static void take_place(struct audit *audit, struct repair *repair, const struct audit_sight *sight)
{
    if (sight->result == AUDIT_DRIVER_FAILED) {
        finish(audit, repair, AUDIT_COULD_NOT_READ, sight->problem);
    } else if (sight->result == AUDIT_DRIVER_TOLD) {
        /* If it is where it is wanted, the refusal was for some other reason. */
        struct router_bytes none = {0};
        bool is_there = holder_in(sight, repair, repair->view.wanted_on).size;
        follow(audit, repair,
               (struct lead){is_there ? none : holder_in(sight, repair, none), AUDIT_BY_DRIVER});
    } else if (repair->refusal.size) {
        repair->stage = READING_NODES;
        read_cluster(audit, repair);
    } else {
        follow(audit, repair, lead_elsewhere(audit, repair));
    }
}

static struct repair *asker_of(const struct audit *audit, uint64_t question)
{
    struct repair *repair;
    LIST_FOREACH (repair, &audit->repairs, in_audit) {
        if (repair->question == question)
            break;
    }
    return repair;
}

void repairs_take_sight(struct audit *audit, uint64_t question, const struct audit_sight *sight)
{
    struct repair *repair = asker_of(audit, question);
    if (!repair)
        return;
    if (repair->stage == ASKING_DRIVER)
        take_place(audit, repair, sight);
    else if (sight->result != AUDIT_DRIVER_TOLD)
        finish(audit, repair, AUDIT_MENDED_UNCHECKED, sight->problem);
    else
        finish(audit, repair,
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

static bool is_within_rate(const struct audit *audit)
{
    return audit->rate_spent_until - audit->base->now <= (RATE_BURST - 1) * RATE_GAP;
}

static void take_claims(struct audit *audit, struct repair *repair, const struct cluster *cluster)
{
    const struct cluster_volume *volume = cluster_find_volume(cluster, repair->view.volume);
    const struct cluster_node *node = cluster_find_node(cluster, repair->view.node);
    if (volume)
        bytes_assign(audit->base, &repair->view.volume_name, volume->name);
    if (node)
        bytes_assign(audit->base, &repair->view.node_name, node->name);

    if (!volume) {
        finish(audit, repair, AUDIT_NOT_REGISTERED, NULL);
    } else if (is_claimed(repair, volume) && SAFEGUARD(claims_check)) {
        finish(audit, repair, AUDIT_CLAIMED, NULL);
    } else if (!node && audit->config.mode != AUDIT_REPAIR_ANY && SAFEGUARD(cluster_nodes_only)) {
        finish(audit, repair, AUDIT_FOREIGN_NODE, NULL);
    } else if (!is_within_rate(audit)) {
        finish(audit, repair, AUDIT_RATE_LIMITED, NULL);
    } else {
        /* This outlasts the attempt: a Publish entered between two would make the call stale. */
        audit->rate_spent_until = later(audit->rate_spent_until, audit->base->now) + RATE_GAP;
        repair->stage = CLEARED;
        if (!SAFEGUARD(entry_before_claims))
            submit(audit, repair);
        else
            assert(repair->detach.is_entered); /* or a claim made since could go unseen */
        holder_let_go(audit->calls, &repair->detach);
    }
}

void repairs_take_cluster(struct audit *audit, uint64_t question, const struct cluster *cluster,
                          const char *problem)
{
    struct repair *repair = asker_of(audit, question);
    if (!repair)
        return;
    if (!cluster) {
        finish(audit, repair, AUDIT_COULD_NOT_READ, problem);
    } else if (repair->stage == READING_CLAIMS) {
        take_claims(audit, repair, cluster);
    } else {
        struct lead named = {lead_in_text(cluster, repair->refusal, repair->view.wanted_on),
                             AUDIT_BY_REFUSAL};
        follow(audit, repair, named.node.size ? named : lead_elsewhere(audit, repair));
    }
}

static void take_news(struct audit *audit, struct repair *repair)
{
    const struct holder *detach = &repair->detach;
    if (detach->call) {
        repair->stage = READING_CLAIMS;
        read_cluster(audit, repair);
        return;
    }
    repair->view.code = detach->code;
    if (detach->code == ROUTER_OK) {
        release_publish(audit, repair, true);
        repair->stage = CHECKING_RESULT;
        ask_driver(audit, repair);
    } else {
        finish(audit, repair, detach->was_sent ? AUDIT_DETACH_FAILED : AUDIT_HELD_UP, NULL);
    }
}

bool audit_advance(struct audit *audit)
{
    const struct holder *holder = calls_next_holder(audit->calls);
    if (holder && holder->user) /* the end of a kept Publish changes nothing */
        take_news(audit, holder->user);
    return holder != NULL;
}

void audit_consider_result(struct audit *audit, struct router_attempt *attempt,
                           const struct router_result *result)
{
    const struct router_request *publish = calls_refused_publish(audit->calls, attempt, result);
    /* Its claim may have been met already, and this driver's detach would pull the disk from there
     * on the word of a stale list or a misleading refusal. */
    if (!publish ||
        (audit->base->traits.whole_volume &&
         bytes_equal(calls_whereabouts(audit->calls, publish->volume).node, publish->node)))
        return;
    struct router_bytes refusal = result->refusal;
    refusal.size = refusal.size < AUDIT_MAX_REFUSAL ? refusal.size : AUDIT_MAX_REFUSAL;
    struct router_bytes named = lead_in_text(audit->cluster, refusal, publish->node);
    if (named.size)
        calls_note_whereabouts(audit->calls, publish->volume, named);
    if (audit->config.mode == AUDIT_REPAIR_OFF || audit->repair_count == MAX_REPAIRS)
        return;

    struct repair *repair = base_allocate(audit->base, sizeof *repair);
    *repair = (struct repair){.refusal_code = result->code};
    void *stream = holder_keep(&repair->publish, attempt);
    if (!stream) {
        base_release(audit->base, repair);
        return;
    }
    begin(audit, repair, publish->volume);
    bytes_assign(audit->base, &repair->view.wanted_on, publish->node);
    bytes_assign(audit->base, &repair->refusal, refusal);
    audit->actions.keep_refusal(audit->base->context, publish->user, stream);
    ask_driver(audit, repair);
}

static bool is_busy(const struct audit *audit, struct router_bytes volume)
{
    const struct repair *repair = LIST_FIRST(&audit->repairs);
    while (repair && !bytes_equal(repair->view.volume, volume))
        repair = LIST_NEXT(repair, in_audit);
    return repair || calls_whereabouts(audit->calls, volume).is_busy ||
           ledger_has_open_row(audit->ledger, volume);
}

bool repair_finding(struct audit *audit, const struct audit_finding *finding)
{
    /* Half are kept for refused attaches, which a workload is waiting for. */
    if (audit->repair_count >= MAX_REPAIRS / 2 || !is_within_rate(audit) ||
        is_busy(audit, finding->volume))
        return false;
    struct repair *repair = base_allocate(audit->base, sizeof *repair);
    *repair = (struct repair){0};
    begin(audit, repair, finding->volume);
    enter(audit, repair, (struct lead){finding->node, finding->evidence});
    return true;
}

void repairs_stop(struct audit *audit)
{
    for (struct repair *repair = LIST_FIRST(&audit->repairs), *next; repair; repair = next) {
        next = LIST_NEXT(repair, in_audit);
        finish(audit, repair,
               repair->stage == CHECKING_RESULT ? AUDIT_MENDED_UNCHECKED : AUDIT_HELD_UP, NULL);
    }
}

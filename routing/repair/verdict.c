/* Gathers what each room knows of one volume, and judges it. */
#include "routing/repair/detach.h"
#include "routing/repair/private.h"

struct facts {
    const struct base *base;
    const struct verdict_question *question;
    struct verdict verdict;
    uint64_t digest;
    const struct cluster_claim *leaver; /* that the orchestrator is releasing */
    struct router_bytes wanted_on;
    bool is_listed; /* by the driver */
    bool is_running, is_held, waits_at_fence, has_fence, has_suspect, detach_has_failed;
    router_time suspected_since;
    struct leads leads;
};

static void take_claims(struct facts *facts)
{
    struct verdict *verdict = &facts->verdict;
    verdict->volume = cluster_find_volume(facts->question->cluster, facts->question->volume);
    for (size_t i = 0; verdict->volume && i < verdict->volume->claim_count; i++) {
        const struct cluster_claim *claim = &verdict->volume->claims[i];
        if (claim->trouble)
            verdict->blocker = claim;
        else if (cluster_claim_waits(claim))
            verdict->waiter = claim;
        else if (claim->is_attached || (claim->is_in_use && claim->holder.size && !verdict->user))
            verdict->user = claim;
        else if (!claim->is_in_use)
            facts->leaver = claim;
    }
    facts->wanted_on = verdict->waiter ? verdict->waiter->node : facts->wanted_on;
}

/* A detach is the better news: the attach that waits behind it follows. */
static void note_call(struct facts *facts, enum router_kind kind, struct router_bytes node,
                      router_time since, const struct router_route *route)
{
    struct verdict *verdict = &facts->verdict;
    if (facts->is_running && verdict->call == ROUTER_UNPUBLISH)
        return;
    verdict->call = kind;
    verdict->call_node = node;
    verdict->since = since;
    verdict->route = route;
}

static void take_call(void *context, const struct router_call_view *call)
{
    struct facts *facts = context;
    if ((!is_attachment(call->kind) && call->kind != ROUTER_DELETE) ||
        !bytes_equal(call->volume, facts->question->volume) || call->finishes)
        return;
    bool is_held = call->wait >= ROUTER_WAIT_REPLICA;
    if (call->kind == ROUTER_PUBLISH)
        facts->wanted_on = call->node;
    if (!facts->is_running || call->wait == ROUTER_RUNNING)
        note_call(facts, call->kind, call->node, call->arrived, NULL);
    facts->is_running |= !is_held;
    facts->is_held |= is_held;
    facts->waits_at_fence |= call->wait == ROUTER_WAIT_FENCE;
}

static bool covers(const struct facts *facts, const struct router_fence_view *fence)
{
    uint32_t wanted = router_key_of(ROUTER_PUBLISH, facts->question->volume, facts->wanted_on).node;
    if (fence->kind == ROUTER_CREATE)
        return facts->waits_at_fence && facts->verdict.call == ROUTER_DELETE;
    if (fence->key.volume != facts->digest)
        return fence->is_for_loss || (fence->whole_node && wanted && fence->key.node == wanted);
    /* A doubtful attach holds back no retry of itself. */
    if (wanted && fence->kind == ROUTER_PUBLISH)
        return fence->whole_volume && fence->key.node != wanted;
    return !wanted || fence->whole_volume || !fence->key.node || fence->key.node == wanted;
}

/* Of several fences, the one that lasts longest. */
static void take_fence(void *context, const struct router_fence_view *fence)
{
    struct facts *facts = context;
    if (!fence->in_doubt && fence->key.volume == facts->digest && is_attachment(fence->kind)) {
        note_call(facts, fence->kind, fence->node, fence->since, fence->route);
        facts->is_running = true;
    }
    /* A dead front's call looks like one that runs. An attach that has failed beside it was fenced,
     * at whichever front. */
    bool is_in_the_way =
        facts->waits_at_fence || (facts->verdict.waiter && facts->question->has_failed_lately);
    facts->waits_at_fence |= is_in_the_way && !fence->in_doubt && covers(facts, fence);
    if ((fence->in_doubt || is_in_the_way) && covers(facts, fence) &&
        (!facts->has_fence || fence->expires > facts->verdict.fence.expires)) {
        facts->verdict.fence = *fence;
        facts->has_fence = true;
    }
}

static void take_suspect(void *context, const struct router_suspect_view *suspect)
{
    struct facts *facts = context;
    if (suspect->cause == ROUTER_TWINS)
        return;
    facts->suspected_since =
        facts->has_suspect ? earlier(facts->suspected_since, suspect->since) : suspect->since;
    facts->has_suspect = true;
    facts->detach_has_failed |= suspect->cause == ROUTER_UNPUBLISH_FAILED;
}

/* The next node that the driver has it on, or an empty one. */
static struct router_bytes next_listed(struct facts *facts, size_t *position)
{
    const struct audit_sight *sight = facts->question->sight;
    while (sight && sight->result == AUDIT_DRIVER_TOLD && *position < sight->count) {
        const struct audit_attachment *each = &sight->attachments[(*position)++];
        if (!bytes_equal(each->volume, facts->question->volume))
            continue;
        facts->is_listed = true;
        if (each->node.size)
            return each->node;
    }
    return (struct router_bytes){0};
}

static bool is_listed_on(struct facts *facts, struct router_bytes node)
{
    struct router_bytes holder;
    for (size_t position = 0; (holder = next_listed(facts, &position)).size;) {
        if (cluster_ids_alike(holder, node))
            return true;
    }
    return false;
}

static bool is_unclaimed(const struct facts *facts, struct router_bytes node)
{
    const struct cluster_volume *volume = facts->verdict.volume;
    return volume && !cluster_find_claim(volume, node) &&
           !cluster_find_claim(volume, (struct router_bytes){0});
}

static bool may_be_shared(const struct verdict *verdict)
{
    return verdict->volume && verdict->volume->is_multi_node;
}

/* Sets the holder. Returns whether nothing there wants it. */
static bool place(struct facts *facts)
{
    struct verdict *verdict = &facts->verdict;
    struct router_bytes node;
    for (size_t position = 0; (node = next_listed(facts, &position)).size;) {
        verdict->holder = node;
        if (is_unclaimed(facts, node))
            return true;
    }
    verdict->is_nowhere = facts->is_listed && !verdict->holder.size;
    for (const struct lead *lead = facts->leads.items;
         lead < facts->leads.items + facts->leads.count; lead++) {
        /* With no claims to go by, it is a suspect that says that it is not wanted there. */
        bool is_unwanted = verdict->volume ? is_unclaimed(facts, lead->node) : lead->is_suspect;
        if (facts->is_listed ? !is_listed_on(facts, lead->node)
                             : !is_unwanted && verdict->holder.size)
            continue;
        verdict->holder = lead->node;
        verdict->evidence = facts->is_listed ? AUDIT_BY_DRIVER : lead->evidence;
        /* One that is in use on its one node can be on no other. */
        if (is_unwanted && (!verdict->user || may_be_shared(verdict)))
            return true;
    }
    const struct cluster_claim *claim = verdict->user ? verdict->user : verdict->blocker;
    if (!facts->is_listed && claim && claim->node.size) {
        verdict->holder = claim->node;
        verdict->evidence = AUDIT_BY_ORCHESTRATOR;
    }
    return false;
}

/* None is suggested that could reach a workload which has the disk. */
static void consider_detach(struct facts *facts, struct router_bytes node)
{
    struct verdict *verdict = &facts->verdict;
    bool is_wide = facts->base->traits.whole_volume;
    verdict->takes_detach = true;
    for (size_t i = 0; verdict->volume && i < verdict->volume->claim_count; i++) {
        const struct cluster_claim *claim = &verdict->volume->claims[i];
        if (!detach_is_opposed_by(claim, node, is_wide))
            continue;
        bool is_reached = is_wide || !claim->node.size || detach_reaches(node, claim->node);
        verdict->takes_force = true;
        verdict->reaches_waiter |= is_reached && cluster_claim_waits(claim);
        verdict->takes_detach &= !is_reached || cluster_claim_waits(claim) || !claim->is_in_use;
    }
}

static bool is_repaired(const struct facts *facts)
{
    const struct verdict *verdict = &facts->verdict;
    enum audit_mode mode = facts->question->repair;
    bool is_unfinished = false;
    for (size_t i = 0; i < facts->leads.count; i++)
        is_unfinished |= facts->leads.items[i].is_unfinished &&
                         cluster_ids_alike(facts->leads.items[i].node, verdict->holder);
    if (!facts->question->has_orchestrator || verdict->user)
        return false;
    bool is_ours =
        !facts->question->cluster || cluster_find_node(facts->question->cluster, verdict->holder);
    return mode == AUDIT_REPAIR_ANY ||
           (is_ours &&
            (mode == AUDIT_REPAIR_CLUSTER || (mode == AUDIT_REPAIR_UNFINISHED && is_unfinished)));
}

static enum verdict_kind judge_blocker(struct facts *facts)
{
    struct verdict *verdict = &facts->verdict;
    const struct cluster_claim *blocker = verdict->blocker;
    /* The id of a node that has gone may be known only from where the disk is. */
    struct router_bytes node =
        blocker->node.size || verdict->user ? blocker->node : verdict->holder;
    if (blocker->detach_step && node.size && (!facts->is_listed || is_listed_on(facts, node)))
        consider_detach(facts, node);
    /* By then the workload that waits may have the disk, and force would overrule its claim. */
    verdict->takes_detach &=
        !(verdict->takes_force && blocker->detach_step == CLUSTER_DETACH_AFTER);
    verdict->holder = verdict->takes_detach ? node : verdict->holder;
    if (blocker->trouble != CLUSTER_WILL_NOT_GO)
        return VERDICT_NODE_LOST;
    /* An operator's detach would fail as the orchestrator's does. */
    return facts->detach_has_failed && facts->question->has_failed_lately && verdict->takes_detach
               ? VERDICT_FAILING
               : VERDICT_CLAIM_STUCK;
}

static enum verdict_kind judge_at_rest(struct facts *facts)
{
    const struct verdict_question *question = facts->question;
    struct verdict *verdict = &facts->verdict;
    if (verdict->user && verdict->user->is_attached && facts->is_listed &&
        verdict->user->node.size && !is_listed_on(facts, verdict->user->node))
        return VERDICT_MISSING;
    if (verdict->volume && verdict->volume->twin_name.size)
        return VERDICT_TWINS;
    if (verdict->waiter)
        return VERDICT_WAITING;
    if (verdict->volume)
        return VERDICT_OK;
    if (question->is_orphan)
        return VERDICT_ORPHAN;
    return !question->has_orchestrator && (facts->is_listed || verdict->holder.size)
               ? VERDICT_OK
               : VERDICT_UNKNOWN;
}

static enum verdict_kind judge(struct facts *facts, bool ledger_fails)
{
    struct verdict *verdict = &facts->verdict;
    bool dangles = place(facts);
    bool is_due = facts->is_held || verdict->waiter || facts->leaver; /* to be moved */
    bool is_served = verdict->user && !is_due;
    bool is_blocked = verdict->blocker && (!is_served || may_be_shared(verdict));
    if (ledger_fails && (is_due || is_blocked || dangles))
        return VERDICT_NO_LEDGER;
    if (!facts->base->stats.usable && (is_due || is_blocked || dangles))
        return VERDICT_NO_DRIVER;
    if (facts->is_running && verdict->call == ROUTER_UNPUBLISH &&
        !(verdict->route && facts->waits_at_fence))
        return VERDICT_RUNNING;
    if (is_blocked && !facts->waits_at_fence)
        return judge_blocker(facts);
    if (facts->has_fence && !is_served && (!facts->is_running || facts->waits_at_fence)) {
        verdict->since = verdict->fence.since;
        return VERDICT_FENCED;
    }
    if (dangles) {
        consider_detach(facts, verdict->holder);
        verdict->is_repaired = is_repaired(facts);
        verdict->since = facts->suspected_since;
        return VERDICT_DANGLING;
    }
    if (facts->is_running || facts->is_held)
        return VERDICT_RUNNING;
    if (verdict->volume ? is_due && (facts->has_suspect || facts->question->has_failed_lately)
                        : facts->has_suspect && !verdict->is_nowhere) {
        verdict->since = facts->suspected_since;
        return VERDICT_FAILING;
    }
    return judge_at_rest(facts);
}

struct verdict verdict_of(const struct base *base, const struct ledger *ledger,
                          const struct calls *calls, const struct verdict_question *question,
                          router_time now)
{
    struct facts facts = {
        base, question,
        .digest = router_key_of(ROUTER_PUBLISH, question->volume, (struct router_bytes){0}).volume};
    take_claims(&facts);
    calls_each(calls, SIZE_MAX, take_call, &facts);
    ledger_each_fence(ledger, SIZE_MAX, take_fence, &facts);
    ledger_each_suspect_of(ledger, question->volume, take_suspect, &facts);
    leads_find(calls, ledger, question->cluster, question->volume, &facts.leads);
    struct router_store_view store = ledger_view(ledger, now);
    enum verdict_kind kind = facts.verdict.kind =
        judge(&facts, store.has_failed || (store.is_full && facts.is_held));
    facts.verdict.rests_on_driver =
        !question->sight && (kind == VERDICT_UNKNOWN || kind == VERDICT_WAITING ||
                             kind == VERDICT_DANGLING || kind == VERDICT_FAILING);
    return facts.verdict;
}

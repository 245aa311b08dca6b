/* What the ledger promises besides the absence of harm. */
#include "tests/router-sim/fleet/csimux.h"

#define SEND_WINDOW (2 * SECOND)
#define IDLE_GAP (5 * SECOND)
#define TIME_TO_PROVE (5 * SECOND)

static bool sees_live(const struct link *link, router_time for_at_least)
{
    struct router_replica_view view;
    router_replica_view(link->csimux->router, link->handle, &view);
    return view.state == ROUTER_LIVE && !link->demoted && !during(view.since + for_at_least);
}

static bool sees_all_live(const struct csimux *csimux)
{
    for (int i = 0; i < csimux->link_count; i++) {
        if (!sees_live(&csimux->links[i], SEND_WINDOW))
            return false;
    }
    return true;
}

static void check_one_replica(struct attempt *attempt)
{
    const struct csimux *csimux = attempt->link->csimux;
    attempt->sent_in_calm =
        csimux->config->policy == ROUTER_ACTIVE && fleet.replicas_have_keys && !fleet.small &&
        is_calm_since(attempt->history->write_began) && attempt->history->alone &&
        !attempt->history->vouched_for && !attempt->call->was_refused &&
        attempt->call->attempts == 1 && sees_all_live(csimux) &&
        (!fleet.driver->writes_lists || is_attachment(attempt->call->request.operation));
    if (!attempt->sent_in_calm)
        return;
    FOREACH_ENTRY (entry, fleet.store.record) {
        const struct attempt *other = history_of(id_of(entry))->attempt;
        if (other && other->sent_in_calm && other->written > fleet.demoted_until && other->handle &&
            other->stream && !other->history->fenced)
            require(other->link->target == attempt->link->target, ONE_REPLICA,
                    "a calm fleet has calls running on two replicas");
    }
}

static void check_not_stale(const struct attempt *attempt)
{
    struct operation operation = attempt->call->request.operation;
    if (attempt->call->finishes || is_provisioning(operation))
        return;
    for (const struct history *each = fleet.histories; each; each = each->next) {
        const struct attempt *other = each->attempt;
        if (!other || other->call->finishes || other->link->csimux == attempt->link->csimux ||
            other->written < each->committed /* from the file */ ||
            each->committed >= attempt->history->committed)
            continue;
        struct operation opposite = other->call->request.operation;
        if (attachment_of(opposite) == attachment_of(operation) && opposite.kind != operation.kind)
            require(cause_of_admission(attempt, other) != NO_CAUSE, STALE_IS_REFUSED,
                    "a call went out though another front had sent its opposite since it arrived");
    }
}

void check_not_vouched_for(const struct work *work, bool is_landing)
{
    const struct history *history = fronts_attempt(work)->history;
    if (!history || !could_pull(work->request.operation) || fleet.exporter_expired <= sim.now)
        return;
    /* A provider that keeps order may have the rest to do, ahead of whatever comes next. */
    if (is_landing)
        require(!history->vouched_settled || fleet.driver->keeps_order, HONEST_VOUCH,
                "the provider carried out a call that an exporter had called settled");
    else
        require(!history->vouched_for, HONEST_VOUCH, "a call was begun after it was vouched for");
}

void check_entered(struct attempt *attempt)
{
    const struct csimux *csimux = attempt->link->csimux;
    const struct history *history = attempt->history;
    if (csimux->config->home == ROUTER_IN_FILE) {
        require(file_has(csimux, history->id), ENTERED_FIRST, "an attempt is not in the file");
    } else if (csimux->config->home == ROUTER_IN_STORE && is_front(csimux)) {
        require(history->committed <= sim.now, ENTERED_FIRST, "an attempt is not in the store");
        require(history->committed > sim.now || during(history->write_began + SEND_WINDOW),
                ENTERED_FIRST, "an attempt went out too long after its entry");
        check_not_stale(attempt);
        check_one_replica(attempt);
    }
}

/* Runs that are put back into a lost record have no choice, but a new row has to fit. */
static void check_bounds(const struct csimux *csimux, const struct router_record *record)
{
    size_t open_rows = 0, limit = csimux->config->record_rows;
    bool opens_a_row = false;
    for (const struct router_item *run = NULL; (run = next_run(record, run));) {
        require(record_find(record, id_of(run)) == run, BOUNDED, "a run is written twice");
        bool is_first = run[-1].is == ROUTER_ROW;
        bool is_last = run + 1 == record->items + record->item_count || run[1].is != ROUTER_RUN;
        open_rows += is_first;
        opens_a_row |= is_first && is_last && history_of(id_of(run))->committed == ROUTER_NEVER;
    }
    require(!opens_a_row || open_rows <= limit + limit / 10 + 1, BOUNDED,
            "a record has too many open rows");
    require(stored_size(record) <= csimux->config->record_size, BOUNDED, "a record is too large");
}

static void check_failback(const struct csimux *csimux, const struct router_record *record)
{
    const struct router_record *old = csimux->record;
    if (!old || !old->active || old->active == record->active)
        return;
    for (int i = 0; i < csimux->link_count; i++) {
        if (csimux->links[i].key != old->active || !sees_live(&csimux->links[i], 0))
            continue;
        sim.sightings[SAW_FLEET_FAILBACK]++;
        FOREACH_ENTRY (entry, record)
            require(entry->in_doubt, QUIET_FAILBACK, "the fleet left a live replica in mid-call");
    }
}

static bool has_runs(const struct router_record *record)
{
    size_t i = 0;
    while (i < record->item_count && record->items[i].is != ROUTER_RUN)
        i++;
    return i < record->item_count;
}

void check_store_asked(struct csimux *csimux, const struct router_record *written)
{
    require(!csimux->asks_store, BOUNDED, "a csimux has two requests for the record out");
    if (written) {
        check_bounds(csimux, written);
        check_failback(csimux, written);
    }
    const struct router_record *record = csimux->record;
    bool idle = is_front(csimux) && !fleet.operator_is_busy && record && !has_runs(record) &&
                !router_stats(csimux->router)->calls && is_calm_since(sim.now - IDLE_GAP) &&
                !(written && written->active != record->active);
    /* The first may follow a conflict, and the second may bring news that needs a write. */
    csimux->idle_requests = idle ? csimux->idle_requests + 1 : 0;
    if (csimux->idle_requests > 2)
        require(!during(csimux->asked_store + IDLE_GAP), IDLE_IS_QUIET,
                "an idle front asked the store twice in 5 s");
    csimux->asked_store = sim.now;
}

void check_fence_expired(const struct csimux *csimux, const struct router_fence_view *fence)
{
    struct history *history = history_of(fence->id);
    const struct attempt *attempt = history->attempt;
    if (!is_front(csimux) && csimux->config->all_fences_expire && sim.now < fleet.exporter_expired)
        fleet.exporter_expired = sim.now;
    if (attempt && attempt->link->csimux != csimux && attempt->stream && !history->fenced &&
        attempt->call->request.operation.kind != ROUTER_CREATE)
        require(!is_calm_since(history->renewed), RENEWED,
                "an entry expired while a healthy front ran its attempt");
    if (!during(fence->since + fence->route->fence_timeout) && history->expired == ROUTER_NEVER)
        history->expired = sim.now;
}

static bool exporter_would_vouch(const struct csimux *csimux, uint64_t life)
{
    for (int i = 0; i < csimux->link_count; i++) {
        const struct process *process = csimux->links[i].target->process;
        if (!process || process->service->program != &CSIMUX)
            continue;
        const struct csimux *exporter = process->state;
        const struct router_stats *stats = router_stats(exporter->router);
        if (router_exporter_life(exporter->router) == life)
            return !stats->calls && !router_store_view(exporter->router, sim.now).open_rows;
    }
    return false;
}

static void check_fence_is_needed(void *context, const struct router_fence_view *fence)
{
    struct csimux *csimux = context;
    struct history *history = history_of(fence->id);
    const struct router_location *at = &fence->route->at;
    bool provable =
        !fence->let_go &&
        (exporter_would_vouch(csimux, at->exporter) ||
         (csimux->config->home == ROUTER_IN_STORE && place_is_known_to_have_ended(fence->route)) ||
         (at->process[0] && process_look_for(csimux, at->process, false) == ROUTER_PLACE_ENDED));
    router_time *since = &history->provable_since[csimux->process->service - fleet.services];
    if (!provable || !*since)
        *since = provable ? sim.now : 0;
    require(!provable || during(*since + TIME_TO_PROVE), PROOF_IS_SOUGHT,
            "a fence stands though there has been proof for 5 s");
}

void check_fences_are_needed(const struct process *front)
{
    struct csimux *csimux = front->state;
    if (is_calm_since(sim.now))
        router_each_fence(csimux->router, SIZE_MAX, check_fence_is_needed, csimux);
}

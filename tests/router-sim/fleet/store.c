#include "tests/router-sim/fleet/store.h"
#include "tests/router-sim/fleet/csimux.h"

#define CLIENT_TIMEOUT (3 * SECOND)

static router_time one_way(void)
{
    bool slow = during(fleet.store.slow_until) && chance(60);
    return random_between(MS / 2, !slow ? 8 * MS : chance(70) ? 400 * MS : 1400 * MS);
}

static enum router_place word_of(const struct pod *pod)
{
    if (fleet.store.knows_no_pods)
        return ROUTER_PLACE_GONE;
    if (pod->fate != ROUTER_PLACE_PRESENT)
        return pod->fate;
    bool unreachable = during(fleet.cut_until[pod->host][ORCHESTRATOR_HOST]);
    return unreachable && chance(50) ? ROUTER_PLACE_UNKNOWN : ROUTER_PLACE_PRESENT;
}

static enum store_result carry_out(struct store_request *request)
{
    struct api_server *store = &fleet.store;
    if (request->pod) {
        request->place = word_of(request->pod);
        return STORE_OK;
    }
    if (request->written) {
        if (request->version != (store->record ? store->version : 0))
            return STORE_CONFLICT;
        history_note_commit(request->sender, request->written, request->began);
        store->record = request->written;
        store->version++;
    }
    request->found = store->record;
    request->version = store->record ? store->version : 0;
    return STORE_OK;
}

static void arrive(void *subject)
{
    struct store_request *request = subject;
    request->result = carry_out(request);
    sim.sightings[SAW_CONFLICT] += request->result == STORE_CONFLICT;
    task_run_by(&request->answer, sim.now + one_way());
}

static void arrive_unheard(void *subject)
{
    struct store_request lost = *(struct store_request *)subject;
    sim.sightings[SAW_UNHEARD_WRITE] += carry_out(&lost) == STORE_OK;
}

void store_send(struct store_request *request)
{
    request->began = sim.now;
    int host = request->sender->process->service->host;
    bool unreachable =
        during(fleet.store.down_until) || during(fleet.cut_until[host][ORCHESTRATOR_HOST]);
    if (!unreachable && !(during(fleet.store.flaky_until) && chance(35))) {
        schedule(&request->arrival, sim.now + one_way(), arrive, request);
        return;
    }
    request->result = STORE_FAILED;
    task_run_by(&request->answer, sim.now + (chance(30) ? CLIENT_TIMEOUT : one_way()));
    /* A write that failed may yet be applied: at once, or long after its sender gave up. */
    if (request->written && chance(60)) {
        router_time at = sim.now + (chance(50) ? one_way() : random_between(0, 6 * SECOND));
        trouble_lasts(at);
        schedule(&request->arrival, at, arrive_unheard, request);
    }
}

void store_delete_record(void)
{
    if (!fleet.store.record)
        return;
    /* A front that has never seen the record cannot tell this from a first installation. */
    for (int i = 0; fleet.has_defaults && i < fleet.front_count; i++) {
        if (!file_says_shared(fleet.fronts[i]))
            return;
    }
    trace("someone deletes the shared record");
    sim.sightings[SAW_RECORD_DELETED]++;
    history_note_deletion();
    fleet.store.record = NULL;
}

bool store_has_entries(void)
{
    return next_run(fleet.store.record, NULL) != NULL;
}

/* A csimux's reads and writes of its ledger. */
#include "tests/router-sim/fleet/csimux.h"
#include "tests/router-sim/fleet/store.h"

/* Routes are large and change seldom, so entries share their copies. */
struct stored_route {
    struct stored_route *next;
    struct router_route is;
};

static const struct router_route *lasting_route(struct csimux *csimux,
                                                const struct router_route *route)
{
    struct stored_route *copy = csimux->routes;
    while (copy && (copy->is.serial != route->serial || copy->is.place_seen != route->place_seen ||
                    copy->is.renewals != route->renewals))
        copy = copy->next;
    if (!copy) {
        copy = fleet_allocate(sizeof *copy);
        *copy = (struct stored_route){csimux->routes, *route};
        csimux->routes = copy;
    }
    return &copy->is;
}

const struct router_record *lasting_record(struct csimux *csimux,
                                           const struct router_record *record)
{
    struct router_record *copy =
        fleet_allocate(sizeof *copy + record->item_count * sizeof *record->items +
                       record->id_count * sizeof *record->ids);
    struct router_item *items = (struct router_item *)(copy + 1);
    struct router_bytes *ids = (struct router_bytes *)(items + record->item_count);
    for (size_t i = 0; i < record->item_count; i++) {
        items[i] = record->items[i];
        if (items[i].route)
            items[i].route = lasting_route(csimux, items[i].route);
    }
    for (size_t i = 0; i < record->id_count; i++)
        ids[i] = lasting_name(record->ids[i]);
    *copy = *record;
    copy->items = items;
    copy->ids = ids;
    return copy;
}

static void on_answer(void *subject)
{
    const struct store_request *request = subject;
    struct csimux *csimux = request->sender;
    trace_detail("%s: the %s begun at %.3f: %s", name_of(csimux->process),
                 request->written ? "write" : "read", (double)request->began / SECOND,
                 request->result == STORE_OK         ? "done"
                 : request->result == STORE_CONFLICT ? "conflict"
                                                     : "failed");
    csimux->asks_store = false;
    if (request->result == STORE_FAILED) {
        csimux->write_failed = request->written ? sim.now : csimux->write_failed;
        router_record_failed(csimux->router, sim.now, "no answer");
    } else if (request->result == STORE_CONFLICT) {
        csimux->idle_requests = 0;
        router_record_conflict(csimux->router, sim.now);
    } else {
        if (csimux->record && !request->found)
            csimux->lost_record = sim.now;
        if (!csimux->record && request->found)
            csimux->regained_record = sim.now;
        csimux->record = request->found;
        csimux->version = request->version;
        if (request->found && csimux->first_saw_record == ROUTER_NEVER)
            csimux->first_saw_record = sim.now;
        if (request->found)
            file_note_shared(csimux, request->written);
        if (request->written)
            router_record_saved(csimux->router, sim.now);
        else
            router_record_loaded(csimux->router, sim.now, request->found);
    }
    csimux_rearm(csimux);
}

static void ask(struct csimux *csimux, const struct router_record *written)
{
    check_store_asked(csimux, written);
    csimux->asks_store = true;
    struct store_request *request = fleet_allocate(sizeof *request);
    request->sender = csimux;
    request->written = written;
    request->version = csimux->version;
    task_init(&request->answer, csimux->process, on_answer, request);
    store_send(request);
}

void ledger_read(void *context)
{
    ask(context, NULL);
}

void ledger_write(void *context, const struct router_record *record)
{
    struct csimux *csimux = context;
    if (csimux->config->home == ROUTER_IN_FILE)
        file_write(csimux, lasting_record(csimux, record));
    else
        ask(csimux, lasting_record(csimux, record));
}

/* Where a csimux keeps its ledger: its file, or the shared store. */
#include "tests/router-sim/fleet/csimux.h"
#include "tests/router-sim/fleet/store.h"

#include <string.h>

struct line {
    struct line *next;
    struct router_entry entry;
};

/* Routes are large and change seldom, so entries share their copies. */
struct stored_route {
    struct stored_route *next;
    struct router_route is;
};

static const struct router_route *lasting_route(struct csimux *csimux,
                                                const struct router_route *route)
{
    struct stored_route *copy = csimux->routes;
    while (copy && (copy->is.serial != route->serial || copy->is.place_seen != route->place_seen))
        copy = copy->next;
    if (!copy) {
        copy = fleet_allocate(sizeof *copy);
        *copy = (struct stored_route){csimux->routes, *route};
        csimux->routes = copy;
    }
    return &copy->is;
}

static struct router_entry lasting_entry(struct csimux *csimux, struct router_entry entry)
{
    entry.route = lasting_route(csimux, entry.route);
    entry.volume = lasting_name(entry.volume);
    entry.node = lasting_name(entry.node);
    entry.attached_to = lasting_name(entry.attached_to);
    return entry;
}

static struct line **find_line(const struct csimux *csimux, struct router_id id)
{
    struct line **line = &csimux->process->service->file;
    while (*line && !same_id(id_of(&(*line)->entry), id))
        line = &(*line)->next;
    return line;
}

void file_enter(void *context, const struct router_entry *entry)
{
    struct csimux *csimux = context;
    if (csimux->process->dead)
        return;
    struct line **line = find_line(csimux, id_of(entry));
    if (!*line)
        *line = fleet_allocate(sizeof **line);
    (*line)->entry = lasting_entry(csimux, *entry);
}

void file_strike(void *context, struct router_id id)
{
    const struct csimux *csimux = context;
    struct line **line = find_line(csimux, id);
    if (*line && !csimux->process->dead)
        *line = (*line)->next;
}

bool file_has(const struct csimux *csimux, struct router_id id)
{
    return *find_line(csimux, id) != NULL;
}

bool file_has_entries(const struct csimux *csimux)
{
    const struct line *line = csimux->process->service->file;
    while (line && line->entry.is_suspect)
        line = line->next;
    return line != NULL;
}

void file_restore(struct csimux *csimux)
{
    for (const struct line *line = csimux->process->service->file; line; line = line->next) {
        sim.sightings[SAW_RESTORED] += !line->entry.is_suspect;
        router_restore(csimux->router, sim.now, &line->entry);
    }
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
    size_t marks_size = record->mark_count * sizeof *record->marks;
    struct router_record *copy =
        fleet_allocate(sizeof *copy + record->entry_count * sizeof *record->entries + marks_size);
    struct router_entry *entries = (struct router_entry *)(copy + 1);
    for (size_t i = 0; i < record->entry_count; i++)
        entries[i] = lasting_entry(context, record->entries[i]);
    *copy = *record;
    copy->entries = entries;
    copy->marks = memcpy(entries + record->entry_count, record->marks, marks_size);
    ask(context, copy);
}

/* The ledger's file: a journal, on a disk that is sometimes slow. It outlives the process. */
#include "tests/router-sim/fleet/csimux.h"

struct part {
    struct part *next;
    const struct router_record *record;
};

struct line {
    struct line *next;
    const struct router_item *run;
};

struct ledger_file {
    struct part *first, *last;
    struct line *runs; /* that the parts add up to */
};

struct file_write {
    struct csimux *csimux;
    const struct router_record *record; /* NULL once it is on the disk */
    struct task done;
};

static struct ledger_file *file_of(const struct csimux *csimux)
{
    struct service *service = csimux->process->service;
    if (!service->file)
        service->file = fleet_allocate(sizeof *service->file);
    return service->file;
}

static bool same_row(struct router_key one, struct router_key other)
{
    return one.kind == other.kind && one.volume == other.volume &&
           (one.kind == ROUTER_CREATE || one.node == other.node);
}

static void take_item(struct ledger_file *file, const struct router_item *item)
{
    for (struct line **line = &file->runs; item->is == ROUTER_ROW && *line;) {
        if (same_row((*line)->run->key, item->key))
            *line = (*line)->next;
        else
            line = &(*line)->next;
    }
    if (item->is == ROUTER_RUN) {
        struct line *line = fleet_allocate(sizeof *line);
        *line = (struct line){file->runs, item};
        file->runs = line;
    }
}

static void land(struct file_write *write)
{
    struct ledger_file *file = file_of(write->csimux);
    const struct router_record *record = write->record;
    if (!record->is_part)
        *file = (struct ledger_file){0};
    struct part *part = fleet_allocate(sizeof *part);
    part->record = record;
    *(file->last ? &file->last->next : &file->first) = part;
    file->last = part;
    for (size_t i = 0; i < record->item_count; i++)
        take_item(file, &record->items[i]);
    write->record = NULL;
}

static void on_done(void *subject)
{
    struct file_write *write = subject;
    struct csimux *csimux = write->csimux;
    if (write->record)
        land(write);
    router_record_saved(csimux->router, sim.now);
    if (chance(3))
        router_rewrite_file(csimux->router, sim.now);
    csimux_rearm(csimux);
}

void file_write(struct csimux *csimux, const struct router_record *part)
{
    if (csimux->process->dead)
        return;
    struct file_write *write = fleet_allocate(sizeof *write);
    write->csimux = csimux;
    write->record = part;
    if (chance(50)) /* a process may die between a write and the news of it */
        land(write);
    bool is_slow = !fleet.faultless && during(fleet.faults_end) && chance(5);
    task_init(&write->done, csimux->process, on_done, write);
    task_run_by(&write->done, sim.now + random_between(0, is_slow ? 400 * MS : MS));
}

void file_restore(struct csimux *csimux)
{
    const struct ledger_file *file = file_of(csimux);
    if (csimux->config->home != ROUTER_IN_FILE)
        return;
    sim.sightings[SAW_RESTORED] += file->runs != NULL;
    for (const struct part *part = file->first; part; part = part->next)
        require(router_restore(csimux->router, sim.now, part->record), BOUNDED,
                "a file is too large to restore");
    router_restore(csimux->router, sim.now, NULL);
    router_rewrite_file(csimux->router, sim.now);
}

bool file_has(const struct csimux *csimux, struct router_id id)
{
    const struct line *line = file_of(csimux)->runs;
    while (line && !same_id(id_of(line->run), id))
        line = line->next;
    return line != NULL;
}

bool file_has_entries(const struct csimux *csimux)
{
    return file_of(csimux)->runs != NULL;
}

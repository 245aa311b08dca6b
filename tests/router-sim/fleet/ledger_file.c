/* The ledger's file: a journal, on a disk that is sometimes slow or full. It outlives the process.
 */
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
    uint64_t seat;
    bool is_shared, is_damaged, had_owner;
    router_time full_until;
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

static void empty(struct ledger_file *file)
{
    file->first = file->last = NULL;
    file->runs = NULL;
    file->is_damaged = false;
}

static void land(struct file_write *write)
{
    struct ledger_file *file = file_of(write->csimux);
    const struct router_record *record = write->record;
    if (!record->is_part)
        empty(file);
    struct part *part = fleet_allocate(sizeof *part);
    part->record = record;
    *(file->last ? &file->last->next : &file->first) = part;
    file->last = part;
    file->seat = write->csimux->seat;
    for (size_t i = 0; i < record->item_count; i++)
        take_item(file, &record->items[i]);
    write->record = NULL;
}

static void on_done(void *subject)
{
    struct file_write *write = subject;
    struct csimux *csimux = write->csimux;
    if (write->record && during(file_of(csimux)->full_until)) {
        sim.sightings[SAW_FULL_DISK]++;
        router_record_failed(csimux->router, sim.now, "no space");
        csimux_rearm(csimux);
        return;
    }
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
    if (chance(50) &&
        !during(
            file_of(csimux)->full_until)) /* a process may die between a write and the news of it */
        land(write);
    bool is_slow = !fleet.faultless && during(fleet.faults_end) && chance(5);
    task_init(&write->done, csimux->process, on_done, write);
    task_run_by(&write->done, sim.now + random_between(0, is_slow ? 400 * MS : MS));
}

void file_restore(struct csimux *csimux)
{
    struct ledger_file *file = file_of(csimux);
    if (csimux->config->home == ROUTER_IN_MEMORY)
        return;
    fleet.has_lost_a_seat |= file->had_owner && !file->seat;
    file->had_owner = true;
    csimux->seat = file->seat ? file->seat : ~csimux->config->life;
    router_take_seat(csimux->router, sim.now, csimux->seat);
    sim.sightings[SAW_RESTORED] += file->runs != NULL;
    for (const struct part *part = file->first; part; part = part->next)
        require(router_restore(csimux->router, sim.now, part->record), BOUNDED,
                "a file is too large to restore");
    router_restore(csimux->router, sim.now, NULL);
    if (file->is_damaged && is_front(csimux))
        router_note_loss(csimux->router, sim.now);
    if (file->is_shared)
        router_expect_record(csimux->router);
    if (csimux->config->home == ROUTER_IN_STORE)
        file->seat = csimux->seat;
    router_rewrite_file(csimux->router, sim.now);
}

void file_note_shared(struct csimux *csimux, bool is_saved)
{
    struct ledger_file *file = file_of(csimux);
    file->is_shared = true;
    if (is_saved)
        empty(file);
}

/* A write that has failed is tried again after a second. */
router_time file_troubled_until(const struct csimux *csimux)
{
    const struct ledger_file *file = file_of(csimux);
    return file->is_damaged ? sim.now : file->full_until + SECOND;
}

bool file_says_shared(const struct service *service)
{
    return service->file && service->file->is_shared;
}

void file_fill_disk(const struct process *process, router_time until)
{
    struct ledger_file *file = file_of(process->state);
    file->full_until = latest(file->full_until, until);
}

void file_damage(const struct service *service)
{
    if (!service->file)
        return;
    empty(service->file);
    service->file->seat = 0;
    service->file->is_damaged = true;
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
    const struct line *line = file_of(csimux)->runs;
    while (line && is_wait_for_cache(line->run))
        line = line->next;
    return line != NULL;
}

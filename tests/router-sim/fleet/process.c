#include "tests/router-sim/fleet/fleet.h"

void service_start(struct service *service)
{
    struct process *process = fleet_allocate(sizeof *process);
    process->service = service;
    process->older = fleet.processes;
    process->number = process->older ? process->older->number + 1 : 1;
    snprintf(process->pid, sizeof process->pid, "%u", (unsigned)process->number);
    struct pod **pod = &fleet.pods[service->host];
    if (!*pod || (*pod)->fate != ROUTER_PLACE_PRESENT) {
        *pod = fleet_allocate(sizeof **pod);
        **pod = (struct pod){.host = service->host, .fate = ROUTER_PLACE_PRESENT};
        snprintf((*pod)->name, sizeof(*pod)->name, "pod-%u", (unsigned)process->number);
    }
    process->pod = *pod;
    process->is_foreign = service->is_foreign;
    fleet.processes = service->process = process;
    process->state = service->program->start(process);
}

void process_kill(struct process *process)
{
    process->dead = true;
    if (process->service->process == process) /* and not its successor */
        process->service->process = NULL;
    while (!LIST_EMPTY(&process->sockets))
        socket_close(LIST_FIRST(&process->sockets));
    process->service->program->killed(process);
}

static void run_task(void *subject)
{
    struct task *task = subject;
    const struct process *process = task->process;
    if (process->dead)
        return;
    /* After a thaw, sockets and overdue timers get their turns in any order. */
    if (during(process->frozen_until))
        schedule(&task->event, process->frozen_until + random_between(0, 3 * MS), run_task, task);
    else
        task->run(task->subject);
}

void task_init(struct task *task, struct process *process, void (*run)(void *), void *subject)
{
    *task = (struct task){.process = process, .run = run, .subject = subject};
}

void task_run_by(struct task *task, router_time at)
{
    if (at != ROUTER_NEVER && (!task->event.pending || at < task->event.at))
        schedule(&task->event, at, run_task, task);
}

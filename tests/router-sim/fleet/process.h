/* Programs that run on hosts, and can be frozen, killed and started again. */
#ifndef TESTS_ROUTER_SIM_FLEET_PROCESS_H
#define TESTS_ROUTER_SIM_FLEET_PROCESS_H

#include "tests/router-sim/sim.h"

struct process;
struct socket;
struct frame;

struct program {
    void *(*start)(struct process *process); /* returns its `state` */
    /* A frame on a connection that it accepted. */
    void (*serve)(struct socket *socket, const struct frame *frame);
    void (*shut_down)(struct process *process); /* if set: its last words, on SIGTERM */
    void (*killed)(struct process *process);    /* nothing that it writes now goes out */
};

/* A pod or an allocation: all that runs on one host, until it is deleted. */
struct pod {
    char name[16];
    int host;
    enum router_place fate; /* PRESENT, until it has ended */
};

/* An address, and whatever else outlasts a restart. */
struct service {
    const char *name;
    const struct program *program;
    int host;
    struct service *replica;  /* for an exporter */
    bool is_foreign;          /* a replica that starts as another plugin */
    struct ledger_file *file; /* its ledger */
    struct process *process;  /* NULL while it is dead */
    struct event restart;
};

/* One life of a service. */
struct process {
    struct service *service;
    struct process *older; /* the one started before it, in the whole fleet */
    struct pod *pod;
    uint64_t number;
    char pid[16];
    void *state;
    bool dead, is_foreign;
    router_time frozen_until;
    bool was_signalled; /* its freeze ends with SIGCONT, and not just a gap in the clock */
    LIST_HEAD(, socket) sockets;
};

/* An event inside a process: it waits out a freeze, and dies with the process. */
struct task {
    struct event event;
    struct process *process;
    void (*run)(void *subject);
    void *subject;
};

void service_start(struct service *service);
void process_kill(struct process *process);

void task_init(struct task *task, struct process *process, void (*run)(void *), void *subject);
/* Runs it at that time, unless it is already due sooner. */
void task_run_by(struct task *task, router_time at);

static inline const char *name_of(const struct process *process)
{
    return process->service->name;
}

#endif

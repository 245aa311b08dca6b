/* The one thread that touches the state directory once csimux serves, so that a disk that stalls
 * holds up only what needs it. */
#ifndef STORE_DISK_H
#define STORE_DISK_H

#include "proxy/base/loop.h"

/* Between `disk_submit` and `done`, whatever `run` uses belongs to that thread. */
struct disk_job {
    void (*run)(struct disk_job *job);  /* there; it must not log */
    void (*done)(struct disk_job *job); /* in the loop */
    bool is_out;
    TAILQ_ENTRY(disk_job) in_queue;
    router_time submitted;
};

void disk_submit(struct disk_job *job); /* jobs run in order */
/* While the disk is quick, this waits for it, so that what a pass of the loop has changed is in the
 * file before the pass's answers go out. */
void disk_catch_up(void);
/* Waits for every job, and ends the thread. If one takes 5 s, it ends the process. */
void disk_finish(void);

#endif

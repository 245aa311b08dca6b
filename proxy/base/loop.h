/* The one event loop, its clock, and work put off to the end of a pass. */
#ifndef PROXY_BASE_LOOP_H
#define PROXY_BASE_LOOP_H

#include "routing/router.h"

#include <event2/event.h>
#include <sys/queue.h>

/* Runs once after the pass's events, outside every library callback. That is the only place
 * where connections write, close or are freed. */
struct deferred {
    TAILQ_ENTRY(deferred) in_loop;
    bool queued;
    void (*run)(struct deferred *deferred);
};

bool loop_start(void); /* false, with errno, if the system refuses */
void loop_stop(void);
struct event_base *loop_base(void);
/* Handles the events that are ready, first waiting for one if `wait`, then the deferred work. */
void loop_pass(bool wait);
void loop_run_deferred(void);
/* Sets the function that begins each pass, and the one that follows its events; NULL for none. */
void loop_around_events(void (*before)(void *), void (*after)(void *), void *context);

void loop_defer(struct deferred *deferred);
void loop_cancel(struct deferred *deferred);

/* Read once in each pass, and again after `loop_refresh_clock`. */
router_time loop_now(void);
void loop_refresh_clock(void);
/* Whether SIGCONT has come since this was last asked. The first call starts listening for it. */
bool loop_was_stopped(void);
/* Microseconds since 1970 at the given `loop_now` time. */
int64_t loop_wall_time(router_time time);

struct event *loop_new_timer(event_callback_fn fire, void *argument);
void loop_set_timer(struct event *timer, router_time delay);

#endif

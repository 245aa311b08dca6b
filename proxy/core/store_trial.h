/* With --orchestrator auto: finds out whether the store will take the ledger, which it does if the
 * record can be read, or made, and then updated. It keeps trying until then. */
#ifndef CORE_STORE_TRIAL_H
#define CORE_STORE_TRIAL_H

#include "proxy/base/loop.h"
#include "proxy/store/orchestrator/orchestrator.h"

/* Its owner sets the orchestrator, and hands on that one's events until the trial has passed. */
struct store_trial {
    struct orchestrator *orchestrator;
    struct event *retry; /* NULL until it has begun */
    router_time began;
    bool is_updating, has_made_one, has_passed;
    char problem[ROUTER_REASON_SIZE]; /* empty until csimux is to serve without the store */
};

void store_trial_begin(struct store_trial *trial); /* once the record has its name */
void store_trial_hurry(struct store_trial *trial); /* tries again now, if it is waiting to */
bool store_trial_is_asking(const struct store_trial *trial);
void store_trial_stop(struct store_trial *trial);

void store_trial_loaded(struct store_trial *trial, const bytes *record); /* NULL: there is none */
void store_trial_written(struct store_trial *trial); /* by this front, or by another first */
void store_trial_failed(struct store_trial *trial, const char *reason);

#endif

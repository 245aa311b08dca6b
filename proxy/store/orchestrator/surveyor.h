/* Carries out surveys, a few at a time, and each over connections of its own. */
#ifndef PROXY_STORE_SURVEYOR_H
#define PROXY_STORE_SURVEYOR_H

#include "proxy/store/orchestrator/survey.h"

enum {
    SURVEYOR_MAX_WAITING = 256,
    SURVEYOR_MAX_RETRIES = 3,       /* of one request, to a server that is busy */
    SURVEYOR_TIMEOUT_SECONDS = 300, /* for a whole survey, with its wait */
};

struct surveyor;

/* It may start or cancel any survey, free this one, or free the surveyor. */
typedef void survey_ended(void *context);

struct surveyor *surveyor_new(struct api *api);
/* Takes NULL. The API must close with it. Cancels every survey. */
void surveyor_free(struct surveyor *surveyor);
/* Borrows the survey until it ends or is cancelled. `ended` never comes at once. */
void surveyor_start(struct surveyor *surveyor, struct survey *survey, survey_ended *ended,
                    void *context);
/* Nothing more is asked, and `ended` does not come. Does nothing to one that is not under way. */
void surveyor_cancel(struct survey *survey);

#endif

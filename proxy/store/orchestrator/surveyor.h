/* Carries out surveys: one listing at a time over several connections, and beside it a few reads of
 * single volumes, each on a connection of its own. */
#ifndef PROXY_STORE_SURVEYOR_H
#define PROXY_STORE_SURVEYOR_H

#include "proxy/store/orchestrator/survey.h"

enum {
    SURVEYOR_MAX_WAITING = 256,
    SURVEYOR_MAX_RETRIES = 3,       /* of one request, to a server that asks for that */
    SURVEYOR_TIMEOUT_SECONDS = 120, /* for a whole survey, with its wait */
};

struct surveyor;

/* Hands the ended survey back. It may start more, or free the surveyor. */
typedef void survey_ended(void *context, struct survey *survey);

struct surveyor *surveyor_new(struct api *api);
/* Takes NULL. The API must close with it. Gives each unfinished survey's context to its `drop`. */
void surveyor_free(struct surveyor *surveyor);
/* Takes the survey. `ended` never comes at once. */
void surveyor_start(struct surveyor *surveyor, struct survey *survey, survey_ended *ended,
                    void (*drop)(void *context), void *context);

#endif

/* An orchestrator's HTTP API, whichever it is: a request goes in, and a status and JSON come out.
 */
#ifndef PROXY_STORE_API_H
#define PROXY_STORE_API_H

#include "proxy/base/json.h"
#include "proxy/net/https.h"
#include "proxy/store/orchestrator/api_answer.h"

struct api;
struct endpoint;

/* The text is borrowed for as long as the API is open, and is NULL where there is none. */
struct api_settings {
    const char *url, *url_source; /* a source is the flag or variable, for messages */
    const char *token_file;
    const char *token, *token_source; /* if there is no file */
    bool allow_plaintext_token;
    struct https_settings https;
    char made_url[320], made_token_file[160]; /* room for defaults that have to be put together */
};

enum {
    API_SURVEY_LANES = 16
};

/* Each has a queue of its own, and a connection while in use, so that none holds up another. */
enum api_lane {
    API_LANE_RECORD,
    API_LANE_QUESTIONS,
    API_LANE_EVENTS,
    API_LANE_HISTORY,
    API_LANE_SURVEYS, /* the first of them */
    API_LANES = API_LANE_SURVEYS + API_SURVEY_LANES
};

struct api_request {
    const char *method;
    struct buffer target; /* the path and query, already safe for a URL */
    json_t *body;         /* or NULL */
};

/* The answer is borrowed. It may send more, or close the API. */
typedef void api_answered(void *context, const struct api_answer *answer);

struct api *api_new(void);
/* Until this succeeds, requests are refused. It borrows both. Fails, with one line in `error`, if
 * the settings cannot work, and may then be tried again. */
bool api_open(struct api *api, const struct api_settings *settings,
              const struct endpoint *dns_server, struct buffer *error);
void api_close(struct api *api); /* takes NULL; drops requests unanswered */

/* Takes the request's target and body. Exactly one answer follows, and never at once. */
void api_send(struct api *api, enum api_lane lane, struct api_request *request,
              api_answered *answered, void *context);
/* Answers, in the same way, a request that cannot be made. It copies `problem`. */
void api_refuse(struct api *api, const char *problem, api_answered *answered, void *context);

#endif

/* What came of a request to an orchestrator's API, and how to tell a person. */
#ifndef PROXY_STORE_API_ANSWER_H
#define PROXY_STORE_API_ANSWER_H

#include "proxy/base/json.h"

struct api_answer {
    int status;          /* 0 if there was no answer */
    const char *problem; /* then, why; printable */
    bytes body;
    json_t *json;       /* NULL unless the body is JSON */
    const char *token;  /* that was sent, or NULL */
    int64_t date;       /* the server's clock, in seconds since 1970; or 0 */
    bool asks_to_retry; /* it was too busy, and its lane now waits as long as it said */
    bytes next_token;   /* where Nomad's list goes on */
};

/* Borrows the body and the token. The caller owns `json`. */
struct api_answer api_answer_of(int status, bytes body, const char *token);
/* Whether the server's message has these words. */
bool api_answer_says(const struct api_answer *answer, const char *words);
/* For an answer that the caller has no better words for. Printable, and without the token. */
void api_answer_explain(const struct api_answer *answer, const char *server, struct buffer *out);

#endif

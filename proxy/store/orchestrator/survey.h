/* One reading of an orchestrator's volumes, claims and nodes: it says what to ask, and is given
 * the answers. It does no I/O. Any doubt makes it fail, since a missing claim can cost a disk. */
#ifndef PROXY_STORE_SURVEY_H
#define PROXY_STORE_SURVEY_H

#include "proxy/store/orchestrator/api.h"
#include "proxy/store/orchestrator/draft.h"

enum {
    SURVEY_MAX_PAGES = 20000, /* of all its lists together */
    SURVEY_MAX_CURSOR = 4096, /* the bytes of a paging token */
};

enum survey_step {
    SURVEY_ASK,
    SURVEY_WAIT,  /* for the answers that are due */
    SURVEY_PAUSE, /* it has more to work out, once the loop has had a turn */
    SURVEY_ENDED,
};

/* What is not given is empty. */
struct survey_subject {
    bytes plugin, plugin_id, region;
    struct cluster_scope scope; /* in a survey, its ids are the draft's first volumes instead */
    bytes wanted;               /* the scope's one id, if that may be a name instead */
};

struct survey {
    const struct survey_method *method;
    struct survey_subject subject;
    struct draft draft;
    struct buffer problem;  /* empty unless it has failed */
    struct cluster cluster; /* once it has ended without one */
    size_t unanswered, pages;
    struct buffer cursor;  /* where the list in hand goes on; empty at its start */
    struct errand *errand; /* the surveyor's, while it is under way */
};

struct survey_method {
    size_t size; /* of its own state, which begins with a `struct survey` and starts as zeroes */
    enum survey_step (*next)(struct survey *survey, struct buffer *target, const void **tag);
    void (*take)(struct survey *survey, const void *tag, const struct api_answer *answer);
};

struct survey *survey_new(const struct survey_method *method, struct survey_subject subject);
void survey_free(struct survey *survey); /* takes NULL */
/* SURVEY_ASK sets what to GET, and a tag that comes back with the answer. It ends with none due,
 * and then has only its cluster or its problem. */
enum survey_step survey_next(struct survey *survey, struct buffer *target, const void **tag);
void survey_take(struct survey *survey, const void *tag, const struct api_answer *answer);

/* For the methods. The first problem is the one kept. `name` is quoted between the two texts. */
void survey_fail(struct survey *survey, const char *problem);
void survey_fail_about(struct survey *survey, const char *before, bytes name, const char *after);
/* Notes where the list goes on, and returns whether it has ended instead. */
bool survey_turn_page(struct survey *survey, bytes cursor);

#endif

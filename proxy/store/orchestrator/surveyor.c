#include "proxy/store/orchestrator/surveyor.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"

enum {
    LANES = API_LISTING_LANES + API_LOOKUP_LANES
};

struct errand {
    TAILQ_ENTRY(errand) in_surveyor;
    struct surveyor *surveyor;
    struct survey *survey;
    survey_ended *ended;
    void (*drop)(void *context);
    void *context;
    router_time deadline;
    bool is_waiting;
    struct event *resume;
};

/* It carries one request at a time, so that none spends its time limit in a queue. */
struct lane {
    struct errand *errand; /* that has it until it ends */
    const void *tag;
    struct buffer target; /* of the request in hand */
    int retries;
    bool is_busy;
};

struct surveyor {
    struct api *api;
    TAILQ_HEAD(, errand) errands; /* oldest first */
    size_t waiting;
    struct lane lanes[LANES]; /* the listing's come first */
};

struct surveyor *surveyor_new(struct api *api)
{
    struct surveyor *surveyor = memory_zeroed(sizeof *surveyor);
    surveyor->api = api;
    TAILQ_INIT(&surveyor->errands);
    return surveyor;
}

void surveyor_free(struct surveyor *surveyor)
{
    if (!surveyor)
        return;
    for (struct errand *errand = TAILQ_FIRST(&surveyor->errands), *next; errand; errand = next) {
        next = TAILQ_NEXT(errand, in_surveyor);
        errand->drop(errand->context);
        survey_free(errand->survey);
        event_free(errand->resume);
        free(errand);
    }
    for (size_t i = 0; i < LANES; i++)
        buffer_free(&surveyor->lanes[i].target);
    free(surveyor);
}

static bool take_lanes(struct errand *errand)
{
    bool is_listing = !errand->survey->subject.wanted.size, taken = false;
    size_t end = is_listing ? API_LISTING_LANES : LANES;
    for (size_t i = is_listing ? 0 : API_LISTING_LANES; i < end && (is_listing || !taken); i++) {
        struct lane *lane = &errand->surveyor->lanes[i];
        if (!lane->errand) {
            lane->errand = errand;
            taken = true;
        }
    }
    return taken;
}

static void admit_waiting(struct surveyor *surveyor)
{
    for (struct errand *errand = TAILQ_FIRST(&surveyor->errands); errand;
         errand = TAILQ_NEXT(errand, in_surveyor)) {
        if (errand->is_waiting && take_lanes(errand)) {
            errand->is_waiting = false;
            surveyor->waiting--;
            loop_set_timer(errand->resume, 0);
        }
    }
}

static void end(struct errand *errand)
{
    struct surveyor *surveyor = errand->surveyor;
    for (size_t i = 0; i < LANES; i++) {
        if (surveyor->lanes[i].errand == errand)
            surveyor->lanes[i].errand = NULL;
    }
    TAILQ_REMOVE(&surveyor->errands, errand, in_surveyor);
    admit_waiting(surveyor);
    struct errand ended = *errand;
    event_free(errand->resume);
    free(errand);
    ended.ended(ended.context, ended.survey);
}

static struct lane *idle_lane(struct errand *errand)
{
    for (size_t i = 0; i < LANES; i++) {
        struct lane *lane = &errand->surveyor->lanes[i];
        if (lane->errand == errand && !lane->is_busy)
            return lane;
    }
    return NULL;
}

static api_answered on_answer;

static void send_on(struct lane *lane)
{
    struct surveyor *surveyor = lane->errand->surveyor;
    struct api_request request = {.method = "GET"};
    buffer_add(&request.target, lane->target.data, lane->target.size);
    api_send(surveyor->api, (enum api_lane)(API_LANE_SURVEYS + (lane - surveyor->lanes)), &request,
             on_answer, lane);
}

static void advance(struct errand *errand)
{
    if (loop_now() >= errand->deadline)
        survey_fail(errand->survey, "the orchestrator's lists took more than 2 minutes to read");
    for (struct lane *lane; (lane = idle_lane(errand));) {
        enum survey_step step = survey_next(errand->survey, &lane->target, &lane->tag);
        if (step == SURVEY_PAUSE)
            loop_set_timer(errand->resume, 0);
        if (step == SURVEY_ENDED)
            end(errand);
        if (step != SURVEY_ASK)
            return;
        lane->is_busy = true;
        lane->retries = 0;
        send_on(lane);
    }
}

static void on_answer(void *context, const struct api_answer *answer)
{
    struct lane *lane = context;
    /* Kubernetes sheds load in this way, and one such answer should not undo a long listing. */
    if (answer->asks_to_retry && lane->retries++ < SURVEYOR_MAX_RETRIES &&
        !lane->errand->survey->problem.size && loop_now() < lane->errand->deadline) {
        send_on(lane);
        return;
    }
    lane->is_busy = false;
    survey_take(lane->errand->survey, lane->tag, answer);
    advance(lane->errand);
}

static void on_resume(evutil_socket_t fd, short events, void *argument)
{
    struct errand *errand = argument;
    if (errand->survey->problem.size && !errand->survey->unanswered)
        end(errand);
    else
        advance(errand);
}

void surveyor_start(struct surveyor *surveyor, struct survey *survey, survey_ended *ended,
                    void (*drop)(void *context), void *context)
{
    struct errand *errand = memory_allocate(sizeof *errand);
    *errand = (struct errand){.surveyor = surveyor,
                              .survey = survey,
                              .ended = ended,
                              .drop = drop,
                              .context = context,
                              .deadline = loop_now() + SURVEYOR_TIMEOUT_SECONDS * ROUTER_SECOND,
                              .resume = loop_new_timer(on_resume, errand)};
    TAILQ_INSERT_TAIL(&surveyor->errands, errand, in_surveyor);
    if (take_lanes(errand)) {
        loop_set_timer(errand->resume, 0);
    } else if (surveyor->waiting < SURVEYOR_MAX_WAITING) {
        errand->is_waiting = true;
        surveyor->waiting++;
    } else {
        survey_fail(survey, "too many reads are waiting for the orchestrator");
        loop_set_timer(errand->resume, 0);
    }
}

#include "proxy/store/orchestrator/surveyor.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/net/http_client.h"

/* What each crew reads, so that no scope waits for another. On Kubernetes even a read of one volume
 * goes through every list and holds every id, which is why there are no more. */
static const unsigned CREW_SCOPES[] = {CLUSTER_ALL, CLUSTER_SOME, CLUSTER_SOME, CLUSTER_NODES};

enum {
    CREWS = COUNT_OF(CREW_SCOPES),
    LANES_PER_CREW = API_SURVEY_LANES / CREWS,
};

struct errand {
    TAILQ_ENTRY(errand) in_surveyor;
    struct surveyor *surveyor;
    struct survey *survey;
    survey_ended *ended;
    void *context;
    router_time deadline;
    struct crew *crew; /* NULL while it waits */
    struct event *resume;
};

/* It carries one request at a time, so that none spends its time limit in a queue. */
struct lane {
    struct crew *crew;
    enum api_lane number;
    const void *tag;
    struct buffer target; /* of the request in hand */
    router_time sent;
    int retries;
    enum {
        LANE_IDLE,
        LANE_BUSY,
        LANE_ABANDONED, /* the answer that is due is for a survey that was cancelled */
    } state;
};

struct crew {
    struct errand *errand; /* that has it until it ends */
    struct lane lanes[LANES_PER_CREW];
};

struct surveyor {
    struct api *api;
    TAILQ_HEAD(, errand) errands; /* oldest first */
    size_t waiting;
    struct crew crews[CREWS];
};

struct surveyor *surveyor_new(struct api *api)
{
    struct surveyor *surveyor = memory_zeroed(sizeof *surveyor);
    surveyor->api = api;
    TAILQ_INIT(&surveyor->errands);
    int number = API_LANE_SURVEYS;
    for (struct crew *crew = surveyor->crews; crew < surveyor->crews + CREWS; crew++) {
        for (size_t i = 0; i < LANES_PER_CREW; i++)
            crew->lanes[i] = (struct lane){.crew = crew, .number = (enum api_lane)number++};
    }
    return surveyor;
}

static void free_errand(struct errand *errand)
{
    errand->survey->errand = NULL;
    event_free(errand->resume);
    free(errand);
}

void surveyor_free(struct surveyor *surveyor)
{
    if (!surveyor)
        return;
    for (struct errand *errand = TAILQ_FIRST(&surveyor->errands), *next; errand; errand = next) {
        next = TAILQ_NEXT(errand, in_surveyor);
        free_errand(errand);
    }
    for (struct crew *crew = surveyor->crews; crew < surveyor->crews + CREWS; crew++) {
        for (size_t i = 0; i < LANES_PER_CREW; i++)
            buffer_free(&crew->lanes[i].target);
    }
    free(surveyor);
}

static void admit(struct errand *errand)
{
    struct surveyor *surveyor = errand->surveyor;
    for (size_t i = 0; i < CREWS && !errand->crew; i++) {
        if (surveyor->crews[i].errand || CREW_SCOPES[i] != errand->survey->subject.scope.has)
            continue;
        errand->crew = &surveyor->crews[i];
        errand->crew->errand = errand;
        surveyor->waiting--;
        loop_set_timer(errand->resume, 0);
    }
}

static void dismiss(struct crew *crew)
{
    crew->errand = NULL;
    for (size_t i = 0; i < LANES_PER_CREW; i++) {
        if (crew->lanes[i].state == LANE_BUSY)
            crew->lanes[i].state = LANE_ABANDONED;
    }
}

void surveyor_cancel(struct survey *survey)
{
    struct errand *errand = survey->errand;
    if (!errand)
        return;
    struct surveyor *surveyor = errand->surveyor;
    TAILQ_REMOVE(&surveyor->errands, errand, in_surveyor);
    if (errand->crew)
        dismiss(errand->crew);
    else
        surveyor->waiting--;
    for (struct errand *other = TAILQ_FIRST(&surveyor->errands); other;
         other = TAILQ_NEXT(other, in_surveyor))
        admit(other);
    free_errand(errand);
}

static void end(struct errand *errand)
{
    struct errand ended = *errand;
    surveyor_cancel(errand->survey);
    ended.ended(ended.context);
}

static struct lane *idle_lane(struct crew *crew)
{
    for (size_t i = 0; i < LANES_PER_CREW; i++) {
        if (crew->lanes[i].state == LANE_IDLE)
            return &crew->lanes[i];
    }
    return NULL;
}

static api_answered on_answer;

static void send_on(struct lane *lane)
{
    struct api_request request = {.method = "GET"};
    buffer_add(&request.target, lane->target.data, lane->target.size);
    lane->sent = loop_now();
    api_send(lane->crew->errand->surveyor->api, lane->number, &request, on_answer, lane);
}

static void advance(struct errand *errand)
{
    if (loop_now() >= errand->deadline)
        survey_fail(errand->survey, "the orchestrator's lists took more than 5 minutes to read");
    for (struct lane *lane; (lane = idle_lane(errand->crew));) {
        enum survey_step step = survey_next(errand->survey, &lane->target, &lane->tag);
        if (step == SURVEY_PAUSE)
            loop_set_timer(errand->resume, 0);
        if (step == SURVEY_ENDED)
            end(errand);
        if (step != SURVEY_ASK)
            return;
        lane->state = LANE_BUSY;
        lane->retries = 0;
        send_on(lane);
    }
}

/* One such answer in thousands should not undo a long listing. Kubernetes sheds load by asking for
 * a retry; and a server that has given pages is more likely slow than gone. */
static bool server_is_busy(const struct lane *lane, const struct api_answer *answer)
{
    bool timed_out =
        !answer->status && loop_now() - lane->sent >= HTTP_TIMEOUT_SECONDS * ROUTER_SECOND;
    return answer->asks_to_retry || (timed_out && lane->crew->errand->survey->pages);
}

static void on_answer(void *context, const struct api_answer *answer)
{
    struct lane *lane = context;
    struct errand *errand = lane->crew->errand;
    if (lane->state == LANE_BUSY) {
        if (server_is_busy(lane, answer) && lane->retries++ < SURVEYOR_MAX_RETRIES &&
            !errand->survey->problem.size && loop_now() < errand->deadline) {
            send_on(lane);
            return;
        }
        survey_take(errand->survey, lane->tag, answer);
    }
    lane->state = LANE_IDLE;
    if (errand)
        advance(errand);
}

static void on_resume(evutil_socket_t fd, short events, void *argument)
{
    struct errand *errand = argument;
    if (errand->crew)
        advance(errand);
    else
        end(errand);
}

void surveyor_start(struct surveyor *surveyor, struct survey *survey, survey_ended *ended,
                    void *context)
{
    struct errand *errand = survey->errand = memory_allocate(sizeof *errand);
    *errand = (struct errand){.surveyor = surveyor,
                              .survey = survey,
                              .ended = ended,
                              .context = context,
                              .deadline = loop_now() + SURVEYOR_TIMEOUT_SECONDS * ROUTER_SECOND,
                              .resume = loop_new_timer(on_resume, errand)};
    TAILQ_INSERT_TAIL(&surveyor->errands, errand, in_surveyor);
    surveyor->waiting++;
    admit(errand);
    if (!errand->crew && surveyor->waiting > SURVEYOR_MAX_WAITING) {
        survey_fail(survey, "too many reads are waiting for the orchestrator");
        loop_set_timer(errand->resume, 0);
    }
}

#include "proxy/store/orchestrator/survey.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/store/orchestrator/spellings.h"

struct survey *survey_new(const struct survey_method *method, struct survey_subject subject)
{
    struct survey *survey = memory_zeroed(method->size);
    struct draft *draft = &survey->draft;
    survey->method = method;
    survey->subject = (struct survey_subject){.plugin = draft_copy(draft, subject.plugin),
                                              .plugin_id = draft_copy(draft, subject.plugin_id),
                                              .region = draft_copy(draft, subject.region),
                                              .scope.has = subject.scope.has,
                                              .wanted = draft_copy(draft, subject.wanted)};
    draft->wants_all = subject.scope.has == CLUSTER_ALL;
    for (size_t i = 0; subject.scope.has == CLUSTER_SOME && i < subject.scope.count; i++) {
        if (subject.scope.ids[i].size && !draft->excess)
            draft_want(draft, subject.scope.ids[i]);
    }
    if (!subject.plugin.size && !subject.plugin_id.size)
        survey_fail(survey, "the plugin's name is not known yet");
    return survey;
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    draft_free(&survey->draft);
    buffer_free(&survey->problem);
    buffer_free(&survey->cursor);
    free(survey);
}

static bool has_failed(struct survey *survey)
{
    if (survey->draft.excess && !survey->problem.size)
        buffer_format(&survey->problem, "the cluster has more than %s, which is csimux's limit",
                      survey->draft.excess);
    return survey->problem.size;
}

enum survey_step survey_next(struct survey *survey, struct buffer *target, const void **tag)
{
    target->size = 0;
    *tag = NULL;
    enum survey_step step =
        has_failed(survey) ? SURVEY_ENDED : survey->method->next(survey, target, tag);
    survey->unanswered += step == SURVEY_ASK;
    if (step != SURVEY_ENDED)
        return step;
    if (survey->unanswered)
        return SURVEY_WAIT;
    if (!has_failed(survey))
        spellings_guard_lookalikes(&survey->draft);
    bytes wanted = survey->subject.wanted;
    if (!has_failed(survey) && !draft_finish(&survey->draft, wanted, &survey->cluster))
        survey_fail_about(survey, "several volumes are named ", wanted, "; give the driver's id");
    draft_trim(&survey->draft);
    return SURVEY_ENDED;
}

void survey_take(struct survey *survey, const void *tag, const struct api_answer *answer)
{
    survey->unanswered--;
    if (has_failed(survey))
        return;
    survey->method->take(survey, tag, answer);
    if (survey->problem.size && answer->token &&
        strstr(buffer_text(&survey->problem), answer->token)) {
        survey->problem.size = 0;
        survey_fail(survey, "the orchestrator's answer is of no use, and holds the token");
    }
}

void survey_fail(struct survey *survey, const char *problem)
{
    if (!survey->problem.size)
        buffer_add_text(&survey->problem, problem);
}

void survey_fail_about(struct survey *survey, const char *before, bytes name, const char *after)
{
    if (survey->problem.size)
        return;
    buffer_format(&survey->problem, "%s\"", before);
    text_add_plain(&survey->problem, name, 128);
    buffer_format(&survey->problem, "\"%s", after);
}

bool survey_turn_page(struct survey *survey, bytes cursor)
{
    if (++survey->pages > SURVEY_MAX_PAGES)
        survey_fail(survey, "the orchestrator's lists go on for more than 20,000 pages");
    else if (cursor.size > SURVEY_MAX_CURSOR)
        survey_fail(survey, "the orchestrator's paging token is larger than 4 KiB");
    else if (cursor.size && bytes_same(cursor, buffer_bytes(&survey->cursor)))
        survey_fail(survey, "the orchestrator gives the same page again");
    survey->cursor.size = 0;
    if (cursor.size)
        buffer_add(&survey->cursor, cursor.data, cursor.size);
    return !cursor.size;
}

#include "proxy/store/audit/inventory.h"

#include "proxy/base/memory.h"
#include "proxy/store/orchestrator/kubernetes_events.h"
#include "proxy/store/orchestrator/surveyor.h"

struct inventory {
    inventory_done *done;
    void *context;
    struct survey *survey;
    bool has_succeeded;
};

static void on_ended(void *context)
{
    struct inventory *inventory = context;
    struct buffer *problem = &inventory->survey->problem;
    inventory->has_succeeded = !problem->size;
    inventory->done(inventory->context, inventory, problem->size ? buffer_text(problem) : NULL);
}

static struct inventory *start(struct orchestrator *orchestrator, struct survey_subject subject,
                               inventory_done *done, void *context)
{
    struct inventory *inventory = memory_allocate(sizeof *inventory);
    *inventory = (struct inventory){
        .done = done, .context = context, .survey = orchestrator_new_survey(orchestrator, subject)};
    surveyor_start(orchestrator_surveyor(orchestrator), inventory->survey, on_ended, inventory);
    return inventory;
}

struct inventory *inventory_read(struct orchestrator *orchestrator, bytes plugin,
                                 const struct cluster_scope *scope, inventory_done *done,
                                 void *context)
{
    return start(orchestrator, (struct survey_subject){.plugin = plugin, .scope = *scope}, done,
                 context);
}

struct inventory *inventory_find(struct orchestrator *orchestrator, bytes plugin, bytes id_or_name,
                                 inventory_done *done, void *context)
{
    struct survey_subject subject = {
        .plugin = plugin, .scope = {CLUSTER_SOME, &id_or_name, 1}, .wanted = id_or_name};
    return start(orchestrator, subject, done, context);
}

const struct cluster *inventory_cluster(const struct inventory *inventory)
{
    return inventory && inventory->has_succeeded ? &inventory->survey->cluster : NULL;
}

void inventory_free(struct inventory *inventory)
{
    if (!inventory)
        return;
    surveyor_cancel(inventory->survey);
    survey_free(inventory->survey);
    free(inventory);
}

void inventory_post_event(struct orchestrator *orchestrator, bytes volume_name, bool succeeded,
                          const char *text)
{
    struct kubernetes_events *events = orchestrator_kubernetes_events(orchestrator);
    if (events)
        kubernetes_events_post(
            events, volume_name,
            succeeded ? KUBERNETES_EVENT_REPAIRED : KUBERNETES_EVENT_NOT_REPAIRED, text);
}

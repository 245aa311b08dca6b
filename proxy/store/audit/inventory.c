#include "proxy/store/audit/inventory.h"

#include "proxy/base/memory.h"
#include "proxy/store/orchestrator/kubernetes_events.h"
#include "proxy/store/orchestrator/surveyor.h"

struct inventory {
    inventory_done *done;
    void *context;
    struct survey *survey; /* once it has ended */
};

static void on_ended(void *context, struct survey *survey)
{
    struct inventory *inventory = context;
    inventory->survey = survey;
    if (!survey->problem.size) {
        inventory->done(inventory->context, inventory, NULL);
        return;
    }
    inventory->done(inventory->context, NULL, buffer_text(&survey->problem));
    inventory_free(inventory);
}

static void start(struct orchestrator *orchestrator, struct survey_subject subject,
                  inventory_done *done, void *context)
{
    struct inventory *inventory = memory_allocate(sizeof *inventory);
    *inventory = (struct inventory){.done = done, .context = context};
    surveyor_start(orchestrator_surveyor(orchestrator),
                   orchestrator_new_survey(orchestrator, subject), on_ended, free, inventory);
}

void inventory_read(struct orchestrator *orchestrator, bytes plugin, bytes volume,
                    inventory_done *done, void *context)
{
    start(orchestrator, (struct survey_subject){.plugin = plugin, .wanted = volume}, done, context);
}

void inventory_read_some(struct orchestrator *orchestrator, bytes plugin, struct sieve sieve,
                         inventory_done *done, void *context)
{
    start(orchestrator, (struct survey_subject){.plugin = plugin, .sieve = sieve}, done, context);
}

const struct cluster *inventory_cluster(const struct inventory *inventory)
{
    return &inventory->survey->cluster;
}

void inventory_free(struct inventory *inventory)
{
    if (inventory)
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

#include "proxy/store/audit/fence_events.h"

#include "proxy/base/log.h"
#include "proxy/store/audit/auditor.h"
#include "proxy/store/orchestrator/kubernetes_events.h"
#include "proxy/wire/exact_json.h"

enum {
    MAX_UNNAMED = 128
};

/* Returns whether the cluster has that volume. */
static bool post(struct auditor *auditor, const struct cluster *cluster, bytes id, const char *text)
{
    const struct cluster_volume *volume = cluster_find_volume(cluster, id);
    if (volume)
        kubernetes_events_post(orchestrator_kubernetes_events(auditor->orchestrator), volume->name,
                               KUBERNETES_EVENT_FENCED, text);
    return volume != NULL;
}

static void on_inventory(void *context, struct inventory *inventory, const char *problem)
{
    struct auditor *auditor = context;
    if (!inventory)
        log_repeating(LOG_WARN, "cannot post an Event", LOG_TEXT("error", problem));
    for (size_t i = 0; inventory && i < json_array_size(auditor->unnamed_events); i++) {
        const json_t *event = json_array_get(auditor->unnamed_events, i);
        struct buffer volume = {0}, text = {0};
        exact_to_bytes(json_array_get(event, 0), &volume);
        exact_to_bytes(json_array_get(event, 1), &text);
        post(auditor, inventory_cluster(inventory), buffer_bytes(&volume), buffer_text(&text));
        buffer_free(&volume);
        buffer_free(&text);
    }
    json_decref(auditor->unnamed_events);
    auditor->unnamed_events = NULL;
    inventory_free(inventory);
}

/* The last audit may have been another front's. Fences come in bunches, which share one look. */
void fence_events_post(struct auditor *auditor, bytes volume, const char *text)
{
    if (!auditor->orchestrator || !orchestrator_kubernetes_events(auditor->orchestrator) ||
        post(auditor, auditor_cluster(auditor), volume, text))
        return;
    if (!auditor->unnamed_events) {
        auditor->unnamed_events = json_array();
        inventory_read(auditor->orchestrator, router_plugin(auditor->router), (bytes){0},
                       on_inventory, auditor);
    }
    if (json_array_size(auditor->unnamed_events) < MAX_UNNAMED)
        json_array_append_new(auditor->unnamed_events, json_pack("[oo]", exact_from_bytes(volume),
                                                                 exact_from_bytes(bytes_of(text))));
}

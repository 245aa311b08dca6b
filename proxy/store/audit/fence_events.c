#include "proxy/store/audit/fence_events.h"

#include "proxy/base/log.h"
#include "proxy/base/memory.h"
#include "proxy/store/audit/auditor.h"
#include "proxy/store/orchestrator/kubernetes_events.h"

enum {
    MAX_UNNAMED = 128
};

struct fence_events {
    struct unnamed_event {
        struct buffer volume, text;
    } waiting[MAX_UNNAMED];
    size_t count;
    size_t asked; /* how many of the first the read is for */
    struct inventory *read;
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

static void forget_first(struct fence_events *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_free(&events->waiting[i].volume);
        buffer_free(&events->waiting[i].text);
    }
    events->count -= count;
    memmove(events->waiting, events->waiting + count, events->count * sizeof *events->waiting);
}

static inventory_done on_inventory;

/* Fences come in bunches, so those that come during one read share the next. */
static void ask_for_names(struct auditor *auditor)
{
    struct fence_events *events = auditor->fence_events;
    if (events->read || !events->count)
        return;
    bytes ids[MAX_UNNAMED];
    for (events->asked = 0; events->asked < events->count; events->asked++)
        ids[events->asked] = buffer_bytes(&events->waiting[events->asked].volume);
    events->read = inventory_read(auditor->orchestrator, router_plugin(auditor->router),
                                  &(struct cluster_scope){CLUSTER_SOME, ids, events->asked},
                                  on_inventory, auditor);
}

static void on_inventory(void *context, struct inventory *inventory, const char *problem)
{
    struct auditor *auditor = context;
    struct fence_events *events = auditor->fence_events;
    if (problem)
        log_repeating(LOG_WARN, "cannot post an Event", LOG_TEXT("error", problem));
    for (size_t i = 0; i < events->asked; i++)
        post(auditor, inventory_cluster(inventory), buffer_bytes(&events->waiting[i].volume),
             buffer_text(&events->waiting[i].text));
    forget_first(events, events->asked);
    inventory_free(inventory);
    events->read = NULL;
    ask_for_names(auditor);
}

/* The last audit may have been another front's, and then gives no names here. */
void fence_events_post(struct auditor *auditor, bytes volume, const char *text)
{
    if (!auditor->orchestrator || !orchestrator_kubernetes_events(auditor->orchestrator) ||
        post(auditor, auditor_cluster(auditor), volume, text))
        return;
    if (!auditor->fence_events)
        auditor->fence_events = memory_zeroed(sizeof *auditor->fence_events);
    struct fence_events *events = auditor->fence_events;
    if (events->count == MAX_UNNAMED)
        return;
    struct unnamed_event event = {0};
    buffer_add(&event.volume, volume.data, volume.size);
    buffer_add_text(&event.text, text);
    events->waiting[events->count++] = event;
    ask_for_names(auditor);
}

void fence_events_free(struct fence_events *events)
{
    if (!events)
        return;
    inventory_free(events->read);
    forget_first(events, events->count);
    free(events);
}

/* Tells Kubernetes of repairs and fences, as Events on PersistentVolumes. */
#ifndef PROXY_STORE_KUBERNETES_EVENTS_H
#define PROXY_STORE_KUBERNETES_EVENTS_H

#include "proxy/store/orchestrator/api.h"

struct kubernetes_events;

enum kubernetes_event {
    KUBERNETES_EVENT_REPAIRED,
    KUBERNETES_EVENT_NOT_REPAIRED,
    KUBERNETES_EVENT_FENCED
};

struct kubernetes_events *kubernetes_events_new(struct api *api);
void kubernetes_events_free(struct kubernetes_events *events); /* takes NULL; with the API */
/* A failure is only logged. */
void kubernetes_events_post(struct kubernetes_events *events, bytes volume_name,
                            enum kubernetes_event what, const char *text);

/* The two steps of that which do no I/O: the Event, and its volume's uid from a list of that one.
 */
json_t *kubernetes_event_new(bytes volume_name, enum kubernetes_event what, const char *text);
void kubernetes_event_take_uid(json_t *event, const struct api_answer *answer);

#endif

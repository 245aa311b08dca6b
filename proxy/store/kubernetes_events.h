/* Tells Kubernetes of repairs, as Events on PersistentVolumes. */
#ifndef PROXY_STORE_KUBERNETES_EVENTS_H
#define PROXY_STORE_KUBERNETES_EVENTS_H

#include "proxy/store/api.h"

struct kubernetes_events;

struct kubernetes_events *kubernetes_events_new(struct api *api);
void kubernetes_events_free(struct kubernetes_events *events); /* takes NULL; with the API */
/* A failure is only logged. */
void kubernetes_events_post(struct kubernetes_events *events, bytes volume_name, bool succeeded,
                            const char *text);

#endif

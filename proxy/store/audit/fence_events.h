/* Tells Kubernetes of a fence that is in the way, as an Event on its PersistentVolume. */
#ifndef PROXY_STORE_FENCE_EVENTS_H
#define PROXY_STORE_FENCE_EVENTS_H

#include "proxy/base/buffer.h"

struct auditor;
struct fence_events; /* those that wait for their volumes' names */

/* Does nothing on Nomad, or until the ledger is shared. A failure is only logged. */
void fence_events_post(struct auditor *auditor, bytes volume, const char *text);
void fence_events_free(struct fence_events *events); /* takes NULL */

#endif

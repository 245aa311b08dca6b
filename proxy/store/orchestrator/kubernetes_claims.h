/* Which volume each of Kubernetes' VolumeAttachments claims, and what it says of it. */
#ifndef PROXY_STORE_KUBERNETES_CLAIMS_H
#define PROXY_STORE_KUBERNETES_CLAIMS_H

#include "proxy/store/orchestrator/survey.h"

enum {
    KUBERNETES_MAX_DIGESTS = 20000000 /* the strays, times the volumes that they are tried with */
};

/* Attachments whose PersistentVolume has gone, or is not the one that they were made for. Only
 * their names, which are digests, still say which volume they hold. All zeroes is none. */
struct strays {
    struct stray *first;
    size_t tried; /* how many of the wanted volumes the first has been tried with */
    size_t count;
};

/* The draft has the nodes, the volumes and what is in use. Returns false if the attachment cannot
 * be understood. `now` is the server's time. */
bool kubernetes_add_attachment(struct survey *survey, struct strays *strays, const json_t *object,
                               int64_t now);
int64_t kubernetes_time_at(const json_t *object, const char *key); /* or 0 */
/* Does a few milliseconds' work, and returns whether that was all. */
bool kubernetes_place_strays(struct survey *survey, struct strays *strays);

#endif

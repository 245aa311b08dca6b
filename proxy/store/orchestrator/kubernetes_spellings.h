/* Disks that Kubernetes may know by one id and the driver by another, or use with no attachment.
 * Each gets a claim that could be for any node, so that it is neither judged nor repaired. */
#ifndef PROXY_STORE_KUBERNETES_SPELLINGS_H
#define PROXY_STORE_KUBERNETES_SPELLINGS_H

#include "proxy/store/orchestrator/survey.h"

/* For a PersistentVolume with no `csi`. Returns NULL unless Kubernetes hands its kind to this
 * driver. Where it does not yet, it attaches the disk with no VolumeAttachment. */
struct draft_volume *kubernetes_add_in_tree(struct survey *survey, const json_t *object);
/* These are for when the draft has every volume. */
void kubernetes_guard_lookalikes(struct draft *draft);
void kubernetes_guard_all(struct draft *draft, const char *why);

#endif

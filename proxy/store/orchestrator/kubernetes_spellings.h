/* Disks that Kubernetes may know by one id and the driver by another, or use with no attachment.
 * Each gets a claim that could be for any node, so that it is neither judged nor repaired. */
#ifndef PROXY_STORE_KUBERNETES_SPELLINGS_H
#define PROXY_STORE_KUBERNETES_SPELLINGS_H

#include "proxy/store/orchestrator/survey.h"

/* For a PersistentVolume with no `csi`. Returns NULL unless Kubernetes hands its kind to this
 * driver. Where it does not yet, it attaches the disk with no VolumeAttachment. */
struct draft_volume *kubernetes_add_in_tree(struct survey *survey, const json_t *object);
/* Once the draft has every volume, and it is known which are wanted. */
void kubernetes_add_guards(struct draft *draft, bool needs_no_attach);

#endif

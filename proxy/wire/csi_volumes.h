/* The CSI messages that say where volumes are attached. */
#ifndef WIRE_CSI_VOLUMES_H
#define WIRE_CSI_VOLUMES_H

#include "proxy/base/buffer.h"

struct csi_reporting {
    bool list, get, published_nodes;
    bool attaches;
};

typedef void csi_visit_attachment(void *context, bytes volume, bytes node);

/* From the answer to ControllerGetCapabilities. */
struct csi_reporting csi_read_reporting(bytes message);
/* These two return false for a message that cannot be read. The token is appended. */
bool csi_read_volume_page(bytes message, csi_visit_attachment *visit, void *context,
                          struct buffer *token);
bool csi_read_volume(bytes message, csi_visit_attachment *visit, void *context);

/* Each appends a framed message. */
void csi_write_list_volumes(struct buffer *out, int32_t page_size, bytes token);
void csi_write_get_volume(struct buffer *out, bytes volume);

#endif

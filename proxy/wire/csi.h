/* What csimux knows of CSI: its methods, and the few fields that it reads. */
#ifndef PROXY_WIRE_CSI_H
#define PROXY_WIRE_CSI_H

#include "proxy/base/buffer.h"

/* The first IDENTITY_METHODS are the ones whose answers are cached. Their order is stored. */
enum csi_method_id {
    CSI_PLUGIN_INFO,
    CSI_PLUGIN_CAPABILITIES,
    CSI_CONTROLLER_CAPABILITIES,
    CSI_GROUP_CAPABILITIES,
    CSI_PROBE,
    CSI_HEALTH_CHECK,
    CSI_PUBLISH,
    CSI_UNPUBLISH,
    CSI_NODE,  /* the whole Node service */
    CSI_OTHER, /* any method that csimux does not know */
    CSI_GET_VOLUME,
    CSI_LIST_VOLUMES,
};
enum {
    IDENTITY_METHODS = CSI_PROBE,
    CSI_CONTROL = 29, /* every method that is csimux's own */
    CSI_HEALTH_WATCH,
    CSI_HEALTH_LIST,
    CSI_HEALTH_OTHER, /* the rest of that service, should it grow */
    CSI_METHODS
};

#define CSI_CONTROL_PREFIX "/csimux."

struct csi_method {
    const char *name; /* for logs and metric labels */
    bytes path;
    enum router_kind kind;
    uint8_t key_space;
    bool streams; /* its answer may be any number of messages */
};

extern const struct csi_method csi_methods[CSI_METHODS];

const struct csi_method *csi_find_method(bytes path);

static inline bool csi_is(const struct csi_method *method, size_t id)
{
    return method == &csi_methods[id];
}

static inline bool csi_is_health(const struct csi_method *method)
{
    return csi_is(method, CSI_HEALTH_CHECK) || method >= &csi_methods[CSI_HEALTH_WATCH];
}

/* Identical ones share a call. */
static inline bool csi_is_shared(const struct csi_method *method)
{
    return method->kind == ROUTER_PUBLISH || method->kind == ROUTER_UNPUBLISH ||
           method->kind == ROUTER_CREATE;
}

static inline size_t csi_index(const struct csi_method *method)
{
    return (size_t)(method - csi_methods);
}

enum csi_keys_result {
    CSI_KEYS_READ,
    CSI_KEYS_UNREADABLE,
    CSI_KEYS_TOO_MANY_FIELDS
};

struct csi_keys {
    size_t volume_size, node_size;
    bool multi_node; /* a Publish's access mode */
    bool takes;      /* it asks for the disk to be taken from its holder */
};

/* Appends the queue's key, then the node, then for a Publish or Unpublish the rest of the message
 * in a form that is equal for equal requests. */
enum csi_keys_result csi_read_keys(const struct csi_method *method, bytes message,
                                   struct buffer *out, struct csi_keys *keys);
void csi_read_created(bytes message, struct buffer *volume);
void csi_read_publish_secrets(bytes message, struct buffer *secrets); /* into a header list */
bool csi_read_probe(bytes message, bool *ready);
bool csi_read_plugin_info(bytes message, struct buffer *name, struct buffer *version);

/* `secrets` is a header list. Appends a framed message. */
void csi_write_unpublish(struct buffer *out, bytes volume, bytes node,
                         const struct buffer *secrets);

#endif

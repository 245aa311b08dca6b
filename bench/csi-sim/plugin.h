// The CSI methods, apart from any transport or delay.
#pragma once

#include "bench/csi-sim/cloud.h"
#include "bench/csi-sim/drivers.h"

#include <stdio.h>

struct plugin {
    const char *name;
    const char *replica;
    bool ready;
    bool failing; // refuses every call that would change a volume
    struct cloud *cloud;
    FILE *journal; // or NULL

    const struct driver *driver;
    int64_t delay_ns;       // how long the provider takes over a change
    int64_t give_up_ns;     // how long the driver waits for that; 0: until it is cancelled
    int64_t rate;           // changes a second that the provider accepts; 0: any number
    const char *dead_nodes; // NULL, or how the ids begin of nodes that no detach can leave
    int64_t listing;        // OWN_TOKENS: tells the latest listing from every other

    const char *node_id;     // NULL: no Node service
    const char *target_root; // NULL: create no directories
    bool check_attachment;   // refuse to mount a volume that is not attached here
};

struct answer {
    enum grpc_status status;
    char message[128];     // unless OK; percent-encoded
    struct grpc_body body; // if OK
};

// A call that changes a volume, from its arrival until the provider has done it.
struct change {
    enum cloud_operation operation;
    const char *id; // borrowed from the request, like `node`
    const char *node;
    uint32_t job; // 0 unless the cloud has it
    int64_t due_ns;
};

struct method {
    const char *path;
    const ProtobufCMessageDescriptor *request;
    void (*run)(struct plugin *plugin, const void *request, struct answer *answer);
    // If set, `run` only words the answer once this change has succeeded.
    struct change (*change)(const struct plugin *plugin, const void *request);
    _Atomic uint64_t *calls;
};

// Each service's table ends with a NULL path.
extern struct method identity_methods[];
extern struct method controller_methods[];
extern struct method node_methods[];

// Reads a volume, and writes the journal lines that others owe for it.
struct cloud_volume plugin_look_at(struct plugin *plugin, const char *id);

// Sets up the call counters.
void plugin_start(struct plugin *plugin);

const struct method *plugin_find_method(const struct plugin *plugin, const uint8_t *path,
                                        size_t length);

void answer_ok(struct answer *answer, const ProtobufCMessage *response);
void answer_error(struct answer *answer, enum grpc_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Answers INVALID_ARGUMENT and returns false if an id is empty or too long.
bool require_id(struct answer *answer, const char *field, const char *id);

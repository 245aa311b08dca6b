// The CSI methods, apart from any transport or delay.
#pragma once

#include "bench/csi-sim/cloud.h"

#include <stdio.h>

struct plugin {
    const char *name;
    const char *replica;
    bool ready;
    struct cloud *cloud;
    FILE *journal; // or NULL

    const char *node_id;     // NULL: no Node service
    const char *target_root; // NULL: create no directories
    bool check_attachment;   // refuse to mount a volume that is not attached here
};

struct answer {
    enum grpc_status status;
    char message[128];     // unless OK; percent-encoded
    struct grpc_body body; // if OK
};

struct method {
    const char *path;
    const ProtobufCMessageDescriptor *request;
    void (*run)(struct plugin *plugin, const void *request, struct answer *answer);
    bool mutates; // then the request's first field names the volume
    _Atomic uint64_t *calls;
};

// Each service's table ends with a NULL path.
extern struct method identity_methods[];
extern struct method controller_methods[];
extern struct method node_methods[];

// Sets up the call counters.
void plugin_start(struct plugin *plugin);

const struct method *plugin_find_method(const struct plugin *plugin, const uint8_t *path,
                                        size_t length);

void answer_ok(struct answer *answer, const ProtobufCMessage *response);
void answer_error(struct answer *answer, enum grpc_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Answers INVALID_ARGUMENT and returns false if an id is empty or too long.
bool require_id(struct answer *answer, const char *field, const char *id);

// The storage provider that replicas share: a memory-mapped file. It takes no locks. Every change
// is one atomic instruction, so a replica that is killed or frozen at any instant blocks nobody.
#pragma once

#include "bench/common/grpc.h"

#include <stdatomic.h>

enum {
    CLOUD_MAX_NAME_BYTES = 1024
};

enum cloud_operation {
    CLOUD_CREATE,
    CLOUD_DELETE,
    CLOUD_ATTACH,
    CLOUD_DETACH
};

// Its strings are borrowed, from the cloud or from the caller.
struct cloud_volume {
    const char *id;
    const char *node; // NULL while detached
    bool deleted;
    uint32_t sequence; // operations so far, refused ones included
};

struct cloud;

// A NULL path makes a private cloud. Exits if the file is something else.
struct cloud *cloud_open(const char *path, bool create);

// A volume exists from its first mention until it is deleted. To detach, an empty node means any.
// `after` is the volume as this operation left it.
enum grpc_status cloud_apply(struct cloud *cloud, enum cloud_operation operation, const char *id,
                             const char *node, struct cloud_volume *after);

struct cloud_volume cloud_find_volume(struct cloud *cloud, const char *id);

// Makes the counter on first use. Exits if the cloud is full.
_Atomic uint64_t *cloud_counter(struct cloud *cloud, const char *name);

// Iteration, in no useful order. A cursor starts at 0.
bool cloud_next_volume(struct cloud *cloud, uint32_t *cursor, struct cloud_volume *volume);
bool cloud_next_counter(struct cloud *cloud, uint32_t *cursor, const char **name, uint64_t *count);

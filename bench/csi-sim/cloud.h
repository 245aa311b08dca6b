// The storage provider that replicas share: a memory-mapped file. It takes no locks. Every change
// is one atomic instruction, so a replica that is killed or frozen at any instant blocks nobody.
#pragma once

#include "bench/common/grpc.h"

#include <stdatomic.h>

enum {
    CLOUD_MAX_NAMES = 200000,
    CLOUD_MAX_NAME_BYTES = 1024
};

enum cloud_operation {
    CLOUD_CREATE,
    CLOUD_DELETE,
    CLOUD_ATTACH,
    CLOUD_TAKE, // attach, even if another node has it
    CLOUD_DETACH
};

// Its strings are borrowed, from the cloud or from the caller.
struct cloud_volume {
    const char *id;
    const char *node; // NULL while detached
    bool deleted;
    uint32_t sequence; // operations so far, refused ones included
};

// An operation and what came of it. Its strings are borrowed too.
struct cloud_report {
    int64_t time_ns;
    const char *replica;
    enum cloud_operation operation;
    const char *id;
    const char *node;
    enum grpc_status status;
    struct cloud_volume after;
};

struct cloud;

// A NULL path makes a private cloud. Exits if the file is something else.
struct cloud *cloud_open(const char *path, bool create);

// Does the operation on `id` and `node` now, and fills in the time, `status` and `after`. A volume
// exists from its first mention until it is deleted. To detach, an empty node means any.
void cloud_apply(struct cloud *cloud, struct cloud_report *report);

// Leaves the operation with the cloud as a job, due at `time_ns`. Whoever next looks at the volume
// first does its due jobs, earliest first, so no process has to be alive at that time. Returns 0 if
// the cloud is full.
uint32_t cloud_submit(struct cloud *cloud, const struct cloud_report *order, bool wants_record);

// `due_ns`, or later if need be to come after every job that the volume has.
int64_t cloud_next_turn(struct cloud *cloud, const char *id, int64_t due_ns);

// Makes the node busy until then. Returns false if it is busy already.
bool cloud_occupy(struct cloud *cloud, const char *node, int64_t until_ns);

// Counts a request of any replica's. Returns false past `rate` a second, or that many at once.
bool cloud_admit(struct cloud *cloud, int64_t rate);

// What came of a job, for the caller who has waited until it was due.
struct cloud_report cloud_collect(struct cloud *cloud, uint32_t job);

// Hands out each finished job of the volume that wants a record, once among all processes.
bool cloud_next_record(struct cloud *cloud, const char *id, struct cloud_report *report);

struct cloud_volume cloud_find_volume(struct cloud *cloud, const char *id);

bool cloud_is_on(const struct cloud_volume *volume, const char *node);

// Makes the counter on first use. Exits if the cloud is full.
_Atomic uint64_t *cloud_counter(struct cloud *cloud, const char *name);

// Iteration, in no useful order. A cursor starts at 0.
bool cloud_next_volume(struct cloud *cloud, uint32_t *cursor, struct cloud_volume *volume);
bool cloud_next_counter(struct cloud *cloud, uint32_t *cursor, const char **name, uint64_t *count);

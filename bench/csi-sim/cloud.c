#include "bench/csi-sim/cloud.h"

#include "bench/common/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

enum {
    SLOTS = 1 << 18,
    MAX_ENTRIES = 200000,
    ARENA_WORDS = 1 << 22
};
enum kind {
    VOLUME,
    NODE,
    COUNTER
};

#define MAGIC UINT64_C(0x31646c632d697363) // "csi-cld1"

// A volume's value: its sequence in the high half, then this flag, then its node's entry or 0.
#define DELETED (UINT32_C(1) << 31)

struct entry {
    _Atomic uint64_t value;
    uint8_t kind;
    char name[];
};

// A hash table that only grows. An entry is written in full to space of its own, and then made
// visible by storing its offset in a slot. All zeroes is an empty cloud, so there is no set-up to
// race over.
struct cloud {
    _Atomic uint64_t magic;
    _Atomic uint64_t words_used;
    _Atomic uint64_t entries;
    _Atomic uint32_t slots[SLOTS];
    uint64_t arena[ARENA_WORDS];
};

static int open_file(const char *path, bool create)
{
    struct stat file;
    int fd = open(path, O_RDWR | O_CLOEXEC | (create ? O_CREAT : 0), 0600);
    if (fd < 0 || fstat(fd, &file) != 0)
        die(EXIT_USAGE, "--cloud '%s': %s", path, strerror(errno));
    if (file.st_size != 0 && file.st_size != sizeof(struct cloud))
        die(EXIT_USAGE, "--cloud '%s': this file is not a cloud", path);
    if (file.st_size == 0 && ftruncate(fd, sizeof(struct cloud)) != 0)
        die(EXIT_USAGE, "--cloud '%s': %s", path, strerror(errno));
    return fd;
}

struct cloud *cloud_open(const char *path, bool create)
{
    int fd = path ? open_file(path, create) : -1;
    struct cloud *cloud = mmap(NULL, sizeof *cloud, PROT_READ | PROT_WRITE,
                               MAP_SHARED | (path ? 0 : MAP_ANONYMOUS), fd, 0);
    if (cloud == MAP_FAILED)
        die(EXIT_FAILURE, "cannot map the cloud: %s", strerror(errno));
    if (path)
        close(fd);
    uint64_t magic = 0;
    if (!atomic_compare_exchange_strong(&cloud->magic, &magic, MAGIC) && magic != MAGIC)
        die(EXIT_USAGE, "--cloud '%s': this file is not a cloud", path);
    return cloud;
}

static struct entry *entry_at(struct cloud *cloud, uint32_t offset)
{
    return (struct entry *)&cloud->arena[offset];
}

// Offsets start at 1, so that 0 can mean none.
static uint32_t write_entry(struct cloud *cloud, enum kind kind, const char *name)
{
    size_t bytes = strlen(name) + 1;
    size_t words = (offsetof(struct entry, name) + bytes + 7) / 8;
    uint64_t offset = 1 + atomic_fetch_add(&cloud->words_used, words);
    if (offset + words > ARENA_WORDS || atomic_fetch_add(&cloud->entries, 1) >= MAX_ENTRIES)
        return 0;
    struct entry *entry = entry_at(cloud, (uint32_t)offset);
    entry->kind = (uint8_t)kind;
    memcpy(entry->name, name, bytes);
    return (uint32_t)offset;
}

// Returns 0 if the entry is missing and was not, or could not be, added.
static uint32_t look_up(struct cloud *cloud, enum kind kind, const char *name, bool add)
{
    unsigned hash;
    HASH_FNV(name, strlen(name), hash);
    for (uint32_t written = 0;; hash++) {
        _Atomic uint32_t *slot = &cloud->slots[hash % SLOTS];
        uint32_t offset = atomic_load(slot);
        if (!offset) {
            if (add && !written)
                written = write_entry(cloud, kind, name);
            if (!written || atomic_compare_exchange_strong(slot, &offset, written))
                return written;
        }
        const struct entry *entry = entry_at(cloud, offset);
        if (entry->kind == kind && strcmp(entry->name, name) == 0)
            return offset;
    }
}

static struct cloud_volume describe(struct cloud *cloud, const char *id, uint64_t value)
{
    uint32_t node = (uint32_t)value & ~DELETED;
    return (struct cloud_volume){.id = id,
                                 .node = node ? entry_at(cloud, node)->name : NULL,
                                 .deleted = value & DELETED,
                                 .sequence = (uint32_t)(value >> 32)};
}

// The provider's rules. `state` is DELETED, 0 for detached, or a node.
static enum grpc_status decide(enum cloud_operation operation, uint32_t node, uint32_t *state)
{
    bool attached = *state && *state != DELETED;
    switch (operation) {
    case CLOUD_CREATE:
        *state &= ~DELETED;
        break;
    case CLOUD_DELETE:
        if (attached)
            return GRPC_FAILED_PRECONDITION;
        *state = DELETED;
        break;
    case CLOUD_ATTACH:
        if (*state == DELETED)
            return GRPC_NOT_FOUND;
        if (attached && *state != node)
            return GRPC_FAILED_PRECONDITION;
        *state = node;
        break;
    case CLOUD_DETACH:
        if (attached && (!node || *state == node))
            *state = 0;
        break;
    }
    return GRPC_OK;
}

enum grpc_status cloud_apply(struct cloud *cloud, enum cloud_operation operation, const char *id,
                             const char *node, struct cloud_volume *after)
{
    uint32_t volume_offset = look_up(cloud, VOLUME, id, true);
    uint32_t node_offset = *node ? look_up(cloud, NODE, node, true) : 0;
    if (!volume_offset || (*node && !node_offset)) {
        *after = cloud_find_volume(cloud, id);
        return GRPC_RESOURCE_EXHAUSTED;
    }

    struct entry *volume = entry_at(cloud, volume_offset);
    uint64_t before = atomic_load(&volume->value);
    for (;;) {
        uint32_t state = (uint32_t)before;
        enum grpc_status status = decide(operation, node_offset, &state);
        uint64_t value = ((before >> 32) + 1) << 32 | state;
        if (atomic_compare_exchange_weak(&volume->value, &before, value)) {
            *after = describe(cloud, volume->name, value);
            return status;
        }
    }
}

struct cloud_volume cloud_find_volume(struct cloud *cloud, const char *id)
{
    uint32_t offset = look_up(cloud, VOLUME, id, false);
    return describe(cloud, id, offset ? atomic_load(&entry_at(cloud, offset)->value) : 0);
}

_Atomic uint64_t *cloud_counter(struct cloud *cloud, const char *name)
{
    uint32_t offset = look_up(cloud, COUNTER, name, true);
    if (!offset)
        die(EXIT_FAILURE, "the cloud is full");
    return &entry_at(cloud, offset)->value;
}

static struct entry *next_entry(struct cloud *cloud, uint32_t *cursor, enum kind kind)
{
    while (*cursor < SLOTS) {
        uint32_t offset = atomic_load(&cloud->slots[(*cursor)++]);
        if (offset && entry_at(cloud, offset)->kind == kind)
            return entry_at(cloud, offset);
    }
    return NULL;
}

bool cloud_next_volume(struct cloud *cloud, uint32_t *cursor, struct cloud_volume *volume)
{
    struct entry *entry = next_entry(cloud, cursor, VOLUME);
    if (entry)
        *volume = describe(cloud, entry->name, atomic_load(&entry->value));
    return entry;
}

bool cloud_next_counter(struct cloud *cloud, uint32_t *cursor, const char **name, uint64_t *count)
{
    struct entry *entry = next_entry(cloud, cursor, COUNTER);
    if (entry) {
        *name = entry->name;
        *count = atomic_load(&entry->value);
    }
    return entry;
}

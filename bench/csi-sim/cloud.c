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
    ARENA_WORDS = 1 << 22,
    OUTCOME_RESERVE_WORDS = 1 << 19 // so that accepted jobs can still finish in a full cloud
};
enum kind {
    VOLUME,
    NODE,
    COUNTER,
    REPLICA
};

#define MAGIC UINT64_C(0x33646c632d697363) // "csi-cld3"

// A volume's value: its sequence in the high half, then this flag, then its node's entry or 0.
#define DELETED (UINT32_C(1) << 31)

// Or this flag and the offset of an outcome, which holds the real value. Storing that both changes
// the volume and says which job did, so a job is done exactly once whoever is killed meanwhile.
#define SETTLING (UINT32_C(1) << 30)

struct entry {
    _Atomic uint64_t value; // a node's: until when it is busy
    _Atomic uint32_t jobs;  // a volume's newest job, or 0
    uint8_t kind;
    char name[];
};

// It refers to entries, to an older job and to its outcome by their offsets.
struct job {
    int64_t due_ns;
    uint32_t volume, node, replica, next;
    _Atomic uint32_t outcome; // 0 until done
    _Atomic bool wants_record;
    uint8_t operation;
};

struct outcome {
    uint64_t value;
    uint32_t job;
    enum grpc_status status;
};

// A hash table that only grows. An entry is written in full to space of its own, and then made
// visible by storing its offset in a slot. All zeroes is an empty cloud, so there is no set-up to
// race over.
struct cloud {
    _Atomic uint64_t magic;
    _Atomic uint64_t words_used;
    _Atomic uint64_t entries;
    _Atomic int64_t spent_until_ns; // when the requests so far would have been made at the rate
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

static struct job *job_at(struct cloud *cloud, uint32_t offset)
{
    return (struct job *)&cloud->arena[offset];
}

static struct outcome *outcome_at(struct cloud *cloud, uint32_t offset)
{
    return (struct outcome *)&cloud->arena[offset];
}

// Offsets start at 1, so that 0 can mean none.
static uint32_t allocate(struct cloud *cloud, size_t bytes, uint64_t limit_words)
{
    size_t words = (bytes + 7) / 8;
    uint64_t used = atomic_load(&cloud->words_used);
    while (1 + used + words <= limit_words)
        if (atomic_compare_exchange_weak(&cloud->words_used, &used, used + words))
            return (uint32_t)(1 + used);
    return 0;
}

static uint32_t write_entry(struct cloud *cloud, enum kind kind, const char *name)
{
    size_t bytes = strlen(name) + 1;
    uint32_t offset = allocate(cloud, offsetof(struct entry, name) + bytes, ARENA_WORDS);
    if (!offset || atomic_fetch_add(&cloud->entries, 1) >= CLOUD_MAX_NAMES)
        return 0;
    struct entry *entry = entry_at(cloud, offset);
    entry->kind = (uint8_t)kind;
    memcpy(entry->name, name, bytes);
    return offset;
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
    case CLOUD_TAKE:
        if (*state == DELETED)
            return GRPC_NOT_FOUND;
        if (attached && *state != node && operation != CLOUD_TAKE)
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

static uint64_t next_value(uint64_t before, uint32_t state)
{
    return ((before >> 32) + 1) << 32 | state;
}

// Returns the earliest job that is due and not done, or 0. Drops spent jobs from the list's head.
static uint32_t find_due_job(struct cloud *cloud, struct entry *volume, int64_t now)
{
    uint32_t found = 0;
    for (uint32_t at = atomic_load(&volume->jobs); at; at = job_at(cloud, at)->next) {
        struct job *job = job_at(cloud, at);
        uint32_t head = at;
        if (!atomic_load(&job->outcome)) {
            if (job->due_ns <= (found ? job_at(cloud, found)->due_ns : now))
                found = at;
        } else if (!atomic_load(&job->wants_record)) {
            atomic_compare_exchange_strong(&volume->jobs, &head, job->next);
        }
    }
    return found;
}

// Does the jobs that are due by `now`, and returns the volume's value after them.
static uint64_t settle(struct cloud *cloud, struct entry *volume, int64_t now)
{
    for (;;) {
        uint64_t value = atomic_load(&volume->value);
        uint32_t state = (uint32_t)value;
        if (state & SETTLING) {
            const struct outcome *outcome = outcome_at(cloud, state & ~SETTLING);
            atomic_store(&job_at(cloud, outcome->job)->outcome, state & ~SETTLING);
            atomic_compare_exchange_strong(&volume->value, &value, outcome->value);
            continue;
        }
        uint32_t due = find_due_job(cloud, volume, now);
        if (!due) {
            if (value == atomic_load(&volume->value)) // or another process did one meanwhile
                return value;
            continue;
        }
        uint32_t offset = allocate(cloud, sizeof(struct outcome), ARENA_WORDS);
        if (!offset)
            die(EXIT_FAILURE, "the cloud is full");
        const struct job *job = job_at(cloud, due);
        enum grpc_status status = decide(job->operation, job->node, &state);
        *outcome_at(cloud, offset) = (struct outcome){next_value(value, state), due, status};
        atomic_compare_exchange_strong(&volume->value, &value, SETTLING | offset);
    }
}

void cloud_apply(struct cloud *cloud, struct cloud_report *report)
{
    uint32_t volume_offset = look_up(cloud, VOLUME, report->id, true);
    uint32_t node_offset = *report->node ? look_up(cloud, NODE, report->node, true) : 0;
    report->time_ns = now_ns();
    if (!volume_offset || (*report->node && !node_offset)) {
        report->after = cloud_find_volume(cloud, report->id);
        report->status = GRPC_RESOURCE_EXHAUSTED;
        return;
    }

    struct entry *volume = entry_at(cloud, volume_offset);
    uint64_t before, value;
    do {
        before = settle(cloud, volume, report->time_ns);
        uint32_t state = (uint32_t)before;
        report->status = decide(report->operation, node_offset, &state);
        value = next_value(before, state);
    } while (!atomic_compare_exchange_weak(&volume->value, &before, value));
    report->after = describe(cloud, volume->name, value);
}

uint32_t cloud_submit(struct cloud *cloud, const struct cloud_report *order, bool wants_record)
{
    uint32_t offset = allocate(cloud, sizeof(struct job), ARENA_WORDS - OUTCOME_RESERVE_WORDS);
    if (!offset)
        return 0;
    struct job *job = job_at(cloud, offset);
    job->due_ns = order->time_ns;
    job->operation = (uint8_t)order->operation;
    job->wants_record = wants_record;
    job->volume = look_up(cloud, VOLUME, order->id, true);
    job->node = *order->node ? look_up(cloud, NODE, order->node, true) : 0;
    job->replica = look_up(cloud, REPLICA, order->replica, true);
    if (!job->volume || (*order->node && !job->node) || !job->replica)
        return 0;

    _Atomic uint32_t *jobs = &entry_at(cloud, job->volume)->jobs;
    uint32_t head = atomic_load(jobs);
    do
        job->next = head;
    while (!atomic_compare_exchange_weak(jobs, &head, offset));
    return offset;
}

int64_t cloud_next_turn(struct cloud *cloud, const char *id, int64_t due_ns)
{
    uint32_t volume = look_up(cloud, VOLUME, id, false);
    uint32_t at = volume ? atomic_load(&entry_at(cloud, volume)->jobs) : 0;
    for (; at; at = job_at(cloud, at)->next)
        if (job_at(cloud, at)->due_ns >= due_ns)
            due_ns = job_at(cloud, at)->due_ns + 1;
    return due_ns;
}

bool cloud_occupy(struct cloud *cloud, const char *node, int64_t until_ns)
{
    uint32_t offset = look_up(cloud, NODE, node, true);
    if (!offset)
        return true; // the cloud is full, and will say so
    _Atomic uint64_t *busy = &entry_at(cloud, offset)->value;
    uint64_t before = atomic_load(busy);
    return (int64_t)before <= now_ns() &&
           atomic_compare_exchange_strong(busy, &before, (uint64_t)until_ns);
}

bool cloud_admit(struct cloud *cloud, int64_t rate)
{
    int64_t now = now_ns(), before = atomic_load(&cloud->spent_until_ns), after;
    do {
        after = (before > now ? before : now) + NS_PER_SECOND / rate;
        if (after > now + NS_PER_SECOND)
            return false;
    } while (!atomic_compare_exchange_weak(&cloud->spent_until_ns, &before, after));
    return true;
}

struct cloud_report cloud_collect(struct cloud *cloud, uint32_t offset)
{
    struct job *job = job_at(cloud, offset);
    struct entry *volume = entry_at(cloud, job->volume);
    settle(cloud, volume, job->due_ns);
    const struct outcome *outcome = outcome_at(cloud, atomic_load(&job->outcome));
    return (struct cloud_report){.time_ns = job->due_ns,
                                 .replica = entry_at(cloud, job->replica)->name,
                                 .operation = job->operation,
                                 .id = volume->name,
                                 .node = job->node ? entry_at(cloud, job->node)->name : "",
                                 .status = outcome->status,
                                 .after = describe(cloud, volume->name, outcome->value)};
}

bool cloud_next_record(struct cloud *cloud, const char *id, struct cloud_report *report)
{
    uint32_t volume = look_up(cloud, VOLUME, id, false);
    uint32_t at = volume ? atomic_load(&entry_at(cloud, volume)->jobs) : 0;
    for (; at; at = job_at(cloud, at)->next) {
        struct job *job = job_at(cloud, at);
        if (atomic_load(&job->outcome) && atomic_exchange(&job->wants_record, false)) {
            *report = cloud_collect(cloud, at);
            return true;
        }
    }
    return false;
}

struct cloud_volume cloud_find_volume(struct cloud *cloud, const char *id)
{
    uint32_t offset = look_up(cloud, VOLUME, id, false);
    return describe(cloud, id, offset ? settle(cloud, entry_at(cloud, offset), now_ns()) : 0);
}

bool cloud_is_on(const struct cloud_volume *volume, const char *node)
{
    return volume->node && strcmp(volume->node, node) == 0;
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
        *volume = describe(cloud, entry->name, settle(cloud, entry, now_ns()));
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

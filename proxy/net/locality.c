#include "proxy/net/locality.h"

#include "proxy/base/text.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_PROC_FILE = 4096,
};

void locality_host(char host[ROUTER_HOST_SIZE])
{
    memset(host, 0, ROUTER_HOST_SIZE);
    gethostname(host, ROUTER_HOST_SIZE - 1);
}

/* Appends the kernel's id for this boot, and a slash. */
static bool add_boot(struct buffer *out)
{
    static char boot[40]; /* each heartbeat asks, and it cannot change under a process */
    if (!*boot) {
        struct buffer text = {0};
        if (!buffer_read_stream(&text, "/proc/sys/kernel/random/boot_id", MAX_PROC_FILE) &&
            text.size)
            snprintf(boot, sizeof boot, "%.*s/", (int)text.size - 1, buffer_text(&text));
        buffer_free(&text);
    }
    buffer_add_text(out, boot);
    return *boot;
}

static bool add_namespace(struct buffer *out, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    buffer_format(out, "%llu/", (unsigned long long)status.st_ino);
    return true;
}

/* Fronts of different releases compare keys, so what goes into one may not change. */
uint64_t locality_key(const struct endpoint *endpoint)
{
    struct buffer text = {0};
    struct stat file;
    bool known = true;
    if (endpoint->scheme == ENDPOINT_UNIX) {
        known = stat(endpoint->address.un.sun_path, &file) == 0 && add_boot(&text);
        if (known)
            buffer_format(&text, "%llu/%llu/%lld.%ld", (unsigned long long)file.st_dev,
                          (unsigned long long)file.st_ino, (long long)file.st_mtim.tv_sec,
                          file.st_mtim.tv_nsec);
    } else {
        known = !endpoint_is_loopback(endpoint) ||
                (add_boot(&text) && add_namespace(&text, "/proc/self/ns/net"));
        buffer_add_text(&text, endpoint_host_port(endpoint));
    }
    uint64_t key = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (size_t i = 0; i < text.size; i++)
        key = (key ^ text.data[i]) * UINT64_C(0x100000001b3);
    buffer_free(&text);
    return known ? key : 0;
}

/* A process is "BOOT/pPID_NAMESPACE/PID/START@OFFSET". The kernel adds to a start time the offset
 * of its reader's time namespace, so two can be compared only if that is the same.
 *
 * Release 0.2 wrote no offset and no 'p'. It takes any difference after "BOOT/PID_NAMESPACE/" for
 * the end of the process, and the 'p' keeps it from doing so. */
#define MARK "p"

static bool has_own_proc(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

/* The file is about the namespace of this process's children, which may be another. */
static bool add_time_offset(struct buffer *out)
{
    struct stat own, childrens;
    long long seconds = 0, nanoseconds = 0;
    struct buffer text = {0};
    bool known;
    if (stat("/proc/self/ns/time", &own) != 0) {
        known = errno == ENOENT; /* the kernel has no time namespaces */
    } else {
        const char *line = buffer_read_stream(&text, "/proc/self/timens_offsets", MAX_PROC_FILE)
                               ? NULL
                               : strstr(buffer_text(&text), "boottime");
        known = line && sscanf(line, "boottime %lld %lld", &seconds, &nanoseconds) == 2 &&
                stat("/proc/self/ns/time_for_children", &childrens) == 0 &&
                childrens.st_ino == own.st_ino;
    }
    if (known)
        buffer_format(out, "@%lld.%lld", seconds, nanoseconds);
    buffer_free(&text);
    return known;
}

struct life {
    unsigned long long start;
    bool is_over; /* a zombie with no thread left */
};

static bool read_life(pid_t pid, struct life *life)
{
    char path[32], state;
    long threads;
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    struct buffer text = {0};
    const char *rest =
        buffer_read_stream(&text, path, MAX_PROC_FILE) ? NULL : strrchr(buffer_text(&text), ')');
    bool read =
        rest &&
        sscanf(rest,
               ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %*s %llu",
               &state, &threads, &life->start) == 3;
    life->is_over = read && state == 'Z' && threads <= 1;
    buffer_free(&text);
    return read;
}

void locality_process(int fd, char process[ROUTER_PROCESS_SIZE])
{
    struct ucred peer = {0};
    struct life life;
    struct buffer text = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    bool is_seen = add_boot(&text);
    size_t boot_size = text.size;
    buffer_add_text(&text, MARK);
    is_seen = is_seen && peer.pid > 0 && has_own_proc() &&
              add_namespace(&text, "/proc/self/ns/pid") && read_life(peer.pid, &life);
    if (is_seen) {
        buffer_format(&text, "%d/%llu", (int)peer.pid, life.start);
        add_time_offset(&text);
    }
    if (!is_seen || text.size >= ROUTER_PROCESS_SIZE)
        text.size = boot_size;
    snprintf(process, ROUTER_PROCESS_SIZE, "%s", buffer_text(&text));
    buffer_free(&text);
}

/* Whether the pid has gone to another process. `recorded` is "START@OFFSET", or less. */
static bool started_otherwise(const char *recorded, const struct life *life)
{
    struct buffer offset = {0};
    const char *at = strchr(recorded, '@');
    bool differs = at && add_time_offset(&offset) && strcmp(at, buffer_text(&offset)) == 0 &&
                   strtoull(recorded, NULL, 10) != life->start;
    buffer_free(&offset);
    return differs;
}

/* `rest` is from the pid on. */
static enum router_place look_for_pid(const char *rest)
{
    size_t digits = strcspn(rest, "/");
    uint64_t pid;
    struct life life;
    if (!rest[digits] || !text_to_number((bytes){(const uint8_t *)rest, digits}, INT32_MAX, &pid) ||
        !pid)
        return ROUTER_PLACE_UNKNOWN;
    bool has_ended = read_life((pid_t)pid, &life)
                         ? life.is_over || started_otherwise(rest + digits + 1, &life)
                         : kill((pid_t)pid, 0) != 0 && errno == ESRCH;
    return has_ended ? ROUTER_PLACE_ENDED : ROUTER_PLACE_PRESENT;
}

enum router_place locality_look_for(const char *process, bool was_here)
{
    struct buffer boot = {0}, namespace = {0};
    enum router_place answer = ROUTER_PLACE_UNKNOWN;
    bool names_a_boot =
        add_boot(&boot) && strcspn(process, "/") == boot.size - 1 && process[boot.size - 1];
    if (names_a_boot && !bytes_begin(bytes_of(process), buffer_text(&boot))) {
        answer = was_here ? ROUTER_PLACE_ENDED : ROUTER_PLACE_UNKNOWN;
    } else if (names_a_boot && has_own_proc() && add_namespace(&namespace, "/proc/self/ns/pid")) {
        const char *rest = process + boot.size;
        rest += *rest == *MARK;
        if (bytes_begin(bytes_of(rest), buffer_text(&namespace)))
            answer = look_for_pid(rest + namespace.size);
    }
    buffer_free(&boot);
    buffer_free(&namespace);
    return answer;
}

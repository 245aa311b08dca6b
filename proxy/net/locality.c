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

/* Appends what makes a process id mean one thing, unless /proc is another namespace's. */
static bool add_scope(struct buffer *out)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 &&
           strtol(self, NULL, 10) == getpid() && add_boot(out) &&
           add_namespace(out, "/proc/self/ns/pid");
}

/* Appends "PID/START", with a start of 0 for a zombie with no thread left. */
static bool add_life(struct buffer *out, pid_t pid)
{
    char path[32], state;
    long threads;
    unsigned long long start;
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    struct buffer text = {0};
    const char *rest =
        buffer_read_stream(&text, path, MAX_PROC_FILE) ? NULL : strrchr(buffer_text(&text), ')');
    bool read =
        rest &&
        sscanf(rest,
               ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %*s %llu",
               &state, &threads, &start) == 3;
    if (read)
        buffer_format(out, "%d/%llu", (int)pid, state == 'Z' && threads <= 1 ? 0 : start);
    buffer_free(&text);
    return read;
}

void locality_process(int fd, char process[ROUTER_PROCESS_SIZE])
{
    struct ucred peer = {0};
    struct buffer text = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    bool known = peer.pid > 0 && add_scope(&text) && add_life(&text, peer.pid) &&
                 text.size < ROUTER_PROCESS_SIZE;
    snprintf(process, ROUTER_PROCESS_SIZE, "%s", known ? buffer_text(&text) : "");
    buffer_free(&text);
}

bool locality_has_ended(const char *process, bool was_here)
{
    struct buffer text = {0};
    bool ended = was_here && add_boot(&text) && !bytes_begin(bytes_of(process), buffer_text(&text));
    text.size = 0;
    if (add_scope(&text) && bytes_begin(bytes_of(process), buffer_text(&text))) {
        const char *digits = process + text.size;
        uint64_t pid;
        if (text_to_number((bytes){(const uint8_t *)digits, strcspn(digits, "/")}, INT32_MAX,
                           &pid) &&
            pid)
            ended = add_life(&text, (pid_t)pid) ? strcmp(buffer_text(&text), process) != 0
                                                : kill((pid_t)pid, 0) != 0 && errno == ESRCH;
    }
    buffer_free(&text);
    return ended;
}

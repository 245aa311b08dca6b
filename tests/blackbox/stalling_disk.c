/* Preloaded, for files under $STALL_DIRECTORY. While the file $STALL_GATE exists, a write waits;
 * while $SYNC_GATE does, a sync waits; and while $FULL_GATE does, a write finds no space. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_under(int fd, const char *directory)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 &&
           strncmp(path, directory, strlen(directory)) == 0;
}

static bool is_gated(int fd, const char *variable)
{
    const char *gate = getenv(variable), *directory = getenv("STALL_DIRECTORY");
    return gate && directory && access(gate, F_OK) == 0 && is_under(fd, directory);
}

int fdatasync(int fd)
{
    while (is_gated(fd, "SYNC_GATE"))
        usleep(10000);
    return fsync(fd);
}

ssize_t write(int fd, const void *data, size_t size)
{
    while (is_gated(fd, "STALL_GATE"))
        usleep(10000);
    if (is_gated(fd, "FULL_GATE")) {
        errno = ENOSPC;
        return -1;
    }
    ssize_t (*real)(int, const void *, size_t) =
        (ssize_t(*)(int, const void *, size_t))dlsym(RTLD_NEXT, "write");
    return real(fd, data, size);
}

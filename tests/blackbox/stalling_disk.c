/* Preloaded. While the file $STALL_GATE exists, a write to anything under $STALL_DIRECTORY waits.
 */
#include <dlfcn.h>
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

ssize_t write(int fd, const void *data, size_t size)
{
    const char *gate = getenv("STALL_GATE"), *directory = getenv("STALL_DIRECTORY");
    while (gate && directory && access(gate, F_OK) == 0 && is_under(fd, directory))
        usleep(10000);
    ssize_t (*real)(int, const void *, size_t) =
        (ssize_t(*)(int, const void *, size_t))dlsym(RTLD_NEXT, "write");
    return real(fd, data, size);
}

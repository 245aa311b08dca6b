#include "proxy/store/state/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *state_dir_prepare(const char *directory)
{
    struct stat status;
    if ((mkdir(directory, 0700) != 0 && errno != EEXIST) || stat(directory, &status) != 0)
        return strerror(errno);
    if (!S_ISDIR(status.st_mode))
        return strerror(ENOTDIR);
    return access(directory, W_OK | X_OK) == 0 ? NULL : strerror(errno);
}

int state_dir_replace(const char *directory, const char *name, bytes text)
{
    char storage[2][PATH_MAX];
    struct buffer path = BUFFER_IN(storage[0]), temporary = BUFFER_IN(storage[1]);
    buffer_format(&path, "%s/%s", directory, name);
    buffer_format(&temporary, "%s/.%s.XXXXXX", directory, name);
    int fd = mkostemp((char *)buffer_text(&temporary), O_CLOEXEC | O_APPEND), error = errno;
    errno = ENOSPC; /* what a short write means */
    if (fd >= 0 && (write(fd, text.data, text.size) != (ssize_t)text.size ||
                    rename(buffer_text(&temporary), buffer_text(&path)) != 0)) {
        error = errno;
        close(fd);
        unlink(buffer_text(&temporary));
        fd = -1;
    }
    buffer_free(&path);
    buffer_free(&temporary);
    errno = error;
    return fd;
}

#include "proxy/store/state/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns -1, and keeps errno. */
static int give_up(int fd)
{
    int error = errno;
    if (fd >= 0)
        close(fd);
    errno = error;
    return -1;
}

/* EINVAL is a file system that has no such thing. */
static bool sync_directory(const char *directory)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_synced = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);
    give_up(fd);
    return is_synced;
}

static int make_one(const char *directory)
{
    if (mkdir(directory, 0700) != 0)
        return errno == EEXIST ? 0 : errno;
    char above[PATH_MAX + sizeof "/.."];
    snprintf(above, sizeof above, "%s/..", directory);
    sync_directory(above); /* which need not be readable */
    return 0;
}

int state_dir_prepare(const char *directory)
{
    struct stat status;
    int error = make_one(directory);
    if (error || stat(directory, &status) != 0)
        return error ? error : errno;
    if (!S_ISDIR(status.st_mode))
        return ENOTDIR;
    return access(directory, W_OK | X_OK) == 0 ? 0 : errno;
}

int state_dir_make(const char *directory)
{
    char path[PATH_MAX];
    int error = state_dir_prepare(directory);
    if (error != ENOENT || snprintf(path, sizeof path, "%s", directory) >= (int)sizeof path)
        return error;
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(path, F_OK) != 0 && (error = make_one(path)))
            return error;
        *slash = '/';
    }
    return state_dir_prepare(directory);
}

int state_dir_lock(const char *directory)
{
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 ? lock : give_up(lock);
}

bool state_dir_is_at(const char *directory, int lock)
{
    struct stat named, locked;
    return lock >= 0 && stat(directory, &named) == 0 && fstat(lock, &locked) == 0 &&
           named.st_dev == locked.st_dev && named.st_ino == locked.st_ino;
}

bool state_dir_write(int fd, bytes text, bool is_synced)
{
    errno = ENOSPC; /* what a short write means */
    return write(fd, text.data, text.size) == (ssize_t)text.size &&
           (!is_synced || fdatasync(fd) == 0);
}

int state_dir_replace(const char *directory, const char *name, bytes text, bool is_synced)
{
    char storage[2][PATH_MAX];
    struct buffer path = BUFFER_IN(storage[0]), temporary = BUFFER_IN(storage[1]);
    buffer_format(&path, "%s/%s", directory, name);
    buffer_format(&temporary, "%s/.%s.XXXXXX", directory, name);
    int fd = mkostemp((char *)buffer_text(&temporary), O_CLOEXEC | O_APPEND), error = errno;
    if (fd >= 0 && !(state_dir_write(fd, text, is_synced) &&
                     rename(buffer_text(&temporary), buffer_text(&path)) == 0 &&
                     (!is_synced || sync_directory(directory)))) {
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

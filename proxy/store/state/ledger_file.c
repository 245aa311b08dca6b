#include "proxy/store/state/ledger_file.h"

#include "proxy/base/log.h"
#include "proxy/base/memory.h"
#include "proxy/store/state/disk.h"
#include "proxy/store/state/ledger_journal.h"
#include "proxy/store/state/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME "ledger"
#define REVIEW_INTERVAL ROUTER_SECOND
#define AWAIT_INTERVAL (20 * ROUTER_MILLISECOND)
enum {
    SLACK = 1 << 20, /* it is rewritten at twice its last rewrite's size, and this much more */
    MAX_FILE_SIZE = 64 << 20,
    KEPT_CAPACITY = 64 * 1024,
};

struct ledger_file {
    const char *directory;
    struct buffer path;
    struct router *router;
    int lock, fd; /* the disk's thread's; each -1 while it is not had */

    struct {
        struct disk_job job;
        struct buffer lines;
        bool is_whole;
        int error;
    } write;
    struct {
        struct disk_job job;
        int lock_error;
        bool took_lock, needs_rewrite;
        struct buffer text; /* of the file, as the lock was taken */
        const char *problem;
    } review;

    struct event *review_timer;
    router_time await_until;
    bool is_awaited, has_lock;
    size_t size, rewrite_at;
    struct ledger_routes routes;
    char problem[ROUTER_REASON_SIZE];
};

static void fail(struct ledger_file *file, const char *problem)
{
    if (strcmp(problem, file->problem) != 0)
        log_line(file->is_awaited ? LOG_WARN : LOG_ERROR,
                 file->is_awaited ? "ledger awaited; attaches and detaches are held"
                                  : "ledger not saved; a restart would forget its fences",
                 LOG_TEXT("file", ledger_file_path(file)), LOG_TEXT("reason", problem));
    snprintf(file->problem, sizeof file->problem, "%s", problem);
}

static void write_lines(struct disk_job *job)
{
    struct ledger_file *file = CONTAINER_OF(job, struct ledger_file, write.job);
    bytes lines = buffer_bytes(&file->write.lines);
    int fd = file->fd;
    errno = ENOSPC; /* what a short write means */
    if (file->write.is_whole)
        fd = state_dir_replace(file->directory, NAME, lines);
    else if (fd >= 0 && write(fd, lines.data, lines.size) != (ssize_t)lines.size)
        fd = -1;
    file->write.error = fd < 0 && (file->write.is_whole || file->fd >= 0) ? errno : 0;
    if (file->fd >= 0 && file->fd != fd)
        close(file->fd);
    file->fd = fd;
}

static void on_written(struct disk_job *job)
{
    struct ledger_file *file = CONTAINER_OF(job, struct ledger_file, write.job);
    struct buffer *lines = &file->write.lines;
    file->size = (file->write.is_whole ? 0 : file->size) + lines->size;
    if (file->write.error) {
        fail(file, strerror(file->write.error));
    } else if (file->write.is_whole) {
        file->rewrite_at = 2 * file->size + SLACK;
        if (*file->problem)
            log_line(LOG_INFO, "ledger saved again", LOG_TEXT("file", ledger_file_path(file)));
        *file->problem = '\0';
    }
    lines->size = 0;
    if (lines->capacity > KEPT_CAPACITY)
        buffer_free(lines);
    if (file->has_lock && !*file->problem && file->size > file->rewrite_at)
        router_rewrite_file(file->router, loop_now());
    router_record_saved(file->router, loop_now());
}

void ledger_file_write(struct ledger_file *file, const struct router_record *record)
{
    file->write.is_whole = !record->is_part;
    ledger_journal_write(&file->write.lines, &file->routes, record);
    disk_submit(&file->write.job);
}

/* The lock is what makes an earlier writer dead, and not just slow. */
static bool take_lock(struct ledger_file *file)
{
    int lock = open(file->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0) {
        file->lock = lock;
        return true;
    }
    file->review.lock_error = errno;
    if (lock >= 0)
        close(lock);
    return false;
}

static void look(struct disk_job *job)
{
    struct ledger_file *file = CONTAINER_OF(job, struct ledger_file, review.job);
    const char *path = ledger_file_path(file);
    struct stat status;
    file->review.lock_error = 0;
    file->review.problem = NULL;
    file->review.took_lock = file->lock < 0 && take_lock(file);
    if (file->review.took_lock && stat(path, &status) == 0)
        file->review.problem = status.st_size > MAX_FILE_SIZE
                                   ? "it is over 64 MiB, which is more than csimux ever writes"
                                   : buffer_read_file(&file->review.text, path, MAX_FILE_SIZE);
    file->review.needs_rewrite =
        file->lock >= 0 && (file->fd < 0 || fstat(file->fd, &status) != 0 || status.st_nlink == 0);
}

static bool restore(void *router, const struct router_record *part)
{
    return router_restore(router, loop_now(), part);
}

/* A file that cannot be read whole is kept under another name, for a person or a later release. */
static void load(struct ledger_file *file)
{
    const char *path = ledger_file_path(file), *problem = file->review.problem;
    if (!problem && file->review.text.size) /* a power cut can leave it empty */
        problem = ledger_journal_read(buffer_bytes(&file->review.text), restore, file->router);
    buffer_free(&file->review.text);
    restore(file->router, NULL);
    if (!problem)
        return;
    struct buffer aside = {0};
    buffer_format(&aside, "%s.unreadable", path);
    log_line(
        LOG_ERROR, "ledger not read in full; fences may be missing", LOG_TEXT("file", path),
        LOG_TEXT("reason", problem),
        LOG_TEXT("kept_as", rename(path, buffer_text(&aside)) == 0 ? buffer_text(&aside) : NULL));
    buffer_free(&aside);
}

static void on_looked(struct disk_job *job)
{
    struct ledger_file *file = CONTAINER_OF(job, struct ledger_file, review.job);
    int error = file->review.lock_error;
    /* A predecessor frees its socket at once, but has the fences until it has drained. */
    file->is_awaited = error == EWOULDBLOCK && loop_now() < file->await_until;
    file->has_lock = !error;
    if (error)
        fail(file, file->is_awaited       ? "another csimux has yet to let go of this --state-dir"
                   : error == EWOULDBLOCK ? "another csimux is using this --state-dir"
                                          : strerror(error));
    if (file->review.took_lock)
        load(file);
    if (file->review.needs_rewrite)
        router_rewrite_file(file->router, loop_now());
    router_await_file(file->router, loop_now(), file->is_awaited);
    loop_set_timer(file->review_timer, file->is_awaited ? AWAIT_INTERVAL : REVIEW_INTERVAL);
}

static void on_review_due(evutil_socket_t fd, short events, void *job)
{
    disk_submit(job);
}

struct ledger_file *ledger_file_open(const char *directory, router_time patience,
                                     struct router *router)
{
    struct ledger_file *file = memory_allocate(sizeof *file);
    *file = (struct ledger_file){.directory = directory,
                                 .router = router,
                                 .lock = -1,
                                 .fd = -1,
                                 .write.job = {.run = write_lines, .done = on_written},
                                 .review.job = {.run = look, .done = on_looked},
                                 .review_timer = loop_new_timer(on_review_due, &file->review.job),
                                 .await_until = loop_now() + patience,
                                 .rewrite_at = SIZE_MAX};
    buffer_format(&file->path, "%s/" NAME, directory);
    buffer_text(&file->path);
    look(&file->review.job); /* here, since nothing is served before it is known */
    on_looked(&file->review.job);
    return file;
}

void ledger_file_close(struct ledger_file *file)
{
    if (!file)
        return;
    do {
        router_sync(file->router, loop_now());
        disk_finish();
    } while (router_store_view(file->router, loop_now()).unsaved);
    event_free(file->review_timer);
    if (file->fd >= 0)
        close(file->fd);
    if (file->lock >= 0)
        close(file->lock);
    buffer_free(&file->write.lines);
    buffer_free(&file->path);
    free(file);
}

const char *ledger_file_path(const struct ledger_file *file)
{
    return (const char *)file->path.data;
}

const char *ledger_file_problem(const struct ledger_file *file)
{
    return *file->problem ? file->problem : NULL;
}

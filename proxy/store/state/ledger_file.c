#include "proxy/store/state/ledger_file.h"

#include "proxy/base/log.h"
#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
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
    MAX_FILE_SIZE = 1 << 30,
};

struct ledger_file {
    const char *directory;
    struct buffer path;
    const struct ledger_file_hooks *hooks;
    void *context;
    int lock, fd; /* each -1 while it is not had */
    router_time await_until;
    bool is_awaited;
    size_t size, rewrite_at;
    struct ledger_journal journal;
    struct deferred flush, rewrite;
    struct event *review;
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
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
    ledger_journal_free(&file->journal);
}

static void rewrite(struct deferred *deferred)
{
    struct ledger_file *file = CONTAINER_OF(deferred, struct ledger_file, rewrite);
    ledger_journal_begin(&file->journal);
    file->hooks->each_entry(file->context, ledger_journal_enter, &file->journal);
    int fd = state_dir_replace(file->directory, NAME, buffer_bytes(&file->journal.unwritten));
    if (fd < 0) {
        fail(file, strerror(errno));
        return;
    }
    if (file->fd >= 0)
        close(file->fd);
    file->fd = fd;
    file->size = file->journal.unwritten.size;
    file->rewrite_at = 2 * file->size + SLACK;
    buffer_free(&file->journal.unwritten);
    if (*file->problem)
        log_line(LOG_INFO, "ledger saved again", LOG_TEXT("file", ledger_file_path(file)));
    *file->problem = '\0';
}

/* A file that cannot be read whole is kept under another name, for a person or a later release. */
static void load(struct ledger_file *file)
{
    const char *path = ledger_file_path(file);
    if (access(path, F_OK) != 0)
        return;
    struct buffer text = {0}, aside = {0};
    const char *problem = buffer_read_file(&text, path, MAX_FILE_SIZE);
    if (!problem && text.size) /* a power cut can leave it empty */
        problem = ledger_journal_replay(buffer_bytes(&text), file->hooks->restore, file->context);
    if (problem) {
        buffer_format(&aside, "%s.unreadable", path);
        log_line(LOG_ERROR, "ledger not read in full; fences may be missing",
                 LOG_TEXT("file", path), LOG_TEXT("reason", problem),
                 LOG_TEXT("kept_as",
                          rename(path, buffer_text(&aside)) == 0 ? buffer_text(&aside) : NULL));
    }
    buffer_free(&text);
    buffer_free(&aside);
}

/* The lock is what makes an earlier writer dead, and not just slow. */
static bool take_lock(struct ledger_file *file)
{
    file->lock = open(file->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool taken = file->lock >= 0 && flock(file->lock, LOCK_EX | LOCK_NB) == 0;
    /* A predecessor frees its socket at once, but has the fences until it has drained. */
    file->is_awaited = !taken && errno == EWOULDBLOCK && loop_now() < file->await_until;
    if (taken)
        return true;
    fail(file, file->is_awaited       ? "another csimux has yet to let go of this --state-dir"
               : errno == EWOULDBLOCK ? "another csimux is using this --state-dir"
                                      : strerror(errno));
    if (file->lock >= 0)
        close(file->lock);
    file->lock = -1;
    return false;
}

static void review(evutil_socket_t fd, short events, void *argument)
{
    struct ledger_file *file = argument;
    bool was_awaited = file->is_awaited;
    if (file->lock < 0 && take_lock(file))
        load(file);
    if (file->is_awaited != was_awaited)
        file->hooks->awaited(file->context, file->is_awaited);
    loop_set_timer(file->review, file->is_awaited ? AWAIT_INTERVAL : REVIEW_INTERVAL);
    if (file->lock < 0)
        return;
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0 || status.st_nlink == 0)
        rewrite(&file->rewrite);
}

void ledger_file_flush(struct ledger_file *file)
{
    struct buffer *lines = &file->journal.unwritten;
    if (!lines->size)
        return;
    errno = ENOSPC; /* what a short write means */
    if (write(file->fd, lines->data, lines->size) != (ssize_t)lines->size) {
        fail(file, strerror(errno));
        return;
    }
    file->size += lines->size;
    lines->size = 0;
    if (file->size > file->rewrite_at)
        loop_defer(&file->rewrite);
}

static void run_flush(struct deferred *deferred)
{
    ledger_file_flush(CONTAINER_OF(deferred, struct ledger_file, flush));
}

void ledger_file_enter(struct ledger_file *file, const struct router_entry *entry)
{
    if (file->fd < 0)
        return;
    ledger_journal_enter(&file->journal, entry);
    loop_defer_first(&file->flush);
}

void ledger_file_strike(struct ledger_file *file, struct router_id id)
{
    if (file->fd < 0)
        return;
    ledger_journal_strike(&file->journal, id);
    loop_defer_first(&file->flush);
}

struct ledger_file *ledger_file_open(const char *directory, router_time patience,
                                     const struct ledger_file_hooks *hooks, void *context)
{
    struct ledger_file *file = memory_allocate(sizeof *file);
    *file = (struct ledger_file){.directory = directory,
                                 .hooks = hooks,
                                 .context = context,
                                 .await_until = loop_now() + patience,
                                 .lock = -1,
                                 .fd = -1,
                                 .flush.run = run_flush,
                                 .rewrite.run = rewrite,
                                 .review = loop_new_timer(review, file)};
    buffer_format(&file->path, "%s/" NAME, directory);
    buffer_text(&file->path);
    review(-1, 0, file);
    return file;
}

void ledger_file_stop_rewriting(struct ledger_file *file)
{
    loop_cancel(&file->rewrite);
    event_del(file->review);
    file->rewrite_at = SIZE_MAX;
}

void ledger_file_close(struct ledger_file *file)
{
    if (!file)
        return;
    ledger_file_flush(file);
    loop_cancel(&file->flush);
    loop_cancel(&file->rewrite);
    event_free(file->review);
    if (file->fd >= 0)
        close(file->fd);
    if (file->lock >= 0)
        close(file->lock);
    ledger_journal_free(&file->journal);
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

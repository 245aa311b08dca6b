#include "proxy/store/state/ledger_file.h"

#include "proxy/base/log.h"
#include "proxy/base/memory.h"
#include "proxy/base/random.h"
#include "proxy/store/state/disk.h"
#include "proxy/store/state/state_dir.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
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
    struct ledger_file_settings settings;
    struct buffer path;
    struct router *router;
    int lock, fd; /* the disk's thread's; each -1 while it is not had */

    struct {
        struct disk_job job;
        struct buffer lines;
        struct ledger_file_heading heading;
        bool is_whole, is_synced;
        int error; /* if it is set beforehand, nothing is written */
    } write;
    struct {
        struct disk_job job;
        int error;
        bool has_read, needs_rewrite;
        struct buffer text; /* of the file, as the lock was first taken */
        const char *problem;
    } review;

    struct event *review_timer;
    router_time await_until;
    int lock_error, logged_error;
    bool is_awaited, is_loaded;
    bool is_spent, is_behind; /* as it stands by: its rows may go; and it has to be written */
    struct ledger_file_heading heading, on_disk;
    size_t size, rewrite_at;
    struct ledger_routes routes;
};

static void describe(char reason[ROUTER_REASON_SIZE], int error)
{
    if (error == EWOULDBLOCK)
        snprintf(reason, ROUTER_REASON_SIZE,
                 "another csimux is using its directory; stop that one, or give each its own "
                 "--state-dir PATH");
    else
        snprintf(reason, ROUTER_REASON_SIZE,
                 "%s; mend that, or restart with --state-dir PATH, or with --state-dir off to "
                 "keep no file",
                 strerror(error));
}

/* The router hears of no trouble with a file that stands by. */
static void warn(struct ledger_file *file, int error)
{
    if (error && error != file->logged_error) {
        char reason[ROUTER_REASON_SIZE];
        describe(reason, error);
        log_line(LOG_WARN, "no ledger file; after a restart, fences may wait longer for proof",
                 LOG_TEXT("file", ledger_file_path(file)), LOG_TEXT("reason", reason));
    }
    file->logged_error = error;
}

static void write_lines(struct disk_job *job)
{
    struct ledger_file *file = CONTAINER_OF(job, struct ledger_file, write.job);
    bytes lines = buffer_bytes(&file->write.lines);
    int fd = file->fd;
    if (file->write.error)
        return;
    if (file->lock < 0) { /* a review has lost it since this was submitted */
        errno = file->review.error;
        fd = -1;
    } else if (file->write.is_whole) {
        fd = state_dir_replace(file->settings.directory, NAME, lines, true);
    } else if (!state_dir_write(fd, lines, file->write.is_synced)) {
        fd = -1;
    }
    file->write.error = fd < 0 ? errno : 0;
    if (file->fd >= 0 && file->fd != fd)
        close(file->fd);
    file->fd = fd;
}

static void submit(struct ledger_file *file, const struct router_record *record)
{
    file->write.is_whole = !record->is_part;
    file->write.is_synced = record->is_awaited;
    file->write.error = file->lock_error;
    if (file->write.is_whole)
        file->write.heading = file->heading;
    ledger_journal_write(&file->write.lines, &file->routes, &file->heading, record);
    disk_submit(&file->write.job);
}

void ledger_file_write(struct ledger_file *file, const struct router_record *record)
{
    assert(file->settings.is_home);
    submit(file, record);
}

static void write_heading_if_due(struct ledger_file *file)
{
    if (!file->is_spent || !file->is_behind || file->lock_error || file->write.job.is_out)
        return;
    file->is_behind = false;
    submit(file, &(struct router_record){0});
}

static void tell_router(struct ledger_file *file, int error)
{
    if (error) {
        char reason[ROUTER_REASON_SIZE];
        describe(reason, error);
        router_record_failed(file->router, loop_now(), reason);
        return;
    }
    if (file->size > file->rewrite_at)
        router_rewrite_file(file->router, loop_now());
    router_record_saved(file->router, loop_now());
}

static void on_written(struct disk_job *job)
{
    struct ledger_file *file = CONTAINER_OF(job, struct ledger_file, write.job);
    struct buffer *lines = &file->write.lines;
    int error = file->write.error;
    file->size = (file->write.is_whole ? 0 : file->size) + lines->size;
    if (file->write.is_whole && !error) {
        file->rewrite_at = 2 * file->size + SLACK;
        file->on_disk = file->write.heading;
    }
    lines->size = 0;
    if (lines->capacity > KEPT_CAPACITY)
        buffer_free(lines);
    if (file->settings.is_home)
        tell_router(file, error);
    else
        warn(file, error);
    file->settings.changed(file->settings.context);
}

static void read_text(struct ledger_file *file)
{
    const char *path = ledger_file_path(file);
    struct stat status;
    if (stat(path, &status) != 0)
        file->review.problem = errno == ENOENT ? NULL : strerror(errno);
    else if (status.st_size > MAX_FILE_SIZE)
        file->review.problem = "it is over 64 MiB, which is more than csimux ever writes";
    else
        file->review.problem = buffer_read_file(&file->review.text, path, MAX_FILE_SIZE);
    file->review.has_read = true;
}

/* The lock is what makes an earlier writer dead, and not just slow. */
static void look(struct disk_job *job)
{
    struct ledger_file *file = CONTAINER_OF(job, struct ledger_file, review.job);
    const char *directory = file->settings.directory;
    bool is_new = !state_dir_is_at(directory, file->lock);
    if (is_new) {
        if (file->lock >= 0)
            close(file->lock);
        int error = file->settings.makes_directory ? state_dir_make(directory) : 0;
        file->lock = error ? -1 : state_dir_lock(directory);
        file->review.error = error || file->lock >= 0 ? error : errno;
    }
    if (file->lock >= 0 && !file->review.has_read)
        read_text(file);
    struct stat status;
    file->review.needs_rewrite =
        is_new || file->fd < 0 || fstat(file->fd, &status) != 0 || status.st_nlink == 0;
}

void ledger_file_peek(const char *directory, struct ledger_file_heading *heading)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/" NAME, directory);
    uint8_t text[LEDGER_MAX_HEADING];
    int fd = open(buffer_text(&path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text);
    ledger_journal_read_heading((bytes){text, size > 0 ? (size_t)size : 0}, heading);
    if (fd >= 0)
        close(fd);
    buffer_free(&path);
}

static bool restore(void *router, const struct router_record *part)
{
    return router_restore(router, loop_now(), part);
}

static bool skip(void *context, const struct router_record *part)
{
    return true;
}

/* For a person or a later release. It also stays where it is until it is replaced, or a life that
 * ended before then would leave no trace of the loss. */
static void set_aside(const char *path, const char *problem, bool is_loss)
{
    struct buffer name = {0};
    buffer_format(&name, "%s.unreadable", path);
    const char *aside = buffer_text(&name);
    unlink(aside);
    bool is_kept = link(path, aside) == 0 || rename(path, aside) == 0;
    log_line(is_loss ? LOG_ERROR : LOG_WARN, "ledger not read in full; fences may be missing",
             LOG_TEXT("file", path), LOG_TEXT("reason", problem),
             LOG_TEXT("kept_as", is_kept ? aside : NULL),
             LOG_TEXT("effect", is_loss ? "every attach waits for csimux unfence '*'" : NULL));
    buffer_free(&name);
}

static void load(struct ledger_file *file)
{
    bytes text = buffer_bytes(&file->review.text);
    const char *problem = file->review.problem;
    struct ledger_file_heading *found = &file->on_disk;
    if (problem)
        ledger_file_peek(file->settings.directory, found);
    else
        ledger_journal_read_heading(text, found);
    /* The seat comes before the rows, and is the old one only if they are all there. */
    const char *damage = problem ? problem : ledger_journal_read(text, skip, NULL);
    bool has_left_store = *found->record && !file->settings.may_share;
    if (has_left_store)
        log_line(LOG_WARN, "the ledger was in the orchestrator's store; its fences are left there",
                 LOG_TEXT("ledger", found->record));
    else if (!*file->heading.record)
        memcpy(file->heading.record, found->record, sizeof found->record);
    file->heading.seat = found->seat && !damage && !has_left_store ? found->seat : random_id();
    router_take_seat(file->router, loop_now(), file->heading.seat);

    problem = problem ? problem : ledger_journal_read(text, restore, file->router);
    buffer_free(&file->review.text);
    restore(file->router, NULL);
    bool is_loss = problem && !file->settings.is_exporters && !*found->record;
    if (problem)
        set_aside(ledger_file_path(file), problem, is_loss);
    if (is_loss)
        router_note_loss(file->router, loop_now());
    file->is_loaded = true;
}

static void take_review(struct ledger_file *file)
{
    int error = file->lock_error = file->review.error;
    bool was_awaited = file->is_awaited;
    /* A predecessor frees its socket at once, but has the fences until it has drained. */
    file->is_awaited = error == EWOULDBLOCK && !file->is_loaded && loop_now() < file->await_until;
    if (file->is_awaited && !was_awaited && file->settings.is_home)
        log_line(LOG_WARN, "ledger awaited; attaches and detaches are held",
                 LOG_TEXT("file", ledger_file_path(file)),
                 LOG_TEXT("reason", ledger_file_wait(file)));
    if (!error && !file->is_loaded)
        load(file);
    loop_set_timer(file->review_timer, file->is_awaited ? AWAIT_INTERVAL : REVIEW_INTERVAL);
    if (file->is_awaited)
        return;
    /* With no lock that fails, which is how the router learns of it. */
    if (file->settings.is_home && file->review.needs_rewrite)
        router_rewrite_file(file->router, loop_now());
    else if (error)
        warn(file, error);
    file->is_behind |= file->review.needs_rewrite;
    write_heading_if_due(file);
}

static void on_looked(struct disk_job *job)
{
    struct ledger_file *file = CONTAINER_OF(job, struct ledger_file, review.job);
    take_review(file);
    file->settings.changed(file->settings.context);
}

static void on_review_due(evutil_socket_t fd, short events, void *job)
{
    disk_submit(job);
}

struct ledger_file *ledger_file_open(const struct ledger_file_settings *settings,
                                     struct router *router)
{
    struct ledger_file *file = memory_allocate(sizeof *file);
    *file = (struct ledger_file){.settings = *settings,
                                 .router = router,
                                 .lock = -1,
                                 .fd = -1,
                                 .write.job = {.run = write_lines, .done = on_written},
                                 .review.job = {.run = look, .done = on_looked},
                                 .review_timer = loop_new_timer(on_review_due, &file->review.job),
                                 .await_until = loop_now() + settings->patience,
                                 .rewrite_at = SIZE_MAX};
    buffer_format(&file->path, "%s/" NAME, settings->directory);
    buffer_text(&file->path);
    look(&file->review.job); /* here, since nothing is served before it is known */
    take_review(file);
    return file;
}

void ledger_file_close(struct ledger_file *file)
{
    if (!file)
        return;
    disk_finish();
    if (file->settings.is_home)
        router_sync(file->router, loop_now());
    disk_finish();
    event_free(file->review_timer);
    if (file->fd >= 0)
        close(file->fd);
    if (file->lock >= 0)
        close(file->lock);
    buffer_free(&file->write.lines);
    buffer_free(&file->path);
    free(file);
}

/* Returns whether that is news. */
static bool name_record(struct ledger_file *file, const char *record)
{
    bool is_news = strcmp(file->heading.record, record) != 0;
    snprintf(file->heading.record, sizeof file->heading.record, "%s", record);
    return is_news;
}

void ledger_file_remember(struct ledger_file *file, const char *record)
{
    if (name_record(file, record) && file->is_loaded)
        router_rewrite_file(file->router, loop_now());
}

void ledger_file_stand_by(struct ledger_file *file)
{
    assert(!file->write.job.is_out);
    file->settings.is_home = false;
}

void ledger_file_empty(struct ledger_file *file, const char *record)
{
    assert(file->is_loaded && !file->settings.is_home);
    if (!name_record(file, record) && file->is_spent)
        return;
    file->is_spent = file->is_behind = true;
    write_heading_if_due(file);
}

const char *ledger_file_path(const struct ledger_file *file)
{
    return (const char *)file->path.data;
}

const char *ledger_file_record(const struct ledger_file *file)
{
    return *file->on_disk.record ? file->on_disk.record : NULL;
}

bool ledger_file_is_loaded(const struct ledger_file *file)
{
    return file->is_loaded;
}

bool ledger_file_is_anothers(const struct ledger_file *file)
{
    return file->lock_error == EWOULDBLOCK;
}

const char *ledger_file_wait(const struct ledger_file *file)
{
    return file->is_awaited ? "another csimux has yet to let go of its directory" : NULL;
}

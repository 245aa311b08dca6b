#include "proxy/base/log.h"

#include "proxy/base/json.h"
#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_VALUE = 1024,
    REMEMBERED_LINES = 64
};
#define REPEAT_INTERVAL (60 * ROUTER_SECOND)
#define RETRY_INTERVAL (50 * ROUTER_MILLISECOND)

static void run_flush(struct deferred *deferred);

static struct {
    bool started;
    enum log_level level;
    enum log_format format;
    int fd;
    mode_t file_type;
    struct buffer backlog;
    struct deferred flush;
    struct event *retry;
    uint64_t dropped, dropped_and_told;
    struct repeat {
        uint64_t hash, count;
        router_time written;
    } repeats[REMEMBERED_LINES];
} logger = {.fd = STDERR_FILENO, .flush.run = run_flush};

/* Returns how much is done with: written, or lost because the reader has gone. */
static size_t write_some(const uint8_t *data, size_t size)
{
    if (!S_ISREG(logger.file_type)) {
        struct pollfd poller = {.fd = logger.fd, .events = POLLOUT};
        if (poll(&poller, 1, 0) <= 0)
            return 0;
        if (size > PIPE_BUF) { /* what a ready pipe takes without blocking */
            const uint8_t *line_end = memrchr(data, '\n', PIPE_BUF);
            size = line_end ? (size_t)(line_end - data) + 1 : PIPE_BUF;
        }
    }
    ssize_t written = S_ISSOCK(logger.file_type)
                          ? send(logger.fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                          : write(logger.fd, data, size);
    if (written >= 0)
        return (size_t)written;
    return errno == EAGAIN || errno == EINTR ? 0 : size;
}

void log_flush(void)
{
    size_t done = 0, step = 1;
    while (done < logger.backlog.size && step) {
        step = write_some(logger.backlog.data + done, logger.backlog.size - done);
        done += step;
    }
    buffer_drop_front(&logger.backlog, done);
}

static void run_flush(struct deferred *deferred)
{
    log_flush();
    if (logger.backlog.size) {
        if (!evtimer_pending(logger.retry, NULL))
            loop_set_timer(logger.retry, RETRY_INTERVAL);
    } else if (logger.dropped > logger.dropped_and_told) {
        log_line(LOG_ERROR, "log lines dropped, because stderr was not being read",
                 LOG_NUMBER("count", logger.dropped - logger.dropped_and_told));
        logger.dropped_and_told = logger.dropped;
    }
}

static void on_retry(evutil_socket_t fd, short events, void *argument)
{
    loop_defer(&logger.flush);
}

static void on_libevent_message(int severity, const char *message)
{
    log_repeating(severity >= EVENT_LOG_WARN ? LOG_WARN : LOG_DEBUG, "libevent",
                  LOG_TEXT("detail", message));
    log_flush(); /* libevent may be about to exit */
}

void log_adopt_libevent(void)
{
    event_set_log_callback(on_libevent_message);
}

void log_start(enum log_level level, enum log_format format)
{
    struct stat status = {0};
    fstat(STDERR_FILENO, &status);
    logger.file_type = status.st_mode;
    /* O_NONBLOCK on stderr itself would reach every process that shares it, so open it anew. */
    if (S_ISFIFO(status.st_mode) || isatty(STDERR_FILENO)) {
        int fd = open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        logger.fd = fd >= 0 ? fd : STDERR_FILENO;
    }
    logger.level = level;
    logger.format = format;
    logger.retry = loop_new_timer(on_retry, NULL);
    logger.started = true;
}

void log_stop(void)
{
    logger.started = false;
    loop_cancel(&logger.flush);
    event_free(logger.retry);
    buffer_free(&logger.backlog);
    if (logger.fd != STDERR_FILENO)
        close(logger.fd);
    logger.fd = STDERR_FILENO;
}

void log_last_words(const char *line)
{
    log_flush();
    write_some((const uint8_t *)line, strlen(line));
}

bool log_wants(enum log_level level)
{
    return logger.started && level >= logger.level;
}

uint64_t log_dropped_lines(void)
{
    return logger.dropped;
}

const char *const LOG_LEVEL_NAMES[] = {
    [LOG_DEBUG] = "debug", [LOG_INFO] = "info", [LOG_WARN] = "warn", [LOG_ERROR] = "error"};

struct line {
    enum log_level level;
    const char *message;
    const struct log_field *fields;
    uint64_t repeated;
};

static void write_as_text(struct buffer *out, const struct line *line)
{
    text_add_time(out, loop_wall_time(loop_now()));
    buffer_format(out, " %-5s %s", LOG_LEVEL_NAMES[line->level], line->message);
    for (const struct log_field *field = line->fields; field->name; field++) {
        if (field->is_number) {
            buffer_format(out, " %s=%lld", field->name, (long long)field->number);
        } else if (field->text.data) {
            buffer_add_char(out, ' ');
            buffer_add_text(out, field->name);
            buffer_add_char(out, '=');
            text_add_word(out, field->text, LONGEST_VALUE);
        }
    }
    if (line->repeated)
        buffer_format(out, " repeated=%llu", (unsigned long long)line->repeated);
}

static void write_as_json(struct buffer *out, const struct line *line)
{
    json_t *object = json_pack("{so ss ss}", "time", json_from_time(loop_wall_time(loop_now())),
                               "level", LOG_LEVEL_NAMES[line->level], "msg", line->message);
    for (const struct log_field *field = line->fields; field->name; field++) {
        if (field->is_number)
            json_object_set_new(object, field->name, json_integer(field->number));
        else if (field->text.data)
            json_object_set_new(object, field->name, json_from_text(field->text, LONGEST_VALUE));
    }
    if (line->repeated)
        json_object_set_new(object, "repeated", json_integer((json_int_t)line->repeated));
    json_write(out, object);
}

static uint64_t add_to_hash(uint64_t hash, bytes text)
{
    for (size_t i = 0; i < text.size && i < LONGEST_VALUE; i++)
        hash = hash * 33 + text.data[i];
    return hash * 33;
}

/* Returns false to suppress the line; otherwise notes in it how often it was suppressed. */
static bool note_repeat(struct line *line)
{
    uint64_t hash = add_to_hash(5381, bytes_of(line->message));
    for (const struct log_field *field = line->fields; field->name; field++)
        hash = add_to_hash(hash + (uint64_t)field->number, field->text);

    struct repeat *slot = logger.repeats;
    for (size_t i = 0; i < REMEMBERED_LINES && slot->hash != hash; i++) {
        if (logger.repeats[i].hash == hash || logger.repeats[i].written < slot->written)
            slot = &logger.repeats[i];
    }
    if (slot->hash == hash && loop_now() - slot->written < REPEAT_INTERVAL) {
        slot->count++;
        return false;
    }
    line->repeated = slot->hash == hash ? slot->count : 0;
    *slot = (struct repeat){.hash = hash, .written = loop_now()};
    return true;
}

void log_write(enum log_level level, const char *message, const struct log_field *fields,
               bool repeating)
{
    struct line line = {level, message, fields, 0};
    if (!log_wants(level) || (repeating && !note_repeat(&line)))
        return;

    char storage[512];
    struct buffer text = BUFFER_IN(storage);
    (logger.format == LOG_AS_JSON ? write_as_json : write_as_text)(&text, &line);
    buffer_add_char(&text, '\n');
    if (logger.backlog.size + text.size > LOG_BACKLOG && !evtimer_pending(logger.retry, NULL))
        run_flush(&logger.flush); /* one busy pass, and not a stalled reader */
    if (logger.backlog.size + text.size > LOG_BACKLOG)
        logger.dropped++;
    else
        buffer_add(&logger.backlog, text.data, text.size);
    loop_defer(&logger.flush);
    buffer_free(&text);
}

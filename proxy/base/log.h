/* Log lines on stderr. Writing never blocks: past LOG_BACKLOG, lines are dropped and counted. */
#ifndef PROXY_BASE_LOG_H
#define PROXY_BASE_LOG_H

#include "proxy/base/buffer.h"

enum {
    LOG_BACKLOG = 1 << 20
};

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR
};
enum log_format {
    LOG_AS_TEXT,
    LOG_AS_JSON
};

extern const char *const LOG_LEVEL_NAMES[LOG_ERROR + 1];

/* Values are escaped, so they may come from anyone. One whose `text.data` is NULL is left out. */
struct log_field {
    const char *name;
    bytes text;
    bool is_number;
    int64_t number;
};

static inline bytes log_optional(const char *text)
{
    return text ? bytes_of(text) : (bytes){0};
}

static inline bytes log_unless_empty(bytes value)
{
    return value.size ? value : (bytes){0};
}

#define LOG_BYTES(name, value) ((struct log_field){name, value, false, 0})
#define LOG_TEXT(name, value) LOG_BYTES(name, log_optional(value))
#define LOG_NUMBER(name, value) ((struct log_field){name, {0}, true, (int64_t)(value)})

#define LOG_FIELDS(...) ((const struct log_field[]){__VA_ARGS__, {0}})
#define log_line(level, message, ...) log_write(level, message, LOG_FIELDS(__VA_ARGS__), false)
/* For what a peer can cause at any rate: the same line goes out once a minute, with a count. */
#define log_repeating(level, message, ...) log_write(level, message, LOG_FIELDS(__VA_ARGS__), true)

/* Sends libevent's messages here, and not straight to stderr. */
void log_adopt_libevent(void);
/* Nothing is logged before this. It needs the loop. */
void log_start(enum log_level level, enum log_format format);
void log_stop(void); /* discards what has not been flushed */
bool log_wants(enum log_level level);
void log_write(enum log_level level, const char *message, const struct log_field *fields,
               bool repeating);
void log_flush(void);
/* Writes without allocating, for a process that is about to exit. */
void log_last_words(const char *line);
uint64_t log_dropped_lines(void);

#endif

// What both tools need from their process: fatal errors, memory, the clock, flag values.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/time.h>

enum {
    EXIT_USAGE = 2
};

#define NS_PER_SECOND INT64_C(1000000000)
#define NS_PER_MS INT64_C(1000000)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Ignores SIGPIPE and raises the limit on open files as far as it goes.
void program_init(void);

_Noreturn void die(int exit_code, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Returns its argument, or exits if that is NULL: a measuring tool has no use for half a run.
void *must(void *allocation) __attribute__((returns_nonnull));

int64_t now_ns(void);
struct timeval timeval_from_ns(int64_t ns);

// These exit with a usage error that names the flag.
int64_t parse_duration_ns(const char *flag, const char *text);
int64_t parse_count(const char *flag, const char *text, int64_t max);

#include "bench/common/program.h"

#include <err.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

void program_init(void)
{
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

void die(int exit_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    _Exit(exit_code); // not exit(): a leak checker would take the state left behind for leaks
}

void *must(void *allocation)
{
    if (!allocation)
        die(EXIT_FAILURE, "out of memory");
    return allocation;
}

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

struct timeval timeval_from_ns(int64_t ns)
{
    int64_t us = ns > 0 ? (ns + 999) / 1000 : 0;
    return (struct timeval){.tv_sec = us / 1000000, .tv_usec = us % 1000000};
}

int64_t parse_duration_ns(const char *flag, const char *text)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};

    if (strcmp(text, "0") == 0)
        return 0;
    char *unit;
    double amount = strtod(text, &unit);
    for (size_t i = 0; unit != text && i < COUNT_OF(units); i++) {
        double ns = amount * units[i].ns;
        if (strcmp(unit, units[i].name) == 0 && ns >= 0 && ns <= 24 * 3600e9)
            return (int64_t)ns;
    }
    die(EXIT_USAGE, "%s '%s': want a duration of at most 24h, such as 100ms, 2s or 5m", flag, text);
}

int64_t parse_count(const char *flag, const char *text, int64_t max)
{
    char *end;
    long long count = strtoll(text, &end, 10);
    if (*end || count < 1 || count > max)
        die(EXIT_USAGE, "%s '%s': want a number from 1 to %lld", flag, text, (long long)max);
    return count;
}

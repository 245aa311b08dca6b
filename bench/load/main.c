#include "bench/common/program.h"
#include "bench/load/driver.h"
#include "bench/load/script.h"

#include <err.h>
#include <stdlib.h>
#include <time.h>

// User and system time of all its threads.
static int64_t watched_cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec used = {0};
    if (pid && (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0))
        die(EXIT_FAILURE, "--watch %d: no such process", (int)pid);
    return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

static bool measure(struct driver *driver, const struct options *options, int64_t duration_ns,
                    int64_t calls, struct results *results)
{
    int64_t cpu_before = watched_cpu_ns(options->watch);
    bool finished = driver_run(driver, duration_ns, calls, results);
    results->watched_cpu_ns = watched_cpu_ns(options->watch) - cpu_before;
    return finished;
}

int main(int argc, char **argv)
{
    static struct options options;
    static struct results results;
    program_init();
    options_parse(&options, argc, argv);
    if (options.workload == WORKLOAD_SCRIPT) {
        bool all_ok = script_run(&options);
        options_free(&options);
        return all_ok ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    struct driver *driver = driver_new(&options);

    if (options.warm_up_ns &&
        (!measure(driver, &options, options.warm_up_ns, 0, &results) || results_failed(&results)))
        warnx("the warm-up failed or was interrupted; this is its report");
    else
        measure(driver, &options, options.duration_ns, options.calls, &results);
    (options.json ? results_print_json : results_print_table)(&results, &options);

    driver_free(driver);
    options_free(&options);
    return results_failed(&results) ? EXIT_FAILURE : EXIT_SUCCESS;
}

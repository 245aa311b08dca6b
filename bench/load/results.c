#include "bench/load/results.h"

#include "bench/common/program.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *name;
    int64_t per_mille;
} percentiles[] = {{"p50", 500}, {"p90", 900}, {"p99", 990}, {"p99.9", 999}, {"max", 1000}};

static size_t bucket_of(int64_t ns)
{
    size_t shift = 0;
    while (ns >> shift >= 2 << SUB_BUCKET_BITS)
        shift++;
    return (shift << SUB_BUCKET_BITS) + (size_t)(ns >> shift);
}

static int64_t bucket_top(size_t bucket)
{
    size_t shift = bucket < 2 << SUB_BUCKET_BITS ? 0 : (bucket >> SUB_BUCKET_BITS) - 1;
    return (int64_t)((bucket - (shift << SUB_BUCKET_BITS) + 1) << shift) - 1;
}

static double percentile_us(const struct results *results, int64_t per_mille)
{
    int64_t rank = (results->calls * per_mille + 999) / 1000;
    size_t bucket = 0;
    for (int64_t seen = results->latencies[0]; seen < rank;)
        seen += results->latencies[++bucket];
    int64_t ns = bucket_top(bucket);
    return (double)(ns < results->longest_ns ? ns : results->longest_ns) / 1e3;
}

// What remains is harmless on a terminal and inside a JSON string.
static void keep_message(char *kept, const char *message)
{
    for (size_t i = 0; message[i] && i < MESSAGE_BYTES - 1; i++) {
        char byte = message[i];
        kept[i] = (char)(byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' ? byte : '?');
    }
}

void results_add(struct results *results, enum grpc_status status, const char *message,
                 int64_t latency_ns)
{
    results->calls++;
    if (results->by_status[status]++ == 0)
        keep_message(results->first_message[status], message);
    results->latencies[bucket_of(latency_ns)]++;
    if (latency_ns > results->longest_ns)
        results->longest_ns = latency_ns;
}

int64_t results_failed(const struct results *results)
{
    return results->calls - results->by_status[GRPC_OK];
}

static double seconds(const struct results *results)
{
    return (double)results->elapsed_ns / 1e9;
}

static double cpu_us_per_call(const struct results *results)
{
    return results->calls ? (double)results->watched_cpu_ns / 1e3 / (double)results->calls : 0;
}

void results_print_table(const struct results *results, const struct options *options)
{
    printf("%s, %zu x %zu: %" PRId64 " calls in %.2f s, %.0f a second, %" PRId64 " failed\n\n",
           options->workload_name, options->connections, options->streams, results->calls,
           seconds(results), (double)results->calls / seconds(results), results_failed(results));
    printf("%-10s", "");
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        printf(" %10s", percentiles[i].name);
    printf("\nlatency ms");
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        printf(" %10.3f", percentile_us(results, percentiles[i].per_mille) / 1e3);
    printf("\n");
    if (options->watch)
        printf("\nprocess %d used %.1f us of CPU per call\n", (int)options->watch,
               cpu_us_per_call(results));
    for (enum grpc_status status = GRPC_OK + 1; status < GRPC_STATUS_COUNT; status++)
        if (results->by_status[status])
            printf("\n%" PRId64 " %s, the first: %s\n", results->by_status[status],
                   grpc_status_name(status), results->first_message[status]);
}

void results_print_json(const struct results *results, const struct options *options)
{
    printf("{\"workload\": \"%s\", \"connections\": %zu, \"streams\": %zu, \"calls\": %" PRId64
           ", \"failed\": %" PRId64 ", \"seconds\": %.6f, \"calls_per_second\": %.1f",
           options->workload_name, options->connections, options->streams, results->calls,
           results_failed(results), seconds(results), (double)results->calls / seconds(results));
    if (options->watch)
        printf(", \"cpu_us_per_call\": %.3f", cpu_us_per_call(results));
    printf(", \"latency_us\": {");
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        printf("%s\"%s\": %.2f", i ? ", " : "", percentiles[i].name,
               percentile_us(results, percentiles[i].per_mille));
    printf("}, \"failures\": {");
    const char *separator = "";
    for (enum grpc_status status = GRPC_OK + 1; status < GRPC_STATUS_COUNT; status++) {
        if (!results->by_status[status])
            continue;
        printf("%s\"%s\": {\"calls\": %" PRId64 ", \"first_message\": \"%s\"}", separator,
               grpc_status_name(status), results->by_status[status],
               results->first_message[status]);
        separator = ", ";
    }
    printf("}}\n");
}

#include "proxy/report/metrics.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/core/wording.h"

#include <inttypes.h>

static void describe(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_format(out, "# HELP csimux_%s %s\n# TYPE csimux_%s %s\n", name, help, name, type);
}

static void write_calls(struct buffer *out, const struct call_counts *counts)
{
    describe(out, "calls_total", "counter", "Client calls ended, by method and status code.");
    for (size_t method = 0; method < CSI_METHODS; method++) {
        for (int code = 0; code < GRPC_CODES; code++) {
            if (counts[method].by_code[code])
                buffer_format(out, "csimux_calls_total{method=\"%s\",code=\"%s\"} %" PRIu64 "\n",
                              csi_methods[method].name, grpc_code_name(code),
                              counts[method].by_code[code]);
        }
    }
}

static void write_durations(struct buffer *out, const struct call_counts *counts)
{
    describe(out, "call_duration_seconds", "histogram", "Time from a call's arrival to its end.");
    for (size_t method = 0; method < CSI_METHODS; method++) {
        const struct call_counts *count = &counts[method];
        const char *name = csi_methods[method].name;
        if (!count->total)
            continue;
        uint64_t so_far = 0;
        for (size_t i = 0; i < CALL_BUCKETS; i++) {
            so_far += count->by_bucket[i];
            buffer_format(
                out, "csimux_call_duration_seconds_bucket{method=\"%s\",le=\"%g\"} %" PRIu64 "\n",
                name, CALL_BUCKET_LIMITS[i] / 1000.0, so_far);
        }
        buffer_format(out,
                      "csimux_call_duration_seconds_bucket{method=\"%s\",le=\"+Inf\"} %" PRIu64 "\n"
                      "csimux_call_duration_seconds_sum{method=\"%s\"} %.6f\n"
                      "csimux_call_duration_seconds_count{method=\"%s\"} %" PRIu64 "\n",
                      name, count->total, name, (double)count->time / ROUTER_SECOND, name,
                      count->total);
    }
}

/* Opens a sample's labels with one that names the replica. */
static void begin_sample(struct buffer *out, const char *metric, const char *label,
                         const struct router_replica_view *replica)
{
    struct buffer plain = {0};
    text_add_plain(&plain, bytes_of(wording_replica(replica->user)), ENDPOINT_NAME_SIZE);
    buffer_format(out, "csimux_%s{%s=\"", metric, label);
    for (const char *at = buffer_text(&plain); *at; at++)
        buffer_format(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    buffer_add_char(out, '"');
    buffer_free(&plain);
}

static void write_state(void *out, const struct router_replica_view *replica)
{
    for (enum router_state state = ROUTER_DOWN; state <= ROUTER_LIVE; state++) {
        begin_sample(out, "replica_state", "replica", replica);
        buffer_format(out, ",state=\"%s\"} %d\n", wording_state(state), state == replica->state);
    }
}

static void write_active(void *out, const struct router_replica_view *replica)
{
    begin_sample(out, "replica_active", "replica", replica);
    buffer_format(out, "} %d\n", replica->active);
}

#define EXPIRY "certificate_expiry_timestamp_seconds"

static void write_expiry(void *out, const struct router_replica_view *replica)
{
    int64_t expiry = ((const struct replica *)replica->user)->certificate_expiry;
    if (!expiry)
        return;
    begin_sample(out, EXPIRY, "certificate", replica);
    buffer_format(out, "} %" PRId64 "\n", expiry);
}

static void write_totals(struct buffer *out, const struct core *core)
{
    const struct router_stats *stats = router_stats(core->router);
    const struct {
        const char *name, *help;
        uint64_t value;
    } totals[] = {
        {"replicas_live", "Replicas that can take calls.", stats->live},
        {"failovers_total", "Times another replica took over from one that was not live.",
         stats->failovers},
        {"failbacks_total", "Times a preferred replica took back.", stats->failbacks},
        {"replays_total", "Calls sent a second time after being lost or in doubt.", stats->replays},
        {"retries_total", "Attempts that provably never ran.", stats->retries},
        {"coalesced_calls_total", "Unpublishes that joined an identical one.", stats->coalesced},
        {"held_calls_total", "Calls that had to wait for a replica or a fence.", stats->held_total},
        {"held_calls", "Calls waiting for a replica or a fence.", stats->held},
        {"calls_in_flight", "Calls running or waiting.", stats->calls},
        {"fences", "Doubtful calls that block their opposite.", stats->fences},
        {"fences_total", "Fences set.", stats->fences_set},
        {"fences_expired_total", "Fences that ran out with no answer.", stats->fences_expired},
        {"suspect_attachments", "Attachments that may be stuck.", stats->suspects},
        {"connections", "Open client connections.", clients_count(&core->clients)},
        {"buffered_bytes", "Bytes counted against --max-buffered.", budget_used()},
        {"log_lines_dropped_total", "Log lines lost because stderr was not being read.",
         log_dropped_lines()},
    };
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        const char *name = totals[i].name;
        describe(out, name, strstr(name, "_total") ? "counter" : "gauge", totals[i].help);
        buffer_format(out, "csimux_%s %" PRIu64 "\n", name, totals[i].value);
    }
}

void metrics_write(struct buffer *out, const struct core *core)
{
    const struct router *router = core->router;
    describe(out, "build_info", "gauge", "Always 1; the label gives the version.");
    buffer_add_text(out, "csimux_build_info{version=\"" CSIMUX_VERSION "\"} 1\n");
    write_calls(out, core->clients.counts);
    write_durations(out, core->clients.counts);
    describe(out, "replica_state", "gauge", "1 for the state that each replica is in.");
    router_each_replica(router, write_state, out);
    describe(out, "replica_active", "gauge", "1 for the active replica.");
    router_each_replica(router, write_active, out);
    write_totals(out, core);

    describe(out, EXPIRY, "gauge", "When each certificate expires: own, the CA's, each replica's.");
    if (core->transport.tls.own_expiry)
        buffer_format(out,
                      "csimux_" EXPIRY "{certificate=\"own\"} %" PRId64 "\n"
                      "csimux_" EXPIRY "{certificate=\"ca\"} %" PRId64 "\n",
                      core->transport.tls.own_expiry, core->transport.tls.ca_expiry);
    router_each_replica(router, write_expiry, out);
}

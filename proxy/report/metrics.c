#include "proxy/report/metrics.h"

#include "proxy/base/json.h"
#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/core/bypass.h"
#include "proxy/core/wording.h"
#include "proxy/store/audit/audit_json.h"
#include "proxy/store/audit/repair_log.h"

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

static void add_label(struct buffer *out, const char *label, const char *value)
{
    struct buffer plain = {0};
    text_add_plain(&plain, bytes_of(value), ENDPOINT_NAME_SIZE);
    buffer_format(out, "%s=\"", label);
    for (const char *at = buffer_text(&plain); *at; at++)
        buffer_format(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    buffer_add_char(out, '"');
    buffer_free(&plain);
}

/* Opens a sample's labels with one that names the replica. */
static void begin_sample(struct buffer *out, const char *metric, const char *label,
                         const struct router_replica_view *replica)
{
    buffer_format(out, "csimux_%s{", metric);
    add_label(out, label, wording_replica(replica->user));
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

static void write_demoted(void *out, const struct router_replica_view *replica)
{
    begin_sample(out, "replica_demoted", "replica", replica);
    buffer_format(out, "} %d\n", replica->demotion.until != 0);
}

static void write_last_resort(void *out, const struct router_replica_view *replica)
{
    begin_sample(out, "replica_last_resort", "replica", replica);
    buffer_format(out, "} %d\n", replica->last_resort);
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

struct tally {
    json_t *counts; /* one for each set of labels */
    bool names_hosts;
};

static void count_in(struct tally *tally, const struct router_route *route, const char *more_labels)
{
    struct buffer labels = {0};
    buffer_format(&labels, "front=\"%016" PRIx64 "\",", route->front);
    add_label(&labels, "front_host", tally->names_hosts ? route->front_host : "");
    buffer_add_text(&labels, more_labels);
    const char *key = buffer_text(&labels);
    json_object_set_new(tally->counts, key, json_integer(json_integer_at(tally->counts, key) + 1));
    buffer_free(&labels);
}

static void count_fence(void *tally, const struct router_fence_view *fence)
{
    struct buffer labels = {0};
    buffer_format(&labels, ",in_doubt=\"%s\",lifts_on=\"", fence->in_doubt ? "true" : "false");
    for (enum router_proof proof = 0; proof < ROUTER_PROOFS; proof++) {
        if (fence->proofs >> proof & 1)
            buffer_format(&labels, "%s%s", wording_proof(proof),
                          fence->proofs >> proof > 1 ? " " : "");
    }
    buffer_add_char(&labels, '"');
    count_in(tally, fence->route, buffer_text(&labels));
    buffer_free(&labels);
}

static void count_suspect(void *tally, const struct router_suspect_view *suspect)
{
    count_in(tally, suspect->route, "");
}

static void write_tally(struct buffer *out, const char *name, const char *help, json_t *tally)
{
    describe(out, name, "gauge", help);
    const char *labels;
    json_t *count;
    json_object_foreach (tally, labels, count)
        buffer_format(out, "csimux_%s{%s} %lld\n", name, labels,
                      (long long)json_integer_value(count));
    json_decref(tally);
}

static void write_fleet(struct buffer *out, const struct core *core, bool names_hosts)
{
    struct tally fences = {json_object(), names_hosts}, suspects = {json_object(), names_hosts};
    router_each_fence(core->router, SIZE_MAX, count_fence, &fences);
    router_each_suspect(core->router, SIZE_MAX, count_suspect, &suspects);
    write_tally(out, "fleet_fences",
                "Fences, by the front that sent the call and what would lift them.", fences.counts);
    write_tally(out, "fleet_suspects", "Suspect attachments, by the front that listed them.",
                suspects.counts);
    describe(out, "fences_lifted_total", "counter", "Fences lifted, by proof.");
    for (enum router_proof proof = 0; proof < ROUTER_PROOFS; proof++)
        buffer_format(out, "csimux_fences_lifted_total{proof=\"%s\"} %" PRIu64 "\n",
                      wording_proof(proof), core->fences_lifted[proof]);
}

static void count_orphan(void *count, bytes volume, const json_t *orphan)
{
    ++*(size_t *)count;
}

static void write_troubles(struct buffer *out, const struct core *core)
{
    size_t orphans = 0;
    history_each_orphan(&core->history, count_orphan, &orphans);
    describe(out, "orphans", "gauge", "Disks that were created after their callers had gone.");
    buffer_format(out, "csimux_orphans %zu\n", orphans);
    describe(out, "calls_failing", "gauge",
             "1 while the driver fails every change, or all of one node's.");
    buffer_format(out, "csimux_calls_failing %d\n",
                  router_outage(core->router, loop_now()).calls > 0);
}

static void write_audit(struct buffer *out, const struct core *core)
{
    struct audit_view audit =
        core->auditor.orchestrator ? router_audit_view(core->router) : (struct audit_view){0};
    describe(out, "audit_findings", "gauge", "What this front's last audit found, by kind.");
    for (enum audit_kind kind = 0; kind < AUDIT_KINDS; kind++)
        buffer_format(out, "csimux_audit_findings{kind=\"%s\"} %zu\n", audit_kind_word(kind),
                      audit.findings[kind]);
    describe(out, "repairs_total", "counter", "Repairs ended, by outcome.");
    for (enum audit_outcome outcome = 0; outcome < AUDIT_OUTCOMES; outcome++)
        buffer_format(out, "csimux_repairs_total{outcome=\"%s\"} %" PRIu64 "\n",
                      repair_log_outcome_word(outcome), audit.repairs[outcome]);
    describe(out, "audits_total", "counter", "Audits that this front has ended, whole or not.");
    buffer_format(out, "csimux_audits_total %" PRIu64 "\n", audit.audits);
    describe(out, "audit_failing", "gauge",
             "1 if its last audit could not read the orchestrator or the driver.");
    buffer_format(out, "csimux_audit_failing %d\n", audit.problem && !audit.is_elsewhere);
    describe(out, "audit_too_many", "gauge",
             "1 while it finds too many dangling attachments to repair any.");
    buffer_format(out, "csimux_audit_too_many %d\n", audit.too_many);
}

static void count_name(void *count, const char *name, const char *problem)
{
    ++*(uint64_t *)count;
}

static void write_totals(struct buffer *out, const struct core *core)
{
    const struct router_stats *stats = router_stats(core->router);
    struct home_status home = home_status(&core->home);
    struct router_store_view store = home.view;
    uint64_t unresolved = 0, lost_sockets = 0;
    discovery_each_unresolved(&core->discovery, count_name, &unresolved);
    for (size_t i = 0; i < core->listener_count; i++)
        lost_sockets += listener_problem(core->listeners[i]).size > 0;
    const struct {
        const char *name, *help;
        uint64_t value;
    } totals[] = {
        {"replicas_live", "Replicas that pass their heartbeats.", stats->live},
        {"replicas_usable", "Replicas that take calls: the live ones, or else last resorts.",
         stats->usable},
        {"demotions_total", "Times a replica was ranked last for failing calls.", stats->demotions},
        {"names_unresolved", "Host names that stand for no replica.", unresolved},
        {"sockets_lost", "Listening sockets whose file is gone and cannot be made again.",
         lost_sockets},
        {"bypassed", "1 while the orchestrator's calls seem to go round this front.",
         bypass_sign(core) != NULL},
        {"failovers_total", "Times another replica took over from one that was not live.",
         stats->failovers},
        {"failbacks_total", "Times a preferred replica took back.", stats->failbacks},
        {"replays_total", "Calls sent a second time after being lost or in doubt.", stats->replays},
        {"retries_total", "Attempts that provably never ran.", stats->retries},
        {"coalesced_calls_total", "Calls that joined an identical one.", stats->coalesced},
        {"held_calls_total", "Calls that had to wait for a replica or a fence.", stats->held_total},
        {"held_calls", "Calls waiting for a replica or a fence.", stats->held},
        {"calls_in_flight", "Calls running or waiting.", stats->calls},
        {"fences", "Doubtful calls that block their opposite.", stats->fences},
        {"fences_in_doubt", "Fences, less other fronts' calls that run as usual.",
         stats->fences_in_doubt},
        {"fences_total", "Fences set.", stats->fences_set},
        {"fences_expired_total", "Fences that ran out with no answer.", stats->fences_expired},
        {"create_fences_dropped_total",
         "Doubtful creates that expired before their volume's id was known.",
         stats->create_fences_dropped},
        {"suspect_attachments", "Attachments that may be stuck.", stats->suspects},
        {"ledger_reachable", "1 while the ledger's file or store can be used.", !home.problem},
        {"ledger_full", "1 while the ledger is short of room, so that some nodes' calls wait.",
         store.is_full},
        {"ledger_slow", "1 while a write to the ledger takes, or has just taken, a second or more.",
         store.slow_write > 0},
        {"ledger_record_bytes", "The size of the shared record, as last read or written.",
         core->home.record_size},
        {"ledger_entries", "Entries in the shared ledger, as last seen.", store.entries},
        {"ledger_reads_total", "Reads of the shared ledger.", store.reads},
        {"ledger_writes_total", "Writes to the shared ledger, successful or not.", store.writes},
        {"ledger_conflicts_total", "Writes that another front's came before.", store.conflicts},
        {"ledger_failures_total", "Reads and writes that failed.", store.failures},
        {"stale_calls_total", "Calls refused because another front may have overtaken them.",
         stats->stale_calls},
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

void metrics_write(struct buffer *out, const struct core *core, bool names_hosts)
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
    describe(out, "replica_demoted", "gauge", "1 while a replica ranks last for failing calls.");
    router_each_replica(router, write_demoted, out);
    describe(out, "replica_last_resort", "gauge", "1 while it takes calls because none is live.");
    router_each_replica(router, write_last_resort, out);
    write_totals(out, core);
    write_fleet(out, core, names_hosts);
    write_audit(out, core);
    write_troubles(out, core);

    describe(out, EXPIRY, "gauge", "When each certificate expires: own, the CA's, each replica's.");
    if (core->transport.tls.own_expiry)
        buffer_format(out,
                      "csimux_" EXPIRY "{certificate=\"own\"} %" PRId64 "\n"
                      "csimux_" EXPIRY "{certificate=\"ca\"} %" PRId64 "\n",
                      core->transport.tls.own_expiry, core->transport.tls.ca_expiry);
    router_each_replica(router, write_expiry, out);
}

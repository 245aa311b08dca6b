#include "proxy/core/wording.h"

#include "proxy/base/text.h"
#include "proxy/core/bypass.h"
#include "proxy/core/fence_wording.h"
#include "proxy/core/objection_wording.h"

/* gRPC clients commonly refuse more than 8 KiB of trailers. */
enum {
    LONGEST_LIST = 5000,
    LONGEST_NAME = 100,
    LONGEST_ID_IN_POINTER = 256,
    LONGEST_PATH = 1024
};

const char *wording_state(enum router_state state)
{
    static const char *const names[] = {[ROUTER_DOWN] = "down",
                                        [ROUTER_SILENT] = "silent",
                                        [ROUTER_UNREADY] = "unready",
                                        [ROUTER_LIVE] = "live"};
    return names[state];
}

const char *wording_wait(enum router_wait wait)
{
    static const char *const names[] = {
        [ROUTER_RUNNING] = NULL,           [ROUTER_WAIT_QUEUE] = "queue",
        [ROUTER_WAIT_STREAM] = "stream",   [ROUTER_WAIT_PAUSE] = "retry",
        [ROUTER_WAIT_REPLICA] = "replica", [ROUTER_WAIT_FENCE] = "fence",
        [ROUTER_WAIT_RETRY] = "retry",     [ROUTER_WAIT_DOUBT] = "doubt",
        [ROUTER_WAIT_LEDGER] = "ledger",   [ROUTER_WAIT_STORE] = "ledger",
        [ROUTER_WAIT_ROOM] = "room",       [ROUTER_WAIT_REPAIR] = "repair",
        [ROUTER_WAIT_NODE] = "node",
    };
    return names[wait];
}

const char *wording_cause(enum router_cause cause)
{
    static const char *const causes[] = {
        [ROUTER_NO_REPLICA] = "no replica is live",
        [ROUTER_KEPT_REFUSED] = "the replicas keep refusing the call",
        [ROUTER_CALL_LOST] = "the replica went away during the call, which may have taken effect",
        [ROUTER_CALL_IN_DOUBT] = "the call got no answer, and may still be running",
        [ROUTER_FENCED] = "the volume is fenced",
        [ROUTER_CALLER_DEADLINE] = "the deadline passed",
        [ROUTER_CALL_TIMEOUT] = "the call ran past --call-timeout, and may still take effect",
        [ROUTER_OVERLOADED] = "overloaded: calls are at --max-calls",
        [ROUTER_SHUTDOWN] = "shutting down, and --drain-timeout has passed",
        [ROUTER_NO_STORE] = "the ledger cannot be used",
        [ROUTER_NO_ROOM] = "the ledger is full of other calls and fences",
        [ROUTER_STALE] = "the call is stale: another front may have sent a newer one since",
        [ROUTER_BARRED] =
            "this exporter has ruled the attempt out, or it or its driver has restarted",
        [ROUTER_OBJECTED] = "it was not sent, since it could take a disk from a workload",
    };
    return causes[cause];
}

const char *wording_suspicion(enum router_suspicion cause)
{
    static const char *const causes[] = {
        [ROUTER_UNPUBLISH_FAILED] = "detach never succeeded",
        [ROUTER_PUBLISH_REFUSED] = "attach refused",
        [ROUTER_PUBLISH_FENCE_EXPIRED] = "fence expired on a doubtful attach",
        [ROUTER_UNPUBLISH_FENCE_EXPIRED] = "fence expired on a doubtful detach",
        [ROUTER_PUBLISH_UNFINISHED] = "attach given up, though it may still finish",
        [ROUTER_TWINS] = "registered more than once",
    };
    return causes[cause];
}

const char *wording_attachment(enum router_kind kind)
{
    if (kind == ROUTER_CREATE)
        return "CreateVolume";
    return csi_methods[kind == ROUTER_PUBLISH ? CSI_PUBLISH : CSI_UNPUBLISH].name;
}

const char *wording_proof(enum router_proof proof)
{
    static const char *const names[ROUTER_PROOFS] = {
        [ROUTER_PROOF_ANSWER] = "answer",      [ROUTER_PROOF_ENDED] = "replica_ended",
        [ROUTER_PROOF_EXPORTER] = "exporter",  [ROUTER_PROOF_SAME_CALL] = "same_call",
        [ROUTER_PROOF_PLACE] = "orchestrator", [ROUTER_PROOF_FRONT] = "front",
        [ROUTER_PROOF_OPERATOR] = "unfence",   [ROUTER_PROOF_AWAKE] = "awake",
        [ROUTER_PROOF_SETTLED] = "settled",
    };
    return names[proof];
}

const char *wording_replica(const void *replica)
{
    return replica ? ((const struct replica *)replica)->endpoint.name : NULL;
}

static void add_replica(struct buffer *out, const void *replica)
{
    text_add_plain(out, bytes_of(wording_replica(replica)), ENDPOINT_NAME_SIZE);
}

void wording_reason(struct buffer *out, const struct core *core,
                    const struct router_replica_view *replica)
{
    text_add_plain(out, bytes_of(replica->reason), ROUTER_REASON_SIZE);
    if (!replica->foreign || replica->state != ROUTER_UNREADY)
        return;
    buffer_add_text(out, ": its name is ");
    text_add_word(out, replica->plugin, LONGEST_NAME);
    buffer_add_text(out, ", not ");
    text_add_word(out, router_plugin(core->router), LONGEST_NAME);
    if (core->options->state_dir)
        buffer_add_text(out, " (to change plugins, empty --state-dir and restart)");
}

void wording_demotion(struct buffer *out, const struct router_demotion *demotion)
{
    if (!demotion->failures)
        buffer_add_text(out, "a call ran into --call-timeout");
    else
        buffer_format(out, "%u calls failed in a row, the last with %s", demotion->failures,
                      demotion->code == ROUTER_NO_STATUS ? "no status"
                                                         : grpc_code_name(demotion->code));
}

struct listing {
    const struct core *core;
    struct buffer *out;
    size_t start, left_out;
    bool only_unfit;
};

static bool begin_entry(struct listing *listing)
{
    if (listing->out->size - listing->start > LONGEST_LIST) {
        listing->left_out++;
        return false;
    }
    if (listing->out->size > listing->start)
        buffer_add_text(listing->out, "; ");
    return true;
}

static void list_replica(void *context, const struct router_replica_view *replica)
{
    struct listing *listing = context;
    bool fit = replica->state == ROUTER_LIVE;
    if ((listing->only_unfit && (fit || replica->removed)) || !begin_entry(listing))
        return;
    const struct endpoint *endpoint = &((const struct replica *)replica->user)->endpoint;
    add_replica(listing->out, replica->user);
    if (endpoint->host[0] && !strstr(endpoint->name, endpoint->host))
        buffer_format(listing->out, " (%s)", endpoint->host);
    buffer_format(listing->out, " is %s%s", replica->removed ? "removed and " : "",
                  wording_state(replica->state));
    if (!fit) {
        buffer_add_text(listing->out, " (");
        wording_reason(listing->out, listing->core, replica);
        buffer_add_char(listing->out, ')');
    }
}

static void list_unresolved(void *context, const char *name, const char *problem)
{
    struct listing *listing = context;
    if (begin_entry(listing))
        buffer_format(listing->out, "%s has no address (%s)", name, problem);
}

/* Returns whether there was anything to list. */
static bool list_replicas(struct buffer *out, const struct core *core, bool only_unfit)
{
    struct listing listing = {
        .core = core, .out = out, .start = out->size, .only_unfit = only_unfit};
    router_each_replica(core->router, list_replica, &listing);
    discovery_each_unresolved(&core->discovery, list_unresolved, &listing);
    if (listing.left_out)
        buffer_format(out, "; and %zu more", listing.left_out);
    return out->size > listing.start;
}

void wording_replicas(struct buffer *out, const struct core *core)
{
    if (!list_replicas(out, core, false))
        buffer_add_text(out, "no replica is listed");
}

/* Kubernetes passes writes, and not reads, through its admission webhooks. */
static void add_webhook_hint(struct buffer *out, const struct home_status *home)
{
    if (strcmp(home->kind, "kubernetes") == 0)
        buffer_add_text(out, " (an admission webhook may be holding up its ConfigMap)");
}

static void add_problem(struct buffer *out, const struct home_status *home)
{
    text_add_plain(out, bytes_of(home->problem), ROUTER_REASON_SIZE);
    if (!home->view.only_writes_fail)
        return;
    buffer_add_text(out, "; only writes are affected");
    add_webhook_hint(out, home);
}

static void add_slowness(struct buffer *out, const struct home_status *home)
{
    buffer_format(out, "a write to %s has taken ",
                  strcmp(home->kind, "file") == 0 ? "the state directory" : "the store");
    text_add_duration(out, home->view.slow_write);
    add_webhook_hint(out, home);
}

static void add_progress(struct buffer *out, const struct core *core,
                         const struct router_failure *failure)
{
    const struct router_call_view *call = &failure->call;
    if (failure->cause == ROUTER_OVERLOADED) {
        buffer_format(out, " (%zu)", core->options->router.max_calls);
    } else if (failure->cause == ROUTER_NO_STORE) {
        struct home_status home = home_status(&core->home);
        buffer_format(out, " (%s%s", home.kind, home.name ? " " : "");
        text_add_plain(out, bytes_of(home.name ? home.name : ""), LONGEST_PATH);
        buffer_add_text(out, "): ");
        if (home.problem)
            add_problem(out, &home);
        else if (home.view.slow_write)
            add_slowness(out, &home);
        else
            buffer_add_text(out, "it is slow to answer, busy, or being rebuilt");
    } else if (call->wait == ROUTER_WAIT_REPAIR) {
        buffer_add_text(out,
                        "; the driver had refused it, and csimux was trying to free the volume");
    } else if (call->replica) {
        buffer_add_text(out, call->wait == ROUTER_WAIT_STREAM ? "; it was waiting for a stream on "
                                                              : "; it was sent to ");
        add_replica(out, call->replica);
        if (call->replayed)
            buffer_add_text(out, " as its one replay");
    } else if (call->wait == ROUTER_WAIT_QUEUE && failure->cause < ROUTER_NO_STORE) {
        buffer_add_text(out, "; it was waiting behind another call on its volume");
    } else if (call->wait == ROUTER_WAIT_NODE && failure->cause < ROUTER_NO_STORE) {
        buffer_add_text(out, "; it was waiting behind another call on its node");
    } else if (!failure->never_ran) {
        buffer_add_text(out, "; an earlier attempt may have taken effect");
    }
}

void wording_failure(struct buffer *out, const struct core *core,
                     const struct router_failure *failure)
{
    if (failure->cause == ROUTER_FENCED) {
        fence_wording_refusal(out, core->options, &failure->fence);
        return;
    }
    buffer_format(out, "csimux: %s", wording_cause(failure->cause));
    if (failure->objection) {
        objection_wording(out, failure->objection);
        return;
    }
    add_progress(out, core, failure);
    if (failure->cause != ROUTER_OVERLOADED && failure->cause < ROUTER_NO_STORE) {
        buffer_add_text(out, ". Replicas: ");
        wording_replicas(out, core);
    }
}

void wording_pointer(struct buffer *out, const struct router_failure *failure)
{
    bytes volume = failure->call.volume;
    if (!failure->call.is_of_volume || failure->cause == ROUTER_OVERLOADED ||
        failure->cause == ROUTER_SHUTDOWN)
        return;
    buffer_add_text(out, ". For more: csimux why ");
    if (volume.size > LONGEST_ID_IN_POINTER || memchr(volume.data, 0, volume.size) ||
        bytes_begin(volume, "-"))
        buffer_add_text(out, "VOLUME");
    else
        text_add_shell(out, volume);
}

const char *wording_health_word(enum health health)
{
    static const char *const words[] = {
        [HEALTH_HEALTHY] = "healthy", [HEALTH_DEGRADED] = "degraded", [HEALTH_DOWN] = "down"};
    return words[health];
}

static void begin_part(struct buffer *out)
{
    buffer_add_text(out, out->size ? "; " : "");
}

/* Returns how many listeners cannot be dialled. */
static size_t list_lost_sockets(struct buffer *out, const struct core *core)
{
    size_t lost = 0;
    for (size_t i = 0; i < core->listener_count; i++) {
        bytes problem = listener_problem(core->listeners[i]);
        if (problem.size && !lost++) {
            begin_part(out);
            buffer_add(out, problem.data, problem.size);
        }
    }
    return lost;
}

static void list_ledger_troubles(struct buffer *out, const struct core *core)
{
    struct home_status home = home_status(&core->home);
    if (home.view.has_failed) {
        begin_part(out);
        buffer_add_text(out, "the ledger cannot be used: ");
        if (strcmp(home.kind, "file") == 0) {
            text_add_plain(out, bytes_of(home.name), LONGEST_PATH);
            buffer_add_text(out, ": ");
        }
        add_problem(out, &home);
    } else if (home.view.slow_write) {
        begin_part(out);
        buffer_add_text(out, "the ledger is slow: ");
        add_slowness(out, &home);
    }
    if (home.view.is_full) {
        begin_part(out);
        buffer_format(out, "the ledger is full, with %zu calls open", home.view.open_rows);
    }
}

static void list_outage(struct buffer *out, const struct core *core)
{
    struct router_outage outage = router_outage(core->router, loop_now());
    if (!outage.calls)
        return;
    begin_part(out);
    buffer_add_text(out, outage.node.size ? "every call for node " : "every call");
    bytes name = auditor_names(&core->auditor, (bytes){0}, outage.node).node;
    if (outage.node.size)
        text_add_word(out, name.size ? name : outage.node, LONGEST_NAME);
    buffer_add_text(out, " has failed since ");
    text_add_time(out, loop_wall_time(outage.since));
    buffer_format(out, ": %u in a row, the last with %s", outage.calls,
                  grpc_code_name(outage.code));
}

static void list_fence(void *context, const struct router_fence_view *fence)
{
    struct listing *listing = context;
    if (!fence->is_in_the_way || listing->left_out++)
        return;
    begin_part(listing->out);
    fence_wording_in_the_way(listing->out, listing->core->options, fence);
}

static void list_fences_in_the_way(struct buffer *out, const struct core *core)
{
    struct listing listing = {.core = core, .out = out};
    if (router_stats(core->router)->fences_in_doubt)
        router_each_fence(core->router, SIZE_MAX, list_fence, &listing);
    if (listing.left_out > 1)
        buffer_format(out, " ; calls wait at %zu more such fences", listing.left_out - 1);
}

static void count_demoted(void *count, const struct router_replica_view *replica)
{
    *(size_t *)count += replica->demotion.until && !replica->removed;
}

enum health wording_health(struct buffer *out, const struct core *core)
{
    const struct router_stats *stats = router_stats(core->router);
    struct buffer unfit = {0};
    list_replicas(&unfit, core, true);
    if (clients_are_draining(&core->clients)) {
        begin_part(&unfit);
        buffer_add_text(&unfit, CLIENTS_DRAINING);
    }
    const char *bypassed = bypass_advice(core);
    if (bypassed) {
        begin_part(&unfit);
        buffer_add_text(&unfit, bypassed);
    }
    list_ledger_troubles(&unfit, core);
    list_outage(&unfit, core);
    size_t lost_sockets = list_lost_sockets(&unfit, core), demoted = 0;
    list_fences_in_the_way(&unfit, core); /* last, since it ends in a command */
    enum health health = unfit.size ? HEALTH_DEGRADED : HEALTH_HEALTHY;
    if (!stats->usable || home_status(&core->home).has_never_worked ||
        (lost_sockets && lost_sockets == core->listener_count))
        health = HEALTH_DOWN;
    buffer_format(out, "%zu of %zu replicas live", stats->live, stats->replicas);
    router_each_replica(core->router, count_demoted, &demoted);
    if (demoted)
        buffer_format(out, ", %zu demoted", demoted);
    if (stats->usable > stats->live)
        buffer_format(out, ", %zu taking calls as a last resort", stats->usable);
    if (health != HEALTH_HEALTHY)
        buffer_format(out, "; %s", unfit.size ? buffer_text(&unfit) : "no replica is listed");
    buffer_free(&unfit);
    return health;
}

/* The calls that a link makes for itself: who the plugin is, what it can do, and Probe. */
#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/core/dispatch.h"
#include "proxy/core/replicas/replica.h"
#include "proxy/wire/headers.h"

#define CAPABILITIES_TIMEOUT (10 * ROUTER_SECOND)
enum {
    MAX_INFO_PATIENCE = 8
};
#define NOT_READY "it says ready=false"

static struct errand *errand_of(struct replica_stream *stream)
{
    return CONTAINER_OF(stream, struct errand, stream);
}

static void prepare(struct errand *errand, enum csi_method_id method,
                    const struct replica_stream_events *events, router_time deadline)
{
    struct request *request = request_new(&csi_methods[method]);
    headers_add_text(&request->headers, "user-agent", "csimux/" CSIMUX_VERSION);
    grpc_add_prefix(&request->body, 0);
    request->complete = true;
    replica_stream_init(&errand->stream, events, request, deadline);
    request_drop(request);
    errand->stream.announces_front = true;
    errand->due = false;
}

/* Releases the errand's stream, and reports the heartbeat as bad. */
static void report_failure(struct errand *errand, enum replica_stream_end end)
{
    struct replica_stream *stream = &errand->stream;
    struct buffer reason = {0}, text = {0};
    buffer_format(&reason, "%s failed: ", stream->request->method->name);
    if (end != STREAM_ANSWERED) {
        buffer_add_text(&reason, end == STREAM_REFUSED ? "the stream was refused"
                                                       : "a reset, or no gRPC status");
    } else if (stream->reply->code == GRPC_OK) {
        buffer_add_text(&reason, "the answer cannot be read");
    } else {
        reply_add_status_text(stream->reply, &text);
        buffer_format(&reason, "%s%s", grpc_code_name(stream->reply->code), text.size ? ": " : "");
        text_add_plain(&reason, buffer_bytes(&text), ROUTER_REASON_SIZE / 2);
    }
    replica_stream_release(stream);
    driver_replica_probed(errand->link, ROUTER_PROBE_NOT_READY, buffer_text(&reason));
    buffer_free(&reason);
    buffer_free(&text);
}

static void on_capabilities(struct replica_stream *stream, enum replica_stream_end end)
{
    struct errand *errand = errand_of(stream);
    struct link *link = errand->link;
    size_t method = csi_index(stream->request->method);
    errand->due = end != STREAM_ANSWERED || !identity_learn(&link->identity, method, stream->reply);
    replica_stream_release(stream);
    if (!errand->due)
        driver_offer_identity(link);
}

static void ask_for_capabilities(struct link *link)
{
    static const struct replica_stream_events events = {.ended = on_capabilities};
    for (size_t method = CSI_PLUGIN_INFO + 1; method < IDENTITY_METHODS; method++) {
        struct errand *errand = &link->identity_errands[method];
        if (errand->stream.request && loop_now() > errand->stream.deadline) {
            replica_stream_release(&errand->stream);
            errand->due = true;
        }
        if (errand->due && !errand->stream.request) {
            prepare(errand, method, &events, loop_now() + CAPABILITIES_TIMEOUT);
            replica_stream_enqueue(&errand->stream, &link->queue);
        }
    }
}

static void on_plugin_info(struct replica_stream *stream, enum replica_stream_end end)
{
    struct errand *errand = errand_of(stream);
    struct link *link = errand->link;
    if (end != STREAM_ANSWERED ||
        !identity_learn(&link->identity, CSI_PLUGIN_INFO, stream->reply)) {
        link->probe.due = false;
        report_failure(errand, end);
        return;
    }
    replica_stream_release(stream);
    driver_replica_identified(link);
    if (!link->replica)
        return;
    if (driver_view(link).foreign) {
        link->probe.due = false;
        driver_replica_probed(link, ROUTER_PROBE_NOT_READY, "");
        return;
    }
    link->identified = true;
    driver_offer_identity(link);
    for (size_t method = CSI_PLUGIN_INFO + 1; method < IDENTITY_METHODS; method++)
        link->identity_errands[method].due = true;
    ask_for_capabilities(link);
}

static void report_readiness(struct link *link, bool ready)
{
    driver_replica_probed(link, ready ? ROUTER_PROBE_READY : ROUTER_PROBE_NOT_READY, NOT_READY);
}

static void on_probe(struct replica_stream *stream, enum replica_stream_end end)
{
    struct errand *errand = errand_of(stream);
    struct link *link = errand->link;
    bytes message;
    bool ready = false;
    bool readable = end == STREAM_ANSWERED && stream->reply->code == GRPC_OK &&
                    grpc_single_message(buffer_bytes(&stream->reply->body), &message) &&
                    csi_read_probe(message, &ready);
    if (end != STREAM_ANSWERED && link->probe_outlived_channel) {
        /* Its connection was going away, which is no fault: ask again on the new one. */
        replica_stream_release(stream);
        errand->due = true;
        link_flush(link);
        return;
    }
    link->has_late_result = link->probe_was_blocked;
    link->late_ready = ready;
    if (!readable) {
        report_failure(errand, end);
        return;
    }
    replica_stream_release(stream);
    report_readiness(link, ready);
}

void heartbeat_pinged_back(struct link *link)
{
    if (!link->probe_was_blocked || !link->probe.due)
        return;
    /* A Probe that got its turn between two calls came too late to count, so it counts now. */
    bool has_result = link->has_late_result;
    link->has_late_result = false;
    if (has_result)
        report_readiness(link, link->late_ready);
    else
        driver_replica_probed(link, ROUTER_PROBE_BUSY, "");
}

size_t heartbeat_write(struct link *link, struct channel *channel)
{
    static const struct replica_stream_events info_events = {.ended = on_plugin_info};
    static const struct replica_stream_events probe_events = {.ended = on_probe};
    struct errand *errand =
        link->identified ? &link->probe : &link->identity_errands[CSI_PLUGIN_INFO];
    if (errand->due && !errand->stream.request) {
        if (channel->open_streams < channel_max_streams(channel)) {
            prepare(errand, link->identified ? CSI_PROBE : CSI_PLUGIN_INFO,
                    link->identified ? &probe_events : &info_events, ROUTER_NEVER);
            replica_stream_start(&errand->stream, channel);
            if (link->identified) {
                link->probe_outlived_channel = false;
                link->unused_dials = 0;
            }
        } else if (!link->probe_was_blocked && channel->open_streams) {
            link->probe_was_blocked = true;
            channel_ping(channel);
        }
    }
    return errand->stream.channel == channel;
}

void heartbeat_request(struct link *link)
{
    replica_stream_release(&link->probe.stream);
    link->probe.due = true;
    link->probe_was_blocked = false;
    if (link->identified) {
        ask_for_capabilities(link);
        return;
    }
    /* A hung GetPluginInfo is asked again, with more patience each time, so a slow one can end. */
    struct errand *info = &link->identity_errands[CSI_PLUGIN_INFO];
    if (info->stream.request) {
        if (link->info_waited++ < link->info_patience)
            return;
        link->info_patience += link->info_patience < MAX_INFO_PATIENCE;
    }
    replica_stream_release(&info->stream);
    link->info_waited = 0;
    info->due = true;
}

void heartbeat_forget_identity(struct link *link)
{
    link->identified = false;
    for (size_t method = 0; method < IDENTITY_METHODS; method++) {
        replica_stream_release(&link->identity_errands[method].stream);
        link->identity_errands[method].due = false;
    }
}

void heartbeat_stop(struct link *link)
{
    heartbeat_forget_identity(link);
    replica_stream_release(&link->probe.stream);
    link->probe.due = link->has_late_result = false;
}

void heartbeat_init(struct link *link)
{
    link->probe.link = link;
    for (size_t method = 0; method < IDENTITY_METHODS; method++)
        link->identity_errands[method].link = link;
}

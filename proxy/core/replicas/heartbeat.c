#include "proxy/core/replicas/heartbeat.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/core/replicas/replica.h"
#include "proxy/wire/headers.h"

/* An exporter's connection outlasts its driver, which may come back as another version. It answers
 * from its cache, so asking again costs the driver nothing. */
enum {
    BEATS_BETWEEN_ASKING = 5
};

static void report(struct replica *replica, enum router_probe_result result, const char *reason)
{
    router_replica_probed(replica->replicas->router, loop_now(), replica->handle, result, reason);
}

static void offer_identity(const struct replica *replica)
{
    replica->replicas->hooks->learned(replica->replicas->context, replica);
}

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
static void report_failure(struct errand *errand, enum router_end end,
                           enum router_probe_result result)
{
    struct replica_stream *stream = &errand->stream;
    struct buffer reason = {0}, text = {0};
    buffer_format(&reason, "%s failed: ", stream->request->method->name);
    if (end != ROUTER_END_ANSWERED) {
        buffer_add_text(&reason, end == ROUTER_END_REFUSED ? "the stream was refused"
                                                           : "a reset, or no gRPC status");
    } else if (stream->reply->code == GRPC_OK) {
        buffer_add_text(&reason, "the answer cannot be read");
    } else {
        reply_add_status_text(stream->reply, &text);
        buffer_format(&reason, "%s%s", grpc_code_name(stream->reply->code), text.size ? ": " : "");
        text_add_plain(&reason, buffer_bytes(&text), ROUTER_REASON_SIZE / 2);
    }
    replica_stream_release(stream);
    report(errand->replica, result, buffer_text(&reason));
    buffer_free(&reason);
    buffer_free(&text);
}

static bool names_another_plugin(const struct replica *replica, const struct reply *info)
{
    struct identity said = {0};
    bool differs = identity_learn(&said, CSI_PLUGIN_INFO, info) &&
                   !bytes_same(buffer_bytes(&said.name), buffer_bytes(&replica->identity.name));
    identity_clear(&said);
    return differs;
}

static void on_identity_answer(struct replica_stream *stream, enum router_end end)
{
    struct errand *errand = errand_of(stream);
    struct replica *replica = errand->replica;
    size_t method = csi_index(stream->request->method);
    if (method == CSI_PLUGIN_INFO && end == ROUTER_END_ANSWERED &&
        names_another_plugin(replica, stream->reply)) {
        heartbeat_forget_identity(replica); /* so the router hears of it, before any more calls */
        errand->due = true;
        return;
    }
    errand->due =
        end != ROUTER_END_ANSWERED || !identity_learn(&replica->identity, method, stream->reply);
    replica_stream_release(stream);
    if (!errand->due)
        offer_identity(replica);
}

static void ask_what_is_due(struct replica *replica)
{
    static const struct replica_stream_events events = {.ended = on_identity_answer};
    for (size_t method = 0; method < IDENTITY_METHODS; method++) {
        struct errand *errand = &replica->heartbeat.identity[method];
        if (errand->stream.request && loop_now() > errand->stream.deadline) {
            replica_stream_release(&errand->stream);
            errand->due = true;
        }
        if (errand->due && !errand->stream.request) {
            prepare(errand, method, &events, loop_now() + ROUTER_CAPABILITIES_TIMEOUT);
            replica_stream_enqueue(&errand->stream, &replica->queue);
        }
    }
}

static void make_due(struct heartbeat *heartbeat, size_t first_method)
{
    heartbeat->beats_since_asked = 0;
    for (size_t method = first_method; method < IDENTITY_METHODS; method++)
        heartbeat->identity[method].due = true;
}

static void on_plugin_info(struct replica_stream *stream, enum router_end end)
{
    struct errand *errand = errand_of(stream);
    struct replica *replica = errand->replica;
    if (end != ROUTER_END_ANSWERED ||
        !identity_learn(&replica->identity, CSI_PLUGIN_INFO, stream->reply)) {
        replica->heartbeat.probe.due = false;
        report_failure(errand, end, ROUTER_PROBE_NOT_READY);
        return;
    }
    replica_stream_release(stream);
    replica_locate(replica);
    router_replica_identified(replica->replicas->router, loop_now(), replica->handle,
                              buffer_bytes(&replica->identity.name));
    if (!replica->handle)
        return;
    if (replica_view(replica).foreign) {
        replica->heartbeat.probe.due = false;
        report(replica, ROUTER_PROBE_NOT_READY, "");
        return;
    }
    replica->heartbeat.identified = true;
    offer_identity(replica);
    make_due(&replica->heartbeat, CSI_PLUGIN_INFO + 1);
    ask_what_is_due(replica);
}

static void on_probe(struct replica_stream *stream, enum router_end end)
{
    struct errand *errand = errand_of(stream);
    struct replica *replica = errand->replica;
    bytes message;
    bool ready = false;
    bool readable = end == ROUTER_END_ANSWERED && stream->reply->code == GRPC_OK &&
                    grpc_single_message(buffer_bytes(&stream->reply->body), &message) &&
                    csi_read_probe(message, &ready);
    if (end != ROUTER_END_ANSWERED && replica->heartbeat.probe_outlived_channel) {
        replica_stream_release(stream);
        report(replica, ROUTER_PROBE_CUT_OFF, "");
        return;
    }
    if (!readable) { /* with no status, it was a hop that spoke and not the driver */
        report_failure(errand, end,
                       end == ROUTER_END_ANSWERED ? ROUTER_PROBE_FAILED : ROUTER_PROBE_NOT_READY);
        return;
    }
    replica_stream_release(stream);
    if (ready && *replica->heartbeat.last_resort)
        report(replica, ROUTER_PROBE_LAST_RESORT, replica->heartbeat.last_resort);
    else
        report(replica, ready ? ROUTER_PROBE_READY : ROUTER_PROBE_NOT_READY, "it says ready=false");
}

static void on_cheap_call(struct replica_stream *stream, enum router_end end)
{
    struct errand *errand = errand_of(stream);
    if (end != ROUTER_END_ANSWERED) {
        report_failure(errand, end, ROUTER_PROBE_NOT_READY);
        return;
    }
    replica_stream_release(stream);
    report(errand->replica, ROUTER_PROBE_ALIVE, "");
}

void heartbeat_pinged_back(struct replica *replica)
{
    const struct heartbeat *heartbeat = &replica->heartbeat;
    if (heartbeat->probe_was_blocked && (heartbeat->probe.due || heartbeat->cheap.due))
        report(replica, ROUTER_PROBE_BUSY, "");
}

/* Returns whether the errand now has a stream on the channel. */
static bool start_if_due(struct errand *errand, struct channel *channel, enum csi_method_id method,
                         const struct replica_stream_events *events)
{
    struct heartbeat *heartbeat = &errand->replica->heartbeat;
    if (errand->due && !errand->stream.request) {
        if (channel->open_streams < channel_max_streams(channel)) {
            prepare(errand, method, events, ROUTER_NEVER);
            replica_stream_start(&errand->stream, channel);
            if (method == CSI_PROBE)
                heartbeat->probe_outlived_channel = false;
        } else if (!heartbeat->probe_was_blocked && channel->open_streams) {
            heartbeat->probe_was_blocked = true;
            channel_ping(channel);
        }
    }
    return errand->stream.channel == channel;
}

size_t heartbeat_write(struct replica *replica, struct channel *channel)
{
    static const struct replica_stream_events info_events = {.ended = on_plugin_info};
    static const struct replica_stream_events probe_events = {.ended = on_probe};
    static const struct replica_stream_events cheap_events = {.ended = on_cheap_call};
    struct heartbeat *heartbeat = &replica->heartbeat;
    if (!heartbeat->identified)
        return start_if_due(&heartbeat->identity[CSI_PLUGIN_INFO], channel, CSI_PLUGIN_INFO,
                            &info_events);
    size_t streams = start_if_due(&heartbeat->probe, channel, CSI_PROBE, &probe_events);
    return streams + start_if_due(&heartbeat->cheap, channel, CSI_PLUGIN_INFO, &cheap_events);
}

void heartbeat_request(struct replica *replica, enum router_heartbeat what)
{
    struct heartbeat *heartbeat = &replica->heartbeat;
    replica_stream_release(&heartbeat->cheap.stream);
    heartbeat->cheap.due = what == ROUTER_ASK_ALIVE;
    if (what != ROUTER_ASK_ALIVE) {
        replica_stream_release(&heartbeat->probe.stream);
        heartbeat->probe.due = true;
    }
    heartbeat->probe_was_blocked = false;
    if (replica->heartbeat.identified) {
        if (replica->current->is_exporter && ++heartbeat->beats_since_asked >= BEATS_BETWEEN_ASKING)
            make_due(heartbeat, CSI_PLUGIN_INFO);
        ask_what_is_due(replica);
        return;
    }
    struct errand *info = &replica->heartbeat.identity[CSI_PLUGIN_INFO];
    if (info->stream.request && what != ROUTER_ASK_READY_AFRESH)
        return;
    replica_stream_release(&info->stream);
    info->due = true;
}

void heartbeat_forget_identity(struct replica *replica)
{
    replica->heartbeat.identified = false;
    replica->heartbeat.last_resort[0] = '\0';
    replica->heartbeat.cheap.due |= replica->heartbeat.cheap.stream.request != NULL;
    replica_stream_release(&replica->heartbeat.cheap.stream);
    for (size_t method = 0; method < IDENTITY_METHODS; method++) {
        replica_stream_release(&replica->heartbeat.identity[method].stream);
        replica->heartbeat.identity[method].due = false;
    }
}

void heartbeat_stop(struct replica *replica)
{
    heartbeat_forget_identity(replica);
    replica_stream_release(&replica->heartbeat.probe.stream);
    replica->heartbeat.probe.due = replica->heartbeat.cheap.due = false;
}

void heartbeat_init(struct replica *replica)
{
    replica->heartbeat.probe.replica = replica->heartbeat.cheap.replica = replica;
    for (size_t method = 0; method < IDENTITY_METHODS; method++)
        replica->heartbeat.identity[method].replica = replica;
}

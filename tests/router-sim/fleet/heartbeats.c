/* GetPluginInfo and Probe on a link, and what the router is told of their answers. */
#include "tests/router-sim/fleet/watch.h"

static void errand_drop(struct errand *errand)
{
    if (errand->channel)
        channel_review(errand->channel);
    *errand = (struct errand){0};
}

void heartbeat_forget_identity(struct link *link)
{
    link->identified = false;
    errand_drop(&link->plugin_info);
    errand_drop(&link->cheap_call);
}

void heartbeat_stop(struct link *link)
{
    heartbeat_forget_identity(link);
    errand_drop(&link->probe);
}

void heartbeat_request(void *context, void *link, enum router_heartbeat what)
{
    struct link *probed = link;
    struct errand *errand = what == ROUTER_ASK_ALIVE ? &probed->cheap_call : &probed->probe;
    errand_drop(errand);
    errand->due = true;
    if (!probed->identified && (what == ROUTER_ASK_READY_AFRESH || !probed->plugin_info.channel)) {
        errand_drop(&probed->plugin_info);
        probed->plugin_info.due = true;
    }
    link_flush(probed);
}

static void write_if_due(struct link *link, struct errand *errand)
{
    if (!errand->due)
        return;
    *errand = (struct errand){.channel = link->current, .stream = ++fleet.streams};
    struct frame request = {
        .type = errand == &link->probe ? FRAME_PROBE : FRAME_PLUGIN_INFO,
        .stream = errand->stream,
        .relayed = true,
    };
    socket_write(link->current->socket, request);
}

void heartbeat_write(struct link *link)
{
    write_if_due(link, link->identified ? &link->probe : &link->plugin_info);
    if (link->identified)
        write_if_due(link, &link->cheap_call);
}

static enum router_probe_result result_of(const struct frame *reply)
{
    if (reply->last_resort)
        return ROUTER_PROBE_LAST_RESORT;
    if (reply->code != ROUTER_OK)
        return ROUTER_PROBE_FAILED;
    return reply->ready ? ROUTER_PROBE_READY : ROUTER_PROBE_NOT_READY;
}

static void report(struct link *link, enum router_probe_result result)
{
    errand_drop(&link->probe);
    health_note_probe(link, result);
    router_replica_probed(link->csimux->router, sim.now, link->handle, result, "not ready");
    if (result == ROUTER_PROBE_FAILED || result == ROUTER_PROBE_LAST_RESORT)
        check_probe_taken(link);
}

static void take_name(struct link *link, const char *plugin)
{
    errand_drop(&link->plugin_info);
    link->plugin = plugin;
    router_replica_identified(link->csimux->router, sim.now, link->handle, bytes_of_text(plugin));
    if (link_is_foreign(link)) {
        sim.sightings[SAW_FOREIGN]++;
        report(link, ROUTER_PROBE_NOT_READY);
        link->said_not_ready = false; /* no Probe was asked */
        return;
    }
    link->identified = true;
    link_flush(link);
}

bool heartbeat_take(struct channel *channel, const struct frame *frame)
{
    struct link *link = channel->link;
    struct router *router = link->csimux->router;
    bool is_probe = frame->stream == link->probe.stream;
    bool is_cheap_call = frame->stream == link->cheap_call.stream;
    if (!is_probe && !is_cheap_call && frame->stream != link->plugin_info.stream)
        return false;

    if (frame->has_report || !is_probe)
        link_locate(channel, frame);
    if (frame->has_report && frame->state != ROUTER_LIVE && !frame->last_resort &&
        !channel->retired) {
        heartbeat_stop(link);
        health_note_failed(link);
        router_replica_reported(router, sim.now, link->handle, frame->state, "says its exporter");
    } else if (is_probe) {
        report(link, result_of(frame));
    } else if (is_cheap_call) {
        errand_drop(&link->cheap_call);
        health_note_probe(link, ROUTER_PROBE_ALIVE);
        router_replica_probed(router, sim.now, link->handle, ROUTER_PROBE_ALIVE, "");
    } else {
        take_name(link, frame->plugin);
    }
    return true;
}

void heartbeat_cut_off(struct channel *channel, int last_stream)
{
    struct link *link = channel->link;
    if (link->probe.channel != channel || link->probe.stream <= last_stream)
        return;
    sim.sightings[SAW_PROBE_CUT_OFF]++;
    report(link, ROUTER_PROBE_CUT_OFF);
}

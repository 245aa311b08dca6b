#include "proxy/base/text.h"
#include "proxy/core/dispatch.h"
#include "proxy/core/history.h"
#include "proxy/core/wording.h"
#include "proxy/net/tls.h"
#include "proxy/report/status.h"

enum {
    LONGEST_STRING = 16 * 1024,
    LONGEST_ID = ROUTER_MAX_REMEMBERED_ID
};

/* Starts a member, or with no name an element, after a comma if one is needed. */
static void begin(struct buffer *out, const char *name)
{
    uint8_t last = out->data[out->size - 1];
    if (last != '{' && last != '[')
        buffer_add_char(out, ',');
    if (name)
        buffer_format(out, "\"%s\":", name);
}

static void put_raw(struct buffer *out, const char *name, const char *json)
{
    begin(out, name);
    buffer_add_text(out, json);
}

static void put_text(struct buffer *out, const char *name, const char *text)
{
    put_raw(out, name, text ? "" : "null");
    if (text)
        text_add_json(out, bytes_of(text), LONGEST_STRING);
}

static void put_id(struct buffer *out, const char *name, bytes id)
{
    put_raw(out, name, id.size ? "" : "null");
    if (id.size)
        text_add_json(out, id, LONGEST_ID);
}

static void put_bool(struct buffer *out, const char *name, bool value)
{
    put_raw(out, name, value ? "true" : "false");
}

static void put_number(struct buffer *out, const char *name, uint64_t value)
{
    begin(out, name);
    buffer_format(out, "%llu", (unsigned long long)value);
}

static void put_milliseconds(struct buffer *out, const char *name, router_time duration)
{
    put_number(out, name, duration > 0 ? (uint64_t)(duration / ROUTER_MILLISECOND) : 0);
}

/* 0 stands for none. */
static void put_wall_time(struct buffer *out, const char *name, int64_t time)
{
    put_raw(out, name, time ? "\"" : "null");
    if (time) {
        text_add_time(out, time);
        buffer_add_char(out, '"');
    }
}

static void put_time(struct buffer *out, const char *name, router_time time)
{
    put_wall_time(out, name, time == ROUTER_NEVER ? 0 : loop_wall_time(time));
}

static void put_replica(void *out, const struct router_replica_view *replica)
{
    const struct link *link = replica->user;
    struct buffer reason = {0};
    explain_reason(&reason, replica);
    put_raw(out, NULL, "{");
    put_text(out, "endpoint", wording_link(link));
    put_id(out, "host", bytes_of(link->endpoint.host));
    put_text(out, "state", wording_state(replica->state));
    put_text(out, "reason", buffer_text(&reason));
    put_time(out, "since", replica->since);
    put_bool(out, "active", replica->active);
    put_bool(out, "removed", replica->removed);
    put_time(out, "last_heartbeat", replica->last_heartbeat);
    put_raw(out, "round_trip_ms", replica->last_heartbeat == ROUTER_NEVER ? "null" : "");
    if (replica->last_heartbeat != ROUTER_NEVER)
        buffer_format(out, "%.3f", (double)replica->round_trip / ROUTER_MILLISECOND);
    put_id(out, "plugin_name", buffer_bytes(&link->identity.name));
    put_id(out, "plugin_version", buffer_bytes(&link->identity.version));
    put_bool(out, "exporter", link->is_exporter);
    put_wall_time(out, "certificate_expires", link->certificate_expiry * ROUTER_SECOND);
    put_number(out, "calls", replica->attempts);
    buffer_add_char(out, '}');
    buffer_free(&reason);
}

static void put_call(void *out, const struct router_call_view *call)
{
    const struct request *request = call->request;
    put_raw(out, NULL, "{");
    put_text(out, "method", request->method->name);
    put_id(out, "volume", call->volume);
    put_id(out, "node", call->node);
    put_milliseconds(out, "age_ms", loop_now() - call->arrived);
    put_text(out, "replica", wording_link(call->replica));
    put_number(out, "callers", call->callers);
    put_bool(out, "replayed", call->replayed);
    put_text(out, "waiting_for", wording_wait(call->wait));
    buffer_add_char(out, '}');
}

static void put_fence(void *out, const struct router_fence_view *fence)
{
    put_raw(out, NULL, "{");
    put_text(out, "method", wording_attachment(fence->kind));
    put_id(out, "volume", fence->volume);
    put_id(out, "node", fence->node);
    put_text(out, "replica", wording_link(fence->replica));
    put_milliseconds(out, "age_ms", loop_now() - fence->since);
    put_milliseconds(out, "expires_in_ms", fence->expires - loop_now());
    buffer_add_char(out, '}');
}

static void put_suspect(void *out, const struct router_suspect_view *suspect)
{
    struct buffer command = {0};
    put_raw(out, NULL, "{");
    put_id(out, "volume", suspect->volume);
    put_id(out, "node", suspect->node);
    put_text(out, "cause", wording_suspicion(suspect->cause));
    put_text(out, "code", suspect->code ? grpc_code_name(suspect->code) : NULL);
    put_id(out, "last_attached_to", suspect->attached_to);
    put_time(out, "since", suspect->since);
    put_text(out, "command",
             wording_detach_command(&command, suspect) ? buffer_text(&command) : NULL);
    buffer_add_char(out, '}');
    buffer_free(&command);
}

static void put_event(void *out, const struct history_event *event)
{
    put_raw(out, NULL, "{");
    put_time(out, "time", event->time);
    put_text(out, "kind", event->kind);
    put_text(out, "text", event->text);
    buffer_add_char(out, '}');
}

static void end_list(struct buffer *out, const char *total_name, uint64_t total)
{
    buffer_add_char(out, ']');
    put_number(out, total_name, total);
}

void status_write_json(struct buffer *out, const struct options *options, router_time started)
{
    const struct router *router = driver_router();
    const struct router_stats *stats = router_stats(router);
    struct buffer summary = {0};
    buffer_add_char(out, '{');
    put_text(out, "version", CSIMUX_VERSION);
    put_text(out, "health", wording_health_word(wording_health(&summary)));
    put_text(out, "summary", buffer_text(&summary));
    put_text(out, "policy", options->router.policy == ROUTER_SPREAD ? "spread" : "active");
    put_id(out, "plugin", router_plugin(router));
    put_number(out, "uptime_seconds", (uint64_t)((loop_now() - started) / ROUTER_SECOND));
    put_wall_time(out, "certificate_expires", tls_own_expiry() * ROUTER_SECOND);
    buffer_free(&summary);

    put_raw(out, "replicas", "[");
    router_each_replica(router, put_replica, out);
    buffer_add_char(out, ']');
    put_raw(out, "calls", "[");
    router_each_call(router, STATUS_LIST_LIMIT, put_call, out);
    end_list(out, "calls_total", stats->calls);
    put_number(out, "calls_held", stats->held);
    put_raw(out, "fences", "[");
    router_each_fence(router, STATUS_LIST_LIMIT, put_fence, out);
    end_list(out, "fences_total", stats->fences);
    put_raw(out, "suspects", "[");
    router_each_suspect(router, STATUS_LIST_LIMIT, put_suspect, out);
    end_list(out, "suspects_total", stats->suspects);
    put_number(out, "suspects_dropped", stats->suspects_dropped);
    put_raw(out, "events", "[");
    history_each(STATUS_LIST_LIMIT, put_event, out);
    end_list(out, "events_total", history_total());
    buffer_add_text(out, "}\n");
}

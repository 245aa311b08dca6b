#include "proxy/report/status_json.h"

#include "proxy/base/text.h"
#include "proxy/config/traits.h"
#include "proxy/core/bypass.h"
#include "proxy/core/remedy.h"
#include "proxy/core/troubles.h"
#include "proxy/core/wording.h"
#include "proxy/store/audit/audit_json.h"
#include "proxy/wire/exact_json.h"

enum {
    LONGEST_STRING = 16 * 1024,
    LONGEST_ID = ROUTER_MAX_REMEMBERED_ID
};

struct list {
    const struct core *core;
    json_t *items;
};

static void put(json_t *object, const char *name, json_t *value)
{
    json_object_set_new(object, name, value);
}

static void put_text(json_t *object, const char *name, const char *text)
{
    put(object, name, text ? json_from_text(bytes_of(text), LONGEST_STRING) : json_null());
}

static void put_id(json_t *object, const char *name, bytes id)
{
    put(object, name, id.size ? json_from_text(id, LONGEST_ID) : json_null());
}

static void put_number(json_t *object, const char *name, uint64_t value)
{
    put(object, name, json_integer((json_int_t)value));
}

static void put_milliseconds(json_t *object, const char *name, router_time duration)
{
    put_number(object, name, duration > 0 ? (uint64_t)(duration / ROUTER_MILLISECOND) : 0);
}

static void put_time(json_t *object, const char *name, router_time time)
{
    put(object, name, json_from_time(time == ROUTER_NEVER ? 0 : loop_wall_time(time)));
}

static json_t *new_item(struct list *list)
{
    json_t *item = json_object();
    json_array_append_new(list->items, item);
    return item;
}

static json_t *heartbeats(const struct router_replica_view *replica)
{
    static const char *const words[] = {
        [ROUTER_BEAT_GOOD] = "good", [ROUTER_BEAT_BAD] = "bad", [ROUTER_BEAT_MISSED] = "missed"};
    json_t *beats = json_array();
    for (size_t i = 0; i < ROUTER_BEATS; i++) {
        if (replica->beats[i] != ROUTER_BEAT_NONE)
            json_array_append_new(beats, json_string(words[replica->beats[i]]));
    }
    return beats;
}

static json_t *demotion(const struct router_demotion *demotion)
{
    if (!demotion->until)
        return json_null();
    struct buffer reason = {0};
    wording_demotion(&reason, demotion);
    json_t *object = json_object();
    put_text(object, "reason", buffer_text(&reason));
    put_milliseconds(object, "expires_in_ms", demotion->until - loop_now());
    buffer_free(&reason);
    return object;
}

static void add_replica(void *context, const struct router_replica_view *view)
{
    struct list *list = context;
    const struct replica *replica = view->user;
    struct buffer reason = {0};
    wording_reason(&reason, list->core, view);
    json_t *item = new_item(list);
    put_id(item, "endpoint", bytes_of(replica->endpoint.name));
    put_id(item, "host", bytes_of(replica->endpoint.host));
    put_text(item, "state", wording_state(view->state));
    put_text(item, "reason", buffer_text(&reason));
    put_time(item, "since", view->since);
    put(item, "active", json_boolean(view->active));
    put(item, "removed", json_boolean(view->removed));
    put(item, "last_resort", json_boolean(view->last_resort));
    put(item, "demoted", demotion(&view->demotion));
    put_time(item, "last_heartbeat", view->last_heartbeat);
    put(item, "round_trip_ms",
        view->last_heartbeat == ROUTER_NEVER
            ? json_null()
            : json_real((double)view->round_trip / ROUTER_MILLISECOND));
    put(item, "heartbeats", heartbeats(view));
    put_id(item, "plugin_name", buffer_bytes(&replica->identity.name));
    put_id(item, "plugin_version", buffer_bytes(&replica->identity.version));
    put_id(item, "host_name", bytes_of(view->location->host));
    put_id(item, "place", bytes_of(view->location->place));
    put(item, "exporter", json_boolean(replica->is_exporter));
    put(item, "certificate_expires", json_from_time(replica->certificate_expiry * ROUTER_SECOND));
    put_number(item, "calls", view->attempts);
    buffer_free(&reason);
}

static void add_call(void *context, const struct router_call_view *call)
{
    struct list *list = context;
    const struct request *request = call->request;
    json_t *item = new_item(list);
    put_text(item, "method", request->method->name);
    put_id(item, "volume", call->volume);
    put_id(item, "node", call->node);
    audit_put_names(item, &list->core->auditor, call->volume, call->node);
    put_milliseconds(item, "age_ms", loop_now() - call->arrived);
    put_text(item, "replica", wording_replica(call->replica));
    put_number(item, "callers", call->callers);
    put(item, "replayed", json_boolean(call->replayed));
    put_text(item, "waiting_for", wording_wait(call->wait));
}

static void put_front(json_t *object, uint64_t life, bytes host)
{
    put(object, "front", exact_from_u64(life));
    put_id(object, "front_host", host);
}

static void add_fence(void *context, const struct router_fence_view *fence)
{
    struct list *list = context;
    json_t *item = new_item(list);
    put_text(item, "method", wording_attachment(fence->kind));
    put_id(item, "volume", fence->volume);
    put_id(item, "node", fence->node);
    audit_put_names(item, &list->core->auditor, fence->volume, fence->node);
    put_id(item, "replica", bytes_of(fence->route->replica));
    put_id(item, "replica_host", bytes_of(fence->route->at.host));
    put_front(item, fence->route->front, bytes_of(fence->route->front_host));
    put_id(item, "name", fence->name);
    put_text(item, "scope",
             fence->whole_volume || fence->kind == ROUTER_CREATE ? "volume" : "node");
    put(item, "in_doubt", json_boolean(fence->in_doubt));
    put(item, "let_go", json_boolean(fence->let_go));
    json_t *proofs = json_array();
    for (enum router_proof proof = 0; proof < ROUTER_PROOFS; proof++) {
        if (fence->proofs >> proof & 1)
            json_array_append_new(proofs, json_string(wording_proof(proof)));
    }
    put(item, "lifts_on", proofs);
    put_milliseconds(item, "age_ms", loop_now() - fence->since);
    if (fence->expires == ROUTER_NEVER)
        put(item, "expires_in_ms", json_null());
    else
        put_milliseconds(item, "expires_in_ms", fence->expires - loop_now());
}

static void add_suspect(void *context, const struct router_suspect_view *suspect)
{
    struct list *list = context;
    struct buffer command = {0};
    json_t *item = new_item(list);
    put_id(item, "volume", suspect->volume);
    put_id(item, "node", suspect->node);
    audit_put_names(item, &list->core->auditor, suspect->volume, suspect->node);
    bool is_running = suspect->running_since != ROUTER_NEVER;
    struct buffer cause = {0};
    buffer_add_text(&cause,
                    is_running ? "detach running, for " : wording_suspicion(suspect->cause));
    if (is_running)
        text_add_duration(&cause, loop_now() - suspect->running_since);
    put_text(item, "cause", buffer_text(&cause));
    buffer_free(&cause);
    put_text(item, "code", suspect->code && !is_running ? grpc_code_name(suspect->code) : NULL);
    put_id(item, "last_attached_to", suspect->attached_to);
    put_time(item, "since", suspect->since);
    put_front(item, suspect->route->front, bytes_of(suspect->route->front_host));
    if (!suspect->lacks_id && !is_running)
        remedy_add_own(&command, (struct remedy){list->core->options, "", suspect->volume},
                       "detach", suspect->detach_from);
    put_text(item, "command", command.size ? buffer_text(&command) : NULL);
    buffer_free(&command);
}

static void add_orphan(void *list, bytes volume, const json_t *orphan)
{
    json_t *item = new_item(list);
    put_id(item, "volume", volume);
    put_id(item, "name", json_text_at(orphan, "name"));
    put(item, "since", json_from_seconds(json_integer_at(orphan, "time")));
}

static json_t *outage_json(const struct core *core)
{
    struct router_outage outage = router_outage(core->router, loop_now());
    if (!outage.calls)
        return json_null();
    json_t *object = json_object();
    put_number(object, "calls", outage.calls);
    put_text(object, "code", grpc_code_name(outage.code));
    put_time(object, "since", outage.since);
    put_id(object, "node", outage.node);
    return object;
}

static void add_event(void *list, const struct recent_event *event)
{
    json_t *item = new_item(list);
    put_time(item, "time", event->time);
    put_text(item, "kind", event->kind);
    put_text(item, "text", event->text);
}

static void put_health(json_t *status, const struct core *core)
{
    struct buffer detail = {0}, summary = {0};
    const char *word = wording_health_word(wording_health(&detail, core));
    buffer_format(&summary, "%s: %s", word, buffer_text(&detail));
    put_text(status, "health", word);
    put_text(status, "health_detail", buffer_text(&detail));
    put_text(status, "summary", buffer_text(&summary));
    buffer_free(&detail);
    buffer_free(&summary);
}

static void put_ledger(json_t *status, const struct core *core)
{
    struct home_status ledger = home_status(&core->home);
    json_t *object = json_object();
    put_text(object, "home", ledger.kind);
    put_text(object, "name", ledger.name);
    put(object, "reachable", json_boolean(!ledger.problem));
    put_text(object, "problem", ledger.problem);
    put_text(object, "unshared", ledger.unshared);
    put_text(object, "proof_problem", ledger.place_problem);
    put_text(object, "history_problem", *core->history.problem ? core->history.problem : NULL);
    put_number(object, "open_rows", ledger.view.open_rows);
    put(object, "full", json_boolean(ledger.view.is_full));
    put(object, "slow", json_boolean(ledger.view.slow_write > 0));
    put(object, "older_format", json_boolean(ledger.view.is_older));
    put(status, "ledger", object);
}

static struct list *begin(struct list *list, json_t *status, const char *name)
{
    list->items = json_array();
    put(status, name, list->items);
    return list;
}

json_t *status_json(const struct core *core, bool uncut)
{
    size_t limit = uncut ? SIZE_MAX : STATUS_LIST_LIMIT;
    const struct router *router = core->router;
    const struct router_stats *stats = router_stats(router);
    json_t *status = json_object();
    put_text(status, "version", CSIMUX_VERSION);
    put_time(status, "time", loop_now());
    put_health(status, core);
    put_text(status, "bypassed", bypass_sign(core));
    const struct router_traits *traits = router_traits(router);
    bool spreads = core->options->router.policy == ROUTER_SPREAD && !traits->sticky;
    put_text(status, "policy", spreads ? "spread" : "active");
    put_id(status, "plugin", router_plugin(router));
    put(status, "driver_traits", traits_json(traits));
    put_milliseconds(status, "call_timeout_ms", traits->call_timeout);
    put_number(status, "uptime_seconds", (uint64_t)((loop_now() - core->started) / ROUTER_SECOND));
    put(status, "certificate_expires",
        json_from_time(core->transport.tls.own_expiry * ROUTER_SECOND));
    put_front(status, core->life, bytes_of(core->replicas.here.host));
    put_ledger(status, core);
    put(status, "audit",
        core->auditor.orchestrator ? troubles_audit_json(core, limit) : json_null());
    put(status, "failing", outage_json(core));
    put(status, "troubles", troubles_json(core));

    struct list list = {.core = core};
    router_each_replica(router, add_replica, begin(&list, status, "replicas"));
    router_each_call(router, limit, add_call, begin(&list, status, "calls"));
    put_number(status, "calls_total", stats->calls);
    put_number(status, "calls_held", stats->held);
    router_each_fence(router, limit, add_fence, begin(&list, status, "fences"));
    put_number(status, "fences_total", stats->fences);
    put_number(status, "fences_in_doubt", stats->fences_in_doubt);
    router_each_suspect(router, limit, add_suspect, begin(&list, status, "suspects"));
    put_number(status, "suspects_total", stats->suspects);
    put_number(status, "suspects_dropped", stats->suspects_dropped);
    history_each_orphan(&core->history, add_orphan, begin(&list, status, "orphans"));
    recent_each(&core->recent, limit, add_event, begin(&list, status, "events"));
    put_number(status, "events_total", recent_total(&core->recent));
    return status;
}

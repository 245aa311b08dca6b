#include "proxy/report/status_tables.h"

#include "proxy/base/text.h"
#include "proxy/core/dispatch.h"
#include "proxy/core/history.h"
#include "proxy/core/wording.h"
#include "proxy/net/tls.h"

enum {
    LONGEST_ID = 100,
    LONGEST_TEXT = 16 * 1024
};

static void end_cell(struct table *table)
{
    buffer_add_char(&table->cells, '\0');
}

static void text_cell(struct table *table, const char *text)
{
    text_add_plain(&table->cells, bytes_of(text && *text ? text : "-"), LONGEST_TEXT);
    end_cell(table);
}

static void id_cell(struct table *table, bytes id, const char *if_empty)
{
    if (!id.size) {
        text_cell(table, if_empty);
        return;
    }
    text_add_word(&table->cells, id, LONGEST_ID);
    end_cell(table);
}

static void duration_cell(struct table *table, router_time duration)
{
    text_add_duration(&table->cells, duration > 0 ? duration : 0);
    end_cell(table);
}

static void add_expiry(struct buffer *out, int64_t expiry)
{
    router_time left = expiry * ROUTER_SECOND - loop_wall_time(loop_now());
    buffer_add_text(out, left > 0 ? "certificate expires in " : "certificate expired");
    if (left > 0)
        text_add_duration(out, left);
}

static void add_replica(void *context, const struct router_replica_view *replica)
{
    struct tables *tables = context;
    struct table *table = &tables->each[TABLE_REPLICAS];
    struct buffer *cells = &table->cells;
    const struct link *link = replica->user;
    table->rows++;
    table->total++;
    buffer_format(cells, "%s%s%s", wording_state(replica->state),
                  replica->active ? " (active)" : "", replica->removed ? " (removed)" : "");
    end_cell(table);
    text_cell(table, link->endpoint.name);
    duration_cell(table, loop_now() - replica->since);
    for (size_t i = ROUTER_BEATS - tables->beats; i < ROUTER_BEATS; i++)
        buffer_add_char(cells, BEAT_MARKS[replica->beats[i]]);
    end_cell(table);
    if (replica->last_heartbeat == ROUTER_NEVER)
        text_cell(table, NULL);
    else
        duration_cell(table, replica->round_trip);
    id_cell(table, buffer_bytes(&link->identity.version), NULL);
    explain_reason(cells, replica);
    if (link->certificate_expiry) {
        buffer_add_text(cells, "; ");
        add_expiry(cells, link->certificate_expiry);
    }
    end_cell(table);
}

static void add_suspect(void *context, const struct router_suspect_view *suspect)
{
    struct table *table = context;
    table->rows++;
    id_cell(table, suspect->volume, NULL);
    id_cell(table, suspect->node, "(all)");
    id_cell(table, suspect->attached_to, "(unknown)");
    duration_cell(table, loop_now() - suspect->since);
    buffer_add_text(&table->cells, wording_suspicion(suspect->cause));
    if (suspect->code)
        buffer_format(&table->cells, ": %s", grpc_code_name(suspect->code));
    end_cell(table);
    if (!wording_detach_command(&table->cells, suspect))
        buffer_add_text(&table->cells, "(none: an id holds a NUL byte)");
    end_cell(table);
}

static void add_fence(void *context, const struct router_fence_view *fence)
{
    struct table *table = context;
    table->rows++;
    id_cell(table, fence->volume, NULL);
    id_cell(table, fence->node, "(all)");
    text_cell(table, wording_attachment(fence->kind));
    text_cell(table, wording_link(fence->replica));
    duration_cell(table, loop_now() - fence->since);
    duration_cell(table, fence->expires - loop_now());
}

static void add_call(void *context, const struct router_call_view *call)
{
    static const char *const waits[] = {
        [ROUTER_RUNNING] = "the driver's answer",
        [ROUTER_WAIT_QUEUE] = "an earlier call on the volume",
        [ROUTER_WAIT_STREAM] = "a free stream",
        [ROUTER_WAIT_PAUSE] = "word from other replicas",
        [ROUTER_WAIT_REPLICA] = "a live replica",
        [ROUTER_WAIT_FENCE] = "a fence to lift",
        [ROUTER_WAIT_RETRY] = "a retry after refusals",
        [ROUTER_WAIT_DOUBT] = "its silent replica, or a live one",
    };
    struct table *table = context;
    const struct request *request = call->request;
    table->rows++;
    text_cell(table, request->method->name);
    id_cell(table, call->volume, NULL);
    id_cell(table, call->node, NULL);
    duration_cell(table, loop_now() - call->arrived);
    buffer_format(&table->cells, "%zu", call->callers);
    end_cell(table);
    text_cell(table, wording_link(call->replica));
    text_cell(table, waits[call->wait]);
}

static void add_event(void *context, const struct history_event *event)
{
    struct table *table = context;
    table->rows++;
    duration_cell(table, loop_now() - event->time);
    text_cell(table, event->kind);
    text_cell(table, event->text);
}

/* Each heading ends with a bar. */
static struct table *begin(struct table *table, const char *title, const char *headings,
                           uint64_t total)
{
    *table = (struct table){.title = title, .total = total};
    for (const char *at = headings; *at; at++) {
        buffer_add_char(&table->cells, (char)(*at == '|' ? '\0' : *at));
        table->columns += *at == '|';
    }
    return table;
}

void tables_build(struct tables *tables, size_t max_rows, size_t beats)
{
    const struct router *router = driver_router();
    const struct router_stats *stats = router_stats(router);
    struct table *each = tables->each;
    tables->beats = beats;
    begin(&each[TABLE_REPLICAS], "Replicas", "STATE|REPLICA|FOR|HEARTBEATS|RTT|VERSION|REASON|", 0);
    router_each_replica(router, add_replica, tables);
    router_each_suspect(router, max_rows, add_suspect,
                        begin(&each[TABLE_SUSPECTS], "Suspect attachments",
                              "VOLUME|NODE|LAST SEEN ON|AGE|CAUSE|TO FREE IT, IF UNUSED THERE|",
                              stats->suspects));
    router_each_fence(router, max_rows, add_fence,
                      begin(&each[TABLE_FENCES], "Fences",
                            "VOLUME|NODE|CALL IN DOUBT|REPLICA|AGE|EXPIRES IN|", stats->fences));
    router_each_call(router, max_rows, add_call,
                     begin(&each[TABLE_CALLS], "Calls in flight",
                           "METHOD|VOLUME|NODE|AGE|CALLERS|REPLICA|WAITING FOR|", stats->calls));
    history_each(max_rows, add_event,
                 begin(&each[TABLE_EVENTS], "Recent events", "AGO|KIND|EVENT|", history_total()));
}

void tables_free(struct tables *tables)
{
    for (size_t i = 0; i < TABLES; i++)
        buffer_free(&tables->each[i].cells);
}

void tables_add_byline(struct buffer *out)
{
    bytes plugin = router_plugin(driver_router());
    buffer_add_text(out, "csimux " CSIMUX_VERSION);
    if (plugin.size) {
        buffer_add_text(out, ", serving ");
        text_add_word(out, plugin, LONGEST_ID);
    }
    if (tls_own_expiry()) {
        buffer_add_text(out, "; own ");
        add_expiry(out, tls_own_expiry());
    }
}

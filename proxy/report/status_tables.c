#include "proxy/report/status_tables.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"

enum {
    SHORT_LIFE = 6, /* digits of a front's id */
    LONGEST_ID = 100,
    LONGEST_TEXT = 16 * 1024
};
#define LONGEST_MILLISECONDS 1e15

/* One item of a list, on its way into a row. */
struct row {
    const json_t *item;
    int64_t now; /* by the clock of the csimux that wrote the status */
    struct cell *next;
};

enum tone status_tone(bytes word)
{
    static const struct {
        const char *word;
        enum tone tone;
    } tones[] = {{"healthy", TONE_GOOD},  {"live", TONE_GOOD},    {"good", TONE_GOOD},
                 {"degraded", TONE_WARN}, {"unready", TONE_WARN}, {"bad", TONE_WARN},
                 {"down", TONE_BAD},      {"silent", TONE_BAD},   {"missed", TONE_BAD}};
    for (size_t i = 0; i < COUNT_OF(tones); i++) {
        if (bytes_are(word, tones[i].word))
            return tones[i].tone;
    }
    return TONE_PLAIN;
}

enum tone status_beat(const json_t *beats, size_t before_latest)
{
    const char *word =
        json_string_value(json_array_get(beats, json_array_size(beats) - 1 - before_latest));
    return word ? status_tone(bytes_of(word)) : TONE_PLAIN;
}

static bool read_time(const json_t *object, const char *key, int64_t *time)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && text_to_time(text, time);
}

int64_t status_time(const json_t *status)
{
    int64_t now;
    return read_time(status, "time", &now) ? now : 0;
}

static struct cell *text_cell(struct row *row, const char *key, const char *if_none)
{
    bytes text = json_text_at(row->item, key);
    text_add_plain(&row->next->text, text.size ? text : bytes_of(if_none), LONGEST_TEXT);
    return row->next++;
}

static void id_cell(struct row *row, const char *key, const char *if_none)
{
    bytes id = json_text_at(row->item, key);
    if (id.size)
        text_add_utf8_word(&row->next++->text, id, LONGEST_ID);
    else
        buffer_add_text(&row->next++->text, if_none);
}

/* Adds the names that the item has to the cell before, in brackets. */
static void add_names(struct row *row, const char *first_key, const char *second_key)
{
    struct buffer *out = &row->next[-1].text;
    bytes first = json_text_at(row->item, first_key), second = json_text_at(row->item, second_key);
    if (!first.size && !second.size)
        return;
    buffer_add_text(out, " (");
    text_add_plain(out, first, LONGEST_ID);
    buffer_add_text(out, first.size && second.size ? ", " : "");
    text_add_plain(out, second, LONGEST_ID);
    buffer_add_char(out, ')');
}

static void volume_cell(struct row *row)
{
    id_cell(row, "volume", "-");
    add_names(row, "volume_name", "claim_name");
}

static void node_cell(struct row *row, const char *if_none)
{
    id_cell(row, "node", if_none);
    /* A job is worth showing. A VolumeAttachment's name is only a digest. */
    add_names(row, "node_name", json_text_at(row->item, "claim_name").size ? "" : "claimed_by");
}

static void milliseconds_cell(struct row *row, const char *key)
{
    const json_t *value = json_object_get(row->item, key);
    double milliseconds = json_number_value(value);
    if (json_is_number(value) && milliseconds >= 0 && milliseconds < LONGEST_MILLISECONDS)
        text_add_duration(&row->next++->text, (router_time)(milliseconds * ROUTER_MILLISECOND));
    else
        buffer_add_text(&row->next++->text, "-");
}

static void age_cell(struct row *row, const char *key)
{
    int64_t then;
    if (read_time(row->item, key, &then))
        text_add_duration(&row->next++->text, row->now > then ? row->now - then : 0);
    else
        buffer_add_text(&row->next++->text, "-");
}

static void add_expiry(struct buffer *out, const char *lead, const json_t *object, int64_t now)
{
    int64_t expiry;
    if (!read_time(object, "certificate_expires", &expiry))
        return;
    buffer_format(out, "%scertificate %s", lead, expiry > now ? "expires in " : "expired");
    if (expiry > now)
        text_add_duration(out, expiry - now);
}

static void fill_replica(struct row *row)
{
    struct cell *state = text_cell(row, "state", "-");
    state->tone = status_tone(json_text_at(row->item, "state"));
    if (json_is_true(json_object_get(row->item, "active")))
        buffer_add_text(&state->text, " (active)");
    if (json_is_true(json_object_get(row->item, "removed")))
        buffer_add_text(&state->text, " (removed)");
    if (json_is_true(json_object_get(row->item, "last_resort")))
        buffer_add_text(&state->text, " (last resort)");
    bytes demotion = json_text_at(json_object_get(row->item, "demoted"), "reason");
    if (demotion.data) {
        buffer_add_text(&state->text, " (demoted)");
        state->tone = state->tone == TONE_GOOD ? TONE_WARN : state->tone;
    }
    struct cell *endpoint = text_cell(row, "endpoint", "-");
    if (json_is_true(json_object_get(row->item, "exporter"))) {
        bytes host = json_text_at(row->item, "host_name");
        buffer_add_text(&endpoint->text, host.size ? " on " : "");
        text_add_plain(&endpoint->text, host, LONGEST_ID);
    }
    age_cell(row, "since");
    row->next++->beats = json_object_get(row->item, "heartbeats");
    milliseconds_cell(row, "round_trip_ms");
    id_cell(row, "plugin_version", "-");
    struct buffer *reason = &text_cell(row, "reason", "-")->text;
    buffer_add_text(reason, demotion.data ? "; ranks last: " : "");
    text_add_plain(reason, demotion, LONGEST_TEXT);
    add_expiry(reason, "; ", row->item, row->now);
}

static void front_cell(struct row *row)
{
    bytes life = json_text_at(row->item, "front");
    struct cell *cell = text_cell(row, "front_host", "-");
    buffer_add_text(&cell->text, life.size ? "/" : "");
    text_add_plain(&cell->text, (bytes){life.data, life.size < SHORT_LIFE ? life.size : SHORT_LIFE},
                   SHORT_LIFE);
}

/* `words` pairs each word of the JSON with what to show for it. An unknown one is shown as it is.
 */
static void add_meaning(struct buffer *out, const json_t *value, const char *const words[][2],
                        size_t count)
{
    bytes word = {(const uint8_t *)json_string_value(value), json_string_length(value)};
    size_t i = 0;
    while (i < count && !bytes_are(word, words[i][0]))
        i++;
    text_add_plain(out, i < count ? bytes_of(words[i][1]) : word, LONGEST_ID);
}

static void proofs_cell(struct row *row)
{
    static const char *const proofs[][2] = {
        {"answer", "its answer"},
        {"replica_ended", "the replica's end"},
        {"exporter", "its exporter's word"},
        {"same_call", "the same call's success"},
        {"awake", "the replica being seen awake"},
        {"settled", "--settle-time"},
        {"orchestrator", "the end of its pod or allocation"},
        {"front", "its front's word"},
        {"unfence", "csimux unfence"},
    };
    const json_t *list = json_object_get(row->item, "lifts_on");
    for (size_t i = 0; i < json_array_size(list) && i < 2 * COUNT_OF(proofs); i++) {
        buffer_add_text(&row->next->text, i ? ", " : "");
        add_meaning(&row->next->text, json_array_get(list, i), proofs, COUNT_OF(proofs));
    }
    row->next++;
}

static void fill_suspect(struct row *row)
{
    volume_cell(row);
    node_cell(row, "(all)");
    id_cell(row, "last_attached_to", "(unknown)");
    age_cell(row, "since");
    front_cell(row);
    struct cell *cause = text_cell(row, "cause", "-");
    bytes code = json_text_at(row->item, "code");
    buffer_add_text(&cause->text, code.size ? ": " : "");
    text_add_plain(&cause->text, code, LONGEST_ID);
    text_cell(row, "command", "-")->is_command = true;
}

static void fill_orphan(struct row *row)
{
    id_cell(row, "volume", "-");
    age_cell(row, "since");
    id_cell(row, "name", "-");
}

static void fill_finding(struct row *row)
{
    text_cell(row, "kind", "-")->tone = TONE_WARN;
    volume_cell(row);
    node_cell(row, "(unknown)");
    text_cell(row, "evidence", "-");
    text_cell(row, "command", "-")->is_command = true;
}

static void fill_fence(struct row *row)
{
    volume_cell(row);
    node_cell(row, "(all)");
    struct cell *call = text_cell(row, "method", "-");
    if (json_is_false(json_object_get(row->item, "in_doubt")))
        buffer_add_text(&call->text, " (running)");
    if (json_is_true(json_object_get(row->item, "let_go")))
        buffer_add_text(&call->text, " (settling)");
    struct cell *replica = text_cell(row, "replica", "-");
    bytes host = json_text_at(row->item, "replica_host");
    buffer_add_text(&replica->text, host.size ? " on " : "");
    text_add_plain(&replica->text, host, LONGEST_ID);
    front_cell(row);
    milliseconds_cell(row, "age_ms");
    if (json_is_null(json_object_get(row->item, "expires_in_ms")))
        text_cell(row, "expires_in_ms", "never");
    else
        milliseconds_cell(row, "expires_in_ms");
    proofs_cell(row);
}

static void wait_cell(struct row *row)
{
    static const char *const waits[][2] = {
        {"queue", "an earlier call on the volume"},
        {"node", "an earlier call on the node"},
        {"stream", "a free stream"},
        {"replica", "a live replica"},
        {"fence", "a fence to lift"},
        {"retry", "its next try"},
        {"doubt", "its silent replica, or a live one"},
        {"ledger", "the ledger's store"},
        {"repair", "the repair of its volume"},
        {"room", "room in the ledger"},
    };
    const json_t *wait = json_object_get(row->item, "waiting_for");
    if (json_is_string(wait))
        add_meaning(&row->next++->text, wait, waits, COUNT_OF(waits));
    else
        buffer_add_text(&row->next++->text, "the driver's answer");
}

static void fill_call(struct row *row)
{
    text_cell(row, "method", "-");
    volume_cell(row);
    node_cell(row, "-");
    milliseconds_cell(row, "age_ms");
    buffer_format(&row->next++->text, "%lld", (long long)json_integer_at(row->item, "callers"));
    text_cell(row, "replica", "-");
    wait_cell(row);
}

static void fill_event(struct row *row)
{
    age_cell(row, "time");
    text_cell(row, "kind", "-");
    text_cell(row, "text", "-");
}

static const struct layout {
    const char *title, *list, *total; /* a list with no total is never cut */
    void (*fill)(struct row *row);
    const char *headings[MAX_COLUMNS];
    const char *within; /* the object that has the list, if not the status itself */
} LAYOUTS[STATUS_TABLES] = {
    {"Replicas",
     "replicas",
     NULL,
     fill_replica,
     {"STATE", "REPLICA", "FOR", "HEARTBEATS", "RTT", "VERSION", "REASON"},
     NULL},
    {"Audit findings",
     "findings",
     "findings_total",
     fill_finding,
     {"KIND", "VOLUME", "NODE", "EVIDENCE", "TO MEND IT"},
     "audit"},
    {"Suspect attachments",
     "suspects",
     "suspects_total",
     fill_suspect,
     {"VOLUME", "NODE", "LAST SEEN ON", "AGE", "FRONT", "CAUSE", "TO FREE IT, IF UNUSED THERE"},
     NULL},
    {"Disks created after their callers had gone",
     "orphans",
     NULL,
     fill_orphan,
     {"VOLUME", "AGE", "NAME"},
     NULL},
    {"Fences",
     "fences",
     "fences_total",
     fill_fence,
     {"VOLUME", "NODE", "CALL IN DOUBT", "REPLICA", "FRONT", "AGE", "EXPIRES IN", "LIFTS ON"},
     NULL},
    {"Calls in flight",
     "calls",
     "calls_total",
     fill_call,
     {"METHOD", "VOLUME", "NODE", "AGE", "CALLERS", "REPLICA", "WAITING FOR"},
     NULL},
    {"Recent events", "events", "events_total", fill_event, {"AGO", "KIND", "EVENT"}, NULL},
};

static struct table build(const struct layout *layout, const json_t *status, size_t max_rows)
{
    const json_t *holder = layout->within ? json_object_get(status, layout->within) : status;
    const json_t *list = json_object_get(holder, layout->list);
    struct table table = {.title = layout->title,
                          .is_optional = layout->within || layout->fill == fill_orphan,
                          .rows = json_array_size(list)};
    if (layout->total) {
        table.total = (uint64_t)json_integer_at(holder, layout->total);
        table.rows = table.rows < max_rows ? table.rows : max_rows;
    }
    table.cells = memory_zeroed((table.rows + 1) * sizeof *table.cells);
    for (; table.columns < MAX_COLUMNS && layout->headings[table.columns]; table.columns++)
        buffer_add_text(&table.cells[0][table.columns].text, layout->headings[table.columns]);
    int64_t now = status_time(status);
    for (size_t i = 0; i < table.rows; i++)
        layout->fill(&(struct row){json_array_get(list, i), now, table.cells[i + 1]});
    return table;
}

void status_tables_build(struct table tables[STATUS_TABLES], const json_t *status, size_t max_rows)
{
    for (size_t i = 0; i < STATUS_TABLES; i++)
        tables[i] = build(&LAYOUTS[i], status, max_rows);
}

void status_tables_free(struct table tables[STATUS_TABLES])
{
    for (struct table *table = tables; table < tables + STATUS_TABLES; table++) {
        for (size_t i = 0; i < (table->rows + 1) * MAX_COLUMNS; i++)
            buffer_free(&table->cells[i / MAX_COLUMNS][i % MAX_COLUMNS].text);
        free(table->cells);
    }
}

void status_add_byline(struct buffer *out, const json_t *status)
{
    bytes plugin = json_text_at(status, "plugin");
    buffer_add_text(out, "csimux ");
    text_add_plain(out, json_text_at(status, "version"), LONGEST_ID);
    if (plugin.size) {
        buffer_add_text(out, ", serving ");
        text_add_utf8_word(out, plugin, LONGEST_ID);
    }
    const json_t *traits = json_object_get(status, "driver_traits");
    for (size_t i = 0; i < json_array_size(traits) && i < MAX_COLUMNS; i++) {
        buffer_add_text(out, i ? ", " : " (");
        add_meaning(out, json_array_get(traits, i), NULL, 0);
    }
    buffer_add_text(out, json_array_size(traits) ? ")" : "");
    add_expiry(out, "; own ", status, status_time(status));
}

enum tone status_add_ledger(struct buffer *out, const json_t *status)
{
    const json_t *ledger = json_object_get(status, "ledger");
    bytes name = json_text_at(ledger, "name"), problem = json_text_at(ledger, "problem");
    struct cell front = {0};
    front_cell(&(struct row){.item = status, .next = &front});
    buffer_format(out, "front %s; ledger: ", buffer_text(&front.text));
    buffer_free(&front.text);
    text_add_plain(out, json_text_at(ledger, "home"), LONGEST_ID);
    buffer_add_text(out, name.size ? " " : "");
    text_add_plain(out, name, LONGEST_TEXT);
    buffer_add_text(out, problem.size ? ", which cannot be used: "
                         : name.size  ? ", reachable"
                                      : "");
    text_add_plain(out, problem, LONGEST_TEXT);
    bytes no_proof = json_text_at(ledger, "proof_problem");
    buffer_add_text(out, no_proof.size ? "; cannot tell whether a replica has ended: " : "");
    text_add_plain(out, no_proof, LONGEST_TEXT);
    bytes no_history = json_text_at(ledger, "history_problem");
    buffer_add_text(out, no_history.size ? "; history is not kept: " : "");
    text_add_plain(out, no_history, LONGEST_TEXT);
    bytes unshared = json_text_at(ledger, "unshared");
    buffer_add_text(out, unshared.size ? "; not shared with other fronts: " : "");
    text_add_plain(out, unshared, LONGEST_TEXT);
    return problem.size ? TONE_BAD : no_proof.size || unshared.size ? TONE_WARN : TONE_PLAIN;
}

enum tone status_add_audit(struct buffer *out, const json_t *status)
{
    const json_t *audit = json_object_get(status, "audit");
    int64_t ended, now = status_time(status);
    if (!json_is_object(audit))
        return TONE_PLAIN;
    buffer_add_text(out, "audit");
    if (read_time(audit, "ended", &ended)) {
        buffer_add_text(out, ", ");
        text_add_duration(out, now > ended ? now - ended : 0);
        buffer_add_text(out, " ago");
    }
    buffer_add_text(out, ": ");
    text_add_plain(out, json_text_at(audit, "summary"), LONGEST_TEXT);
    return json_integer_at(audit, "findings_total") ? TONE_WARN : TONE_PLAIN;
}

#include "proxy/core/history.h"

#include "proxy/base/log.h"
#include "proxy/base/random.h"
#include "proxy/store/state/history_record.h"
#include "proxy/wire/exact_json.h"

#include <stdio.h>

#define FILE_NAME "history"
#define LATER_VERSION "it was written by a later csimux"
#define TIME_FOR_COMPANY ROUTER_SECOND
#define WRITE_GAP (5 * ROUTER_SECOND)
#define RETRY_GAP (60 * ROUTER_SECOND)
enum {
    LONGEST_TEXT = 200,
    LONGEST_NAME = 320,
    LATELY_SECONDS = 600,
    REREADS = 2 /* after another's audit, whose findings may be written a gap later */
};

static struct orchestrator *store_of(const struct history *history)
{
    return history->auditor->orchestrator;
}

static void look_in(struct history *history, router_time delay)
{
    loop_set_timer(history->timer, delay > 0 ? delay : 0);
}

static void review(struct history *history)
{
    if (history->is_busy)
        return;
    if (history->wants_read)
        look_in(history, 0);
    else if (history->has_news)
        look_in(history, history->write_at - loop_now());
    else if (history->rereads)
        look_in(history, history->rereads == REREADS ? TIME_FOR_COMPANY : 2 * WRITE_GAP);
}

static void note_news(struct history *history)
{
    if (history->has_news)
        return;
    history->has_news = true;
    if (history->write_at < loop_now() + TIME_FOR_COMPANY)
        history->write_at = loop_now() + TIME_FOR_COMPANY;
    review(history);
}

static void encode_file(struct buffer *out, const void *history)
{
    history_record_encode(out, ((const struct history *)history)->known, HISTORY_MAX_SIZE);
}

static json_t *take_news(struct history *history)
{
    json_t *news = history->news;
    history->news = history_record_new();
    history->has_news = false;
    history->write_at = loop_now() + WRITE_GAP;
    return news;
}

/* A write always follows a read. */
static void on_due(evutil_socket_t fd, short events, void *context)
{
    struct history *history = context;
    history->rereads -= history->rereads && !history->wants_read;
    history->wants_read = false;
    if (store_of(history)) {
        history->is_busy = true;
        orchestrator_read_history(store_of(history));
    } else {
        json_decref(take_news(history));
        saved_file_changed(&history->file);
    }
}

static void end_turn(struct history *history, const char *problem, router_time pause)
{
    if (history->writing) {
        history_record_merge(history->writing, history->news);
        json_decref(history->news);
        history->news = history->writing;
        history->writing = NULL;
        history->has_news = true;
    }
    if (problem && strcmp(problem, history->problem) != 0)
        log_line(LOG_WARN, "history not shared", LOG_TEXT("reason", problem));
    if (problem)
        snprintf(history->problem, sizeof history->problem, "%s", problem);
    if (pause)
        history->write_at = loop_now() + pause;
    history->is_busy = false;
    review(history);
}

static void clear_if_registered(void *context, bytes volume, const json_t *orphan)
{
    struct history *history = context;
    if (cluster_find_volume(auditor_cluster(history->auditor), volume))
        history_clear_orphan(history, volume);
}

static void take_known(struct history *history, json_t *record)
{
    history_record_merge(record, history->news);
    json_decref(history->known);
    history->known = record;
    size_t orphans = 0;
    const char *id;
    json_t *entry;
    json_object_foreach (json_object_get(record, "volumes"), id, entry)
        orphans += json_is_object(json_object_get(entry, "orphan"));
    history->has_orphans = orphans > 0;
    history_each_orphan(history, clear_if_registered, history);
}

static void on_failed(void *context, const char *reason)
{
    struct history *history = context;
    end_turn(history, reason, RETRY_GAP);
    history->was_read(history->context);
}

static void write_known(struct history *history)
{
    struct buffer text = {0};
    size_t room = orchestrator_room(history->auditor->options->orchestrator.kind).size;
    history->writing = take_news(history);
    history_record_encode(&text, history->known, room < HISTORY_MAX_SIZE ? room : HISTORY_MAX_SIZE);
    orchestrator_write_history(store_of(history), buffer_bytes(&text));
    buffer_free(&text);
}

static void on_loaded(void *context, const bytes *text)
{
    struct history *history = context;
    json_t *record = text ? history_record_decode(*text) : history_record_new();
    if (!record) {
        on_failed(history, LATER_VERSION);
        return;
    }
    take_known(history, record);
    if (!history->has_news)
        *history->problem = '\0';
    if (history->has_news && loop_now() >= history->write_at)
        write_known(history);
    else
        end_turn(history, NULL, 0);
    history->was_read(history->context);
}

static void on_saved(void *context)
{
    struct history *history = context;
    json_decref(history->writing);
    history->writing = NULL;
    *history->problem = '\0';
    end_turn(history, NULL, 0);
}

static void on_conflict(void *history)
{
    end_turn(history, NULL, 1 + (router_time)(random_id() % TIME_FOR_COMPANY));
}

static void load_file(struct history *history, const char *directory)
{
    struct buffer path = {0}, text = {0};
    buffer_format(&path, "%s/" FILE_NAME, directory);
    buffer_read_file(&text, buffer_text(&path), HISTORY_MAX_SIZE);
    json_t *record = history_record_decode(buffer_bytes(&text));
    if (record) {
        take_known(history, record);
        history->file = (struct saved_file){directory, FILE_NAME, encode_file, .subject = history};
    } else {
        snprintf(history->problem, sizeof history->problem, LATER_VERSION);
    }
    buffer_free(&path);
    buffer_free(&text);
}

void history_start(struct history *history, const char *directory)
{
    history->known = history_record_new();
    history->news = history_record_new();
    history->timer = loop_new_timer(on_due, history);
    if (directory)
        load_file(history, directory);
}

void history_share(struct history *history)
{
    static const struct orchestrator_events events = {on_loaded, on_saved, on_conflict, on_failed,
                                                      NULL};
    orchestrator_keep_history(store_of(history), &events, history);
    history->file.directory = NULL;
    json_decref(history->news);
    history->news = json_deep_copy(history->known);
    history->has_news = json_object_size(json_object_get(history->news, "volumes")) > 0;
    review(history);
}

void history_stop(struct history *history)
{
    if (history->has_news)
        saved_file_changed(&history->file);
    saved_file_close(&history->file);
    if (history->timer)
        event_free(history->timer);
    json_decref(history->known);
    json_decref(history->news);
    json_decref(history->writing);
}

void history_before_wait(struct history *history)
{
    uint64_t audits = store_of(history) ? router_stats(history->auditor->router)->others_audits : 0;
    if (audits <= history->others_audits)
        return;
    history->others_audits = audits;
    bool is_first_due = history->rereads == REREADS;
    history->rereads = REREADS;
    if (!is_first_due)
        review(history);
}

bool history_refresh(struct history *history)
{
    history->wants_read = store_of(history) != NULL;
    review(history);
    return history->wants_read;
}

bool history_flush(struct history *history)
{
    if (!history->is_flushing)
        *history->problem = '\0'; /* for one more try */
    history->is_flushing = true;
    if (!store_of(history) || *history->problem)
        return false;
    if (history->has_news && history->write_at > loop_now()) {
        history->write_at = loop_now();
        review(history);
    }
    return history->has_news || history->writing;
}

/* Takes `change`, which has the form of a volume's entry. */
static void note(struct history *history, bytes volume, json_t *change)
{
    struct known_names names = auditor_names(history->auditor, volume, (bytes){0});
    if (names.volume.size)
        json_object_set_new(change, "name", json_from_text(names.volume, LONGEST_NAME));
    if (names.claim.size)
        json_object_set_new(change, "claim_name", json_from_text(names.claim, LONGEST_NAME));
    if (history->known && volume.size && volume.size <= ROUTER_MAX_REMEMBERED_ID) {
        history_entry_merge(history_record_touch(history->known, volume), change);
        history_entry_merge(history_record_touch(history->news, volume), change);
        note_news(history);
    }
    json_decref(change);
}

static json_int_t seconds_now(void)
{
    return loop_wall_time(loop_now()) / ROUTER_SECOND;
}

void history_note(struct history *history, const char *kind, bytes volume, bytes node,
                  const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    bytes name = auditor_names(history->auditor, volume, node).node;
    note(history, volume,
         json_pack("{s[{sI ss so* so si so}]}", "events", "time", seconds_now(), "kind", kind,
                   "node", node.size ? json_from_text(name.size ? name : node, LONGEST_NAME) : NULL,
                   "text", json_from_text(buffer_bytes(&text), LONGEST_TEXT), "count", 1,
                   "front_host", json_from_text(bytes_of(history->host), LONGEST_NAME)));
    buffer_free(&text);
}

void history_note_audit(struct history *history, json_t *audit)
{
    json_object_set(history->known, "audit", audit);
    json_object_set_new(history->news, "audit", audit);
    history_each_orphan(history, clear_if_registered, history);
    note_news(history);
}

void history_note_orphan(struct history *history, bytes volume, bytes name)
{
    history->has_orphans = true;
    note(history, volume,
         json_pack("{s{so sI}}", "orphan", "name", json_from_text(name, LONGEST_NAME), "time",
                   seconds_now()));
}

bool history_clear_orphan(struct history *history, bytes volume)
{
    bool is_orphan = history->has_orphans &&
                     json_is_object(json_object_get(history_of(history, volume), "orphan"));
    if (is_orphan)
        note(history, volume, json_pack("{sb}", "orphan", false));
    return is_orphan;
}

const json_t *history_of(const struct history *history, bytes volume)
{
    return history_record_find(history->known, volume);
}

const json_t *history_open_fault(const struct history *history, bytes volume)
{
    bool has_any = json_object_size(json_object_get(history->known, "volumes")) > 0;
    const json_t *events = has_any ? json_object_get(history_of(history, volume), "events") : NULL;
    for (size_t i = json_array_size(events); i--;) {
        const json_t *event = json_array_get(events, i);
        bytes kind = json_text_at(event, "kind");
        if (bytes_are(kind, "recovery") ||
            json_integer_at(event, "time") <= seconds_now() - LATELY_SECONDS)
            break;
        if (bytes_are(kind, "fault") && json_object_get(event, "node"))
            return event;
    }
    return NULL;
}

static bool add_id(struct buffer *out, const char *key)
{
    json_t *text = json_string(key);
    bool is_readable = exact_to_bytes(text, out) && out->size;
    json_decref(text);
    return is_readable;
}

/* On a copy, since a visit may note something. */
void history_each_orphan(const struct history *history,
                         void (*visit)(void *, bytes volume, const json_t *orphan), void *context)
{
    json_t *volumes =
               history->has_orphans ? json_copy(json_object_get(history->known, "volumes")) : NULL,
           *entry;
    const char *key;
    json_object_foreach (volumes, key, entry) {
        struct buffer id = {0};
        const json_t *orphan = json_object_get(entry, "orphan");
        if (json_is_object(orphan) && add_id(&id, key))
            visit(context, buffer_bytes(&id), orphan);
        buffer_free(&id);
    }
    json_decref(volumes);
}

static bool find_name(const struct history *history, bytes name, struct buffer *volume)
{
    const char *key, *newest = NULL;
    json_t *entry;
    json_object_foreach (json_object_get(history->known, "volumes"), key, entry) {
        if (bytes_same(json_text_at(entry, "name"), name) ||
            bytes_same(json_text_at(entry, "claim_name"), name) ||
            bytes_same(json_text_at(json_object_get(entry, "orphan"), "name"), name))
            newest = key;
    }
    return newest && add_id(volume, newest);
}

void history_resolve_name(const struct history *history, struct buffer *word)
{
    struct buffer id = {0};
    if (history_of(history, buffer_bytes(word)))
        return;
    auditor_find_name(history->auditor, buffer_bytes(word), &id);
    if (!id.size && !find_name(history, buffer_bytes(word), &id)) {
        buffer_free(&id);
        return;
    }
    buffer_free(word);
    *word = id;
}

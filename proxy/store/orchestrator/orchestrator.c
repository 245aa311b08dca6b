#include "proxy/store/orchestrator/orchestrator.h"

#include "proxy/base/memory.h"
#include "proxy/store/orchestrator/kubernetes.h"
#include "proxy/store/orchestrator/kubernetes_events.h"
#include "proxy/store/orchestrator/kubernetes_survey.h"
#include "proxy/store/orchestrator/nomad.h"
#include "proxy/store/orchestrator/nomad_survey.h"
#include "proxy/store/orchestrator/surveyor.h"

#include <stdio.h>
#include <sys/queue.h>

/* Each is one request, and so the API bounds them. */
struct question {
    LIST_ENTRY(question) in_orchestrator;
    struct orchestrator *orchestrator;
    char *place;
};

struct record {
    struct orchestrator *orchestrator;
    enum api_lane lane;
    const struct orchestrator_events *events;
    void *context;
    struct record_address address;
    json_t *object; /* as last loaded or saved; NULL if there was none */
    bool is_kept_out;
};

/* An event is the last use of this in its function, so that its receiver may close it. */
struct orchestrator {
    const struct dialect *dialect;
    const struct orchestrator_settings *settings;
    const struct endpoint *dns_server;
    struct api_settings api_settings;
    struct api *api;
    bool is_configured;
    struct record ledger, history;
    char record_name[sizeof(struct record_address)];
    void (*lost_nodes_listed)(void *context, const json_t *nodes);
    void *lost_nodes_context;
    LIST_HEAD(, question) questions;
    struct surveyor *surveyor;
    struct kubernetes_events *kubernetes_events;
};

/* A Nomad variable holds 64 KiB, and a ConfigMap 1 MiB. */
struct orchestrator_room orchestrator_room(enum orchestrator_kind kind)
{
    return kind == ORCHESTRATOR_NOMAD ? (struct orchestrator_room){1500, 63 * 1024}
                                      : (struct orchestrator_room){10000, 512 * 1024};
}

static void show_name(struct orchestrator *orchestrator)
{
    struct record_address address = orchestrator->ledger.address;
    bool qualified = orchestrator->dialect->shows_namespace && *address.namespace;
    snprintf(orchestrator->record_name, sizeof orchestrator->record_name, "%s%s%s",
             qualified ? address.namespace : "", qualified ? "/" : "", address.name);
}

/* A name that the record has got meanwhile stays. */
static bool configure(struct orchestrator *orchestrator, struct buffer *error)
{
    struct api_settings *api = &orchestrator->api_settings;
    struct record_address address = {0};
    *api = (struct api_settings){0};
    orchestrator->is_configured =
        orchestrator->dialect->configure(orchestrator->settings, api, &address, error) &&
        api_open(orchestrator->api, api, orchestrator->dns_server, error);
    if (!*address.name)
        memcpy(address.name, orchestrator->ledger.address.name, sizeof address.name);
    orchestrator->ledger.address = address;
    show_name(orchestrator);
    return orchestrator->is_configured;
}

struct orchestrator *orchestrator_open(const struct orchestrator_settings *settings,
                                       const struct endpoint *dns_server,
                                       const struct orchestrator_events *events, void *context,
                                       struct buffer *error)
{
    struct orchestrator *orchestrator = memory_allocate(sizeof *orchestrator);
    *orchestrator = (struct orchestrator){
        .dialect = settings->kind == ORCHESTRATOR_NOMAD ? &NOMAD_DIALECT : &KUBERNETES_DIALECT,
        .ledger = {orchestrator, API_LANE_RECORD, events, .context = context},
        .settings = settings,
        .dns_server = dns_server,
        .api = api_new()};
    orchestrator->surveyor = surveyor_new(orchestrator->api);
    if (settings->kind != ORCHESTRATOR_NOMAD)
        orchestrator->kubernetes_events = kubernetes_events_new(orchestrator->api);
    size_t size_before = error->size;
    if (!configure(orchestrator, error) && !settings->is_auto) {
        orchestrator_close(orchestrator);
        return NULL;
    }
    error->size = size_before;
    if (settings->plugin_id)
        orchestrator_name_after(orchestrator, bytes_of(settings->plugin_id));
    return orchestrator;
}

void orchestrator_close(struct orchestrator *orchestrator)
{
    if (!orchestrator)
        return;
    api_close(orchestrator->api);
    surveyor_free(orchestrator->surveyor);
    kubernetes_events_free(orchestrator->kubernetes_events);
    for (struct question *question = LIST_FIRST(&orchestrator->questions), *next; question;
         question = next) {
        next = LIST_NEXT(question, in_orchestrator);
        free(question->place);
        free(question);
    }
    json_decref(orchestrator->ledger.object);
    json_decref(orchestrator->history.object);
    free(orchestrator);
}

const char *orchestrator_record_name(const struct orchestrator *orchestrator)
{
    return orchestrator->ledger.address.name[0] ? orchestrator->record_name : NULL;
}

void orchestrator_name_after(struct orchestrator *orchestrator, bytes plugin)
{
    if (orchestrator_record_name(orchestrator))
        return;
    struct buffer name = {0};
    orchestrator->dialect->add_default_name(&name, plugin);
    snprintf(orchestrator->ledger.address.name, sizeof orchestrator->ledger.address.name, "%s",
             buffer_text(&name));
    buffer_free(&name);
    show_name(orchestrator);
}

static void hold(struct record *record, json_t *object)
{
    json_decref(record->object);
    record->object = json_incref(object);
}

static void fail(struct record *record, const struct api_answer *answer, struct buffer *reason)
{
    record->is_kept_out =
        !record->orchestrator->is_configured || answer->status == 401 || answer->status == 403;
    record->events->failed(record->context, buffer_text(reason));
}

bool orchestrator_is_kept_out(const struct orchestrator *orchestrator)
{
    return orchestrator->ledger.is_kept_out;
}

static void on_read(void *context, const struct api_answer *answer)
{
    struct record *record = context;
    const struct dialect *dialect = record->orchestrator->dialect;
    struct buffer reason = {0};
    enum record_outcome outcome = dialect->judge_read(&record->address, answer, &reason);
    if (outcome == RECORD_FAILED) {
        fail(record, answer, &reason);
    } else {
        hold(record, outcome == RECORD_HELD ? answer->json : NULL);
        bytes text = dialect->record_in(record->object);
        record->events->loaded(record->context, text.data ? &text : NULL);
    }
    buffer_free(&reason);
}

static void read_record(struct record *record)
{
    struct orchestrator *orchestrator = record->orchestrator;
    struct buffer error = {0};
    if (orchestrator->is_configured || configure(orchestrator, &error)) {
        struct api_request request = orchestrator->dialect->read(&record->address);
        api_send(orchestrator->api, record->lane, &request, on_read, record);
    } else {
        api_refuse(orchestrator->api, buffer_text(&error), on_read, record);
    }
    buffer_free(&error);
}

static void on_written(void *context, const struct api_answer *answer)
{
    struct record *record = context;
    struct buffer reason = {0};
    switch (record->orchestrator->dialect->judge_write(&record->address, record->object, answer,
                                                       &reason)) {
    case RECORD_HELD:
        hold(record, answer->json);
        record->events->saved(record->context);
        break;
    case RECORD_CONFLICT:
        record->events->conflict(record->context);
        break;
    default:
        fail(record, answer, &reason);
    }
    buffer_free(&reason);
}

static void write_record(struct record *record, bytes text)
{
    const struct orchestrator *orchestrator = record->orchestrator;
    if (text.size == 0 || text.size > orchestrator_room(orchestrator->dialect->kind).size) {
        api_refuse(orchestrator->api, "the record would be too large, until some fences lift",
                   on_written, record);
        return;
    }
    struct api_request request =
        orchestrator->dialect->write(&record->address, record->object, text);
    api_send(orchestrator->api, record->lane, &request, on_written, record);
}

void orchestrator_read(struct orchestrator *orchestrator)
{
    read_record(&orchestrator->ledger);
}

void orchestrator_write(struct orchestrator *orchestrator, bytes record)
{
    write_record(&orchestrator->ledger, record);
}

void orchestrator_keep_history(struct orchestrator *orchestrator,
                               const struct orchestrator_events *events, void *context)
{
    orchestrator->history =
        (struct record){orchestrator, API_LANE_HISTORY, events, .context = context};
}

void orchestrator_read_history(struct orchestrator *orchestrator)
{
    struct record *history = &orchestrator->history;
    const char *suffix = orchestrator->dialect->history_suffix;
    history->address = orchestrator->ledger.address;
    size_t size = strlen(history->address.name);
    if (!size || size + strlen(suffix) >= sizeof history->address.name) {
        api_refuse(orchestrator->api,
                   size ? "the ledger's name is too long to name it after"
                        : "its name waits for the plugin's",
                   on_read, history);
        return;
    }
    memcpy(history->address.name + size, suffix, strlen(suffix) + 1);
    read_record(history);
}

void orchestrator_write_history(struct orchestrator *orchestrator, bytes record)
{
    write_record(&orchestrator->history, record);
}

static void on_lost_nodes(void *context, const struct api_answer *answer)
{
    const struct orchestrator *orchestrator = context;
    orchestrator->lost_nodes_listed(orchestrator->lost_nodes_context,
                                    answer->status == 200 ? answer->json : NULL);
}

bool orchestrator_ask_lost_nodes(struct orchestrator *orchestrator,
                                 void (*answered)(void *context, const json_t *nodes),
                                 void *context)
{
    if (!orchestrator->dialect->ask_lost_nodes)
        return false;
    orchestrator->lost_nodes_listed = answered;
    orchestrator->lost_nodes_context = context;
    struct api_request request =
        orchestrator->dialect->ask_lost_nodes(&orchestrator->ledger.address);
    api_send(orchestrator->api, API_LANE_EVENTS, &request, on_lost_nodes, orchestrator);
    return true;
}

/* Takes `problem`. */
static void conclude(struct question *question, enum router_place verdict, struct buffer *problem)
{
    struct orchestrator *orchestrator = question->orchestrator;
    LIST_REMOVE(question, in_orchestrator);
    orchestrator->ledger.events->place(orchestrator->ledger.context, question->place, verdict,
                                       problem->size ? buffer_text(problem) : NULL);
    buffer_free(problem);
    free(question->place);
    free(question);
}

static void on_node(void *context, const struct api_answer *answer)
{
    struct question *question = context;
    struct buffer problem = {0};
    bool is_gone = question->orchestrator->dialect->node_is_gone(answer, &problem);
    conclude(question, is_gone ? ROUTER_PLACE_ENDED : ROUTER_PLACE_PRESENT, &problem);
}

static void on_place(void *context, const struct api_answer *answer)
{
    struct question *question = context;
    struct orchestrator *orchestrator = question->orchestrator;
    const struct dialect *dialect = orchestrator->dialect;
    struct place place = place_parse(question->place);
    struct buffer problem = {0};
    enum router_place verdict = dialect->judge_place(&place, answer, &problem);
    bytes node = verdict == ROUTER_PLACE_PRESENT && dialect->node_in_doubt
                     ? dialect->node_in_doubt(answer)
                     : (bytes){0};
    if (!node.size) {
        conclude(question, verdict, &problem);
        return;
    }
    struct api_request request = dialect->ask_node(&orchestrator->ledger.address, node);
    api_send(orchestrator->api, API_LANE_QUESTIONS, &request, on_node, question);
}

void orchestrator_ask_place(struct orchestrator *orchestrator, const char *place)
{
    struct question *question = memory_allocate(sizeof *question);
    *question = (struct question){.orchestrator = orchestrator, .place = memory_copy_text(place)};
    LIST_INSERT_HEAD(&orchestrator->questions, question, in_orchestrator);
    struct place parts = place_parse(place);
    if (parts.kind != orchestrator->dialect->kind) {
        api_refuse(orchestrator->api, "that is no place of this orchestrator's", on_place,
                   question);
        return;
    }
    struct api_request request =
        orchestrator->dialect->ask_place(&orchestrator->ledger.address, &parts);
    api_send(orchestrator->api, API_LANE_QUESTIONS, &request, on_place, question);
}

struct survey *orchestrator_new_survey(const struct orchestrator *orchestrator,
                                       struct survey_subject subject)
{
    const char *plugin_id = orchestrator->settings->plugin_id;
    subject.plugin_id = bytes_of(plugin_id ? plugin_id : "");
    subject.region = bytes_of(orchestrator->ledger.address.region);
    bool is_nomad = orchestrator->dialect->kind == ORCHESTRATOR_NOMAD;
    return survey_new(is_nomad ? &NOMAD_SURVEY : &KUBERNETES_SURVEY, subject);
}

struct surveyor *orchestrator_surveyor(struct orchestrator *orchestrator)
{
    return orchestrator->surveyor;
}

struct kubernetes_events *orchestrator_kubernetes_events(struct orchestrator *orchestrator)
{
    return orchestrator->kubernetes_events;
}

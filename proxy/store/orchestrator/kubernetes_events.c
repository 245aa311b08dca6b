#include "proxy/store/orchestrator/kubernetes_events.h"

#include "proxy/base/log.h"
#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/store/orchestrator/kubernetes.h"
#include "proxy/store/orchestrator/names.h"

enum {
    MAX_MESSAGE = 1000
};

/* Each is one request, and so the API bounds them. */
struct posting {
    LIST_ENTRY(posting) in_events;
    struct api *api;
    json_t *event;
};

struct kubernetes_events {
    struct api *api;
    LIST_HEAD(, posting) postings;
};

struct kubernetes_events *kubernetes_events_new(struct api *api)
{
    struct kubernetes_events *events = memory_zeroed(sizeof *events);
    events->api = api;
    return events;
}

static void free_posting(struct posting *posting)
{
    LIST_REMOVE(posting, in_events);
    json_decref(posting->event);
    free(posting);
}

void kubernetes_events_free(struct kubernetes_events *events)
{
    if (!events)
        return;
    for (struct posting *posting = LIST_FIRST(&events->postings), *next; posting; posting = next) {
        next = LIST_NEXT(posting, in_events);
        free_posting(posting);
    }
    free(events);
}

static void log_failure(bytes volume_name, const char *problem)
{
    log_line(LOG_WARN, "cannot post an Event", LOG_BYTES("volume_name", volume_name),
             LOG_TEXT("error", problem));
}

static void on_posted(void *context, const struct api_answer *answer)
{
    struct posting *posting = context;
    if (answer->status != 201) {
        struct buffer problem = {0};
        if (kubernetes_explain(answer, &problem))
            buffer_add_text(&problem,
                            "\"create\" on the resource \"events\" in namespace \"default\"");
        log_failure(json_text_at(json_object_get(posting->event, "involvedObject"), "name"),
                    buffer_text(&problem));
        buffer_free(&problem);
    }
    free_posting(posting);
}

/* `kubectl describe` shows only the Events that have the object's uid. Others are still listed. */
void kubernetes_event_take_uid(json_t *event, const struct api_answer *answer)
{
    const json_t *volume = json_array_get(json_object_get(answer->json, "items"), 0);
    json_t *uid = json_object_get(json_object_get(volume, "metadata"), "uid");
    if (json_is_string(uid))
        json_object_set(json_object_get(event, "involvedObject"), "uid", uid);
}

static void on_volume(void *context, const struct api_answer *answer)
{
    struct posting *posting = context;
    kubernetes_event_take_uid(posting->event, answer);
    /* Events about what has no namespace belong in this one. */
    struct api_request request = {.method = "POST", .body = json_incref(posting->event)};
    buffer_add_text(&request.target, "/api/v1/namespaces/default/events");
    api_send(posting->api, API_LANE_EVENTS, &request, on_posted, posting);
}

json_t *kubernetes_event_new(bytes volume_name, enum kubernetes_event what, const char *text)
{
    static const char *const reasons[] = {[KUBERNETES_EVENT_REPAIRED] = "AttachmentRepaired",
                                          [KUBERNETES_EVENT_NOT_REPAIRED] =
                                              "AttachmentRepairFailed",
                                          [KUBERNETES_EVENT_FENCED] = "VolumeFenced"};
    json_t *now = json_from_time(loop_wall_time(loop_now()));
    return json_pack(
        "{ss ss s{ss} s{ss ss so} ss ss so s{ss} ss sO so si}", "apiVersion", "v1", "kind", "Event",
        "metadata", "generateName", "csimux-", "involvedObject", "apiVersion", "v1", "kind",
        "PersistentVolume", "name", json_from_text(volume_name, SIZE_MAX), "type",
        what == KUBERNETES_EVENT_REPAIRED ? "Normal" : "Warning", "reason", reasons[what],
        "message", json_from_text(bytes_of(text), MAX_MESSAGE), "source", "component", "csimux",
        "reportingComponent", "csimux", "firstTimestamp", now, "lastTimestamp", now, "count", 1);
}

void kubernetes_events_post(struct kubernetes_events *events, bytes volume_name,
                            enum kubernetes_event what, const char *text)
{
    if (!name_is_kubernetes_object(volume_name)) {
        log_failure(volume_name, "that is no PersistentVolume's name");
        return;
    }
    struct posting *posting = memory_allocate(sizeof *posting);
    *posting = (struct posting){.api = events->api,
                                .event = kubernetes_event_new(volume_name, what, text)};
    LIST_INSERT_HEAD(&events->postings, posting, in_events);
    /* A list, so as to need no verb that the audit does not. */
    struct api_request request = {.method = "GET"};
    buffer_format(&request.target, "/api/v1/persistentvolumes?fieldSelector=metadata.name%%3D%.*s",
                  (int)volume_name.size, volume_name.data);
    api_send(events->api, API_LANE_EVENTS, &request, on_volume, posting);
}

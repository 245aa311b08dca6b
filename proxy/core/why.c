#include "proxy/core/why.h"

#include "proxy/base/memory.h"
#include "proxy/core/clients/answer.h"
#include "proxy/core/explanation.h"
#include "proxy/wire/control.h"

/* Listing a cloud can take a minute, which is worth it only if the verdict may rest on that. */
#define SHORT_WAIT (500 * ROUTER_MILLISECOND)
#define LONG_WAIT (60 * ROUTER_SECOND)
enum {
    MAX_WHYS = 64
};

struct why {
    LIST_ENTRY(why) in_core;
    struct core *core;
    struct client_stream *stream; /* NULL once the operator has left, or has been answered */
    struct buffer volume;         /* as given, and then its id */
    struct inventory *inventory;
    const char *problem; /* with that */
    bool awaits_history, awaits_claims, awaits_driver;
    router_time asked_driver_at;
    struct event *timer;
};

static void release(struct why *why)
{
    if (why->stream)
        why->stream->awaited_at = NULL;
    LIST_REMOVE(why, in_core);
    why->core->why_count--;
    inventory_free(why->inventory);
    event_free(why->timer);
    buffer_free(&why->volume);
    free(why);
}

/* Returns false if it had better wait for the driver. */
static bool answer(struct why *why, const struct audit_sight *sight, bool may_wait)
{
    struct verdict_question question = {buffer_bytes(&why->volume),
                                        inventory_cluster(why->inventory), .sight = sight};
    struct verdict verdict = explanation_judge(why->core, &question);
    if (may_wait && verdict.rests_on_driver)
        return false;
    struct client_stream *stream = why->stream;
    why->stream = NULL;
    stream->awaited_at = NULL;
    answer_without_report(
        stream, control_new_reply(explanation_json(why->core, &question, &verdict, why->problem)));
    return true;
}

static void on_sight(void *context, const struct audit_sight *sight)
{
    struct why *why = context;
    if (why->stream)
        answer(why, sight, false);
    release(why);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    struct why *why = context;
    if (why->stream && !answer(why, NULL, loop_now() - why->asked_driver_at < LONG_WAIT))
        loop_set_timer(why->timer, LONG_WAIT);
}

static void resolve_name(struct why *why)
{
    const struct cluster *cluster = inventory_cluster(why->inventory);
    if (!cluster || !cluster->volume_count) {
        history_resolve_name(&why->core->history, &why->volume);
        return;
    }
    why->volume.size = 0;
    buffer_add(&why->volume, cluster->volumes->id.data, cluster->volumes->id.size);
}

static void advance(struct why *why)
{
    if (why->awaits_history || why->awaits_claims || why->awaits_driver)
        return;
    resolve_name(why);
    if (!why->stream || !router_stats(why->core->router)->usable) {
        on_sight(why, NULL);
        return;
    }
    bytes volume = buffer_bytes(&why->volume);
    why->awaits_driver = true;
    why->asked_driver_at = loop_now();
    loop_set_timer(why->timer, SHORT_WAIT);
    driver_query_start(&why->core->queries, &volume, 1, on_sight, why);
}

static void on_inventory(void *context, struct inventory *inventory, const char *problem)
{
    struct why *why = context;
    why->problem = problem;
    why->awaits_claims = false;
    advance(why);
}

void whys_take_history(void *context)
{
    const struct core *core = context;
    for (struct why *why = LIST_FIRST(&core->whys), *next; why; why = next) {
        next = LIST_NEXT(why, in_core);
        why->awaits_history = false;
        advance(why);
    }
}

bool why_start(struct core *core, struct client_stream *stream)
{
    if (core->why_count == MAX_WHYS) {
        client_stream_refuse(stream, GRPC_UNAVAILABLE, "overloaded: 64 others are asking why");
        return true;
    }
    struct why *why = memory_allocate(sizeof *why);
    *why = (struct why){.core = core, .timer = loop_new_timer(on_timer, why)};
    LIST_INSERT_HEAD(&core->whys, why, in_core);
    core->why_count++;
    struct buffer node = {0};
    bool is_readable = control_read_subject(stream->request, &why->volume, &node);
    buffer_free(&node);
    if (!is_readable) {
        release(why);
        return false;
    }
    why->stream = stream;
    stream->awaited_at = &why->stream;
    client_stream_stop_reading(stream);
    why->awaits_history = history_refresh(&core->history);
    why->awaits_claims = core->auditor.orchestrator != NULL;
    if (why->awaits_claims)
        why->inventory = inventory_find(core->auditor.orchestrator, router_plugin(core->router),
                                        buffer_bytes(&why->volume), on_inventory, why);
    advance(why);
    return true;
}

void whys_free(struct core *core)
{
    for (struct why *why = LIST_FIRST(&core->whys), *next; why; why = next) {
        next = LIST_NEXT(why, in_core);
        release(why);
    }
}

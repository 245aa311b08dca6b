#include "proxy/core/auditor.h"

#include "proxy/base/memory.h"
#include "proxy/config/secrets.h"
#include "proxy/core/audit_json.h"
#include "proxy/core/clients/answer.h"
#include "proxy/core/repair_log.h"
#include "proxy/core/replicas/attempt.h"
#include "proxy/store/state/leads_file.h"
#include "proxy/wire/control.h"
#include "proxy/wire/headers.h"

#define SHORTEST_SAVE_GAP (50 * ROUTER_MILLISECOND)
#define SAVE_RETRY_GAP ROUTER_SECOND
enum {
    MAX_WAITERS = 64,
    SAVE_GAP_FACTOR = 100, /* saving takes at most a hundredth of the time */
};

/* One that the router has asked. */
struct audit_question {
    LIST_ENTRY(audit_question) in_auditor;
    struct auditor *auditor;
    uint64_t number;
    bool is_of_all;
    struct inventory *reread; /* of an audit's second pass, until the driver has answered */
};

struct audit_waiter {
    LIST_ENTRY(audit_waiter) in_auditor;
    struct client_stream *stream; /* NULL once the operator has left */
    uint64_t audits;
};

static struct audit_question *question_new(struct core *core, uint64_t number, bytes volume)
{
    struct audit_question *question = memory_allocate(sizeof *question);
    *question = (struct audit_question){
        .auditor = &core->auditor, .number = number, .is_of_all = !volume.size};
    LIST_INSERT_HEAD(&core->auditor.questions, question, in_auditor);
    return question;
}

static void question_free(struct audit_question *question)
{
    LIST_REMOVE(question, in_auditor);
    inventory_free(question->reread);
    free(question);
}

static void on_inventory(void *context, struct inventory *inventory, const char *problem)
{
    struct audit_question *question = context;
    struct auditor *auditor = question->auditor;
    struct inventory *spent = inventory;
    if (router_audit_is_confirming(auditor->core->router, question->number)) {
        spent = NULL;
        question->reread = inventory;
    } else if (inventory && question->is_of_all) {
        spent = auditor->inventory;
        auditor->inventory = inventory;
    }
    loop_refresh_clock();
    router_cluster_read(auditor->core->router, loop_now(), question->number,
                        inventory ? inventory_cluster(inventory) : NULL, problem);
    inventory_free(spent);
    question_free(question);
}

static bool is_candidate(const void *router, bytes volume)
{
    return router_audit_is_candidate(router, volume);
}

static void read_cluster(void *context, uint64_t number, bytes volume)
{
    struct core *core = context;
    struct orchestrator *orchestrator = core->ledger.orchestrator;
    if (!orchestrator)
        return;
    struct audit_question *question = question_new(core, number, volume);
    bytes plugin = router_plugin(core->router);
    if (router_audit_is_confirming(core->router, number))
        inventory_read_some(orchestrator, plugin, (struct sieve){is_candidate, core->router},
                            on_inventory, question);
    else
        inventory_read(orchestrator, plugin, volume, on_inventory, question);
}

static void on_sight(void *context, const struct audit_sight *sight)
{
    struct audit_question *question = context;
    router_driver_told(question->auditor->core->router, loop_now(), question->number, sight);
    question_free(question);
}

/* The router asks the driver as it is given the cluster, so the question before is still there. */
static struct inventory *take_reread(struct auditor *auditor, uint64_t number)
{
    struct audit_question *before;
    LIST_FOREACH (before, &auditor->questions, in_auditor) {
        if (before->number == number) {
            struct inventory *reread = before->reread;
            before->reread = NULL;
            return reread;
        }
    }
    return NULL;
}

static void ask_driver(void *context, uint64_t number, bytes volume)
{
    struct core *core = context;
    struct inventory *reread = take_reread(&core->auditor, number);
    struct audit_question *question = question_new(core, number, volume);
    question->reread = reread;
    driver_query_start(&core->queries, volume,
                       reread ? inventory_cluster(reread) : auditor_cluster(&core->auditor),
                       on_sight, question);
}

/* Read for each repair, so that rotated secrets are used. */
static bool load_secrets(struct auditor *auditor, struct buffer *error)
{
    const char *path = auditor->core->options->secrets_file;
    struct buffer fresh = {0};
    bool loaded = !path || secrets_read(&fresh, path, buffer_read_file, error);
    buffer_free(loaded ? &auditor->secrets : &fresh);
    if (loaded)
        auditor->secrets = fresh;
    return loaded;
}

static void make_detach(void *context, struct router_request *routed, void *user)
{
    struct core *core = context;
    const struct request *publish = user;
    struct request *request = routed->user = request_new(&csi_methods[CSI_UNPUBLISH]);
    struct buffer secrets = {0}, error = {0};
    if (publish) {
        csi_read_publish_secrets(bytes_after(buffer_bytes(&publish->body), GRPC_PREFIX_SIZE),
                                 &secrets);
        bytes authorization = headers_find(&publish->headers, "authorization");
        if (authorization.data)
            headers_add(&request->headers,
                        (struct header){bytes_of("authorization"), authorization, true});
    }
    if (!secrets.size && !load_secrets(&core->auditor, &error))
        log_repeating(LOG_ERROR, "secrets not loaded; the old ones stay in force",
                      LOG_TEXT("reason", buffer_text(&error)));
    csi_write_unpublish(&request->body, routed->volume, routed->node,
                        secrets.size ? &secrets : &core->auditor.secrets);
    buffer_free(&secrets);
    buffer_free(&error);

    buffer_add(&request->keys, routed->volume.data, routed->volume.size);
    buffer_add(&request->keys, routed->node.data, routed->node.size);
    routed->volume.data = request->keys.data;
    routed->node.data = request->keys.data + routed->volume.size;
    request->complete = true;
    request_recharge(request);
}

static void keep_refusal(void *context, void *request, void *attempt)
{
    ((struct request *)request)->refusal = reply_hold(attempt_reply(attempt));
}

static void answer_refusal(void *context, void *stream, void *request)
{
    answer_with(stream, ((struct request *)request)->refusal);
}

static void release_waiter(struct auditor *auditor, struct audit_waiter *waiter)
{
    if (waiter->stream)
        waiter->stream->awaited_at = NULL;
    LIST_REMOVE(waiter, in_auditor);
    auditor->waiter_count--;
    free(waiter);
}

static void on_audited(void *context)
{
    struct core *core = context;
    repair_log_audit(core);
    uint64_t audits = router_audit_view(core->router).audits;
    struct reply *reply = NULL;
    for (struct audit_waiter *waiter = LIST_FIRST(&core->auditor.waiters), *next; waiter;
         waiter = next) {
        next = LIST_NEXT(waiter, in_auditor);
        if (waiter->audits > audits)
            continue;
        if (waiter->stream) {
            reply = reply ? reply : control_new_reply(audit_json(core, SIZE_MAX));
            answer_with(waiter->stream, reply);
        }
        release_waiter(&core->auditor, waiter);
    }
    reply_drop(reply);
}

void auditor_answer(struct core *core, struct client_stream *stream)
{
    struct auditor *auditor = &core->auditor;
    if (!auditor->core) {
        client_stream_refuse(stream, GRPC_FAILED_PRECONDITION,
                             "an audit needs the csimux that serves there to have --orchestrator");
    } else if (auditor->waiter_count == MAX_WAITERS) {
        client_stream_refuse(stream, GRPC_UNAVAILABLE,
                             "overloaded: 64 others are waiting for an audit");
    } else {
        struct audit_waiter *waiter = memory_allocate(sizeof *waiter);
        *waiter = (struct audit_waiter){.stream = stream,
                                        .audits = router_audit_now(core->router, loop_now())};
        stream->awaited_at = &waiter->stream;
        client_stream_stop_reading(stream);
        LIST_INSERT_HEAD(&auditor->waiters, waiter, in_auditor);
        auditor->waiter_count++;
    }
}

static bool has_unsaved_leads(const struct auditor *auditor)
{
    return auditor->save &&
           router_stats(auditor->core->router)->lead_changes != auditor->saved_changes;
}

static void save_leads(evutil_socket_t fd, short events, void *context)
{
    struct auditor *auditor = context;
    const struct core *core = auditor->core;
    loop_refresh_clock();
    router_time began = loop_now();
    bool saved = leads_file_save(core->options->state_dir, core->router);
    loop_refresh_clock();
    auditor->save_gap = saved ? SAVE_GAP_FACTOR * (loop_now() - began) : SAVE_RETRY_GAP;
    if (saved)
        auditor->saved_changes = router_stats(core->router)->lead_changes;
}

void auditor_before_wait(struct auditor *auditor)
{
    if (has_unsaved_leads(auditor) && !evtimer_pending(auditor->save, NULL))
        loop_set_timer(auditor->save, SHORTEST_SAVE_GAP + auditor->save_gap);
}

bool auditor_start(struct core *core, struct buffer *error)
{
    static const struct audit_actions actions = {
        .read_cluster = read_cluster,
        .ask_driver = ask_driver,
        .make_detach = make_detach,
        .keep_refusal = keep_refusal,
        .answer_refusal = answer_refusal,
        .audited = on_audited,
        .repair_ended = repair_log_ended,
    };
    const struct options *options = core->options;
    struct auditor *auditor = &core->auditor;
    if (!core->ledger.orchestrator)
        return true;
    auditor->core = core;
    router_audit_start(core->router, loop_now(), &options->audit, &actions);
    if (options->state_dir) {
        leads_file_load(options->state_dir, core->router);
        auditor->saved_changes = router_stats(core->router)->lead_changes;
        auditor->save = loop_new_timer(save_leads, auditor);
    }
    return options->audit.mode == AUDIT_REPAIR_OFF || load_secrets(auditor, error);
}

void auditor_stop(struct auditor *auditor)
{
    if (has_unsaved_leads(auditor))
        save_leads(-1, 0, auditor);
    if (auditor->save)
        event_free(auditor->save);
    for (struct audit_waiter *waiter = LIST_FIRST(&auditor->waiters), *next; waiter;
         waiter = next) {
        next = LIST_NEXT(waiter, in_auditor);
        release_waiter(auditor, waiter);
    }
}

void auditor_free(struct auditor *auditor)
{
    for (struct audit_question *question = LIST_FIRST(&auditor->questions), *next; question;
         question = next) {
        next = LIST_NEXT(question, in_auditor);
        question_free(question);
    }
    inventory_free(auditor->inventory);
    buffer_free(&auditor->secrets);
}

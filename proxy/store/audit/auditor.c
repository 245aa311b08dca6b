#include "proxy/store/audit/auditor.h"

#include "proxy/base/log.h"
#include "proxy/base/memory.h"
#include "proxy/config/secrets.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"

#include <unistd.h>

/* One that the router has asked. */
struct audit_question {
    LIST_ENTRY(audit_question) in_auditor;
    struct auditor *auditor;
    uint64_t number;
    bool is_of_all;
    struct inventory *reading;
    struct inventory *reread; /* of an audit's second pass, until the driver has answered */
};

static struct audit_question *question_new(struct auditor *auditor, uint64_t number, bytes volume)
{
    struct audit_question *question = memory_allocate(sizeof *question);
    *question =
        (struct audit_question){.auditor = auditor, .number = number, .is_of_all = !volume.size};
    LIST_INSERT_HEAD(&auditor->questions, question, in_auditor);
    return question;
}

static void question_free(struct audit_question *question)
{
    LIST_REMOVE(question, in_auditor);
    inventory_free(question->reading);
    inventory_free(question->reread);
    free(question);
}

static void on_inventory(void *context, struct inventory *inventory, const char *problem)
{
    struct audit_question *question = context;
    struct auditor *auditor = question->auditor;
    struct inventory *spent = inventory;
    question->reading = NULL;
    if (router_audit_is_confirming(auditor->router, question->number)) {
        spent = NULL;
        question->reread = inventory;
    } else if (!problem && question->is_of_all) {
        spent = auditor->inventory;
        auditor->inventory = inventory;
    }
    loop_refresh_clock();
    router_cluster_read(auditor->router, loop_now(), question->number, inventory_cluster(inventory),
                        problem);
    inventory_free(spent);
    question_free(question);
}

void auditor_read_cluster(struct auditor *auditor, uint64_t number, bytes volume)
{
    struct orchestrator *orchestrator = auditor->orchestrator;
    if (!orchestrator)
        return;
    struct audit_question *question = question_new(auditor, number, volume);
    bytes plugin = router_plugin(auditor->router);
    struct cluster_scope scope = {volume.size ? CLUSTER_SOME : CLUSTER_ALL, &volume, !!volume.size};
    struct buffer ids = {0};
    if (router_audit_is_confirming(auditor->router, number)) {
        const struct cluster *cluster = auditor_cluster(auditor);
        for (size_t i = 0; i < cluster->volume_count; i++) {
            if (router_audit_is_candidate(auditor->router, cluster->volumes[i].id))
                buffer_add(&ids, &cluster->volumes[i].id, sizeof(bytes));
        }
        scope = (struct cluster_scope){CLUSTER_SOME, (bytes *)ids.data, ids.size / sizeof(bytes)};
    }
    question->reading = inventory_read(orchestrator, plugin, &scope, on_inventory, question);
    buffer_free(&ids);
}

static void on_sight(void *context, const struct audit_sight *sight)
{
    struct audit_question *question = context;
    router_driver_told(question->auditor->router, loop_now(), question->number, sight);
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

void auditor_ask_driver(struct auditor *auditor, uint64_t number, bytes volume)
{
    struct inventory *reread = take_reread(auditor, number);
    struct audit_question *question = question_new(auditor, number, volume);
    question->reread = reread;
    driver_query_start(auditor->queries, volume,
                       reread ? inventory_cluster(reread) : auditor_cluster(auditor), on_sight,
                       question);
}

/* Read for each repair, so that rotated secrets are used. */
static bool load_secrets(struct auditor *auditor, struct buffer *error)
{
    const char *path = auditor->options->secrets_file;
    struct buffer fresh = {0};
    bool loaded = !path || secrets_read(&fresh, path, buffer_read_file, error);
    buffer_free(loaded ? &auditor->secrets : &fresh);
    if (loaded)
        auditor->secrets = fresh;
    return loaded;
}

void auditor_make_detach(struct auditor *auditor, struct router_request *routed,
                         const struct request *publish)
{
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
    if (!secrets.size && routed->is_repair && !load_secrets(auditor, &error))
        log_repeating(LOG_ERROR, "secrets not loaded; the old ones stay in force",
                      LOG_TEXT("reason", buffer_text(&error)));
    csi_write_unpublish(&request->body, routed->volume, routed->node,
                        secrets.size ? &secrets : &auditor->secrets);
    buffer_free(&secrets);
    buffer_free(&error);

    buffer_add(&request->keys, routed->volume.data, routed->volume.size);
    buffer_add(&request->keys, routed->node.data, routed->node.size);
    routed->volume.data = request->keys.data;
    routed->node.data = request->keys.data + routed->volume.size;
    request->complete = true;
    request_recharge(request);
}

bool auditor_open(struct auditor *auditor, const char *directory, struct buffer *error)
{
    if (directory && access(directory, W_OK) == 0) /* or the ledger's file has said why not */
        leads_saver_start(&auditor->leads, directory, auditor->router);
    return auditor->options->audit.mode == AUDIT_REPAIR_OFF || load_secrets(auditor, error);
}

const struct cluster *auditor_cluster(const struct auditor *auditor)
{
    return auditor->inventory ? inventory_cluster(auditor->inventory) : NULL;
}

void auditor_free(struct auditor *auditor)
{
    for (struct audit_question *question = LIST_FIRST(&auditor->questions), *next; question;
         question = next) {
        next = LIST_NEXT(question, in_auditor);
        question_free(question);
    }
    inventory_free(auditor->inventory);
    fence_events_free(auditor->fence_events);
    buffer_free(&auditor->secrets);
}

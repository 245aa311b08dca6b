#include "proxy/store/audit/auditor.h"

#include "proxy/base/log.h"
#include "proxy/base/memory.h"
#include "proxy/config/secrets.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"

#include <unistd.h>

/* One that the router has asked. That about the cluster lasts until the router forgets it. */
struct audit_question {
    LIST_ENTRY(audit_question) in_auditor;
    struct auditor *auditor;
    uint64_t number;
    struct inventory *inventory; /* NULL in one for the driver */
};

static struct audit_question *question_new(struct auditor *auditor, uint64_t number)
{
    struct audit_question *question = memory_allocate(sizeof *question);
    *question = (struct audit_question){.auditor = auditor, .number = number};
    LIST_INSERT_HEAD(&auditor->questions, question, in_auditor);
    return question;
}

static void question_free(struct audit_question *question)
{
    LIST_REMOVE(question, in_auditor);
    inventory_free(question->inventory);
    free(question);
}

static void on_inventory(void *context, struct inventory *inventory, const char *problem)
{
    const struct audit_question *question = context;
    loop_refresh_clock();
    router_cluster_read(question->auditor->router, loop_now(), question->number,
                        inventory_cluster(inventory), problem);
}

void auditor_read_cluster(struct auditor *auditor, uint64_t number,
                          const struct cluster_scope *scope)
{
    if (!auditor->orchestrator)
        return;
    struct audit_question *question = question_new(auditor, number);
    question->inventory = inventory_read(auditor->orchestrator, router_plugin(auditor->router),
                                         scope, on_inventory, question);
}

void auditor_forget_cluster(struct auditor *auditor, uint64_t number)
{
    struct audit_question *question = LIST_FIRST(&auditor->questions);
    while (question && (question->number != number || !question->inventory))
        question = LIST_NEXT(question, in_auditor);
    if (question)
        question_free(question);
}

static void on_sight(void *context, const struct audit_sight *sight)
{
    struct audit_question *question = context;
    router_driver_told(question->auditor->router, loop_now(), question->number, sight);
    question_free(question);
}

void auditor_ask_driver(struct auditor *auditor, uint64_t number, const bytes *volumes,
                        size_t count)
{
    driver_query_start(auditor->queries, volumes, count, on_sight, question_new(auditor, number));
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
    return auditor->orchestrator ? router_audit_view(auditor->router).cluster : NULL;
}

struct known_names auditor_names(const struct auditor *auditor, bytes volume_id, bytes node_id)
{
    const struct cluster *cluster = auditor_cluster(auditor);
    const struct cluster_volume *volume = cluster_find_volume(cluster, volume_id);
    const struct cluster_claim *claim = node_id.size ? cluster_find_claim(volume, node_id) : NULL;
    const struct cluster_node *node =
        node_id.size && !claim ? cluster_find_node(cluster, node_id) : NULL;
    struct known_names names = {.node = log_unless_empty(claim  ? claim->node_name
                                                         : node ? node->name
                                                                : (bytes){0})};
    if (volume) {
        names.volume = log_unless_empty(volume->name);
        names.claim = log_unless_empty(volume->claim_name);
    }
    return names;
}

void auditor_find_name(const struct auditor *auditor, bytes name, struct buffer *id)
{
    const struct cluster *cluster = auditor_cluster(auditor);
    const struct cluster_volume *found = NULL;
    size_t count = 0;
    for (size_t i = 0; cluster && i < cluster->volume_count; i++) {
        if (bytes_same(cluster->volumes[i].name, name) ||
            bytes_same(cluster->volumes[i].claim_name, name)) {
            found = &cluster->volumes[i];
            count++;
        }
    }
    if (count == 1 && !cluster_find_volume(cluster, name))
        buffer_add(id, found->id.data, found->id.size);
}

void auditor_free(struct auditor *auditor)
{
    for (struct audit_question *question = LIST_FIRST(&auditor->questions), *next; question;
         question = next) {
        next = LIST_NEXT(question, in_auditor);
        question_free(question);
    }
    fence_events_free(auditor->fence_events);
    buffer_free(&auditor->secrets);
}

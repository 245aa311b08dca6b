#include "proxy/core/control.h"

#include "proxy/base/memory.h"
#include "proxy/core/auditor.h"
#include "proxy/core/clients/answer.h"
#include "proxy/core/look.h"
#include "proxy/core/why.h"
#include "proxy/wire/control.h"
#include "routing/repair/detach.h"

/* First the router's fences, and then those that each exporter has set for itself. */
struct unfencing {
    struct client_stream *stream; /* NULL once the operator has left */
    bool from_front, dismisses;
    struct buffer volume, node;
    struct control_unfenced result;
    size_t awaited;
};

static void finish(struct unfencing *unfencing, const char *problem)
{
    struct client_stream *stream = unfencing->stream;
    if (stream)
        stream->awaited_at = NULL;
    if (stream && problem && !unfencing->result.is_unshared)
        client_stream_refuse(stream, GRPC_FAILED_PRECONDITION, "the ledger cannot be used: %s",
                             problem);
    else if (stream)
        answer_without_report(stream, control_unfence_answer(unfencing->result));
    buffer_free(&unfencing->volume);
    buffer_free(&unfencing->node);
    free(unfencing);
}

static void on_exporter_answered(void *context, const struct reply *reply)
{
    struct unfencing *unfencing = context;
    struct control_unfenced result;
    if (reply && control_read_unfenced(reply, &result))
        unfencing->result.lifted += result.lifted;
    else
        unfencing->result.exporters_unreached++;
    if (--unfencing->awaited == 0)
        finish(unfencing, NULL);
}

static bool ask_exporter(struct unfencing *unfencing, struct replica *replica)
{
    return exporter_call_start(&replica->exporter_calls, replica->current,
                               control_subject_request(CONTROL_UNFENCE,
                                                       buffer_bytes(&unfencing->volume),
                                                       buffer_bytes(&unfencing->node)),
                               on_exporter_answered, unfencing);
}

void control_unfenced(void *context, void *user, size_t lifted, const char *problem)
{
    struct core *core = context;
    struct unfencing *unfencing = user;
    bytes volume = buffer_bytes(&unfencing->volume), node = buffer_bytes(&unfencing->node);
    lifted += unfencing->dismisses && !node.size && history_clear_orphan(&core->history, volume);
    if (lifted && !unfencing->from_front)
        history_note(&core->history, "manual", volume, node,
                     unfencing->dismisses ? "csimux dismiss" : "csimux unfence");
    unfencing->result.lifted = lifted;
    unfencing->result.is_unshared = problem && lifted;
    struct replica *replica;
    LIST_FOREACH (replica, &core->replicas.all, in_replicas) {
        /* It goes one hop only, so that it cannot go round in a circle. */
        if ((problem && !lifted) || unfencing->from_front || unfencing->dismisses ||
            !replica->handle || !replica->is_exporter)
            continue;
        if (ask_exporter(unfencing, replica))
            unfencing->awaited++;
        else
            unfencing->result.exporters_unreached++;
    }
    if (!unfencing->awaited)
        finish(unfencing, problem);
}

/* By the last audit's, which are those that the status shows. */
static void resolve_names(const struct core *core, struct unfencing *unfencing)
{
    const struct cluster *cluster = auditor_cluster(&core->auditor);
    bytes node = cluster && unfencing->node.size
                     ? detach_find_node(cluster, buffer_bytes(&unfencing->node)).id
                     : (bytes){0};
    if (node.size) {
        unfencing->node.size = 0;
        buffer_add(&unfencing->node, node.data, node.size);
    }
    history_resolve_name(&core->history, &unfencing->volume);
}

static bool start_unfencing(struct core *core, struct client_stream *stream)
{
    struct unfencing *unfencing = memory_zeroed(sizeof *unfencing);
    if (!control_read_subject(stream->request, &unfencing->volume, &unfencing->node)) {
        finish(unfencing, NULL);
        return false;
    }
    unfencing->dismisses = bytes_are(buffer_bytes(&stream->request->path), CONTROL_DISMISS);
    unfencing->stream = stream;
    unfencing->from_front = stream->is_front;
    stream->awaited_at = &unfencing->stream;
    client_stream_stop_reading(stream);
    if (unfencing->dismisses)
        resolve_names(core, unfencing);
    bytes volume = buffer_bytes(&unfencing->volume), node = buffer_bytes(&unfencing->node);
    log_line(LOG_WARN, unfencing->dismisses ? "dismiss asked for" : "unfence asked for",
             LOG_BYTES("volume", volume), LOG_BYTES("node", node),
             LOG_TEXT("client", stream->client->peer));
    (unfencing->dismisses ? router_dismiss : router_unfence)(core->router, loop_now(), volume, node,
                                                             unfencing);
    return true;
}

static bool is_over(void *router, uint64_t life, struct router_question *question)
{
    return router_vouch(router, life, question);
}

static bool vouch(struct core *core, struct client_stream *stream)
{
    struct reply *reply = control_vouch_answer(stream->request, is_over, core->router);
    if (reply)
        answer_without_report(stream, reply);
    return reply != NULL;
}

static bool audit(struct core *core, struct client_stream *stream)
{
    auditor_answer(core, stream);
    return true;
}

void control_answer(struct core *core, struct client_stream *stream)
{
    static const struct {
        const char *path;
        bool (*start)(struct core *core, struct client_stream *stream);
    } methods[] = {{CONTROL_VOUCH, vouch},
                   {CONTROL_UNFENCE, start_unfencing},
                   {CONTROL_DISMISS, start_unfencing},
                   {CONTROL_WHY, why_start},
                   {CONTROL_AUDIT, audit},
                   {CONTROL_LOOK, look_start},
                   {CONTROL_LOCATE, look_start}};
    size_t i = 0;
    while (i < COUNT_OF(methods) &&
           !bytes_are(buffer_bytes(&stream->request->path), methods[i].path))
        i++;
    if (i == COUNT_OF(methods))
        client_stream_refuse(stream, GRPC_UNIMPLEMENTED, "this release does not have that method");
    else if (!methods[i].start(core, stream))
        client_stream_refuse(stream, GRPC_INVALID_ARGUMENT, "the request cannot be read");
}

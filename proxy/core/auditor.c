#include "proxy/core/auditor.h"

#include "proxy/base/memory.h"
#include "proxy/core/clients/answer.h"
#include "proxy/core/replicas/attempt.h"
#include "proxy/core/troubles.h"
#include "proxy/core/why.h"
#include "proxy/store/audit/audit_json.h"
#include "proxy/store/audit/repair_log.h"
#include "proxy/wire/control.h"

#include <unistd.h>

enum {
    MAX_WAITERS = 64
};

struct audit_waiter {
    LIST_ENTRY(audit_waiter) in_core;
    struct client_stream *stream; /* NULL once the operator has left */
    uint64_t audits;
};

static struct auditor *auditor_of(struct core *core)
{
    return &core->auditor;
}

static void read_cluster(void *core, uint64_t number, const struct cluster_scope *scope)
{
    auditor_read_cluster(auditor_of(core), number, scope);
}

static void forget_cluster(void *core, uint64_t number)
{
    auditor_forget_cluster(auditor_of(core), number);
}

static void ask_driver(void *core, uint64_t number, const bytes *volumes, size_t count)
{
    auditor_ask_driver(auditor_of(core), number, volumes, count);
}

static void on_repair_ended(void *core, const struct audit_repair_view *repair)
{
    repair_log_ended(auditor_of(core), repair);
}

static void keep_refusal(void *context, void *request, void *attempt)
{
    ((struct request *)request)->refusal = reply_hold(attempt_reply(attempt));
}

static void answer_refusal(void *context, void *stream, void *request)
{
    answer_with(stream, ((struct request *)request)->refusal);
}

static void release_waiter(struct core *core, struct audit_waiter *waiter)
{
    if (waiter->stream)
        waiter->stream->awaited_at = NULL;
    LIST_REMOVE(waiter, in_core);
    core->audit_waiter_count--;
    free(waiter);
}

static void on_audited(void *context)
{
    struct core *core = context;
    repair_log_audit(&core->auditor);
    troubles_share_audit(core);
    uint64_t audits = router_audit_view(core->router).audits;
    struct reply *reply = NULL;
    for (struct audit_waiter *waiter = LIST_FIRST(&core->audit_waiters), *next; waiter;
         waiter = next) {
        next = LIST_NEXT(waiter, in_core);
        if (waiter->audits > audits)
            continue;
        if (waiter->stream) {
            reply = reply ? reply : control_new_reply(audit_json(&core->auditor, SIZE_MAX));
            answer_with(waiter->stream, reply);
        }
        release_waiter(core, waiter);
    }
    reply_drop(reply);
}

void auditor_answer(struct core *core, struct client_stream *stream)
{
    const char *unshared = home_status(&core->home).unshared;
    if (!core->auditor.orchestrator && core->home.orchestrator) {
        client_stream_refuse(stream, GRPC_FAILED_PRECONDITION,
                             "an audit needs the ledger to be shared, and it is not yet%s%s",
                             unshared ? ": " : "", unshared ? unshared : "");
    } else if (!core->auditor.orchestrator) {
        client_stream_refuse(stream, GRPC_FAILED_PRECONDITION,
                             "an audit needs the csimux that serves there to have --orchestrator");
    } else if (core->audit_waiter_count == MAX_WAITERS) {
        client_stream_refuse(stream, GRPC_UNAVAILABLE,
                             "overloaded: 64 others are waiting for an audit");
    } else {
        struct audit_waiter *waiter = memory_allocate(sizeof *waiter);
        *waiter = (struct audit_waiter){.stream = stream,
                                        .audits = router_audit_now(core->router, loop_now())};
        stream->awaited_at = &waiter->stream;
        client_stream_stop_reading(stream);
        LIST_INSERT_HEAD(&core->audit_waiters, waiter, in_core);
        core->audit_waiter_count++;
    }
}

static void add_command(void *core, struct buffer *out, const struct audit_finding *finding)
{
    troubles_add_command(out, core, finding);
}

static void note_repair(void *context, const struct audit_repair_view *repair, const char *sentence)
{
    struct core *core = context;
    recent_add(&core->recent, RECENT_REPAIR, "%s", sentence);
    if (repair->outcome <= AUDIT_DETACH_FAILED)
        history_note(&core->history, "repair", repair->volume, repair->node, "%s",
                     repair_log_outcome_meaning(repair->outcome));
}

void auditor_begin(struct core *core)
{
    static const struct audit_actions actions = {
        .read_cluster = read_cluster,
        .ask_driver = ask_driver,
        .forget_cluster = forget_cluster,
        .keep_refusal = keep_refusal,
        .answer_refusal = answer_refusal,
        .audited = on_audited,
        .repair_ended = on_repair_ended,
    };
    core->auditor.orchestrator = core->home.orchestrator;
    struct audit_config config = core->options->audit;
    config.is_nomad = core->options->orchestrator.kind == ORCHESTRATOR_NOMAD;
    router_audit_start(core->router, loop_now(), &config, &actions);
    history_share(&core->history);
    node_watch_start(&core->auditor.nodes, core->auditor.orchestrator, core->router,
                     config.interval);
}

bool auditor_start(struct core *core, struct buffer *error)
{
    static const struct auditor_hooks hooks = {add_command, note_repair};
    core->auditor = (struct auditor){.options = core->options,
                                     .router = core->router,
                                     .queries = &core->queries,
                                     .hooks = &hooks,
                                     .context = core};
    core->history = (struct history){&core->auditor, core->replicas.here.host, whys_take_history,
                                     .context = core};
    const char *directory = home_directory(&core->home);
    history_start(&core->history,
                  directory && !core->home.is_in_store && access(directory, W_OK) == 0 ? directory
                                                                                       : NULL);
    if (core->home.is_in_store)
        auditor_begin(core);
    return !core->home.orchestrator ||
           auditor_open(&core->auditor, home_directory(&core->home), error);
}

void auditor_stop(struct core *core)
{
    leads_saver_stop(&core->auditor.leads);
    node_watch_stop(&core->auditor.nodes);
    for (struct audit_waiter *waiter = LIST_FIRST(&core->audit_waiters), *next; waiter;
         waiter = next) {
        next = LIST_NEXT(waiter, in_core);
        release_waiter(core, waiter);
    }
}

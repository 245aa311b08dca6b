#include "proxy/core/ledger.h"

#include "proxy/base/memory.h"
#include "proxy/store/state/ledger_record.h"

#define TIME_TO_EXIT (2 * ROUTER_SECOND) /* for a predecessor, after its drain */

enum router_home ledger_home(const struct options *options)
{
    if (options->orchestrator.kind != ORCHESTRATOR_NONE)
        return ROUTER_IN_STORE;
    return options->state_dir ? ROUTER_IN_FILE : ROUTER_IN_MEMORY;
}

static struct router *router_of(const struct ledger *ledger)
{
    loop_refresh_clock(); /* the router judges the store by how long it takes */
    return ledger->router;
}

static void restore(void *context, const struct router_entry *entry)
{
    const struct ledger *ledger = context;
    router_restore(ledger->router, loop_now(), entry);
}

static void each_entry(void *context, ledger_visit *visit, void *visit_context)
{
    const struct ledger *ledger = context;
    router_each_entry(ledger->router, visit, visit_context);
}

static void on_awaited(void *context, bool is_awaited)
{
    const struct ledger *ledger = context;
    router_await_file(ledger->router, loop_now(), is_awaited);
}

static void on_failed(void *ledger, const char *reason)
{
    struct router *router = router_of(ledger);
    router_record_failed(router, loop_now(), reason);
}

static void on_loaded(void *ledger, const bytes *text)
{
    struct ledger_record decoded = {0};
    const char *problem = text ? ledger_record_decode(&decoded, *text) : NULL;
    if (problem) {
        char reason[ROUTER_REASON_SIZE];
        snprintf(reason, sizeof reason, "the record is left as it is, because %s", problem);
        on_failed(ledger, reason);
    } else {
        struct router *router = router_of(ledger);
        router_record_loaded(router, loop_now(), text ? &decoded.record : NULL);
    }
    ledger_record_free(&decoded);
}

static void on_saved(void *ledger)
{
    struct router *router = router_of(ledger);
    router_record_saved(router, loop_now());
}

static void on_conflict(void *ledger)
{
    struct router *router = router_of(ledger);
    router_record_conflict(router, loop_now());
}

static void on_place(void *ledger, const char *place, enum router_place answer, const char *problem)
{
    struct ledger *own = ledger;
    snprintf(own->place_problem, sizeof own->place_problem, "%s", problem ? problem : "");
    if (problem)
        log_repeating(LOG_WARN, "cannot tell whether a replica's pod or allocation has ended",
                      LOG_TEXT("place", place), LOG_TEXT("reason", problem));
    struct router *router = router_of(ledger);
    router_place_answered(router, loop_now(), place, answer);
}

static void report_too_large(struct deferred *deferred)
{
    on_failed(CONTAINER_OF(deferred, struct ledger, too_large),
              "the record would be too large, until some fences lift");
}

bool ledger_start(struct ledger *ledger, const struct options *options, struct router *router,
                  struct buffer *error)
{
    static const struct ledger_file_hooks hooks = {restore, each_entry, on_awaited};
    static const struct orchestrator_events events = {on_loaded, on_saved, on_conflict, on_failed,
                                                      on_place};
    *ledger =
        (struct ledger){.options = options, .router = router, .too_large.run = report_too_large};
    if (ledger_home(options) == ROUTER_IN_FILE)
        ledger->file = ledger_file_open(options->state_dir, options->drain_timeout + TIME_TO_EXIT,
                                        &hooks, ledger);
    if (ledger_home(options) != ROUTER_IN_STORE)
        return true;
    ledger->orchestrator =
        orchestrator_open(&options->orchestrator, &options->dns_server, &events, ledger, error);
    return ledger->orchestrator != NULL;
}

void ledger_freeze(struct ledger *ledger)
{
    if (ledger->file)
        ledger_file_stop_rewriting(ledger->file);
}

void ledger_stop(struct ledger *ledger)
{
    loop_cancel(&ledger->too_large);
    ledger_file_close(ledger->file);
    orchestrator_close(ledger->orchestrator);
    ledger->file = NULL;
    ledger->orchestrator = NULL;
}

struct ledger_status ledger_status(const struct ledger *ledger)
{
    if (ledger->file)
        return (struct ledger_status){.home = "file",
                                      .name = ledger_file_path(ledger->file),
                                      .problem = ledger_file_problem(ledger->file)};
    if (!ledger->orchestrator)
        return (struct ledger_status){.home = "memory"};
    return (struct ledger_status){
        ledger->options->orchestrator.kind == ORCHESTRATOR_NOMAD ? "nomad" : "kubernetes",
        orchestrator_record_name(ledger->orchestrator), router_store_view(ledger->router).problem,
        *ledger->place_problem ? ledger->place_problem : NULL};
}

void ledger_enter(struct ledger *ledger, const struct router_entry *entry)
{
    if (ledger->file)
        ledger_file_enter(ledger->file, entry);
}

void ledger_strike(struct ledger *ledger, struct router_id id)
{
    if (ledger->file)
        ledger_file_strike(ledger->file, id);
}

void ledger_flush(struct ledger *ledger)
{
    if (ledger->file)
        ledger_file_flush(ledger->file);
}

void ledger_read(struct ledger *ledger)
{
    if (!ledger->orchestrator)
        return;
    if (!orchestrator_record_name(ledger->orchestrator))
        orchestrator_name_after(ledger->orchestrator, router_plugin(ledger->router));
    orchestrator_read(ledger->orchestrator);
}

void ledger_write(struct ledger *ledger, const struct router_record *record)
{
    struct buffer text = {0};
    ledger_record_encode(&text, record);
    if (text.size > ORCHESTRATOR_MAX_RECORD)
        loop_defer(&ledger->too_large);
    else
        orchestrator_write(ledger->orchestrator, buffer_bytes(&text));
    buffer_free(&text);
}

void ledger_ask_place(struct ledger *ledger, const char *place)
{
    if (ledger->orchestrator)
        orchestrator_ask_place(ledger->orchestrator, place);
}

#include "proxy/core/home.h"

#include "proxy/base/log.h"
#include "proxy/store/state/disk.h"
#include "proxy/store/state/ledger_record.h"

#define TIME_TO_EXIT (2 * ROUTER_SECOND) /* for a predecessor, after its drain */

void home_configure(struct router_config *config, const struct options *options)
{
    enum orchestrator_kind kind = options->orchestrator.kind;
    config->home = kind != ORCHESTRATOR_NONE ? ROUTER_IN_STORE
                   : options->state_dir      ? ROUTER_IN_FILE
                                             : ROUTER_IN_MEMORY;
    config->record_is_named = options->orchestrator.ledger || options->orchestrator.plugin_id;
    config->record_rows = orchestrator_room(kind).rows;
    config->record_size = orchestrator_room(kind).size;
}

static struct router *router_of(const struct home *home)
{
    loop_refresh_clock(); /* the router judges the store by how long it takes */
    return home->router;
}

static void on_failed(void *home, const char *reason)
{
    struct router *router = router_of(home);
    router_record_failed(router, loop_now(), reason);
}

static void on_loaded(void *home, const bytes *text)
{
    struct ledger_part decoded = {0};
    ((struct home *)home)->record_size = text ? text->size : 0;
    const char *problem = text ? ledger_record_decode(&decoded, *text) : NULL;
    if (problem) {
        char reason[ROUTER_REASON_SIZE];
        snprintf(reason, sizeof reason, "the record is left as it is, because %s", problem);
        on_failed(home, reason);
    } else {
        struct router *router = router_of(home);
        router_record_loaded(router, loop_now(), text ? &decoded.record : NULL);
    }
    ledger_part_free(&decoded);
}

static void on_saved(void *home)
{
    struct router *router = router_of(home);
    router_record_saved(router, loop_now());
}

static void on_conflict(void *home)
{
    struct router *router = router_of(home);
    router_record_conflict(router, loop_now());
}

static void on_place(void *home, const char *place, enum router_place answer, const char *problem)
{
    struct home *own = home;
    snprintf(own->place_problem, sizeof own->place_problem, "%s", problem ? problem : "");
    if (problem)
        log_repeating(LOG_WARN, "cannot tell whether a replica's pod or allocation has ended",
                      LOG_TEXT("place", place), LOG_TEXT("reason", problem));
    struct router *router = router_of(home);
    router_place_answered(router, loop_now(), place, answer);
}

bool home_start(struct home *home, const struct options *options, struct router *router,
                struct buffer *error)
{
    static const struct orchestrator_events events = {on_loaded, on_saved, on_conflict, on_failed,
                                                      on_place};
    *home = (struct home){.options = options, .router = router};
    if (options->orchestrator.kind == ORCHESTRATOR_NONE) {
        if (options->state_dir)
            home->file =
                ledger_file_open(options->state_dir, options->drain_timeout + TIME_TO_EXIT, router);
        return true;
    }
    home->orchestrator =
        orchestrator_open(&options->orchestrator, &options->dns_server, &events, home, error);
    return home->orchestrator != NULL;
}

void home_stop(struct home *home)
{
    ledger_file_close(home->file);
    orchestrator_close(home->orchestrator);
    home->file = NULL;
    home->orchestrator = NULL;
}

struct home_status home_status(const struct home *home)
{
    struct home_status status = {.kind = "memory"};
    if (!home->router)
        return status;
    status.view = router_store_view(home->router, loop_now());
    if (home->file) {
        status.kind = "file";
        status.name = ledger_file_path(home->file);
        status.problem = ledger_file_problem(home->file);
    } else if (home->orchestrator) {
        status.kind =
            home->options->orchestrator.kind == ORCHESTRATOR_NOMAD ? "nomad" : "kubernetes";
        status.name = orchestrator_record_name(home->orchestrator);
        status.problem = status.view.problem;
        status.place_problem = *home->place_problem ? home->place_problem : NULL;
    }
    return status;
}

void home_catch_up(struct home *home)
{
    if (home->file || home->orchestrator)
        router_sync(home->router, loop_now());
    disk_catch_up();
}

void home_read(struct home *home)
{
    if (!home->orchestrator)
        return;
    if (!orchestrator_record_name(home->orchestrator))
        orchestrator_name_after(home->orchestrator, router_plugin(home->router));
    orchestrator_read(home->orchestrator);
}

void home_write(struct home *home, const struct router_record *record)
{
    if (home->file)
        ledger_file_write(home->file, record);
    if (!home->orchestrator)
        return;
    struct buffer text = {0};
    bool is_whole = ledger_record_encode(&text, record);
    home->record_size = text.size;
    orchestrator_write(home->orchestrator, is_whole ? buffer_bytes(&text) : (bytes){0});
    buffer_free(&text);
}

void home_ask_place(struct home *home, const char *place)
{
    if (home->orchestrator)
        orchestrator_ask_place(home->orchestrator, place);
}

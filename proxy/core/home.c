#include "proxy/core/home.h"

#include "proxy/base/log.h"
#include "proxy/base/text.h"
#include "proxy/core/default_folder.h"
#include "proxy/store/state/disk.h"
#include "proxy/store/state/ledger_record.h"
#include "proxy/store/state/state_dir.h"

#define TIME_TO_EXIT (2 * ROUTER_SECOND) /* for a predecessor, after its drain */

const char *home_directory(const struct home *home)
{
    return home->directory.size ? (const char *)home->directory.data : NULL;
}

static void choose_directory(struct home *home)
{
    const struct options *options = home->options;
    if (options->state_dir)
        buffer_add_text(&home->directory, options->state_dir);
    else if (!options->keeps_no_state)
        default_folder(&home->directory, options);
    const char *directory = buffer_text(&home->directory);
    /* An exporter's fronts keep the fences. Without a file it only has fewer proofs for them. */
    bool is_optional = *directory && !options->state_dir && !options_have_unix_listener(options);
    int error = is_optional ? state_dir_make(directory) : 0;
    if (!error)
        return;
    log_line(LOG_WARN, "no state directory; the ledger has no file",
             LOG_TEXT("directory", directory), LOG_TEXT("reason", strerror(error)),
             LOG_TEXT("effect", "after a restart, fences may wait longer for proof; pass "
                                "--state-dir PATH, or --state-dir off"));
    home->directory.size = 0;
}

void home_configure(struct home *home, const struct options *options, struct router_config *config)
{
    const struct orchestrator_settings *store = &options->orchestrator;
    home->options = options;
    choose_directory(home);
    if (store->kind && home_directory(home))
        ledger_file_peek(home_directory(home), &home->earlier);
    home->is_in_store = store->kind && (!store->is_auto || *home->earlier.record);
    config->home = home->is_in_store      ? ROUTER_IN_STORE
                   : home_directory(home) ? ROUTER_IN_FILE
                                          : ROUTER_IN_MEMORY;
    config->may_have_peers = store->kind != ORCHESTRATOR_NONE;
    config->record_is_named = store->ledger || store->plugin_id;
    config->record_rows = orchestrator_room(store->kind).rows;
    config->record_size = orchestrator_room(store->kind).size;
}

static struct router *router_of(const struct home *home)
{
    loop_refresh_clock(); /* the router judges the store by how long it takes */
    return home->router;
}

static bool name_record(struct home *home)
{
    if (orchestrator_record_name(home->orchestrator))
        return true;
    bytes plugin = router_plugin(home->router);
    if (!plugin.data || router_plugin_in_question(home->router, loop_now()))
        return false;
    router_pin_plugin(home->router, plugin);
    orchestrator_name_after(home->orchestrator, plugin);
    return true;
}

/* A later life must not serve from the file, and so the file says first where the ledger has gone.
 * One that cannot be written is no reason to stay out of the store. */
static void move_to_store(struct home *home)
{
    const char *name = orchestrator_record_name(home->orchestrator);
    if (home->file) {
        ledger_file_remember(home->file, name);
        if (!ledger_file_record(home->file) &&
            !router_store_view(home->router, loop_now()).has_failed)
            return;
    }
    if (!router_share(home->router, loop_now()))
        return;
    home->is_in_store = true;
    if (home->file)
        ledger_file_stand_by(home->file);
    if (home->trial.has_passed || strcmp(ledger_file_record(home->file), name) == 0)
        router_expect_record(home->router);
    store_trial_stop(&home->trial);
    log_line(LOG_INFO, "ledger shared", LOG_TEXT("ledger", name));
    home->shared(home->context);
}

/* A predecessor may have moved it while this process waited for the file. */
static bool is_bound_for_store(const struct home *home)
{
    return home->trial.has_passed || (home->file && ledger_file_record(home->file));
}

static const char *reason_to_hold(const struct home *home)
{
    if (home->is_in_store)
        return NULL;
    if (home->file && ledger_file_wait(home->file))
        return ledger_file_wait(home->file);
    if (home->orchestrator && is_bound_for_store(home))
        return "it is on its way to the orchestrator's store";
    if (home->orchestrator && !*home->trial.problem)
        return home->trial.retry ? "the orchestrator's store has yet to say whether it will take it"
                                 : "its name waits for the plugin's";
    return NULL;
}

static void hold_calls_if_due(struct home *home)
{
    if (home->holds_calls == (reason_to_hold(home) != NULL))
        return;
    home->holds_calls = !home->holds_calls;
    router_await_file(home->router, loop_now(), home->holds_calls);
}

static void review(void *context)
{
    struct home *home = context;
    if (home->is_stopping)
        return;
    if (home->orchestrator && !home->is_in_store) {
        if (!home->trial.retry && name_record(home))
            store_trial_begin(&home->trial);
        /* The trial's answers must not be taken for the router's. */
        if (home->trial.retry && is_bound_for_store(home) && !store_trial_is_asking(&home->trial))
            move_to_store(home);
    }
    hold_calls_if_due(home);
}

static void on_failed(void *context, const char *reason)
{
    struct home *home = context;
    struct router *router = router_of(home);
    if (home->is_in_store)
        router_record_failed(router, loop_now(), reason);
    else
        store_trial_failed(&home->trial, reason);
    review(home);
}

static void empty_file(struct home *home)
{
    if (home->file && ledger_file_is_loaded(home->file))
        ledger_file_empty(home->file, orchestrator_record_name(home->orchestrator));
}

static void take_record(struct home *home, const struct router_record *record)
{
    struct router *router = router_of(home);
    if (strcmp(home->earlier.record, orchestrator_record_name(home->orchestrator)) == 0)
        router_expect_record(router);
    *home->earlier.record = '\0';
    router_record_loaded(router, loop_now(), record);
    struct router_store_view view = router_store_view(router, loop_now());
    if (record && !view.unsaved && !view.is_older) /* the file had nothing to add */
        empty_file(home);
}

static void on_loaded(void *context, const bytes *text)
{
    struct home *home = context;
    if (!home->is_in_store) {
        store_trial_loaded(&home->trial, text);
        review(home);
        return;
    }
    struct ledger_part decoded = {0};
    home->record_size = text ? text->size : 0;
    const char *problem = text ? ledger_record_decode(&decoded, *text) : NULL;
    if (problem) {
        char reason[ROUTER_REASON_SIZE];
        snprintf(reason, sizeof reason, "the record is left as it is, because %s", problem);
        on_failed(home, reason);
    } else {
        take_record(home, text ? &decoded.record : NULL);
    }
    ledger_part_free(&decoded);
}

static void on_saved(void *context)
{
    struct home *home = context;
    struct router *router = router_of(home);
    if (home->writes_files_rows)
        empty_file(home);
    if (home->is_in_store)
        router_record_saved(router, loop_now());
    else
        store_trial_written(&home->trial);
    review(home);
}

static void on_conflict(void *context)
{
    struct home *home = context;
    struct router *router = router_of(home);
    if (home->is_in_store)
        router_record_conflict(router, loop_now());
    else
        store_trial_written(&home->trial);
    review(home);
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

static void open_file(struct home *home)
{
    const struct options *options = home->options;
    home->file = ledger_file_open(
        &(struct ledger_file_settings){.directory = home_directory(home),
                                       .makes_directory = !options->state_dir,
                                       .is_home = !home->is_in_store,
                                       .may_share = home->orchestrator != NULL,
                                       .is_exporters = !options_have_unix_listener(options),
                                       .patience = options->drain_timeout + TIME_TO_EXIT,
                                       .changed = review,
                                       .context = home},
        home->router);
}

bool home_start(struct home *home, struct router *router, struct buffer *error)
{
    static const struct orchestrator_events events = {on_loaded, on_saved, on_conflict, on_failed,
                                                      on_place};
    const struct options *options = home->options;
    int problem = options->state_dir ? state_dir_prepare(options->state_dir) : 0;
    if (problem) {
        buffer_add_text(error, "--state-dir '");
        text_add_plain(error, bytes_of(options->state_dir), 1024);
        buffer_format(error, "': %s", strerror(problem));
        return false;
    }
    if (options->orchestrator.kind &&
        !(home->orchestrator = home->trial.orchestrator = orchestrator_open(
              &options->orchestrator, &options->dns_server, &events, home, error)))
        return false;
    home->router = router;
    if (home_directory(home))
        open_file(home);
    hold_calls_if_due(home);
    return true;
}

void home_stop(struct home *home)
{
    home->is_stopping = true;
    ledger_file_close(home->file);
    store_trial_stop(&home->trial);
    orchestrator_close(home->orchestrator);
    home->file = NULL;
    home->orchestrator = NULL;
}

void home_free(struct home *home)
{
    buffer_free(&home->directory);
}

struct home_status home_status(const struct home *home)
{
    struct home_status status = {.kind = "memory"};
    if (!home->router)
        return status;
    status.view = router_store_view(home->router, loop_now());
    status.problem = status.view.problem ? status.view.problem : reason_to_hold(home);
    if (home->is_in_store && home->orchestrator) {
        status.kind =
            home->options->orchestrator.kind == ORCHESTRATOR_NOMAD ? "nomad" : "kubernetes";
        status.name = orchestrator_record_name(home->orchestrator);
        status.place_problem = *home->place_problem ? home->place_problem : NULL;
        status.outlasts_this_life = !status.problem;
        return status;
    }
    if (home->file) {
        status.kind = "file";
        status.name = ledger_file_path(home->file);
        status.outlasts_this_life = !status.view.has_failed;
        status.has_never_worked = status.view.has_failed && !ledger_file_is_loaded(home->file) &&
                                  !ledger_file_is_anothers(home->file);
    }
    status.unshared = *home->trial.problem && !home->trial.has_passed ? home->trial.problem : NULL;
    return status;
}

void home_catch_up(struct home *home)
{
    if (home->orchestrator && !home->is_in_store && !home->trial.retry)
        review(home); /* the plugin's name may have come */
    if (home->file || home->orchestrator)
        router_sync(home->router, loop_now());
    disk_catch_up();
}

void home_read(struct home *home)
{
    if (!home->orchestrator)
        return;
    orchestrator_name_after(home->orchestrator, router_plugin(home->router));
    orchestrator_read(home->orchestrator);
}

void home_write(struct home *home, const struct router_record *record)
{
    if (home->file && !home->is_in_store)
        ledger_file_write(home->file, record);
    if (!home->orchestrator || !home->is_in_store)
        return;
    struct buffer text = {0};
    bool is_whole = ledger_record_encode(&text, record);
    home->record_size = text.size;
    home->writes_files_rows = home->file && ledger_file_is_loaded(home->file);
    orchestrator_write(home->orchestrator, is_whole ? buffer_bytes(&text) : (bytes){0});
    buffer_free(&text);
}

void home_ask_place(struct home *home, const char *place)
{
    if (home->orchestrator)
        orchestrator_ask_place(home->orchestrator, place);
}

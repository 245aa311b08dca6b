/* Joins the router's ledger to its home: nothing, a file, or the orchestrator's store. */
#ifndef CORE_HOME_H
#define CORE_HOME_H

#include "proxy/base/loop.h"
#include "proxy/config/options.h"
#include "proxy/core/store_trial.h"
#include "proxy/store/state/ledger_file.h"

struct home {
    const struct options *options;
    struct router *router;
    void (*shared)(void *context); /* from now on, the ledger is in the store */
    void *context;

    struct buffer directory; /* empty if no files are kept */
    struct ledger_file *file;
    struct ledger_file_heading earlier; /* an earlier life's, until the record has been read */

    struct orchestrator *orchestrator;
    struct store_trial trial;
    bool is_in_store, holds_calls, is_stopping;
    bool writes_files_rows; /* the store's write under way began after the file was read */
    size_t record_size;     /* as last read or written */
    char place_problem[ROUTER_REASON_SIZE];
};

struct home_status {
    const char *kind;          /* memory, file, nomad or kubernetes */
    const char *name;          /* or NULL */
    const char *problem;       /* NULL while it can be reached */
    const char *place_problem; /* with the last question about a pod or allocation, or NULL */
    const char *unshared;      /* why --orchestrator auto has yet to share it, or NULL */
    bool outlasts_this_life;
    bool has_never_worked; /* its file, as on a read-only file system */
    struct router_store_view view;
};

/* Takes one that has just its hook. Sets where the ledger lives at first, and what the store holds.
 */
void home_configure(struct home *home, const struct options *options, struct router_config *config);
/* Fails, with `error`, if the --state-dir or --orchestrator that was given cannot work. */
bool home_start(struct home *home, struct router *router, struct buffer *error);
void home_stop(struct home *home);
void home_free(struct home *home); /* once nothing is saved in its directory any more */
const char *home_directory(const struct home *home); /* or NULL */
struct home_status home_status(const struct home *home);
/* After a pass's events, and before its answers go out. */
void home_catch_up(struct home *home);

/* These carry out the router's actions. */
void home_read(struct home *home);
void home_write(struct home *home, const struct router_record *record);
void home_ask_place(struct home *home, const char *place);

#endif

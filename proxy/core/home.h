/* Joins the router's ledger to its home: nothing, a file, or the orchestrator's store. */
#ifndef CORE_HOME_H
#define CORE_HOME_H

#include "proxy/base/loop.h"
#include "proxy/config/options.h"
#include "proxy/store/orchestrator/orchestrator.h"
#include "proxy/store/state/ledger_file.h"

struct home {
    const struct options *options;
    struct router *router;
    struct ledger_file *file;
    struct orchestrator *orchestrator;
    size_t record_size; /* as last read or written */
    char place_problem[ROUTER_REASON_SIZE];
};

struct home_status {
    const char *kind;          /* memory, file, nomad or kubernetes */
    const char *name;          /* or NULL */
    const char *problem;       /* NULL while it can be reached */
    const char *place_problem; /* with the last question about a pod or allocation, or NULL */
    struct router_store_view view;
};

/* Sets where the ledger lives, and what that holds. */
void home_configure(struct router_config *config, const struct options *options);
/* Fails, with `error`, if the orchestrator's settings cannot work. */
bool home_start(struct home *home, const struct options *options, struct router *router,
                struct buffer *error);
void home_stop(struct home *home); /* takes one of all zeroes */
struct home_status home_status(const struct home *home);
/* After a pass's events, and before its answers go out. */
void home_catch_up(struct home *home);

/* These carry out the router's actions. */
void home_read(struct home *home);
void home_write(struct home *home, const struct router_record *record);
void home_ask_place(struct home *home, const char *place);

#endif

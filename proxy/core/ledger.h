/* Joins the router's ledger to its home: nothing, a file, or the orchestrator's store. */
#ifndef CORE_LEDGER_H
#define CORE_LEDGER_H

#include "proxy/base/loop.h"
#include "proxy/config/options.h"
#include "proxy/store/orchestrator/orchestrator.h"
#include "proxy/store/state/ledger_file.h"

struct ledger {
    const struct options *options;
    struct router *router;
    struct ledger_file *file;
    struct orchestrator *orchestrator;
    struct deferred too_large;
    char place_problem[ROUTER_REASON_SIZE];
};

struct ledger_status {
    const char *home;          /* memory, file, nomad or kubernetes */
    const char *name;          /* or NULL */
    const char *problem;       /* NULL while it can be reached */
    const char *place_problem; /* with the last question about a pod or allocation, or NULL */
};

enum router_home ledger_home(const struct options *options);
/* Fails, with `error`, if the orchestrator's settings cannot work. */
bool ledger_start(struct ledger *ledger, const struct options *options, struct router *router,
                  struct buffer *error);
/* For when the router is about to drop calls that still run. These two take one of all zeroes. */
void ledger_freeze(struct ledger *ledger);
void ledger_stop(struct ledger *ledger);
struct ledger_status ledger_status(const struct ledger *ledger);

/* These carry out the router's actions. */
void ledger_enter(struct ledger *ledger, const struct router_entry *entry);
void ledger_strike(struct ledger *ledger, struct router_id id);
void ledger_read(struct ledger *ledger);
void ledger_write(struct ledger *ledger, const struct router_record *record);
void ledger_ask_place(struct ledger *ledger, const char *place);
/* Before bytes go to a replica. */
void ledger_flush(struct ledger *ledger);

#endif

/* The ledger's file. One process at a time holds it, and with it its seat. While the router's
 * ledger is in the orchestrator's store, the file has just its heading, once the store has its
 * rows. */
#ifndef STORE_LEDGER_FILE_H
#define STORE_LEDGER_FILE_H

#include "proxy/store/state/ledger_journal.h"

struct ledger_file;

struct ledger_file_settings {
    const char *directory; /* borrowed */
    bool makes_directory;  /* whenever it is missing */
    bool is_home;          /* the router writes it, until `ledger_file_stand_by` */
    bool may_share;        /* otherwise it forgets a record's name */
    bool is_exporters;     /* its fronts keep the fences, so damage here loses none */
    router_time patience;  /* for another process that has it */
    /* After it has been tried for, or written. Never from within one of these functions. */
    void (*changed)(void *context);
    void *context;
};

/* Needs no lock. Leaves zeroes for what is not there. */
void ledger_file_peek(const char *directory, struct ledger_file_heading *heading);

/* Once it has the lock, it gives the router its seat and what an earlier process left. */
struct ledger_file *ledger_file_open(const struct ledger_file_settings *settings,
                                     struct router *router);
void ledger_file_close(struct ledger_file *file); /* saves what is left; takes NULL */
/* Ends in `router_record_saved` or `router_record_failed`. */
void ledger_file_write(struct ledger_file *file, const struct router_record *record);

/* Has the heading name that record, with the rows still there. */
void ledger_file_remember(struct ledger_file *file, const char *record);
void ledger_file_stand_by(struct ledger_file *file);
/* That record has all that the file gave the router. */
void ledger_file_empty(struct ledger_file *file, const char *record);

const char *ledger_file_path(const struct ledger_file *file);
const char *ledger_file_record(const struct ledger_file *file); /* as on disk; or NULL */
bool ledger_file_is_loaded(const struct ledger_file *file);
bool ledger_file_is_anothers(const struct ledger_file *file); /* which may yet let it go */
const char *ledger_file_wait(const struct ledger_file *file); /* why it is awaited, or NULL */

#endif

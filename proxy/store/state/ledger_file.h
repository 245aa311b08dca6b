/* The ledger under --state-dir. One process at a time holds it. While it cannot be written, or had
 * after a wait, csimux serves on from memory, and keeps trying. */
#ifndef STORE_LEDGER_FILE_H
#define STORE_LEDGER_FILE_H

#include "proxy/store/state/ledger_journal.h"

struct ledger_file;

struct ledger_file_hooks {
    ledger_visit *restore; /* what an earlier process left */
    void (*each_entry)(void *context, ledger_visit *visit, void *visit_context);
    void (*awaited)(void *context, bool is_awaited); /* what it holds is not known yet */
};

/* Borrows `directory`. Another process that has the file is waited for, for `patience`. */
struct ledger_file *ledger_file_open(const char *directory, router_time patience,
                                     const struct ledger_file_hooks *hooks, void *context);
/* From here on lines are only appended, since `each_entry` would leave some out. */
void ledger_file_stop_rewriting(struct ledger_file *file);
void ledger_file_close(struct ledger_file *file); /* takes NULL */

/* These reach the file ahead of the pass's other writes, or at `ledger_file_flush`. */
void ledger_file_enter(struct ledger_file *file, const struct router_entry *entry);
void ledger_file_strike(struct ledger_file *file, struct router_id id);
void ledger_file_flush(struct ledger_file *file);

const char *ledger_file_path(const struct ledger_file *file);
const char *ledger_file_problem(const struct ledger_file *file); /* or NULL */

#endif

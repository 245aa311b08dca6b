/* The ledger under --state-dir. One process at a time holds it. While it cannot be written, or had
 * after a wait, csimux serves on from memory, and keeps trying. */
#ifndef STORE_LEDGER_FILE_H
#define STORE_LEDGER_FILE_H

#include "routing/router.h"

struct ledger_file;

/* Borrows `directory`, and gives the router what an earlier process left there. Another process
 * that has the file is waited for, for `patience`. */
struct ledger_file *ledger_file_open(const char *directory, router_time patience,
                                     struct router *router);
void ledger_file_close(struct ledger_file *file); /* saves what is left; takes NULL */
/* Ends in `router_record_saved`, whatever becomes of it. */
void ledger_file_write(struct ledger_file *file, const struct router_record *record);

const char *ledger_file_path(const struct ledger_file *file);
const char *ledger_file_problem(const struct ledger_file *file); /* or NULL */

#endif

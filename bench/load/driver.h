// Decides which call each caller sends, and when.
#pragma once

#include "bench/load/results.h"

// Connects, or exits.
struct driver *driver_new(const struct options *options);
void driver_free(struct driver *driver);

// Runs until a limit (0: none) or a signal, then until every call has its answer. It overwrites
// `results`, and can be called again on the same connections. Returns false after a signal.
bool driver_run(struct driver *driver, int64_t duration_ns, int64_t calls, struct results *results);

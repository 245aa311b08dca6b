// The workload whose calls another program chooses, one on each line of stdin.
#pragma once

#include "bench/load/options.h"

// Runs until stdin has ended and every call has its answer. Returns whether all were OK.
bool script_run(const struct options *options);

// An attach, detach, create or delete on its way from the driver to the provider, and back.
#pragma once

#include "bench/csi-sim/plugin.h"

enum change_state {
    CHANGE_ANSWERED,
    CHANGE_ACCEPTED, // finish it at `due_ns`, or at once if there is no delay
    CHANGE_HANGS
};

// `timeout_ns` is the call's, or 0.
enum change_state change_begin(struct plugin *plugin, struct change *change, int64_t timeout_ns,
                               struct answer *answer);

// Leaves the answer's status OK, with no body, or puts the refusal in it.
void change_finish(struct plugin *plugin, const struct change *change, struct answer *answer);

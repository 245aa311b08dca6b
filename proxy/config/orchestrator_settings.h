/* Which orchestrator's API to use, and how to reach it. */
#ifndef PROXY_CONFIG_ORCHESTRATOR_SETTINGS_H
#define PROXY_CONFIG_ORCHESTRATOR_SETTINGS_H

#include <stdbool.h>

enum orchestrator_kind {
    ORCHESTRATOR_NONE,
    ORCHESTRATOR_NOMAD,
    ORCHESTRATOR_KUBERNETES
};

/* Text that is not given is NULL, and then comes from the orchestrator's usual variables and files.
 */
struct orchestrator_settings {
    enum orchestrator_kind kind;
    bool is_auto; /* the kind is that of where csimux runs, and its store may not let it in */
    char *url, *token_file, *ca, *ledger, *plugin_id;
};

#endif

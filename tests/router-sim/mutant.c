#include "tests/router-sim/mutant.h"

#include <stdlib.h>
#include <string.h>

static struct router_actions honest;

bool safeguard_is_on(const char *name)
{
    static const char *off;
    if (!off && !(off = getenv("MUTANT")))
        off = "";
    return *off != *name || strcmp(off, name) != 0;
}

static void fail(void *context, void *caller, const struct router_failure *truth)
{
    struct router_failure failure = *truth;
    if (truth->outcome == ROUTER_OUTCOME_UNKNOWN && !safeguard_is_on("unknown_may_be_running"))
        failure.outcome = ROUTER_OUTCOME_LOST;
    if (truth->outcome == ROUTER_OUTCOME_UNKNOWN && !safeguard_is_on("unknown_may_have_run"))
        failure.outcome = ROUTER_OUTCOME_NOT_RUN;
    if (truth->code == ROUTER_ABORTED && !safeguard_is_on("failure_is_no_ok"))
        failure.code = ROUTER_OK;
    if (truth->cause != ROUTER_OVERLOADED || safeguard_is_on("every_caller_is_told"))
        honest.calls.fail(context, caller, &failure);
}

static void keep_for_ever(void *context, void *unused)
{
}

void mutate_actions(struct router_actions *actions)
{
    honest = *actions;
    actions->calls.fail = fail;
    if (!safeguard_is_on("memory_is_freed"))
        actions->memory.release = keep_for_ever;
}

/* Mutants. $MUTANT names one safeguard to switch off: a SAFEGUARD in routing/, if that was built
 * with ROUTER_MUTANTS, or one of those in mutant.c, which falsify what the router says. */
#ifndef TESTS_ROUTER_SIM_MUTANT_H
#define TESTS_ROUTER_SIM_MUTANT_H

#include "routing/router.h"

bool safeguard_is_on(const char *name);
void mutate_actions(struct router_actions *actions);

#endif

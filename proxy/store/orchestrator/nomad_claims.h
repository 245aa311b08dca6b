/* The claims in Nomad's account of one volume. */
#ifndef PROXY_STORE_NOMAD_CLAIMS_H
#define PROXY_STORE_NOMAD_CLAIMS_H

#include "proxy/store/orchestrator/survey.h"

/* Returns false if any sign of a claim cannot be understood. */
bool nomad_add_claims(struct survey *survey, struct draft_volume *volume,
                      const struct api_answer *answer);
/* A lost node that claims the volume, and whose id is yet to be asked for; or NULL. */
struct draft_node *nomad_node_to_ask_about(const struct draft *draft, const json_t *volume);

#endif

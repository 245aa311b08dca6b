/* How to read a plugin's volumes, claims and nodes from Nomad. */
#ifndef PROXY_STORE_NOMAD_SURVEY_H
#define PROXY_STORE_NOMAD_SURVEY_H

#include "proxy/store/orchestrator/survey.h"

extern const struct survey_method NOMAD_SURVEY;

#endif

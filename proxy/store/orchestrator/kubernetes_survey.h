/* How to read a plugin's volumes, claims and nodes from Kubernetes. */
#ifndef PROXY_STORE_KUBERNETES_SURVEY_H
#define PROXY_STORE_KUBERNETES_SURVEY_H

#include "proxy/store/orchestrator/survey.h"

extern const struct survey_method KUBERNETES_SURVEY;

#endif

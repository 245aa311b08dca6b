/* The objects that csimux needs beside a controller's pods: a ledger, an account and its roles. */
#ifndef PROXY_INJECT_POD_OBJECTS_H
#define PROXY_INJECT_POD_OBJECTS_H

#include "proxy/inject/pod_patch.h"

/* Adds them to the list. They name their namespace just if the workload does. */
void pod_objects_add(json_t *list, struct pod_names *names, const char *namespace,
                     bool names_namespace, bool is_full);
/* Whether that is one of them. */
bool pod_objects_include(const json_t *object);

#endif

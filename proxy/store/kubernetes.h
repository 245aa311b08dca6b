/* Kubernetes: the record is in a ConfigMap, and a place is a pod. */
#ifndef PROXY_STORE_KUBERNETES_H
#define PROXY_STORE_KUBERNETES_H

#include "proxy/store/dialect.h"

extern const struct dialect KUBERNETES_DIALECT;

#endif

/* Nomad: the record is in a variable, and a place is an allocation. */
#ifndef PROXY_STORE_NOMAD_H
#define PROXY_STORE_NOMAD_H

#include "proxy/store/dialect.h"

extern const struct dialect NOMAD_DIALECT;

#endif

/* A place is the allocation or pod that a csimux runs in: "nomad/ALLOC_ID", or
 * "kubernetes/NAMESPACE/NAME/UID". */
#ifndef PROXY_STORE_PLACE_H
#define PROXY_STORE_PLACE_H

#include "proxy/base/buffer.h"
#include "proxy/config/orchestrator_settings.h"

/* The parts point into the text, and are safe in a URL. Nomad's has only the id. */
struct place {
    enum orchestrator_kind kind; /* ORCHESTRATOR_NONE if the text is no place */
    bytes namespace, name, id;
};

/* From NOMAD_ALLOC_ID, or POD_NAMESPACE, POD_NAME and POD_UID. Empty if they give no valid one. */
void place_of_this_process(char place[ROUTER_PLACE_SIZE]);
struct place place_parse(const char *text);

#endif

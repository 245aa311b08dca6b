/* The status as data. Every other form of it, here or in `csimux status`, is made from this. */
#ifndef REPORT_STATUS_JSON_H
#define REPORT_STATUS_JSON_H

#include "proxy/base/json.h"
#include "proxy/core/core.h"

enum {
    STATUS_LIST_LIMIT = 100 /* longer lists are cut, with their full count beside them */
};

json_t *status_json(const struct core *core, bool uncut);

#endif

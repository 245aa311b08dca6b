/* A verdict in plain words, as the JSON that `csimux why` prints and the status lists. */
#ifndef PROXY_CORE_EXPLANATION_H
#define PROXY_CORE_EXPLANATION_H

#include "proxy/core/core.h"

/* Takes the volume, the cluster and the sight, and fills in the rest. */
struct verdict explanation_judge(const struct core *core, struct verdict_question *question);
/* `problem` is why the claims could not be read, or NULL. */
json_t *explanation_json(const struct core *core, const struct verdict_question *question,
                         const struct verdict *verdict, const char *problem);

#endif

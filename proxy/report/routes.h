/* What each of the read-only HTTP routes answers. */
#ifndef REPORT_ROUTES_H
#define REPORT_ROUTES_H

#include "proxy/core/core.h"

/* Returns the HTTP status, and changes `*type` unless the body is plain text. `query` may be NULL.
 */
int routes_answer(const struct core *core, const char *path, const char *query, struct buffer *body,
                  const char **type);
/* The same, for a peer that --status-from keeps from learning of volumes and nodes. */
int routes_answer_without_ids(const struct core *core, const char *path, struct buffer *body,
                              const char **type);
/* The body would be no shorter than this, which costs nothing to find out. */
size_t routes_least_size(const struct core *core, const char *path, const char *query);

#endif

/* The secrets that --secrets-file names, for `csimux detach` and for repairs. */
#ifndef PROXY_CONFIG_SECRETS_H
#define PROXY_CONFIG_SECRETS_H

#include "proxy/base/buffer.h"

/* Fills an empty header list from a file of KEY=VALUE lines, which `read` reads, or from a
 * directory with a file for each key. Fails with `error`, which quotes nothing that is in a file.
 */
bool secrets_read(struct buffer *secrets, const char *path,
                  const char *(*read)(struct buffer *, const char *, size_t), struct buffer *error);
/* Appends `text` with each secret value in it replaced. */
void secrets_redact(struct buffer *out, bytes text, const struct buffer *secrets);

#endif

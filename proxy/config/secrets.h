/* The secrets file, for `csimux detach` and for repairs: KEY=VALUE lines, with # comments. */
#ifndef PROXY_CONFIG_SECRETS_H
#define PROXY_CONFIG_SECRETS_H

#include "proxy/base/buffer.h"

/* Fills a header list. Returns NULL, or a problem with its line number, which never quotes the
 * line. A value is all that follows the first =, less the blanks and one pair of quotes around it.
 */
const char *secrets_parse(struct buffer *secrets, bytes text, size_t *line_number);
/* The same from a file, by `buffer_read_file` or `buffer_read_stream`. Fails with `error`. */
bool secrets_read(struct buffer *secrets, const char *path,
                  const char *(*read)(struct buffer *, const char *, size_t), struct buffer *error);
/* Appends `text` with each secret value in it replaced. */
void secrets_redact(struct buffer *out, bytes text, const struct buffer *secrets);

#endif

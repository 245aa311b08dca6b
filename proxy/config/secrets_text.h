/* Secrets as text: KEY=VALUE lines, with # comments. No problem quotes any of the text. */
#ifndef PROXY_CONFIG_SECRETS_TEXT_H
#define PROXY_CONFIG_SECRETS_TEXT_H

#include "proxy/base/buffer.h"

/* Each of these adds to a header list, and returns NULL or a problem. */

/* A value is all that follows the first =, less the blanks around it. One that begins with a quote
 * ends at the next of the same kind, and only then may a comment follow. There are no escapes. */
const char *secrets_parse(struct buffer *secrets, bytes text, size_t *line_number);
const char *secrets_add(struct buffer *secrets, bytes key, bytes value);
/* The same for a value that a person saved, and that an editor may have put in another encoding. */
const char *secrets_add_typed(struct buffer *secrets, bytes key, bytes value);

#endif

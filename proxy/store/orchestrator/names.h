/* The names that the orchestrators allow. Any that passes is safe in a URL as it stands. */
#ifndef PROXY_STORE_NAMES_H
#define PROXY_STORE_NAMES_H

#include "proxy/base/buffer.h"

#define NAME_LOWER "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_MIXED NAME_LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* From 1 to `longest` of these characters. */
bool name_is_made_of(bytes name, const char *alphabet, size_t longest);
bool name_is_uuid(bytes name);
bool name_is_kubernetes_namespace(bytes name);
bool name_is_kubernetes_object(bytes name);

/* For a name that is not allowed as it is: its first 32 letters and digits in lower case, the
 * separator, and 32 hex digits of its SHA-256. */
void name_add_digest(struct buffer *out, bytes name, const char *separator);

#endif

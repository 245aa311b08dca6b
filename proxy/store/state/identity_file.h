/* The identity cache under --state-dir. Format 1 is text:
 *
 *     csimux-identity 1
 *     METHOD CODE HEX      one for each answer known; HEX is the framed message, if any
 *     end CHECKSUM         32-bit FNV-1a of all the bytes before this line, in decimal
 */
#ifndef PROXY_STORE_IDENTITY_FILE_H
#define PROXY_STORE_IDENTITY_FILE_H

#include "proxy/wire/identity.h"

#define IDENTITY_FILE "identity"

void identity_file_encode(struct buffer *out, const struct identity *identity);
/* Returns NULL, or what is wrong, in which case `identity` is left empty. */
const char *identity_file_decode(struct identity *identity, bytes text);

/* Logs its problems and goes on. */
void identity_file_load(const char *directory, struct identity *identity);

#endif

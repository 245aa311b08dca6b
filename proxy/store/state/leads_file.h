/* `attachments` under --state-dir: where each volume was last seen attached. It holds only leads,
 * so it is saved a moment late, and one that cannot be read is ignored.
 *
 * Version 1 is one JSON object: "format": "csimux-attachments", "version": 1, and "attached", a
 * list of [VOLUME, NODE], percent-encoded and oldest first. */
#ifndef STORE_LEADS_FILE_H
#define STORE_LEADS_FILE_H

#include "proxy/base/buffer.h"

#define LEADS_FILE "attachments"

/* Gives the router each lead that can be read. Returns NULL, or why the file is of no use. */
const char *leads_file_decode(bytes text, struct router *router);
void leads_file_encode(struct buffer *out, const struct router *router);

void leads_file_load(const char *directory, struct router *router);

#endif

/* Values that one csimux writes in JSON for another, and that must come back exactly. */
#ifndef WIRE_EXACT_JSON_H
#define WIRE_EXACT_JSON_H

#include "proxy/base/json.h"

/* Percent-encoded, so any bytes will do. */
json_t *exact_from_bytes(bytes value);
/* These return false for a value of another type, and so for NULL. This one appends. */
bool exact_to_bytes(const json_t *value, struct buffer *out);
/* Also false for text that holds a NUL, or does not fit. */
bool exact_to_text(const json_t *value, char *out, size_t size);

/* In hexadecimal, since JSON's numbers cannot hold 64 bits. */
json_t *exact_from_u64(uint64_t value);
bool exact_to_u64(const json_t *value, uint64_t *out);
bool exact_to_count(const json_t *value, uint64_t max, uint64_t *out);

/* Of a call that has an entry in the ledger. */
json_t *exact_from_kind(enum router_kind kind);
bool exact_to_kind(const json_t *value, enum router_kind *out);
/* Finds the value in a table of words, which may have gaps. */
bool exact_to_index(const json_t *value, const char *const *words, size_t count, size_t *out);

#endif

/* Words for the router's enums, for the traces of the units and of the simulator. */
#ifndef TESTS_UNIT_ROUTER_WORDS_H
#define TESTS_UNIT_ROUTER_WORDS_H

#include "routing/router.h"

extern const char *const KIND_WORDS[], *const STATE_WORDS[], *const CAUSE_WORDS[];
extern const char *const SWITCH_WORDS[], *const FENCE_WORDS[], *const SUSPICION_WORDS[];

const char *word_for_code(int code);
size_t stored_size(const struct router_record *record); /* at most, by the costs in terms.h */
struct router_bytes bytes_of_text(const char *text);

/* The two arguments of "%.*s". */
#define BYTES_ARGS(bytes) (int)(bytes).size, (bytes).size ? (const char *)(bytes).data : ""

#endif

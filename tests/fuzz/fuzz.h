/* What the fuzz targets share: cutting up an input, and judging output. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "proxy/base/budget.h"
#include "proxy/base/buffer.h"
#include "proxy/base/memory.h"

#include <assert.h>
#include <jansson.h>

#ifdef NDEBUG
#error "the properties are assertions"
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Past the end of the input, these give zero and nothing. */
uint8_t take_byte(bytes *input);
bytes take_chunk(bytes *input); /* a length byte, and that many more */
#define TAKE_ONE_OF(input, array) ((array)[take_byte(input) % COUNT_OF(array)])

bool is_printable(bytes text); /* ASCII */
bool is_readable(bytes text);  /* UTF-8, with no control, direction or invisible character */
bool contains(bytes text, bytes part);
/* Asserts that the text is JSON. The caller frees the value. */
json_t *parse_json(bytes text);

#endif

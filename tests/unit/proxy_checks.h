/* What the units of proxy/ share. */
#ifndef TESTS_UNIT_PROXY_CHECKS_H
#define TESTS_UNIT_PROXY_CHECKS_H

#include "proxy/base/buffer.h"
#include "proxy/base/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* A literal, NULs and all. */
#define BYTES(literal) ((bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

/* Also empties the buffer for the next check. */
#define expect_text(buffer, expected)                                                              \
    do {                                                                                           \
        assert_string_equal(buffer_text(buffer), expected);                                        \
        buffer_free(buffer);                                                                       \
    } while (0)

#endif

/* A command's result on stdout, and whether it got there. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "proxy/base/buffer.h"

void output_print(const char *format, ...) PRINTF_LIKE(1);
/* Closes stdout. Returns why something was not written, or NULL. */
const char *output_finish(void);

#endif

#include "proxy/cli/output.h"

#include <errno.h>
#include <stdio.h>

static int first_error; /* stdio remembers that a write failed, but not why */

static void note_if(bool failed)
{
    if (failed && !first_error)
        first_error = errno ? errno : EIO;
}

void output_print(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    note_if(fputs(buffer_text(&text), stdout) < 0 || fflush(stdout) != 0);
    buffer_free(&text);
}

const char *output_finish(void)
{
    note_if(ferror(stdout));
    note_if(fclose(stdout) != 0);
    return first_error ? strerror(first_error) : NULL;
}

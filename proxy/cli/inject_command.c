#include "proxy/cli/inject_command.h"

#include "proxy/cli/output.h"
#include "proxy/inject/inject.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int inject_command(struct options *options, struct buffer *error)
{
    if (isatty(STDIN_FILENO)) {
        buffer_add_text(error, "inject is a filter: pipe manifests or a job into it");
        return EXIT_USAGE;
    }
    struct buffer input = {0}, out = {0}, notes = {0};
    const char *problem = buffer_read_descriptor(&input, STDIN_FILENO, INJECT_MAX_INPUT);
    if (problem)
        buffer_format(error, "cannot read stdin, of at most 64 MiB: %s", problem);
    bool is_done = !problem && inject(&options->inject, buffer_bytes(&input), &out, &notes, error);
    fputs(buffer_text(&notes), stderr);
    output_print("%s", buffer_text(&out));
    buffer_free(&input);
    buffer_free(&out);
    buffer_free(&notes);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

#include "proxy/cli/status_command.h"

#include "proxy/cli/output.h"
#include "proxy/cli/status_client.h"
#include "proxy/report/status_text.h"

#include <stdlib.h>
#include <unistd.h>

static bool wants_colour(void)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

int status_command(struct options *options, struct buffer *error)
{
    json_t *status = status_client_ask(options, error);
    if (!status)
        return EXIT_FAILURE;
    struct buffer out = {0};
    if (options->json) {
        json_write(&out, json_incref(status));
        buffer_add_char(&out, '\n');
    } else {
        status_text_write(&out, status, options->all, wants_colour());
    }
    output_print("%s", buffer_text(&out));
    buffer_free(&out);
    json_decref(status);
    return EXIT_SUCCESS;
}

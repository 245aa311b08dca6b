#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/cli/audit_command.h"
#include "proxy/cli/check_command.h"
#include "proxy/cli/detach_command.h"
#include "proxy/cli/serve.h"
#include "proxy/cli/status_command.h"
#include "proxy/cli/unfence_command.h"
#include "proxy/config/flags.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* If stderr were closed, a socket would take its number and get the log. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0 && open("/", O_RDONLY) < 0)
            _exit(EXIT_FAILURE);
    }
}

static int run(struct options *options, struct buffer *error)
{
    static int (*const commands[])(struct options *, struct buffer *) = {
        [COMMAND_SERVE] = serve,
        [COMMAND_STATUS] = status_command,
        [COMMAND_CHECK] = check_command,
        [COMMAND_DETACH] = detach_command,
        [COMMAND_UNFENCE] = unfence_command,
        [COMMAND_AUDIT] = audit_command,
    };
    if (options->help) {
        flags_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (options->version) {
        puts("csimux " CSIMUX_VERSION);
        return EXIT_SUCCESS;
    }
    if (!loop_start()) {
        buffer_format(error, "cannot start the event loop: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    int exit_code = commands[options->command](options, error);
    loop_stop();
    return exit_code;
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    signal(SIGPIPE, SIG_IGN);
    memory_start(log_last_words);
    log_adopt_libevent();

    struct options options;
    struct buffer error = {0};
    int exit_code =
        options_parse(&options, argc, argv, &error) ? run(&options, &error) : EXIT_USAGE;
    if (error.size)
        fprintf(stderr, "csimux: %s\n", buffer_text(&error));
    buffer_free(&error);
    options_free(&options);
    return exit_code;
}

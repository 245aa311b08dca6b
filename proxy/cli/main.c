#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/cli/check_command.h"
#include "proxy/cli/detach_command.h"
#include "proxy/cli/hook_command.h"
#include "proxy/cli/inject_command.h"
#include "proxy/cli/inquiry_commands.h"
#include "proxy/cli/output.h"
#include "proxy/cli/serve.h"
#include "proxy/cli/status_command.h"
#include "proxy/cli/unfence_command.h"
#include "proxy/config/flags.h"
#include "proxy/core/wording.h"
#include "proxy/store/audit/audit_json.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* If stderr were closed, a socket would take its number and get the log. A write to a closed
 * stdout must still fail. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int mode = fd == STDOUT_FILENO ? O_RDONLY : O_RDWR;
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", mode) < 0 && open("/", O_RDONLY) < 0)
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
        [COMMAND_WHY] = why_command,
        [COMMAND_DISMISS] = unfence_command,
        [COMMAND_INJECT] = inject_command,
        [COMMAND_HOOK] = hook_command,
    };
    if (options->help) {
        flags_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (options->version) {
        output_print("csimux %s\n", CSIMUX_VERSION);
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

/* From `check`, `audit` and `why`, 1 would be a verdict. */
static int exit_code_without_output(enum command command)
{
    return command == COMMAND_CHECK                             ? HEALTH_DOWN
           : command == COMMAND_AUDIT || command == COMMAND_WHY ? AUDIT_COULD_NOT_TELL
                                                                : EXIT_FAILURE;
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
    const char *problem = output_finish();
    if (problem) {
        fprintf(stderr, "csimux: the command ran, but stdout could not be written: %s\n", problem);
        exit_code = exit_code_without_output(options.command);
    }
    if (error.size)
        fprintf(stderr, "csimux: %s\n", buffer_text(&error));
    buffer_free(&error);
    options_free(&options);
    return exit_code;
}

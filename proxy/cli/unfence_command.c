#include "proxy/cli/unfence_command.h"

#include "proxy/cli/consent.h"
#include "proxy/cli/output.h"
#include "proxy/cli/socket_call.h"
#include "proxy/wire/control.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT (20 * ROUTER_SECOND)

static bool report(struct socket_call *call, bool dismisses, const char *subject,
                   struct buffer *error)
{
    const struct reply *reply = call->stream.reply;
    struct control_unfenced result;
    if (call->end != ROUTER_END_ANSWERED || reply->code != GRPC_OK ||
        !control_read_unfenced(reply, &result)) {
        socket_call_explain_control(call, dismisses ? "dismiss" : "unfence", error);
        return false;
    }
    if (result.exporters_unreached)
        fprintf(stderr,
                "note: %" PRIu64
                " exporter(s) could not be asked, and may keep a fence of their own\n",
                result.exporters_unreached);
    if (result.is_unshared)
        fputs("note: the ledger cannot be written just now; other fronts follow when it can\n",
              stderr);
    const char *noun = dismisses ? "suspect" : "fence";
    if (result.lifted)
        output_print("OK: %s %" PRIu64 " %s%s of %s\n", dismisses ? "dismissed" : "lifted",
                     result.lifted, noun, result.lifted == 1 ? "" : "s", subject);
    else
        buffer_format(error, "found no %s of %s", noun, subject);
    return result.lifted > 0;
}

static bool unfence(struct socket_call *call, const struct options *options, const char *subject,
                    struct buffer *error)
{
    bool dismisses = options->command == COMMAND_DISMISS;
    if (!dismisses &&
        !consent_given(
            options,
            "Lift the fences of %s, for every front that shares this ledger? That includes calls\n"
            "that other fronts are running now. If a replica can still finish one, it may then "
            "pull\n"
            "the disk from a workload, or leave it attached. Be sure that it is dead.",
            subject)) {
        buffer_add_text(error, "nothing was lifted");
        return false;
    }
    socket_call_make(call,
                     control_subject_request(dismisses ? CONTROL_DISMISS : CONTROL_UNFENCE,
                                             bytes_of(options->volume),
                                             bytes_of(options->node ? options->node : "")),
                     options->timeout ? options->timeout : DEFAULT_TIMEOUT);
    return report(call, dismisses, subject, error);
}

int unfence_command(struct options *options, struct buffer *error)
{
    if (options->command == COMMAND_UNFENCE && !consent_can_be_had(options, "unfence", error))
        return EXIT_USAGE;
    struct buffer subject = {0};
    consent_add_subject(&subject, bytes_of(options->volume),
                        bytes_of(options->node ? options->node : ""), "on");
    struct socket_call call;
    int exit_code = socket_call_prepare(&call, options, error);
    if (exit_code == EXIT_SUCCESS && !unfence(&call, options, buffer_text(&subject), error))
        exit_code = EXIT_FAILURE;
    socket_call_free(&call);
    buffer_free(&subject);
    return exit_code;
}

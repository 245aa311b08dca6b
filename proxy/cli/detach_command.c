#include "proxy/cli/detach_command.h"

#include "proxy/base/text.h"
#include "proxy/cli/consent.h"
#include "proxy/cli/socket_call.h"
#include "proxy/config/secrets.h"

#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT (180 * ROUTER_SECOND)
#define MAY_STILL_RUN "the detach may still take effect; see csimux status"
enum {
    MAX_SECRETS_FILE = 1 << 20,
    LONGEST_TEXT = 8192
};

static bool read_secrets(const char *path, struct buffer *secrets, struct buffer *error)
{
    struct buffer text = {0};
    size_t line = 0;
    const char *problem = buffer_read_stream(&text, path, MAX_SECRETS_FILE);
    if (!problem)
        problem = secrets_parse(secrets, buffer_bytes(&text), &line);
    if (problem) {
        buffer_add_text(error, "--secrets-file ");
        text_add_plain(error, bytes_of(path), LONGEST_TEXT);
        if (line)
            buffer_format(error, ":%zu", line);
        buffer_format(error, ": %s", problem);
    }
    buffer_free(&text);
    return !problem;
}

static bool report(struct socket_call *call, const char *subject, const struct buffer *secrets,
                   struct buffer *error)
{
    const struct reply *reply = call->stream.reply;
    if (call->end == ROUTER_END_ANSWERED && reply->code == GRPC_OK) {
        printf("OK: detached %s\n", subject);
        return true;
    }
    if (call->end == ROUTER_END_ANSWERED) {
        struct buffer text = {0}, redacted = {0};
        reply_add_status_text(reply, &text);
        secrets_redact(&redacted, buffer_bytes(&text), secrets);
        buffer_format(error, "detach failed: %s: ", grpc_code_name(reply->code));
        text_add_plain(error, buffer_bytes(&redacted), LONGEST_TEXT);
        buffer_free(&text);
        buffer_free(&redacted);
    } else {
        socket_call_explain(call, error);
        buffer_format(error, "; %s",
                      call->end == ROUTER_END_REFUSED ? "nothing was detached" : MAY_STILL_RUN);
    }
    return false;
}

static bool detach(struct socket_call *call, const struct options *options, const char *subject,
                   const struct buffer *secrets, struct buffer *error)
{
    if (!consent_given(options, "Detach %s? A workload that still uses it will lose its disk.",
                       subject)) {
        buffer_add_text(error, "nothing was detached");
        return false;
    }
    struct request *request = request_new(&csi_methods[CSI_UNPUBLISH]);
    csi_write_unpublish(&request->body, bytes_of(options->volume),
                        bytes_of(options->node ? options->node : ""), secrets);
    socket_call_make(call, request, options->timeout ? options->timeout : DEFAULT_TIMEOUT);
    return report(call, subject, secrets, error);
}

static int run(struct options *options, const char *subject, struct buffer *secrets,
               struct buffer *error)
{
    if (!consent_can_be_had(options, "detach", error))
        return EXIT_USAGE;
    if (options->secrets_file && !read_secrets(options->secrets_file, secrets, error))
        return EXIT_USAGE;
    struct socket_call call;
    int exit_code = socket_call_prepare(&call, options, error);
    if (exit_code == EXIT_SUCCESS && !detach(&call, options, subject, secrets, error))
        exit_code = EXIT_FAILURE;
    socket_call_free(&call);
    return exit_code;
}

int detach_command(struct options *options, struct buffer *error)
{
    struct buffer subject = {0}, secrets = {0};
    consent_add_subject(&subject, options, "from");
    int exit_code = run(options, buffer_text(&subject), &secrets, error);
    buffer_free(&subject);
    buffer_free(&secrets);
    return exit_code;
}

#include "proxy/cli/inquiry_commands.h"

#include "proxy/cli/output.h"
#include "proxy/cli/socket_call.h"
#include "proxy/report/status_text.h"
#include "proxy/store/audit/audit_json.h"
#include "proxy/wire/control.h"

#include <stdio.h>

#define DEFAULT_TIMEOUT (180 * ROUTER_SECOND)

struct inquiry {
    const char *command, *if_well, *if_not; /* the last two are its answer's `result` */
    struct request *request;
    void (*write)(struct buffer *out, json_t *answer);
};

static int report(const struct options *options, struct inquiry inquiry, json_t *answer)
{
    struct buffer out = {0};
    if (options->json) {
        json_write(&out, json_incref(answer));
        buffer_add_char(&out, '\n');
    } else {
        inquiry.write(&out, answer);
    }
    output_print("%s", buffer_text(&out));
    buffer_free(&out);
    bytes result = json_text_at(answer, "result");
    return bytes_are(result, inquiry.if_well)  ? AUDIT_IS_CLEAN
           : bytes_are(result, inquiry.if_not) ? AUDIT_HAS_FINDINGS
                                               : AUDIT_COULD_NOT_TELL;
}

static int inquire(struct options *options, struct inquiry inquiry, struct buffer *error)
{
    struct socket_call call;
    json_t *answer = NULL;
    if (socket_call_prepare(&call, options, error) == 0) {
        socket_call_make(&call, inquiry.request,
                         options->timeout ? options->timeout : DEFAULT_TIMEOUT);
        answer = socket_call_json(&call, "result");
        if (!answer)
            socket_call_explain_control(&call, inquiry.command, error);
    } else {
        request_drop(inquiry.request);
    }
    int exit_code = answer ? report(options, inquiry, answer) : AUDIT_COULD_NOT_TELL;
    json_decref(answer);
    socket_call_free(&call);
    return exit_code;
}

int audit_command(struct options *options, struct buffer *error)
{
    return inquire(options,
                   (struct inquiry){"audit", "clean", "findings", control_audit_request(),
                                    status_text_write_audit},
                   error);
}

static void write_explanation(struct buffer *out, json_t *answer)
{
    status_text_write_explanation(out, answer, loop_wall_time(loop_now()));
}

int why_command(struct options *options, struct buffer *error)
{
    struct request *request =
        control_subject_request(CONTROL_WHY, bytes_of(options->volume), bytes_of(""));
    return inquire(options, (struct inquiry){"why", "ok", "stuck", request, write_explanation},
                   error);
}

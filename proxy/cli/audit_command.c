#include "proxy/cli/audit_command.h"

#include "proxy/cli/output.h"
#include "proxy/cli/socket_call.h"
#include "proxy/report/status_text.h"
#include "proxy/store/audit/audit_json.h"
#include "proxy/wire/control.h"

#include <stdio.h>

#define DEFAULT_TIMEOUT (180 * ROUTER_SECOND)

static int report(const struct options *options, json_t *audit)
{
    struct buffer out = {0};
    if (options->json) {
        json_write(&out, json_incref(audit));
        buffer_add_char(&out, '\n');
    } else {
        status_text_write_audit(&out, audit);
    }
    output_print("%s", buffer_text(&out));
    buffer_free(&out);
    bytes result = json_text_at(audit, "result");
    return bytes_are(result, "clean")      ? AUDIT_IS_CLEAN
           : bytes_are(result, "findings") ? AUDIT_HAS_FINDINGS
                                           : AUDIT_COULD_NOT_TELL;
}

int audit_command(struct options *options, struct buffer *error)
{
    struct socket_call call;
    json_t *audit = NULL;
    if (socket_call_prepare(&call, options, error) == 0) {
        socket_call_make(&call, control_audit_request(),
                         options->timeout ? options->timeout : DEFAULT_TIMEOUT);
        audit = socket_call_json(&call, "result");
        if (!audit)
            socket_call_explain_control(&call, "audit", error);
    }
    int exit_code = audit ? report(options, audit) : AUDIT_COULD_NOT_TELL;
    json_decref(audit);
    socket_call_free(&call);
    return exit_code;
}

#include "proxy/cli/detach_command.h"

#include "proxy/base/text.h"
#include "proxy/cli/consent.h"
#include "proxy/cli/output.h"
#include "proxy/cli/socket_call.h"
#include "proxy/config/secrets.h"
#include "proxy/wire/control.h"
#include "proxy/wire/exact_json.h"
#include "proxy/wire/headers.h"
#include "routing/repair/detach.h"

#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT (180 * ROUTER_SECOND)
#define MAY_STILL_RUN "the detach may still take effect; see csimux status"
#define NOTHING_DONE "nothing was detached"
enum {
    LONGEST_TEXT = 8192
};

struct detaching {
    const struct options *options;
    struct socket_call call;
    struct buffer volume, node; /* the driver's ids, once names have been looked up */
    struct buffer subject, secrets;
    json_t *look; /* the last answer about the volume; NULL if there was none */
    struct buffer *error;
};

static void call(struct detaching *detaching, struct request *request)
{
    router_time timeout = detaching->options->timeout;
    socket_call_make(&detaching->call, request, timeout ? timeout : DEFAULT_TIMEOUT);
}

static void look(struct detaching *detaching, const char *method)
{
    call(detaching, control_subject_request(method, buffer_bytes(&detaching->volume),
                                            buffer_bytes(&detaching->node)));
    json_decref(detaching->look);
    detaching->look = socket_call_json(&detaching->call, "volume");
}

static void add_holders(struct buffer *out, const json_t *look)
{
    const json_t *holders = json_object_get(look, "holders");
    for (size_t i = 0; i < json_array_size(holders); i++) {
        const json_t *holder = json_array_get(holders, i);
        buffer_add_text(out, i ? ", " : "");
        text_add_utf8_word(
            out, (bytes){(const uint8_t *)json_string_value(holder), json_string_length(holder)},
            LONGEST_TEXT);
    }
}

static enum detach_sight read_sight(const json_t *look)
{
    const json_t *attached = json_object_get(look, "attached");
    if (!json_is_false(attached))
        return json_is_true(attached) ? DETACH_THERE : DETACH_UNSEEN;
    return json_array_size(json_object_get(look, "holders")) ? DETACH_ELSEWHERE : DETACH_NOWHERE;
}

static struct detach_facts read_facts(const struct detaching *detaching)
{
    const json_t *look = detaching->look;
    return (struct detach_facts){.claims_are_unread =
                                     json_text_at(look, "claims_unread").data != NULL,
                                 .is_forced = detaching->options->force,
                                 .claims = json_array_size(json_object_get(look, "claims")),
                                 .sight = read_sight(look)};
}

static void add_claims(struct buffer *out, const char *lead, const json_t *claims)
{
    for (size_t i = 0; i < json_array_size(claims); i++) {
        buffer_add_text(out, i ? ", " : lead);
        text_add_utf8_word(out, json_text_at(json_array_get(claims, i), "holder"), LONGEST_TEXT);
        buffer_add_text(out, " on node ");
        text_add_utf8_word(out, json_text_at(json_array_get(claims, i), "node"), LONGEST_TEXT);
    }
}

/* What takes --force to overrule. */
static void add_objection(struct buffer *out, struct detach_verdict verdict, const json_t *look)
{
    if (verdict.is_unread) {
        buffer_add_text(out, "its claims cannot be read: ");
        text_add_plain(out, json_text_at(look, "claims_unread"), LONGEST_TEXT);
    }
    add_claims(out, "the orchestrator has a claim on it: ", json_object_get(look, "claims"));
    if (verdict.is_elsewhere) {
        buffer_format(out, "%sit is not attached there; the driver has it on ",
                      out->size ? "; " : "");
        add_holders(out, look);
    }
}

static bool take_ids(struct detaching *detaching)
{
    bool named_a_node = detaching->node.size > 0;
    detaching->volume.size = detaching->node.size = 0;
    bytes problem = json_text_at(detaching->look, "problem");
    if (!problem.data &&
        exact_to_bytes(json_object_get(detaching->look, "volume"), &detaching->volume) &&
        exact_to_bytes(json_object_get(detaching->look, "node"), &detaching->node) &&
        named_a_node == (detaching->node.size > 0))
        return true;
    text_add_plain(detaching->error,
                   problem.data ? problem : bytes_of("csimux's answer cannot be read"),
                   LONGEST_TEXT);
    return false;
}

static bool may_go_ahead(struct detaching *detaching)
{
    look(detaching, CONTROL_LOOK);
    if (!detaching->look) {
        socket_call_explain_control(&detaching->call, "detach", detaching->error);
        return false;
    }
    if (!take_ids(detaching))
        return false;
    consent_add_subject(&detaching->subject, buffer_bytes(&detaching->volume),
                        buffer_bytes(&detaching->node), "from");
    if (json_is_false(json_object_get(detaching->look, "volume_known")))
        fputs("note: the orchestrator knows no volume of that id or name\n", stderr);
    if (json_is_false(json_object_get(detaching->look, "node_known")))
        fputs("note: the cluster has no node of that id or name\n", stderr);
    if (detaching->options->all_nodes)
        fputs("note: most drivers refuse --all-nodes, and some say OK and do nothing\n", stderr);

    struct buffer objection = {0};
    struct detach_verdict verdict = detach_judge(read_facts(detaching));
    add_objection(&objection, verdict, detaching->look);
    const json_t *given_up = json_object_get(detaching->look, "given_up");
    if (verdict.may_go && json_array_size(given_up)) {
        add_claims(&objection,
                   objection.size ? "; it has given up on " : "the orchestrator has given up on ",
                   given_up);
        buffer_add_text(&objection,
                        "; if that node is out of touch, make sure that its machine is off");
    }
    if (!verdict.may_go)
        buffer_format(detaching->error, "%s; it takes --force", buffer_text(&objection));
    else if (objection.size)
        fprintf(stderr, "warning: %s\n", buffer_text(&objection));
    buffer_free(&objection);
    return verdict.may_go &&
           consent_given(detaching->options,
                         "Detach %s? A workload that still uses it will lose its disk.",
                         buffer_text(&detaching->subject));
}

static void explain_failure(struct detaching *detaching)
{
    struct socket_call *call = &detaching->call;
    struct buffer *error = detaching->error;
    if (call->end != ROUTER_END_ANSWERED) {
        socket_call_explain(call, error);
        buffer_format(error, "; %s",
                      call->end == ROUTER_END_REFUSED ? NOTHING_DONE : MAY_STILL_RUN);
        return;
    }
    struct buffer text = {0}, redacted = {0};
    reply_add_status_text(call->stream.reply, &text);
    secrets_redact(&redacted, buffer_bytes(&text), &detaching->secrets);
    buffer_format(error, "detach failed: %s: ", grpc_code_name(call->stream.reply->code));
    text_add_plain(error, buffer_bytes(&redacted), LONGEST_TEXT);
    buffer_free(&text);
    buffer_free(&redacted);
}

static bool check_result(struct detaching *detaching)
{
    enum detach_sight before = read_sight(detaching->look);
    look(detaching, CONTROL_LOCATE);
    enum detach_sight after = read_sight(detaching->look);
    if (after == DETACH_THERE) {
        buffer_add_text(detaching->error, "the driver said OK, but still has it on ");
        add_holders(detaching->error, detaching->look);
        return false;
    }
    output_print(before == DETACH_ELSEWHERE || before == DETACH_NOWHERE
                     ? "OK: nothing to do, as the driver had no attachment to detach: %s\n"
                     : "OK: detached %s\n",
                 buffer_text(&detaching->subject));
    if (after == DETACH_UNSEEN)
        fputs("note: the driver does not confirm it, and may say OK to a wrong node id\n", stderr);
    return true;
}

static bool detach(struct detaching *detaching)
{
    if (!may_go_ahead(detaching)) {
        buffer_format(detaching->error, "%s" NOTHING_DONE, detaching->error->size ? "; " : "");
        return false;
    }
    struct request *request = request_new(&csi_methods[CSI_UNPUBLISH]);
    csi_write_unpublish(&request->body, buffer_bytes(&detaching->volume),
                        buffer_bytes(&detaching->node), &detaching->secrets);
    bytes consent = json_text_at(detaching->look, "consent");
    if (consent.size)
        headers_add(&request->headers,
                    (struct header){bytes_of(CONTROL_CONSENT_HEADER), consent, false});
    call(detaching, request);
    if (detaching->call.end == ROUTER_END_ANSWERED && detaching->call.stream.reply->code == GRPC_OK)
        return check_result(detaching);
    explain_failure(detaching);
    return false;
}

static int run(struct detaching *detaching, struct options *options)
{
    if (!consent_can_be_had(options, "detach", detaching->error) ||
        (options->secrets_file && !secrets_read(&detaching->secrets, options->secrets_file,
                                                buffer_read_stream, detaching->error)))
        return EXIT_USAGE;
    int exit_code = socket_call_prepare(&detaching->call, options, detaching->error);
    if (exit_code == EXIT_SUCCESS && !detach(detaching))
        exit_code = EXIT_FAILURE;
    socket_call_free(&detaching->call);
    return exit_code;
}

int detach_command(struct options *options, struct buffer *error)
{
    struct detaching detaching = {.options = options, .error = error};
    buffer_add_text(&detaching.volume, options->volume);
    buffer_add_text(&detaching.node, options->node ? options->node : "");
    int exit_code = run(&detaching, options);
    json_decref(detaching.look);
    buffer_free(&detaching.volume);
    buffer_free(&detaching.node);
    buffer_free(&detaching.subject);
    buffer_free(&detaching.secrets);
    return exit_code;
}

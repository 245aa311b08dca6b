/* `csimux detach`: one Unpublish through the CSI socket, so that it takes its turn in the queue. */
#include "proxy/base/text.h"
#include "proxy/cli/commands.h"
#include "proxy/config/secrets.h"
#include "proxy/net/channel.h"
#include "proxy/net/tls.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT (180 * ROUTER_SECOND)
#define FIRST_NOTICE (500 * ROUTER_MILLISECOND)
#define NOTICE_INTERVAL (5 * ROUTER_SECOND)
/* Past the deadline, in which csimux's own account of it can still arrive. */
#define GRACE ROUTER_SECOND
#define MAY_STILL_RUN "the detach may still take effect; see csimux status"
enum {
    MAX_SECRETS_FILE = 1 << 20,
    LONGEST_TEXT = 8192
};

static struct {
    struct replica_stream stream;
    struct channel *channel;
    struct event *timer;
    router_time started;
    bool done;
    enum replica_stream_end end;
    struct buffer problem;
} detach;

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

static bool confirmed(const char *subject)
{
    fprintf(stderr, "Detach %s? A workload that still uses it will lose its disk. [y/N] ", subject);
    char answer[16] = "";
    if (!fgets(answer, sizeof answer, stdin))
        return false;
    answer[strcspn(answer, "\r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

static void on_ended(struct replica_stream *stream, enum replica_stream_end end)
{
    if (!detach.done)
        detach.end = end;
    detach.done = true;
}

static void on_closed(struct channel *channel, const char *reason)
{
    detach.channel = NULL;
    buffer_add_text(&detach.problem, reason);
}

static void on_timer(evutil_socket_t fd, short events, void *argument)
{
    router_time left = detach.stream.deadline + GRACE - loop_now();
    if (left <= 0) {
        buffer_add_text(&detach.problem, "--timeout has passed");
        on_ended(&detach.stream, STREAM_BROKEN);
        return;
    }
    fprintf(stderr, "waiting for the answer (%llds)...\n",
            (long long)((loop_now() - detach.started + ROUTER_SECOND / 2) / ROUTER_SECOND));
    loop_set_timer(detach.timer, left < NOTICE_INTERVAL ? left : NOTICE_INTERVAL);
}

static void call(const struct options *options, const struct buffer *secrets)
{
    static const struct channel_events channel_events = {.closed = on_closed};
    static const struct replica_stream_events replica_stream_events = {.ended = on_ended};
    struct request *request = request_new(&csi_methods[CSI_UNPUBLISH]);
    csi_write_unpublish(&request->body, bytes_of(options->volume),
                        bytes_of(options->node ? options->node : ""), secrets);
    request->complete = true;

    loop_refresh_clock();
    detach.started = loop_now();
    replica_stream_init(&detach.stream, &replica_stream_events, request,
                        detach.started + (options->timeout ? options->timeout : DEFAULT_TIMEOUT));
    request_drop(request);
    detach.channel = channel_dial(&options->listen.items[0], &channel_events, NULL);
    replica_stream_start(&detach.stream, detach.channel);
    detach.timer = loop_new_timer(on_timer, NULL);
    loop_set_timer(detach.timer, FIRST_NOTICE);
    while (!detach.done)
        loop_pass(true);
    event_free(detach.timer);
}

static bool report(const struct options *options, const char *subject, const struct buffer *secrets,
                   struct buffer *error)
{
    const struct reply *reply = detach.stream.reply;
    const char *problem =
        detach.problem.size ? buffer_text(&detach.problem) : "the stream was reset";
    if (detach.end == STREAM_ANSWERED && reply->code == GRPC_OK) {
        printf("OK: detached %s\n", subject);
        return true;
    }
    if (detach.end == STREAM_ANSWERED) {
        struct buffer text = {0}, redacted = {0};
        reply_add_status_text(reply, &text);
        secrets_redact(&redacted, buffer_bytes(&text), secrets);
        buffer_format(error, "detach failed: %s: ", grpc_code_name(reply->code));
        text_add_plain(error, buffer_bytes(&redacted), LONGEST_TEXT);
        buffer_free(&text);
        buffer_free(&redacted);
    } else {
        buffer_add_text(error, "no answer from ");
        text_add_plain(error, bytes_of(options->listen.items[0].name), ENDPOINT_NAME_SIZE);
        buffer_format(error, ": %s; %s", problem,
                      detach.end == STREAM_REFUSED ? "nothing was detached" : MAY_STILL_RUN);
    }
    return false;
}

static int run(struct options *options, const char *subject, struct buffer *secrets,
               struct buffer *error)
{
    struct endpoint *endpoint = &options->listen.items[0];
    if (!options->yes && !isatty(STDIN_FILENO)) {
        buffer_add_text(error, "there is no terminal to ask on; pass --yes to detach");
        return EXIT_USAGE;
    }
    if ((options->secrets_file && !read_secrets(options->secrets_file, secrets, error)) ||
        (endpoint->scheme == ENDPOINT_TLS && !tls_load(options, error)))
        return EXIT_USAGE;
    const char *problem = endpoint_resolve_now(endpoint);
    if (problem) {
        buffer_format(error, "cannot resolve %s: %s", endpoint->name, problem);
        return EXIT_FAILURE;
    }
    if (!options->yes && !confirmed(subject)) {
        buffer_add_text(error, "nothing was detached");
        return EXIT_FAILURE;
    }

    call(options, secrets);
    bool detached = report(options, subject, secrets, error);
    replica_stream_release(&detach.stream);
    if (detach.channel)
        channel_abandon(detach.channel);
    loop_run_deferred();
    buffer_free(&detach.problem);
    return detached ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_detach(struct options *options, struct buffer *error)
{
    struct buffer subject = {0}, secrets = {0};
    buffer_add_text(&subject, "volume ");
    text_add_word(&subject, bytes_of(options->volume), LONGEST_TEXT);
    buffer_add_text(&subject, options->node ? " from node " : " from every node");
    if (options->node)
        text_add_word(&subject, bytes_of(options->node), LONGEST_TEXT);
    int exit_code = run(options, buffer_text(&subject), &secrets, error);
    tls_unload();
    buffer_free(&subject);
    buffer_free(&secrets);
    return exit_code;
}

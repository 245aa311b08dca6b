#include "bench/load/script.h"

#include "bench/common/program.h"
#include "bench/common/wire.h"
#include "bench/load/client.h"

#include <event2/buffer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LINE_BYTES = 4096,
    MAX_RUNNING = 100000
};

struct script {
    const struct options *options;
    struct event_base *base;
    struct client *client;
    struct event *readable;
    struct evbuffer *input;
    size_t lines, running;
    bool ended, failed;
};

struct step {
    struct script *script;
    char *line;
    int64_t sent_ns;
};

static void stop_if_done(struct script *script)
{
    if (script->ended && !script->running)
        event_base_loopexit(script->base, NULL);
}

static void on_answer(void *argument, enum grpc_status status, const char *message)
{
    struct step *step = argument;
    struct script *script = step->script;
    printf("%s %s %.0f\n", step->line, grpc_status_name(status),
           (double)(now_ns() - step->sent_ns) / 1e3);
    fflush(stdout);
    free(step->line);
    free(step);
    script->failed |= status != GRPC_OK;
    script->running--;
    stop_if_done(script);
}

// Takes over the line.
static void send_line(struct script *script, char *line)
{
    char words[MAX_LINE_BYTES + 1], *rest;
    bool fits = snprintf(words, sizeof words, "%s", line) <= MAX_LINE_BYTES;
    const char *verb = strtok_r(words, " ", &rest);
    char *volume = strtok_r(NULL, " ", &rest), *node = strtok_r(NULL, " ", &rest);
    script->lines++;
    bool attach = node && strcmp(verb, "attach") == 0, detach = node && strcmp(verb, "detach") == 0;
    bool create = volume && !node && strcmp(verb, "create") == 0;
    if (!fits || !(attach || detach || create) || *rest)
        die(EXIT_USAGE,
            "line %zu: want 'attach|detach VOLUME NODE' or 'create NAME' in at most %d bytes",
            script->lines, MAX_LINE_BYTES);
    if (++script->running > MAX_RUNNING)
        die(EXIT_USAGE, "line %zu: want at most %d calls at once", script->lines, MAX_RUNNING);

    struct step *step = must(malloc(sizeof *step));
    *step = (struct step){.script = script, .line = line, .sent_ns = now_ns()};
    const struct strings *secrets = &script->options->secrets;
    client_call(script->client, 0,
                create ? request_create(volume, secrets)
                       : (attach ? request_attach : request_detach)(volume, node, secrets),
                step);
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    struct script *script = argument;
    script->ended = evbuffer_read(script->input, fd, -1) <= 0;
    for (char *line; (line = evbuffer_readln(script->input, NULL, EVBUFFER_EOL_CRLF));)
        send_line(script, line);
    if (evbuffer_get_length(script->input) > (script->ended ? 0 : MAX_LINE_BYTES))
        die(EXIT_USAGE, "line %zu: want a newline within %d bytes", script->lines + 1,
            MAX_LINE_BYTES);
    if (script->ended)
        event_del(script->readable);
    stop_if_done(script);
}

bool script_run(const struct options *options)
{
    struct stat input;
    if (fstat(STDIN_FILENO, &input) != 0 || !S_ISFIFO(input.st_mode))
        die(EXIT_USAGE, "script needs a pipe for stdin");

    struct script script = {
        .options = options, .base = wire_event_base(false), .input = must(evbuffer_new())};
    script.client = client_new(script.base, options, on_answer);
    script.readable =
        must(event_new(script.base, STDIN_FILENO, EV_READ | EV_PERSIST, on_readable, &script));
    event_add(script.readable, NULL);
    event_base_dispatch(script.base);

    event_free(script.readable);
    client_free(script.client);
    evbuffer_free(script.input);
    event_base_free(script.base);
    return !script.failed;
}

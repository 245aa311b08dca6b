/* Usage: store-shell nomad|kubernetes [NAME=VALUE]...
 * Drives proxy/store/orchestrator/orchestrator.h and inventory.h by lines on stdin, and prints each
 * event as a JSON array. */
#include "proxy/base/json.h"
#include "proxy/base/log.h"
#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/store/audit/inventory.h"
#include "proxy/store/orchestrator/place.h"

#include <event2/buffer.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_READS = 512
};

struct shell {
    struct inventory *reads[MAX_READS]; /* that are under way */
    struct orchestrator *orchestrator;
    struct evbuffer *input;
    bool ended;
};

static void print(json_t *event)
{
    struct buffer line = {0};
    json_write(&line, event);
    puts(buffer_text(&line));
    fflush(stdout);
    buffer_free(&line);
}

static void on_loaded(void *context, const bytes *record)
{
    print(json_pack("[so]", "loaded", record ? json_from_text(*record, SIZE_MAX) : json_null()));
}

static void on_saved(void *context)
{
    print(json_pack("[s]", "saved"));
}

static void on_conflict(void *context)
{
    print(json_pack("[s]", "conflict"));
}

static void on_failed(void *context, const char *reason)
{
    print(json_pack("[ss]", "failed", reason));
}

static void on_place(void *context, const char *place, enum router_place answer,
                     const char *problem)
{
    static const char *const ANSWERS[] = {[ROUTER_PLACE_UNKNOWN] = "unknown",
                                          [ROUTER_PLACE_PRESENT] = "present",
                                          [ROUTER_PLACE_ENDED] = "ended",
                                          [ROUTER_PLACE_GONE] = "gone"};
    print(json_pack("[sss?]", ANSWERS[answer], place, problem));
}

static json_t *text_of(bytes text)
{
    return json_from_text(text, SIZE_MAX);
}

static json_t *describe_volume(const struct cluster_volume *volume)
{
    json_t *claims = json_array();
    for (size_t i = 0; i < volume->claim_count; i++) {
        const struct cluster_claim *claim = &volume->claims[i];
        json_array_append_new(
            claims, json_pack("[ooobbbob]", text_of(claim->node), text_of(claim->node_name),
                              text_of(claim->holder), claim->is_pending, claim->is_attached,
                              claim->is_stale, text_of(claim->release_command), claim->is_in_use));
    }
    return json_pack("[oooooob]", text_of(volume->id), text_of(volume->name),
                     text_of(volume->claim_name), claims, text_of(volume->twin_name),
                     text_of(volume->secret), volume->is_multi_node);
}

/* A node with no name is under its id. */
static json_t *describe_cluster(const struct cluster *cluster)
{
    json_t *nodes = json_object(), *volumes = json_array();
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct cluster_node *node = &cluster->nodes[i];
        bytes key = node->name.size ? node->name : node->id;
        json_object_setn_new(nodes, (const char *)key.data, key.size, text_of(node->id));
    }
    for (size_t i = 0; i < cluster->volume_count; i++)
        json_array_append_new(volumes, describe_volume(&cluster->volumes[i]));
    return json_pack("[soo]", "inventory", nodes, volumes);
}

static struct inventory **place_of(struct shell *shell, const struct inventory *inventory)
{
    for (size_t i = 0; i < MAX_READS; i++) {
        if (shell->reads[i] == inventory)
            return &shell->reads[i];
    }
    abort();
}

static void on_inventory(void *context, struct inventory *inventory, const char *problem)
{
    struct shell *shell = context;
    const struct cluster *cluster = inventory_cluster(inventory);
    if (!cluster)
        on_failed(NULL, problem);
    else
        print(describe_cluster(cluster));
    *place_of(shell, inventory) = NULL;
    inventory_free(inventory);
}

static void free_reads(struct shell *shell)
{
    for (size_t i = 0; i < MAX_READS; i++) {
        inventory_free(shell->reads[i]);
        shell->reads[i] = NULL;
    }
}

/* The words are the plugin's name, and then any ids. */
static void start_read(struct shell *shell, struct cluster_scope scope, char *words)
{
    bytes plugin = bytes_of(strsep(&words, " "));
    struct buffer ids = {0};
    for (; words; scope.count++) {
        bytes id = bytes_of(strsep(&words, " "));
        buffer_add(&ids, &id, sizeof id);
    }
    scope.ids = (const bytes *)ids.data;
    *place_of(shell, NULL) =
        inventory_read(shell->orchestrator, plugin, &scope, on_inventory, shell);
    buffer_free(&ids);
}

/* Cuts the text at its first space, and returns the rest. */
static const char *split(char *text)
{
    strsep(&text, " ");
    return text ? text : "";
}

/* What follows the prefix, or NULL. */
static char *after(char *text, const char *prefix)
{
    return bytes_begin(bytes_of(text), prefix) ? text + strlen(prefix) : NULL;
}

static void obey(struct shell *shell, char *line)
{
    struct orchestrator *orchestrator = shell->orchestrator;
    char *argument;
    if (after(line, "read")) {
        orchestrator_read(orchestrator);
    } else if ((argument = after(line, "write "))) {
        orchestrator_write(orchestrator, bytes_of(argument));
    } else if ((argument = after(line, "ask "))) {
        orchestrator_ask_place(orchestrator, argument);
    } else if ((argument = after(line, "name "))) {
        orchestrator_name_after(orchestrator, bytes_of(argument));
        print(json_pack("[ss]", "named", orchestrator_record_name(orchestrator)));
    } else if ((argument = after(line, "inventory "))) {
        const char *volume = split(argument);
        if (*volume)
            *place_of(shell, NULL) = inventory_find(orchestrator, bytes_of(argument),
                                                    bytes_of(volume), on_inventory, shell);
        else
            start_read(shell, (struct cluster_scope){.has = CLUSTER_ALL}, argument);
    } else if ((argument = after(line, "some "))) {
        start_read(shell, (struct cluster_scope){.has = CLUSTER_SOME}, argument);
    } else if ((argument = after(line, "nodes "))) {
        start_read(shell, (struct cluster_scope){.has = CLUSTER_NODES}, argument);
    } else if (after(line, "cancel")) {
        free_reads(shell);
        print(json_pack("[s]", "cancelled"));
    } else if ((argument = after(line, "event "))) {
        const char *text = split(argument);
        inventory_post_event(orchestrator, bytes_of(argument), !strstr(text, "failed"), text);
    } else {
        abort();
    }
}

static void on_input(evutil_socket_t fd, short events, void *argument)
{
    struct shell *shell = argument;
    shell->ended = evbuffer_read(shell->input, fd, -1) <= 0;
    for (char *line; (line = evbuffer_readln(shell->input, NULL, EVBUFFER_EOL_LF)); free(line))
        obey(shell, line);
}

static char *setting(char **words, const char *prefix)
{
    while (*words && !after(*words, prefix))
        words++;
    return *words ? after(*words, prefix) : NULL;
}

static void serve(struct shell *shell)
{
    char place[ROUTER_PLACE_SIZE];
    place_of_this_process(place);
    print(json_pack("[ss?s]", "opened", orchestrator_record_name(shell->orchestrator), place));
    shell->input = evbuffer_new();
    struct event *input =
        event_new(loop_base(), STDIN_FILENO, EV_READ | EV_PERSIST, on_input, shell);
    event_add(input, NULL);
    for (; !shell->ended; log_flush())
        loop_pass(true);
    event_free(input);
    evbuffer_free(shell->input);
}

int main(int count, char **words)
{
    static const struct orchestrator_events EVENTS = {on_loaded, on_saved, on_conflict, on_failed,
                                                      on_place};
    signal(SIGPIPE, SIG_IGN);
    memory_start(NULL);
    if (count < 2 || !loop_start())
        return 2;
    log_start(LOG_DEBUG, LOG_AS_TEXT);
    struct orchestrator_settings settings = {
        .kind = strcmp(words[1], "nomad") == 0 ? ORCHESTRATOR_NOMAD : ORCHESTRATOR_KUBERNETES,
        .url = setting(words, "orchestrator_url="),
        .token_file = setting(words, "orchestrator_token_file="),
        .ca = setting(words, "orchestrator_ca="),
        .ledger = setting(words, "ledger="),
        .plugin_id = setting(words, "plugin_id=")};
    struct endpoint dns_server = {0};
    const char *dns = setting(words, "dns_server=");
    if (dns && endpoint_parse_host_port(&dns_server, bytes_of(dns), false))
        return 2;

    struct buffer error = {0};
    struct shell shell = {.orchestrator =
                              orchestrator_open(&settings, &dns_server, &EVENTS, NULL, &error)};
    if (shell.orchestrator)
        serve(&shell);
    else
        print(json_pack("[ss]", "refused", buffer_text(&error)));
    orchestrator_close(shell.orchestrator);
    free_reads(&shell);
    buffer_free(&error);
    log_stop();
    loop_stop();
    return 0;
}
